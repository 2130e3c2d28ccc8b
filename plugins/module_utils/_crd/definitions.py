"""Prepares the CRDs of a set of manifests: their names, the upgrade check, and any storage migration."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace

from .._base.errors import BringupError, Problems, Reason
from .._base.kinds import CRD, SERVICE
from .._base.objects import Object, Ref, dig, is_deleting, merged, name_of
from .._base.snapshot import Query
from .._core.applying.apply import commit, prepare_over, prepare_with
from .._core.applying.crd_names import group_of, name_conflicts, storage_version, unique_names
from .._core.applying.object_sets import CrdStep
from .._core.applying.steps import ApplyOptions, Step
from .._core.check_mode import carry_out, refuse
from .._core.context import READERS, Context
from . import storage
from .migration import migrate
from .results import CrdChangeResult
from .schema.shape import check_crd
from .upgrade import RefusedUpgradeError, check_change, check_upgrade


def prepare_crd_changes(
    ctx: Context, crds: Sequence[Object], options: ApplyOptions, services: Collection[Ref] = ()
) -> list[CrdStep]:
    """`services` are those of the same set. A conversion webhook behind one may be down until the set is applied."""
    for crd in crds:
        check_crd(crd)  # Again, since `patches` may have changed it.
    refs = [Ref.of(crd) for crd in crds]
    # A few are read side by side in one round trip, and a list would also bring the large CRDs of other items.
    known = ctx.read_ahead(refs) if len(refs) > READERS else {}
    live_crds = ctx.each(lambda ref: known[ref] if ref in known else ctx.cluster.get(ref), refs, READERS)
    _refuse_name_conflicts(ctx, crds, live_crds)
    return ctx.each(lambda pair: _prepare(ctx, *pair, options, services), zip(crds, live_crds))


def _prepare(
    ctx: Context, crd: Object, live: Object | None, options: ApplyOptions, services: Collection[Ref]
) -> CrdStep:
    if live is None or is_deleting(live):
        return CrdStep(prepare_over(ctx, crd, live, options))
    migrates = options.safety.migrate_stored_versions and storage.needs_migration(live, crd)
    changes_scope = crd["spec"].get("scope") not in (None, live["spec"]["scope"])
    if changes_scope or (storage.dropped_while_stored(live, crd) and not migrates):
        try:
            check_upgrade(ctx, live, crd, options.safety)  # Raises a clearer error than the server's.
        except RefusedUpgradeError as error:
            if changes_scope or error.reason is not Reason.STORED_VERSION_IN_USE:
                raise
            refuse(ctx, error)
            migrates, options = True, replace(options, safety=replace(options.safety, migrate_stored_versions=True))
    desired = storage.during_migration(live, crd) if migrates else crd
    options = replace(options, final_crd=crd)
    try:
        step = prepare_over(ctx, desired, live, options)
        if migrates and not step.changes:  # An earlier run was interrupted during the migration.
            check_change(ctx, live, crd, options.safety)
    except BringupError as error:
        service = dig(live, "spec", "conversion", "webhook", "clientConfig", "service", default={})
        is_supplied = SERVICE.ref(service.get("name", ""), service.get("namespace", "")) in services
        if error.reason is not Reason.WEBHOOK_UNREACHABLE or not is_supplied:
            raise
        step = prepare_with(ctx, desired, options, obstacle=error)
    if migrates:
        return CrdStep(step, functools.partial(_apply_with_migration, final=crd))
    return CrdStep(step)


def _refuse_name_conflicts(ctx: Context, crds: Sequence[Object], live_crds: Sequence[Object | None]) -> None:
    renamed = {
        name_of(crd): group_of(crd)
        for crd, live in zip(crds, live_crds)
        if unique_names(crd["spec"]["names"]) - unique_names(dig(live, "status", "acceptedNames", default={}))
    }
    if not renamed:
        return
    groups, own = set(renamed.values()), set(map(name_of, crds))
    same_group = [
        c for c in ctx.cluster.each(Query(CRD), metadata_only=True) if group_of(c) in groups and name_of(c) not in own
    ]
    others = filter(None, ctx.each(lambda other: ctx.cluster.get(Ref.of(other)), same_group))
    Problems(name_conflicts(sorted(crds, key=lambda crd: name_of(crd) in renamed), others)).raise_any()


def _apply_with_migration(ctx: Context, step: Step, final: Object) -> Object:
    """`step` applies the form that the CRD has during the migration, and `final` is the CRD as given."""
    count = None

    def write() -> Object:
        nonlocal count
        commit(ctx, step)
        count = migrate(ctx, final)
        return commit(ctx, prepare_with(ctx, final, step.options))

    predicted = {**step.outcome, "spec": merged(step.outcome["spec"], final["spec"])}
    applied = carry_out(ctx, replace(step, result=predicted), write)
    entry = {"crd": step.ref.name, "version": storage_version(final), "objects": count}
    ctx.result(CrdChangeResult).migrated.append(entry)
    return applied
