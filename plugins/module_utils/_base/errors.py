"""The one error that a task can end in, and the codes that name its causes."""

from __future__ import annotations

import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum

from .objects import Path, Ref


class Reason(str, Enum):
    """Public and stable: playbooks test for these. docs/troubleshooting.md has a row for each."""

    # Input
    INVALID_OPTIONS = "InvalidOptions"
    SOURCE_UNREADABLE = "SourceUnreadable"
    REGISTRY_UNREADABLE = "RegistryUnreadable"
    INVALID_MANIFEST = "InvalidManifest"
    INPUT_TOO_LARGE = "InputTooLarge"
    INVALID_SCHEMA = "InvalidSchema"
    WRITE_FAILED = "WriteFailed"
    MISSING_LIBRARY = "MissingLibrary"
    MISSING_PROGRAM = "MissingProgram"
    # Connection
    INVALID_KUBECONFIG = "InvalidKubeconfig"
    CREDENTIAL_PLUGIN_FAILED = "CredentialPluginFailed"
    UNREACHABLE = "Unreachable"
    CERTIFICATE_ERROR = "CertificateError"
    UNAUTHORIZED = "Unauthorized"
    FORBIDDEN = "Forbidden"
    WRONG_CLUSTER = "WrongCluster"
    SERVER_ERROR = "ServerError"
    # Any object
    REJECTED = "Rejected"
    FIELD_CONFLICT = "FieldConflict"
    CONCURRENT_RUN = "ConcurrentRun"
    UNKNOWN_KIND = "UnknownKind"
    NOT_FOUND = "NotFound"
    WEBHOOK_UNREACHABLE = "WebhookUnreachable"
    RESOURCE_FAILED = "ResourceFailed"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONTAINER_FAILING = "ContainerFailing"
    ROLLOUT_FAILED = "RolloutFailed"
    TIMEOUT = "Timeout"
    INTERRUPTED = "Interrupted"
    INTERNAL_ERROR = "InternalError"
    # CRDs
    NAME_CONFLICT = "NameConflict"
    DATA_LOSS = "DataLoss"
    STORED_VERSION_IN_USE = "StoredVersionInUse"
    OBJECTS_EXIST = "ObjectsExist"
    NOT_CONVERTIBLE = "NotConvertible"
    # OLM
    OLM_NOT_INSTALLED = "OLMNotInstalled"
    PACKAGE_SERVER_UNAVAILABLE = "PackageServerUnavailable"
    PACKAGE_NOT_FOUND = "PackageNotFound"
    AMBIGUOUS_PACKAGE = "AmbiguousPackage"
    CHANNEL_NOT_FOUND = "ChannelNotFound"
    VERSION_NOT_FOUND = "VersionNotFound"
    CATALOG_NOT_FOUND = "CatalogNotFound"
    CATALOG_UNAVAILABLE = "CatalogUnavailable"
    BLOCKED_BY_CATALOG = "BlockedByCatalog"
    BLOCKED_BY_NEIGHBOUR = "BlockedByNeighbour"
    SUBSCRIPTION_CONFLICT = "SubscriptionConflict"
    UNSUPPORTED_INSTALL_MODE = "UnsupportedInstallMode"
    UNSUPPORTED_ON_V1 = "UnsupportedOnV1"
    TOO_MANY_OPERATOR_GROUPS = "TooManyOperatorGroups"
    OPERATOR_GROUP_CONFLICT = "OperatorGroupConflict"
    CSV_NAMESPACE_EXCLUDED = "CSVNamespaceExcluded"
    ALREADY_INSTALLED = "AlreadyInstalled"
    DOWNGRADE_REFUSED = "DowngradeRefused"
    VERSION_SKIPPED = "VersionSkipped"
    NO_UPGRADE_PATH = "NoUpgradePath"
    SHARED_PLAN = "SharedPlan"
    MISSING_DEPENDENCY = "MissingDependency"
    RESOLUTION_FAILED = "ResolutionFailed"
    ORPHANED_CSV = "OrphanedCSV"
    CSV_DELETED = "CSVDeleted"
    CSV_FAILED = "CSVFailed"
    INSTALL_PLAN_FAILED = "InstallPlanFailed"
    BUNDLE_UNPACK_FAILED = "BundleUnpackFailed"
    NOT_UPGRADEABLE = "NotUpgradeable"
    STILL_NEEDED = "StillNeeded"
    # Helm
    CHART_NOT_FOUND = "ChartNotFound"
    INVALID_CHART = "InvalidChart"
    TEMPLATE_ERROR = "TemplateError"
    INVALID_VALUES = "InvalidValues"
    OWNED_BY_OTHER_RELEASE = "OwnedByOtherRelease"
    RELEASE_PENDING = "ReleasePending"
    HOOK_FAILED = "HookFailed"
    RELEASE_FAILED = "ReleaseFailed"
    # Manifest operators and stacks
    VERSION_MISMATCH = "VersionMismatch"
    OWNER_CONFLICT = "OwnerConflict"
    INVALID_INVENTORY = "InvalidInventory"
    INVALID_GRAPH = "InvalidGraph"
    CONFLICTING_ITEMS = "ConflictingItems"
    NEED_FAILED = "NeedFailed"
    NOT_READY = "NotReady"
    LOCK_MISMATCH = "LockMismatch"
    FAIL_ON = "FailOn"


