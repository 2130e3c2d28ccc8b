"""`rollback_on_failure`."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from .._base.errors import BringupError, Reason, SeveralErrors
from .._base.helm_metadata import BY_HELM
from .._base.kinds import CRD, SECRET, STATEFUL_SET, VOLUME
from .._base.objects import Object, Ref
from .._core.applying.apply import prepare_with
from .._core.check_mode import act_or_skip
from .._core.context import Context
from .._core.criteria import Readiness
from .._core.waiting.ready import await_ready
from .chart import manifests
from .chart.rendering import settled
from .dropping import protect, review_dropped
from .hook_data import refuse_replacing_data
from .installer import HelmInstaller
from .operators import check_upgrades_by_helm
from .results import HelmResult
from .running.operation import operate
from .running.outages import despite_outages
from .running.program import LEAST_SECONDS, helm_for
from .secrets.generated_values import generated_since
from .secrets.keeping import Keeping, left_out_of
from .stored.release import Release
from .stored.releases import Revision
from .upgrade import Objects, record_changes

# These say nothing about the new revision, or leave us unable to act.
NO_ROLLBACK = (Reason.INTERRUPTED, Reason.CONCURRENT_RUN, Reason.UNREACHABLE, Reason.UNAUTHORIZED)
MAY_LOSE_DATA = (SECRET, STATEFUL_SET, VOLUME)  # By an update.


def after_rollback(ctx: Context, release: Release, error: BringupError) -> BringupError:
    """Go back if there is a revision to go back to. Returns `error`, with a sentence on how that went."""
    if error.reason in NO_ROLLBACK or not release.inventory.fallback:
        return error
    own = ctx.child(ctx.label, max(ctx.deadline.left, LEAST_SECONDS), ctx.outcome)
    good, is_back = release.inventory.fallback, False

    def roll_back() -> None:
        nonlocal is_back
        release.history = release.read_history(own)
        revision, latest = release.revision(own, good), release.history.latest
        if revision and latest and latest.number != good:
            _roll_back(own, release, latest, revision)
            is_back = True

    try:
        act_or_skip(ctx, lambda: despite_outages(own, roll_back))
    except BringupError as failure:
        return SeveralErrors([*error.problems, BringupError(failure.reason, f"The rollback failed. {failure.message}")])
    if not is_back:
        return error
    *others, last = error.problems
    noted = BringupError(last.reason, f"{last.message}\nRolled {release} back to revision {good}.")
    return SeveralErrors([*others, noted]) if others else noted


def _refuse_data_loss(installer: HelmInstaller, obj: Object) -> None:
    """Nothing else that our check finds is a reason not to try the rollback."""
    try:
        prepare_with(installer.ctx, installer.desired(obj), replace(installer.apply_options, force_conflicts=True))
    except BringupError as error:
        if error.reason is Reason.DATA_LOSS:
            raise


def _roll_back(ctx: Context, release: Release, latest: Revision, good: Revision) -> None:
    options, number = release.options, latest.number + 1
    objects = settled(ctx, options, good.objects)
    current = manifests.by_identity(settled(ctx, options, latest.objects))
    refs, had = list(map(Ref.of, objects)), list(map(Ref.of, current.values()))
    installer = HelmInstaller(ctx, options, good.is_server_side, release.origins, current, is_new_revision=True)
    for crd in filter(CRD.matches, objects):
        installer.prepare(crd)  # For the upgrade check.
    installer = replace(installer, old=manifests.by_identity(objects))
    ctx.each(
        lambda obj: _refuse_data_loss(installer, obj), [obj for obj in objects if Ref.of(obj).type in MAY_LOSE_DATA]
    )
    hooks = manifests.hooks_for(settled(ctx, options, good.hooks), "rollback")
    refuse_replacing_data(ctx, release, hooks)
    dropped = review_dropped(ctx, release, had, refs)
    check_upgrades_by_helm(ctx, options, [*objects, *hooks])
    before: Objects = dict(zip((ref.identity for ref in refs), ctx.read_all(refs, BY_HELM)))
    lives = list(filter(None, before.values()))
    left_out = left_out_of(installer, objects, lives)
    keeping = Keeping(generated_since(installer, objects, lives), left_out, latest)
    before.update(manifests.by_identity(dropped.for_helm))
    ctx.say(f"Rolling {release} back to revision {good.number}.")
    release.note(ctx, objects=[*release.inventory.objects, *had, *refs], started=number)
    protect(ctx, dropped.protected)
    for revision in (latest, good):
        release.drop_removed_kinds(ctx, revision)
    keeping.in_base(ctx, release)
    keeping.in_revision(ctx, release, good)
    with helm_for(ctx, options) as helm:
        flags = ["--force-conflicts"] if helm.major >= 4 and good.is_server_side else []
        operate(helm, release, number, ["rollback", options.name, str(good.number), *flags], hooks)
    record_changes(ctx, [*refs, *map(Ref.of, dropped.for_helm)], before)
    release.note(ctx, started=0, fallback=0, untested=0)
    result = ctx.result(HelmResult)
    result.version, result.app_version, result.revision = good.version, good.app_version or None, number
    if options.wait:
        with contextlib.suppress(BringupError):  # The upgrade's failure is what the user needs to know.
            await_ready(ctx, list(filter(None, ctx.read_all(refs, BY_HELM))), Readiness(grace=options.failure_grace))
