"""olm_operator's checks on OLM v1: everything that can be known before the first write."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ...._base.errors import BringupError, Problems, Reason
from ...._base.findings import Code
from ...._base.kinds import CLUSTER_EXTENSION, SERVICE_ACCOUNT
from ...._base.objects import Object, Ref, differences, dig, merge_patch, name_of
from ...._base.ownership import conflicts_at, created_by_us, refuse_foreign
from ...._base.text import listing
from ...._core.applying.apply import prepare
from ...._core.applying.namespaces import prepare_namespace
from ...._core.check_mode import NotYetError, missing_prerequisite, overridable
from ...._core.context import Context
from ...._core.deleting.guard import Review
from ...bundle_crds import OVERRIDE
from ...catalogs.file_catalog import CatalogBundle
from ...catalogs.packages import Bundle, install_modes
from ...options import OperatorOptions
from ...reporting import UnverifiedInstall
from ...resolver.routes import Route
from ...resources import check_afterwards
from ...results import OperatorResult
from .. import extension as fields
from ..installer.account import InstallerAccount
from ..installer.rights import Right, rights_for
from ..objects.adopt import check_adoption
from ..objects.boxcutter import refuse_on_boxcutter, uses_boxcutter
from ..objects.bundle_objects import expected_objects, kind_of
from ..objects.crds import check_crds, live_crds
from ..objects.owned import review_upgrade
from ..packages import needs_default_channel
from ..upgrades import choose_route, final_version
from .capabilities import bundle_problems, option_problems
from .lookup import ExtensionLookup, look_up


@dataclass(frozen=True)
class CheckedExtension:
    """An install or upgrade that has passed its checks."""

    lookup: ExtensionLookup
    route: Route
    spec: Object  # As it is to be in the end.
    installer: InstallerAccount | None  # None if the account is the user's, or OLM needs none.

    @property
    def options(self) -> OperatorOptions:
        return self.lookup.options

    @property
    def ref(self) -> Ref:
        return self.lookup.ref

    @property
    def installed(self) -> Bundle | None:
        return fields.installed_bundle(self.lookup.existing)

    @property
    def watched(self) -> str:
        return fields.watched_namespace({"spec": self.spec})

    @property
    def is_changing(self) -> bool:
        """Whether OLM has to act on it."""
        existing = self.lookup.existing
        return not (existing and self.installed) or bool(self.route.hops) or fields.lasting_spec(existing) != self.spec

    @property
    def pin(self) -> Bundle | None:
        """The version that it ends pinned to, where the catalog confirms the way there."""
        return self.route.target if self.route.is_pinned and self.lookup.offered else None

    def version_before(self, hop: Bundle | None) -> Bundle | None:
        """On the way to `pin`. If that is installed already, it is the pin itself."""
        way = [self.installed, *self.route.hops]
        return way[max(way.index(hop) - 1, 0)] if self.pin and hop in way else None

    @property
    def arriving(self) -> list[CatalogBundle]:
        """The bundles that OLM will write. Another catalog may have other content for the version that runs."""
        is_moving = fields.catalog_of({"spec": self.spec}) != fields.catalog_of(self.lookup.existing)
        bundles = self.route.hops or ([self.route.target] if is_moving and self.route.target else [])
        return list(filter(None, map(self.in_catalog, bundles)))

    def in_catalog(self, bundle: Bundle | None) -> CatalogBundle | None:
        offered = self.lookup.offered
        return offered.graph.bundles.get(bundle.csv) if offered and bundle else None

    def objects_of(self, hops: Sequence[Bundle]) -> list[Object]:
        """What OLM will write on these hops. With none, it may write a bundle that we do not know."""
        bundles = list(map(self.in_catalog, hops)) or [self.in_catalog(self.route.target)]
        return [obj for bundle in bundles for obj in expected_objects(bundle, self.lookup.namespace, self.watched)]

    def review_dropped(self, hops: Sequence[Bundle], ctx: Context) -> Review:
        """What OLM may delete on these hops, with the data that depends on it."""
        if not self.installed or not (hops or self.route.target is None):
            return Review()
        objects = [self.objects_of([hop]) for hop in hops] or [self.objects_of([])]
        return review_upgrade(
            ctx, self.ref, self.lookup.namespace, objects, allow_data_loss=self.options.allow_data_loss
        )

    def rights_for(self, hops: Sequence[Bundle]) -> set[Right]:
        return rights_for(self.objects_of(hops), self.ref.name, self.lookup.namespace)

    @property
    def annotations(self) -> Object | None:
        """Those of the CSV that will be running, where the catalog has them."""
        bundle = self.in_catalog(self.route.target)
        return dig(bundle.description(), "annotations") if bundle else None


def check(options: OperatorOptions, ctx: Context) -> CheckedExtension | UnverifiedInstall:
    try:
        return check_lookup(look_up(options, ctx), ctx)
    except NotYetError as error:
        return UnverifiedInstall(options, str(error))


def check_lookup(lookup: ExtensionLookup, ctx: Context, leaving: Collection[Ref] = ()) -> CheckedExtension:
    """`leaving` are the CSVs that a migration removes on the way."""
    options, existing = lookup.options, lookup.existing
    problems = Problems(option_problems(options, lookup.capabilities))
    try:
        route = choose_route(
            options,
            options.manifest or existing,
            fields.installed_bundle(existing),
            lookup.offered,
            is_catalog_due=isinstance(lookup.unread, NotYetError),
        )
        route.raise_refusal()
        _check_channel_is_known(lookup)
    except BringupError as error:
        problems.add(_with_cause(error, lookup))
        problems.raise_any()
    installer = _installer(lookup, ctx)
    checked = CheckedExtension(lookup, route, _spec(lookup, route, installer), installer)
    _report(checked, ctx)
    if leaving:
        with problems.catch():
            refuse_on_boxcutter(ctx, f"migrate {options.name}", "Leave it on OLM v0.")
    problems.add_all(unsupported_bundles(lookup, route))
    for check_part in (
        (_check_account, _check_kinds, _check_crds, _check_automatic_upgrades, _check_boxcutter, _check_writes)
        if checked.is_changing
        else (_check_account, _check_automatic_upgrades)
    ):
        with problems.catch():
            check_part(checked, ctx)
    if route.hops:
        with problems.catch():
            check_adoption(
                ctx, map(Ref.of, checked.objects_of(route.hops)), lookup.ref, lookup.namespace, [*leaving, lookup.ref]
            )
    with problems.catch():
        if checked.annotations is None and (examples := [each.example for each in options.resources if each.example]):
            ctx.outcome.add_unverified(
                Code.AFTER_CHANGES, f"The example {listing(examples)} is known only once {options.name} is installed."
            )
        check_afterwards(options, lookup.namespace, checked.annotations, ctx)
    problems.raise_any()
    return checked


def unsupported_bundles(lookup: ExtensionLookup, route: Route) -> Iterator[BringupError]:
    """Why OLM would refuse the bundles on the route."""
    checked = CheckedExtension(lookup, route, _spec(lookup, route, None), None)
    for bundle in checked.arriving:
        yield from bundle_problems(bundle, lookup.namespace, checked.watched, lookup.capabilities)


def _check_channel_is_known(lookup: ExtensionLookup) -> None:
    """A ClusterExtension that names no channel follows all of them, previews too."""
    options = lookup.options
    if (
        isinstance(lookup.unread, BringupError)
        and needs_default_channel(options, options.manifest or lookup.existing)
        and not options.is_pinned
    ):
        raise BringupError(
            Reason.CATALOG_UNAVAILABLE,
            f"The default channel of {options.name} is unknown, and OLM v1 would take the newest version of any "
            "channel. Make the catalog readable, or set `channel`.",
        )


def _with_cause(error: BringupError, lookup: ExtensionLookup) -> BringupError:
    """Say why the catalog that a task needs could not be read."""
    if error.reason is not Reason.CATALOG_UNAVAILABLE or not isinstance(lookup.unread, BringupError):
        return error
    reason = Reason.FORBIDDEN if lookup.unread.reason is Reason.FORBIDDEN else error.reason
    return BringupError(reason, f"{error.message} {lookup.unread.message}")


def _installer(lookup: ExtensionLookup, ctx: Context) -> InstallerAccount | None:
    installer = InstallerAccount(lookup.ref.name, lookup.namespace)
    if lookup.options.service_account or lookup.options.manifest or not lookup.capabilities.needs_service_account:
        return None
    if lookup.existing and fields.account_of(lookup.existing) != installer.account.name:
        return None
    account = ctx.cluster.get(installer.account, metadata_only=True)
    if account is None or created_by_us(account):
        return installer
    if lookup.existing:
        return None
    raise BringupError(
        Reason.NAME_CONFLICT,
        f"{installer.account} exists, and this collection did not make it. To install {lookup.options.name} with it "
        f"as it is, set `service_account: {installer.account.name}`.",
    )


def _spec(lookup: ExtensionLookup, route: Route, installer: InstallerAccount | None) -> Object:
    """What the task leaves out stays as the existing ClusterExtension has it."""
    options, existing, offered = lookup.options, lookup.existing, lookup.offered
    if options.manifest:
        return fields.declared_spec(options.manifest)
    if existing:
        spec = fields.lasting_spec(existing)
    else:
        account = installer.account.name if installer else options.service_account
        spec = fields.new_spec(
            options.name, lookup.namespace, account if lookup.capabilities.needs_service_account else ""
        )
    if options.channel or (offered and needs_default_channel(options, existing)):
        spec = fields.with_channels(spec, offered.channels if offered else [options.channel])
    # Without a selector, one catalog that does not serve would stall it.
    if lookup.catalog and (not existing or (options.source and lookup.catalog != fields.catalog_of(existing))):
        spec = fields.with_catalog(spec, lookup.catalog)
    version = final_version(route, existing)
    if version != fields.pin_of(existing) or not version:
        spec = fields.with_version(spec, version)
    if lookup.capabilities.can_watch_one_namespace and (watched := _watched(lookup, route)) is not None:
        spec = fields.with_watched_namespace(spec, watched)
    return spec


def _watched(lookup: ExtensionLookup, route: Route) -> str | None:
    """The one namespace to watch, or empty for all. None leaves it as it is."""
    if lookup.options.target_namespaces is not None:
        return min(lookup.options.target_namespaces, default="")
    if lookup.existing or not (lookup.offered and route.target):
        return None
    modes = install_modes(lookup.offered.graph.bundles[route.target.csv].description())
    return lookup.namespace if "OwnNamespace" in modes and "AllNamespaces" not in modes else None


def _report(checked: CheckedExtension, ctx: Context) -> None:
    lookup, result, wanted = checked.lookup, ctx.result(OperatorResult), {"spec": checked.spec}
    result.namespace, result.subscription = lookup.namespace, lookup.ref.name
    result.channel = ", ".join(fields.channels_of(wanted)) or None
    result.source, result.source_namespace = lookup.catalog or None, None
    result.approval = checked.options.approval or fields.approval_of(wanted)
    if offered := lookup.offered:
        final = checked.route.target or checked.installed
        followed = [name for name in fields.channels_of(wanted) if name in offered.channels] or offered.channels[:1]
        for channel in map(offered.package.channel, followed):
            for notice in offered.package.deprecations(channel, final.csv if final else ""):
                ctx.outcome.warn(notice)
    elif isinstance(lookup.unread, BringupError) and not (lookup.existing or checked.options.channel):
        ctx.outcome.warn(
            f"The default channel of {checked.options.name} is unknown, so OLM looks for the pinned version in all "
            "channels. Set `channel`."
        )
    if checked.options.subscription_name not in ("", lookup.ref.name):
        ctx.outcome.warn(
            f"{lookup.ref} already installs {checked.options.name}, and is used instead of "
            f"{checked.options.subscription_name}."
        )


def _check_account(checked: CheckedExtension, ctx: Context) -> None:
    lookup, given = checked.lookup, checked.options.service_account
    if not given:
        return
    if not lookup.capabilities.needs_service_account:
        ctx.outcome.warn("This cluster's OLM v1 installs with its own account, so `service_account` has no effect.")
        return
    if lookup.existing and fields.account_of(lookup.existing) != given:
        raise BringupError(
            Reason.REJECTED,
            f"{lookup.ref} has the account {fields.account_of(lookup.existing)}, and OLM does not let that change. "
            "Correct `service_account`, or remove the operator (`state: absent` keeps its data) and install it again.",
        )
    with ctx.snapshot() as snapshot:
        found = snapshot.find_if_allowed(SERVICE_ACCOUNT, lookup.namespace, name=given)
    if found == []:
        account = SERVICE_ACCOUNT.ref(given, lookup.namespace)
        message = f"{account} does not exist. Create it, or leave `service_account` out to have one made."
        missing_prerequisite(ctx, BringupError(Reason.NOT_FOUND, message))


def _check_kinds(checked: CheckedExtension, ctx: Context) -> None:
    kinds = {kind for obj in checked.objects_of(checked.route.hops) if (kind := kind_of(obj))}
    if missing := sorted(f"{kind.kind}.{kind.group}" for kind in kinds if not ctx.cluster.served_as(kind)):
        message = f"The bundle of {checked.options.name} holds a {listing(missing)}, which the cluster does not serve."
        missing_prerequisite(ctx, BringupError(Reason.UNKNOWN_KIND, f"{message} Install that CRD first."))


def _check_crds(checked: CheckedExtension, ctx: Context) -> None:
    present = live_crds(ctx, checked.ref) if checked.lookup.existing else []
    for bundle in checked.arriving:
        check_crds(ctx, bundle, present, checked.options.safety)
    checked.review_dropped(checked.route.hops, ctx)


def _check_automatic_upgrades(checked: CheckedExtension, ctx: Context) -> None:
    options = checked.options
    if not (options.allow_data_loss or options.approval == "Manual" or fields.pin_of({"spec": checked.spec})):
        advice = f"Set `version` or `approval: Manual` to have each upgrade checked. To take the risk, {OVERRIDE}."
        refuse_on_boxcutter(ctx, f"let {options.name} upgrade automatically", advice)


def _check_boxcutter(checked: CheckedExtension, ctx: Context) -> None:
    """That runtime deletes each CRD that a new version lacks, so the catalog has to tell which those are."""
    name, lookup = checked.options.name, checked.lookup
    if checked.options.allow_data_loss or not uses_boxcutter(ctx):
        return
    is_pin_only = (
        checked.route.is_pinned and not checked.route.hops and lookup.catalog == fields.catalog_of(lookup.existing)
    )
    if lookup.existing is None or is_pin_only or isinstance(lookup.unread, NotYetError):
        return
    present = set(map(name_of, live_crds(ctx, checked.ref)))
    unlisted = [bundle for bundle in checked.arriving if bundle.manifests() is None]
    in_doubt = (
        {crd for bundle in unlisted for crd in present - (bundle.crd_names() or set())} if lookup.offered else present
    )
    if in_doubt:
        refuse_on_boxcutter(
            ctx,
            f"upgrade {name} without knowing that the new version has the CRD {listing(sorted(in_doubt))}",
            f"Make sure of that, or save its objects, and {OVERRIDE}.",
        )


def _check_writes(checked: CheckedExtension, ctx: Context) -> None:
    lookup, existing = checked.lookup, checked.lookup.existing
    if existing:
        before, after = {"spec": fields.lasting_spec(existing)}, {"spec": checked.spec}
        if not checked.options.force_conflicts:
            with overridable(ctx):
                refuse_foreign(existing, conflicts_at(existing, differences(before, after)))
        ctx.cluster.patch(lookup.ref, merge_patch(before, after), dry_run=True)
    else:
        if checked.installer or not checked.options.service_account:
            prepare_namespace(ctx, lookup.namespace, checked.options.name)
        ctx.cluster.require_permission("patch", CLUSTER_EXTENSION, "")
        prepare(ctx, lookup.ref.new(spec=checked.spec))
    if checked.installer:
        checked.installer.check(checked.rights_for(checked.route.hops), ctx)
