"""Planning and applying the CRDs of a set. crd_install and operator_deploy both go through here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._base.changes import Change
from .._base.errors import BringupError, Problems, Reason
from .._base.kinds import CRD, SERVICE
from .._base.objects import Object, Ref, dig, is_deleting, merged, name_of
from .._base.snapshot import Query
from .._core.applying.apply import await_kind, commit, plan_over, plan_with
from .._core.applying.steps import ApplyOptions, Step
from .._core.context import Context
from .._core.rules.crds import claims, group_of, name_conflicts, served_kinds, storage_version
from .._core.rules.criteria import Readiness
from .._core.waiting.ready import await_ready
from .migration import migrate
from .rules import storage
from .upgrade import check_upgrade


class Definition(NamedTuple):
    step: Step
    after_migration: Object | None = None  # The CRD as given, where `step` is only its form during a migration.


def plan_definitions(
    ctx: Context, crds: Sequence[Object], options: ApplyOptions, services: Collection[Ref] = ()
) -> list[Definition]:
    """`services` are those of the same set. A conversion webhook behind one may be down until the set is applied."""
    lives = ctx.each(lambda crd: ctx.cluster.get(Ref.of(crd)), crds)
    _refuse_name_conflicts(ctx, crds, lives)
    return ctx.each(lambda pair: _plan(ctx, *pair, options, services), zip(crds, lives))


def _plan(
    ctx: Context, crd: Object, live: Object | None, options: ApplyOptions, services: Collection[Ref]
) -> Definition:
    if live is None or is_deleting(live):
        return Definition(plan_over(ctx, crd, live, options))
    migrates = options.safety.migrate_stored_versions and storage.needs_migration(live, crd)
    rescoped = crd["spec"].get("scope") not in (None, live["spec"]["scope"])
    if rescoped or (storage.dropped_while_stored(live, crd) and not migrates):
        check_upgrade(ctx, live, crd, options.safety)  # It says better than the server why this cannot be.
    desired = storage.during_migration(live, crd) if migrates else crd
    options = replace(options, final_crd=crd)
    try:
        step = plan_over(ctx, desired, live, options)
        if migrates and not step.changes:  # A migration that was cut short.
            check_upgrade(ctx, live, crd, options.safety)
    except BringupError as error:
        service = dig(live, "spec", "conversion", "webhook", "clientConfig", "service", default={})
        is_supplied = SERVICE.ref(service.get("name", ""), service.get("namespace", "")) in services
        if error.reason is not Reason.WEBHOOK_UNREACHABLE or not is_supplied:
            raise
        step = plan_with(ctx, desired, options, unless=error)
    return Definition(step, crd if migrates else None)


def _refuse_name_conflicts(ctx: Context, crds: Sequence[Object], lives: Sequence[Object | None]) -> None:
    renamed = {
        name_of(crd): group_of(crd)
        for crd, live in zip(crds, lives)
        if claims(crd["spec"]["names"]) - claims(dig(live, "status", "acceptedNames", default={}))
    }
    if not renamed:
        return
    groups, own = set(renamed.values()), set(map(name_of, crds))
    rivals = [
        c for c in ctx.cluster.each(Query(CRD), metadata_only=True) if group_of(c) in groups and name_of(c) not in own
    ]
    others = filter(None, ctx.each(lambda rival: ctx.cluster.get(Ref.of(rival)), rivals))
    problems = Problems()
    for conflict in name_conflicts(sorted(crds, key=lambda crd: name_of(crd) in renamed), others):
        problems.add(conflict)
    problems.raise_any()


def apply_definitions(ctx: Context, definitions: Sequence[Definition], *, await_served: bool) -> None:
    applied = ctx.each(lambda definition: _apply(ctx, definition), definitions)
    if not await_served:
        return
    await_ready(ctx, applied, Readiness())
    if not ctx.check_mode:
        # Discovery follows Established by a moment, and the next task's client goes by discovery.
        changed = [crd for crd, definition in zip(applied, definitions) if definition.step.changes]
        for kind in (kind for crd in changed for kind in served_kinds(crd)):
            await_kind(ctx, kind.ref(""))


def _apply(ctx: Context, definition: Definition) -> Object:
    step, final = definition
    if final is None:
        return commit(ctx, step)
    if ctx.check_mode:
        result = {**step.outcome, "spec": merged(step.outcome["spec"], final["spec"])}
        ctx.record(Change(step.ref, step.live, result))
        ctx.outcome.facts.setdefault("migrated", []).append(
            {"crd": step.ref.name, "version": storage_version(final), "objects": None}
        )
        return result
    commit(ctx, step)
    migrate(ctx, final)
    return commit(ctx, plan_with(ctx, final, step.options))
