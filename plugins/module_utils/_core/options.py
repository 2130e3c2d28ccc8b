"""The options that modules share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from .._base.errors import BringupError, invalid
from .._base.lock import Locked
from .._base.objects import Kind, Object, dig, nested
from .._base.options import entries, flag, mapping, number, raw, text
from .._manifests.reader import Manifest
from .._manifests.sources import Source
from .criteria import Awaited, Patch, Readiness, Rule, Target
from .option_values import appends, at_least_one, check_patch, label_selector, namespace_name, rules, seconds, strings
from .registry_options import RegistryOptions

OptionsT = TypeVar("OptionsT", bound="TaskOptions")
DEFAULT_TIMEOUT = 300


class Inputs(Protocol):
    """What parsing needs from the outside: the task's files, and Ansible's validation."""

    @property
    def downloads(self) -> Sequence[Locked]:
        """Each URL that has been fetched so far, with the digest of its content."""

    def manifests(
        self,
        given: SourceOptions,
        *,
        names_suffice: bool = False,
        refuse_empty_files: bool = False,
        exclude: Sequence[Target] = (),
        on_unlisted: Callable[[Manifest], None] | None = None,
    ) -> list[Manifest]: ...

    def files(self, entry: Any, option: str) -> list[Source]:
        """The files that one entry of an option stands for, if that option is found as `src` is."""

    def chart(self, entry: str) -> list[Source]:
        """A local chart, as `read_chart` gives it."""

    def registry(self, given: RegistryOptions) -> RegistryOptions:
        """With the Vault files that the controller has decrypted."""

    def vault_values_in(self, address: str) -> list[str]: ...

    def learn_patches(self, patches: Iterable[Patch]) -> None: ...

    def validated(self, given: Any, spec: dict[str, Object], what: str) -> Object: ...


def timeout_option(default: int) -> Any:
    return number("The task's one deadline, in seconds, for all its waits and retries.", default=default, parse=seconds)


@dataclass(frozen=True)
class TaskOptions:
    @classmethod
    def check_written(cls, given: Object) -> None:
        """Refuse options by how the user wrote them: with their aliases, and without a stack's `purge`."""

    def loaded(self: OptionsT, inputs: Inputs) -> OptionsT:
        """These options with their files read. It also refuses options that contradict each other."""
        return self

    @property
    def timeout(self) -> float:
        return DEFAULT_TIMEOUT

    @property
    def is_read_only(self) -> bool:
        """Whether the task only finds out what it would change, even outside check mode."""
        return False


@dataclass(frozen=True)
class ItemOptions(TaskOptions):
    """Of a module that can be an item of a stack. Each declares the first three in its own words."""

    state: str = "present"
    namespace: str = ""
    wait_timeout: float = DEFAULT_TIMEOUT
    wait: bool = flag("Whether to wait until what the task manages is ready, or gone.", default=True)
    force_conflicts: bool = flag(
        "Take over fields that another controller holds with a different value. Fields that kubectl or Helm "
        "hold are always taken over."
    )
    is_dropped: bool = False  # Only a platform's record asks for this removal. Nobody has named what it deletes.

    @property
    def timeout(self) -> float:
        return self.wait_timeout


@dataclass(frozen=True)
class SourceOptions:
    src: Any = raw(
        [
            "A file, folder, glob or https URL with manifests, or a list of them. A folder may be a kustomization.",
            "Files are found and decrypted on the controller, as M(ansible.builtin.copy) does, or by C(sops) if SOPS "
            "has encrypted them. Files named C(*.j2) are templated, and no others.",
        ]
    )
    remote_src: bool = flag("Read C(src) where the module runs, and not on the controller.")
    definition: Any = raw("Manifests as a mapping, a list or YAML text.")
    manifests: Sequence[Manifest] = ()  # What `src` and `definition` hold, once they are loaded.

    @property
    def has_source(self) -> bool:
        return self.src is not None or self.definition is not None


