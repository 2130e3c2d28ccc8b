"""Reads the cluster to work out all that an olm_operator task on OLM v1 leaves unsaid. Writes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...._base.errors import BringupError, Reason, ignoring, invalid
from ...._base.findings import Code
from ...._base.kinds import CLUSTER_EXTENSION, CRD, PACKAGE
from ...._base.objects import Object, Ref, is_deleting, labels_of, name_of
from ...._base.snapshot import Query
from ...._base.text import listing
from ...._core.check_mode import NotYetError, may_come_later
from ...._core.context import Context
from ...bundle_crds import is_served
from ...catalogs.csv import crds_of_heads
from ...options import OperatorOptions
from .. import extension as fields
from ..packages import look_in_catalogs
from ..upgrades import Offered
from .capabilities import EXTENSION_CRD, Capabilities


@dataclass(frozen=True)
class ExtensionLookup:
    """What the cluster says about a task's operator."""

    options: OperatorOptions
    ref: Ref
    namespace: str
    existing: Object | None
    capabilities: Capabilities
    catalog: str  # Empty if the choice is left to OLM.
    offered: Offered | None  # None if the catalog cannot be read.
    unread: BringupError | NotYetError | None = None  # Why it cannot.


def require_v1(ctx: Context) -> None:
    if not ctx.cluster.resource(CLUSTER_EXTENSION):
        message = (
            f"OLM v1 is not installed on {ctx.cluster.transport.server}: it does not serve "
            f"{CLUSTER_EXTENSION.api_version}. Install it with the role bringup.operators.olm, or set `olm_api: v0`."
        )
        may_come_later(ctx, message)
        raise BringupError(Reason.OLM_NOT_INSTALLED, message)


def extensions(ctx: Context) -> list[Object]:
    return list(ctx.cluster.each(Query(CLUSTER_EXTENSION)))


def find_extension(options: OperatorOptions, listed: Sequence[Object]) -> Object | None:
    """The package's ClusterExtension, whatever its name."""
    found = [each for each in listed if fields.package_of(each) == options.name]
    found = [each for each in found if fields.namespace_in(each) == options.namespace] or found
    if len(found) > 1:
        message = f"{options.name} has {listing(map(Ref.of, found))}. Choose one with `namespace`."
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, message)
    return found[0] if found else None


def look_up(options: OperatorOptions, ctx: Context) -> ExtensionLookup:
    """A ClusterExtension that is being deleted counts as absent."""
    require_v1(ctx)
    listed = [each for each in extensions(ctx) if not is_deleting(each)]
    existing = find_extension(options, listed)
    name = name_of(existing) if existing else _free_name(options, listed)
    if existing and options.namespace not in ("", fields.namespace_in(existing)):
        raise BringupError(
            Reason.ALREADY_INSTALLED,
            f"{options.name} is already installed by {Ref.of(existing)}, in namespace {fields.namespace_in(existing)}. "
            "Set `namespace` to that, or remove it first (`state: absent` keeps its data).",
        )
    catalog, offered, unread = look_in_catalogs(options, _as_declared(options, existing), ctx)
    namespace = namespace_for(options, existing, offered)
    return ExtensionLookup(
        options, CLUSTER_EXTENSION.ref(name), namespace, existing, capabilities(ctx), catalog, offered, unread
    )


def namespace_for(options: OperatorOptions, existing: Object | None, offered: Offered | None) -> str:
    namespace = fields.namespace_in(existing) if existing else options.namespace
    if not namespace and offered:
        namespace = offered.first_channel.suggested_namespace
    return namespace or options.name.replace(".", "-")


def _as_declared(options: OperatorOptions, existing: Object | None) -> Object | None:
    """The ClusterExtension whose channels and catalogs count."""
    if not options.manifest:
        return existing
    is_same_source = existing and fields.declared_spec(options.manifest)["source"] == existing["spec"]["source"]
    return existing if is_same_source else options.manifest


def capabilities(ctx: Context) -> Capabilities:
    return ctx.cached(capabilities, lambda: _read_capabilities(ctx))


def _read_capabilities(ctx: Context) -> Capabilities:
    try:
        crd = ctx.cluster.get(CRD.ref(EXTENSION_CRD))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        ctx.outcome.add_unverified(Code.DETAIL, f"What this release of OLM v1 can do is unknown. {error.message}")
        crd = None
    return Capabilities.of(crd) if crd else Capabilities()


def _free_name(options: OperatorOptions, listed: Sequence[Object]) -> str:
    name = options.subscription_name or fields.default_name(options.name)
    if len(name) > fields.LONGEST_NAME:
        raise invalid(f"On OLM v1, `subscription_name` can have at most {fields.LONGEST_NAME} characters.")
    for taken in (each for each in listed if name_of(each) == name):
        message = f"{Ref.of(taken)} is for package {fields.package_of(taken)}, not {options.name}."
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, f"{message} Choose another `subscription_name`.")
    return name


ADVICE = "Let this user list ClusterExtensions."


class UnknownOlmError(BringupError):
    """Nothing that the user may read shows whether the operator is on OLM v1."""


def refuse_if_on_v1(options: OperatorOptions, ctx: Context) -> None:
    """Return only if its CRDs show that it is not there. Its ClusterExtension can have any name."""
    ref = CLUSTER_EXTENSION.ref(options.subscription_name or fields.default_name(options.name))
    _may_get, extension = _get_if_allowed(ref, ctx)
    if extension and fields.package_of(extension) == options.name:
        raise _found(options, ref)
    names = _crds_in_catalog(options, ctx)
    if not names:
        raise _unknown(options, ADVICE)
    for name in sorted(names):
        may_get, crd = _get_if_allowed(CRD.ref(name), ctx)
        owner = labels_of(crd or {}).get(fields.OWNER_NAME)
        if owner and fields.is_owned_by(crd or {}, owner):
            raise _found(options, CLUSTER_EXTENSION.ref(owner))
        if not may_get and is_served(ctx, name):
            raise _unknown(
                options, f"The cluster has its CRD {name}. Let this user get that, or list ClusterExtensions."
            )


def _crds_in_catalog(options: OperatorOptions, ctx: Context) -> set[str]:
    with ctx.snapshot() as snapshot:
        return crds_of_heads(snapshot.find_if_allowed(PACKAGE, options.namespace, name=options.name) or [])


def _get_if_allowed(ref: Ref, ctx: Context) -> tuple[bool, Object | None]:
    with ignoring(Reason.FORBIDDEN):
        return True, ctx.cluster.get(ref, metadata_only=ref.type == CRD)
    return False, None


def _found(options: OperatorOptions, extension: Ref) -> BringupError:
    message = f"{options.name} is managed by OLM v1, through {extension}, which this user has no right to manage."
    return BringupError(Reason.FORBIDDEN, f"{message} {ADVICE}")


def _unknown(options: OperatorOptions, advice: str) -> UnknownOlmError:
    message = f"This user may not list ClusterExtensions, so {options.name} could be installed on OLM v1. {advice}"
    return UnknownOlmError(Reason.FORBIDDEN, message)