class Lack(str, Enum):
    """What this run does not have, although the input may be right."""

    KEY = "key"  # To an encrypted file.
    HOST = "host"  # The one on which the module would run.


CUT_OFF = (Reason.INTERRUPTED, Reason.UNREACHABLE, Reason.UNAUTHORIZED)  # After these, no request can succeed.


class BringupError(Exception):
    """A failure with a stable reason, and a message that says which object, why, and what to do next."""

    def __init__(self, reason: Reason, message: str, traceback: str = "", *, lack: Lack | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.traceback = traceback  # Of the bug behind an InternalError.
        self.lack = lack
        self.path: Path = ()  # The option that it is about. Set by `at`.
        self.ref: Ref | None = None  # These two are set by `about`.
        self.hop = ""
        self.item = ""  # The items of a stack that it has failed.

    @property
    def problems(self) -> Sequence[BringupError]:
        return [self]


class SeveralErrors(BringupError):
    """Problems that were found together. The first one gives the reason."""

    def __init__(self, errors: Sequence[BringupError]) -> None:
        self._errors = errors
        lines = "".join(f"\n- {error.message}" for error in errors)
        super().__init__(errors[0].reason, f"{len(errors)} problems:{lines}")

    @property
    def problems(self) -> Sequence[BringupError]:
        return self._errors


class Problems:
    """Gathers errors, so that a user fixes all of them in one round."""

    def __init__(self, errors: Iterable[BringupError] = ()) -> None:
        self._errors: dict[str, BringupError] = {}
        self.add_all(errors)

    def add_all(self, errors: Iterable[BringupError]) -> None:
        for error in errors:
            self.add(error)

    def add(self, error: BringupError, prefix: str = "", *, item: str = "") -> None:
        """With `item`, the message begins with that name."""
        prefix = f"{item}: " if item else prefix
        for problem in error.problems:
            named = BringupError(problem.reason, prefix + problem.message, problem.traceback) if prefix else problem
            named.ref, named.hop, named.item = problem.ref, problem.hop, item or problem.item
            named.path, named.lack = problem.path, problem.lack
            self._errors.setdefault(named.message, named)

    @contextmanager
    def catch(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except BringupError as error:
            self.add(error, prefix)

    @property
    def errors(self) -> list[BringupError]:
        return list(self._errors.values())

    def raise_any(self) -> None:
        if error := combined(self.errors):
            raise error


def combined(errors: Sequence[BringupError]) -> BringupError | None:
    """One error that says each of the problems once. None if there are none."""
    if len(errors) > 1:
        errors = list({problem.message: problem for error in errors for problem in error.problems}.values())
    return SeveralErrors(errors) if len(errors) > 1 else next(iter(errors), None)


@contextmanager
def about(ref: Ref, hop: str = "") -> Iterator[None]:
    """Say which object the errors that are raised inside are about, and which version of an operator brings them."""
    try:
        yield
    except BringupError as error:
        for problem in error.problems:
            problem.ref, problem.hop = ref, hop
        raise


@contextmanager
def at(*steps: str | int) -> Iterator[None]:
    """Say which option the errors that are raised inside are about. An outer block's steps come first."""
    try:
        yield
    except BringupError as error:
        located(error, *steps)
        raise


def located(error: BringupError, *steps: str | int) -> BringupError:
    """As `at`, for an error that is not raised."""
    for problem in error.problems:
        problem.path = (*steps, *problem.path)
    return error


@contextmanager
def ignoring(*reasons: Reason) -> Iterator[None]:
    """As `contextlib.suppress`, for errors with one of these reasons."""
    try:
        yield
    except BringupError as error:
        if error.reason not in reasons:
            raise


def invalid(message: str) -> BringupError:
    return BringupError(Reason.INVALID_OPTIONS, message)


def unexpected(error: BaseException) -> BringupError:
    """Says where, but not the exception's own text, which could quote a secret."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f"{frames[-1].filename.rpartition('module_utils/')[2]}, line {frames[-1].lineno}" if frames else "a thread"
    message = (
        f"Unexpected {type(error).__name__} in {where}. Check the input's shape; if it is valid, please "
        "report this as a bug."
    )
    lines = ["Traceback (most recent call last):\n", *frames.format(), type(error).__name__]
    return BringupError(Reason.INTERNAL_ERROR, message, "".join(lines))


def as_error(error: Exception) -> BringupError:
    return error if isinstance(error, BringupError) else unexpected(error)


def interrupted() -> BringupError:
    return BringupError(Reason.INTERRUPTED, "The task was interrupted. Run it again to finish what it began.")