@dataclass(frozen=True)
class CrdSafety:
    allow_data_loss: bool = flag(
        "Change a CRD even though live objects would lose a field or become invalid, or cannot be read for the "
        "check since their conversion webhook is down. Also overwrite or delete a Secret's value that exists only on "
        "the cluster."
    )
    migrate_stored_versions: bool = flag(
        "Rewrite all objects of a CRD in its storage version and trim C(status.storedVersions), so that an old "
        "version can be dropped."
    )
    purge: bool = False  # Each module declares it in its own words.

    @property
    def safety(self) -> CrdSafety:
        """Just these three, of a class that inherits them."""
        return CrdSafety(self.allow_data_loss, self.migrate_stored_versions, self.purge)


@dataclass(frozen=True)
class NamespaceMetadata:
    namespace_labels: Mapping[str, str] = mapping("Labels to add to the namespace.", parse=strings)
    namespace_annotations: Mapping[str, str] = mapping("Annotations to add to the namespace.", parse=strings)

    @property
    def namespace_metadata(self) -> dict[str, dict[str, str]]:
        return {"labels": dict(self.namespace_labels), "annotations": dict(self.namespace_annotations)}


@dataclass(frozen=True)
class GraceOptions:
    failure_grace: float = number(
        "For how many seconds a pod may fail to pull its image or to start before the task fails.",
        default=120,
        parse=seconds,
    )


@dataclass(frozen=True)
class TargetOptions:
    api_version: str = text(
        "The API version. V(v1) if left out, unless the target picks among the task's own manifests."
    )
    kind: str = text("The kind.", required=True)
    namespace: str = text(
        "The namespace; the task's if left out. Ignored for a cluster-scoped kind.", parse=namespace_name
    )
    name: str = text("The name.")
    selector: str = raw(
        "A label selector in place of a name, as text or as a mapping of labels.", "", parse=label_selector
    )


def cluster_target(given: TargetOptions, option: str) -> Target:
    if bool(given.name) == bool(given.selector):
        raise invalid(f"The {given.kind} in `{option}` needs exactly one of `name` and `selector`.")
    return Target(Kind(given.api_version or "v1", given.kind), given.namespace, given.name, given.selector)


def manifest_target(given: TargetOptions, option: str) -> Target:
    """It picks among the task's own manifests, and so needs no more than a kind."""
    if given.name and given.selector:
        raise invalid(f"The {given.kind} in `{option}` needs exactly one of `name` and `selector`.")
    return Target(Kind(given.api_version, given.kind), given.namespace, given.name, given.selector)


@dataclass(frozen=True)
class PatchOptions(TargetOptions):
    patch: Object = mapping("A JSON merge patch. It replaces a list as a whole.")
    strategic: Object = mapping(
        "A strategic merge patch, in place of C(patch). It merges lists such as C(containers) and C(env) by name, as "
        "C(kubectl patch) does."
    )
    append: Object = mapping(
        "Values to add to lists that lack them, by field, as in C({spec.plugins: [odf-console]}). With "
        "O(state=absent), the values that the task has added are taken out again."
    )
    if_exists: bool = flag("Pass over a target that does not exist, and do not wait for it.")


def _patch(given: PatchOptions, option: str) -> Patch:
    what = f"The {given.kind} in `{option}`"
    if not (given.patch or given.strategic or given.append):
        raise invalid(f"{what} needs a `patch`, a `strategic` or an `append`.")
    if given.patch and given.strategic:
        raise invalid(f"{what} has both `patch` and `strategic`. Give each an entry of its own.")
    target, appended = cluster_target(given, option), dict(appends(given.append, ()))
    patch = Patch(target, given.patch or given.strategic, appended, given.if_exists, bool(given.strategic))
    for part in (patch.merge, *(nested(path, values) for path, values in patch.append.items())):
        check_patch(part, patch.target.kind, what)
    if patch.is_strategic:
        _check_strategic(patch, what)
    return patch


