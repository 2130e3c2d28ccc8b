"""helm_release, for either `state`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from .._base.changes import Change
from .._base.errors import BringupError, Reason
from .._base.kinds import INSTALL_PLAN, NAMESPACE, SECRET
from .._base.lock import Lock, Proposal, Relocking
from .._base.objects import Object, Ref
from .._base.shared import Shared
from .._base.snapshot import Query
from .._core.available import NewerVersions
from .._core.context import Context
from .._core.deleting.flow import remove
from .._core.options import ItemOptions
from .._core.recording import Recording
from .._core.tasks import Declared, Installed, Item, ItemGroup, ItemKind, OfflineObjects, Plan, PlanOptions, Unmanaged
from . import absent, holdings, present
from .chart.offline import render_offline
from .chart.versions import newer_versions
from .lock import locked_chart, propose_chart
from .options import HelmOptions
from .preflight import NewRevision
from .results import HelmResult
from .stored.inventory import ReleaseInventory
from .stored.release import Release
from .stored.releases import deployed_secrets_of
from .unmanaged import unmanaged_releases


class ReleaseRecording(Recording[HelmOptions]):
    options = (*Recording.options, "skip_crds")

    def as_dropped(self, options: HelmOptions, recorded: Object, declared: Sequence[ItemOptions]) -> HelmOptions:
        """A cluster must not choose which program runs here, so it is the Helm that the other charts use."""
        programs = (each.binary_path for each in declared if isinstance(each, HelmOptions))
        return replace(options, is_dropped=True, binary_path=next(programs, ""))


class HelmRelease(ItemKind[HelmOptions]):
    name = "helm_release"
    options_class = HelmOptions
    result_class = HelmResult
    hands_over = True
    can_have_operators = True
    recording = ReleaseRecording()

    def check(self, options: HelmOptions, ctx: Context) -> Plan:
        as_drift = partial(_as_drift, options)
        if options.state == "absent":
            return Plan(partial(remove, removal=absent.check(options, ctx)), as_drift=as_drift)
        checked = present.check(options, ctx)
        work = checked.work
        # The chart's own version, since `version` may be a range or left out.
        wanted = work.chart.version if isinstance(work, NewRevision) else work.revision.version
        return Plan(
            partial(present.run, checked),
            _installed(checked.release),
            wanted,
            as_drift=as_drift,
            operators=work.operators,
        )

    def declared(self, options: HelmOptions) -> list[Declared]:
        return [Declared(NAMESPACE.ref(options.namespace))]

    def first_queries(self, items: Sequence[HelmOptions], *, is_report: bool) -> Iterator[Query]:
        for each in items:
            inventory = ReleaseInventory.ref_for(each.name, each.namespace)
            yield Query(inventory.type, inventory.namespace, name=inventory.name)
            yield deployed_secrets_of(each.name, each.namespace)

    def offline_objects(self, options: HelmOptions, ctx: Context, shared: Shared) -> OfflineObjects:
        return render_offline(ctx, options, shared)

    def will_have(self, options: HelmOptions, ctx: Context) -> list[Declared]:
        return holdings.will_have(options, ctx)

    def has(self, options: HelmOptions, ctx: Context) -> list[Ref]:
        return holdings.has(options, ctx)

    def params_for_removal(self, params: Object) -> Object | None:
        return super().params_for_removal({key: value for key, value in params.items() if key != "release_state"})

    def observe(self, options: HelmOptions, ctx: Context) -> Installed:
        return _installed(Release(ctx, options))

    def declared_version(self, options: HelmOptions) -> str | None:
        return options.version or None

    def locked(self, options: HelmOptions, lock: Lock) -> HelmOptions:
        return locked_chart(options, lock)

    def group(self, items: Sequence[Item[HelmOptions]]) -> ReleaseItems:
        return ReleaseItems(self, items)


class ReleaseItems(ItemGroup[HelmOptions]):
    registry = PlanOptions().registry

    def conflict(self, item: Item[HelmOptions], other: Item[HelmOptions], *, has_needs: bool) -> BringupError | None:
        first = item.options
        if (first.name, first.namespace) != (other.options.name, other.options.namespace):
            return None
        return BringupError(
            Reason.CONFLICTING_ITEMS,
            f"The items {item.name} and {other.name} are both the release {first.name} in namespace "
            f"{first.namespace}, so each would undo the other. Give each its own `name`.",
        )

    def prepare(self, options: PlanOptions, ctx: Context) -> None:
        self.registry = options.registry

    def newer_versions(self, item: Item[HelmOptions], ctx: Context) -> NewerVersions:
        installed = self.kind.observe(item.options, ctx) if item.before.exists is None else item.before
        return newer_versions(ctx, item.options, self.registry, installed.version or "")

    def propose_lock(self, item: Item[HelmOptions], relocking: Relocking, ctx: Context) -> list[Proposal]:
        return propose_chart(item.options, relocking, ctx)

    def unmanaged(self, ctx: Context) -> list[Unmanaged]:
        return unmanaged_releases(self.items, ctx)


def _as_drift(options: HelmOptions, change: Change) -> Change | None:
    is_revision = change.ref.type == SECRET and change.ref.name.startswith("sh.helm.release.")
    return (
        None
        if is_revision
        or change.ref.type == INSTALL_PLAN
        or change.ref == ReleaseInventory.ref_for(options.name, options.namespace)
        else change
    )


def _installed(release: Release) -> Installed:
    deployed = release.history.deployed
    return Installed(deployed.version, exists=True) if deployed else Installed(exists=False)