def _check_strategic(patch: Patch, what: str) -> None:
    """What is wrong with it shows on any object, and so before its target exists."""
    try:
        result = replace(patch, append={}).apply_to(patch.target.kind.ref("name").new())
    except BringupError as error:
        raise invalid(f"{what}: {error.message}") from None
    if not (result.get("apiVersion") and result.get("kind") and dig(result, "metadata", "name")):
        raise invalid(f"{what}: `$patch` and `$retainKeys` cannot apply to the whole object or to its metadata.")


@dataclass(frozen=True)
class WaitForOptions(TargetOptions):
    ready: Sequence[Rule] = raw("A rule or a list of rules, as in O(ready).", (), parse=rules)
    failed_when: Sequence[Rule] = raw("A rule or a list of rules, as in O(failed_when).", (), parse=rules)
    min_count: int | None = number(
        "How many of the objects that the selector matches must be ready. Left out, all must be ready, and there "
        "must be at least one.",
        parse=at_least_one,
    )


def _awaited(given: WaitForOptions, option: str) -> Awaited:
    if given.name and (given.min_count or 1) > 1:
        raise invalid(f"`min_count` in `{option}` needs a `selector`, since a `name` matches only one object.")
    for rule in (*given.ready, *given.failed_when):
        if rule.kind not in ("", given.kind) or (given.name and rule.name not in ("", given.name)):
            raise invalid(
                f"The rule `{rule}` in `{option}` is about another object than the {given.kind} that the entry "
                "names, so it would check nothing. Leave out the rule's `kind` and `name`."
            )
    return Awaited(cluster_target(given, option), Readiness(given.ready, given.failed_when), given.min_count)


@dataclass(frozen=True)
class ReadinessOptions(GraceOptions, ItemOptions):
    """When a module's own objects are ready, and what follows them."""

    ready: Sequence[Rule] = raw(
        [
            "When the applied objects are ready. A rule is C({condition, status, reason}) or C({field, equals}), "
            "and a list means all of them. C(kind) and C(name) in a rule pick the objects that it is about.",
            "An object with no rule is checked by its kind's built-in rule, else by a Ready condition if it has one,"
            " else by existing. Status of an older generation counts for nothing.",
        ],
        (),
        parse=rules,
    )
    failed_when: Sequence[Rule] = raw(
        "When an applied object has failed for good, which ends the task at once. Rules are as in O(ready), and"
        " all that are about an object must hold.",
        (),
        parse=rules,
    )
    patches: Sequence[Patch] = entries(
        "Changes to objects that others own, made in order. The task waits for each target to exist.",
        suboptions=PatchOptions,
        parse=_patch,
    )
    wait_for: Sequence[Awaited] = entries(
        "Objects that others create, awaited last. No match yet, or a kind that is not served yet, means keep waiting.",
        suboptions=WaitForOptions,
        parse=_awaited,
    )

    delete: Sequence[Target] = entries(
        [
            "Objects that must not exist, such as a default that an installer creates. They are deleted once the "
            "task's own objects are ready, and are not awaited if they are missing.",
            "A CRD, a volume or a claim takes O(purge), which also applies when the same task is later run with "
            "O(state=absent). So give such a deletion a task or an item of its own.",
            "What another item or deployment declares is refused, and so is a namespace that this collection did not "
            "create or that holds anything.",
        ],
        suboptions=TargetOptions,
        parse=cluster_target,
    )
    # Each module declares these in its own words.
    name: str = ""
    purge: bool = False

    @property
    def safety(self) -> CrdSafety:
        return CrdSafety()

    @property
    def readiness(self) -> Readiness:
        return Readiness(self.ready, self.failed_when, self.failure_grace)

    @property
    def awaited(self) -> list[Awaited]:
        """`wait_for`, with the task's `failure_grace`."""
        return [replace(each, readiness=replace(each.readiness, grace=self.failure_grace)) for each in self.wait_for]
