"""What olm_operator would do, for check mode."""

from __future__ import annotations

from ..._base.changes import Change
from ..._base.kinds import SUBSCRIPTION
from ..._base.objects import Ref
from ..._core.context import Context
from ..._core.rules.status import StatusHistory
from ..results import OperatorResult
from .actions import act
from .operator_group import place
from .preflight import Guess, Install
from .reporting import report_installed
from .rules import install_status, repairs
from .rules.desired import Aim, Goal
from .rules.namespace_state import Scene, csvs_in, is_manual
from .rules.operator_groups import Wish


def predict(job: Install, goal: Goal, ctx: Context) -> None:
    """Rehearse the actions that are due now, and name the version that the run would end at."""
    result = ctx.result(OperatorResult)
    with ctx.snapshot() as snapshot:
        scene = Scene(snapshot, goal.namespace)
        installed = scene.installed(goal.package)
        due = not installed or install_status.wants_more(goal, job.existing or job.subscription, installed, scene)
        report_installed(result, scene, goal)
        for plan in scene.plans_for(scene.offered(job.existing), approved=True) if job.existing else ():
            if change := ctx.outcome.latest(Ref.of(plan)):  # A neighbour in the stack would approve the shared plan.
                ctx.outcome.record(change)
                result.approved += csvs_in(plan)
        if job.existing and not job.moves:
            for status in install_status.evaluate(goal, scene, StatusHistory()):
                if status.action and (due or status.action.verb != repairs.NUDGE):
                    act(ctx, goal, status.action)
        manual = scene.is_manual or is_manual(job.subscription)
    if due and goal.target and ctx.outcome.changes and not (installed and goal.aim is Aim.INSTALLED and manual):
        result.csv, result.version = goal.target
        result.pending_upgrade = None
        if goal.target.csv not in result.approved:
            ctx.outcome.add_unverified(
                f"What the plans up to {goal.target.csv} hold, changes to CRDs included, is known only once OLM has "
                "made them."
            )


def predict_blindly(guess: Guess, ctx: Context) -> None:
    """With no catalog to ask, only the task's own options say what would be created."""
    options = guess.options
    ctx.warn_unverified(f"The package, channel and install modes of {options.name} could not be checked. {guess.cause}")
    known = {
        "channel": options.channel,
        "source": options.source,
        "sourceNamespace": options.source_namespace,
        "startingCSV": options.starting_csv,
    }
    approval = options.approval or ("Manual" if options.is_pinned else "Automatic")
    settings = {
        "name": options.name,
        **{k: v for k, v in {**known, "config": options.config}.items() if v},
        "installPlanApproval": approval,
    }
    result = ctx.result(OperatorResult)
    result.csv, result.pending_upgrade, result.approved = None, None, []
    result.version = options.version.removeprefix("v") or None
    result.namespace, result.channel, result.source = (
        options.namespace or None,
        options.channel or None,
        options.source or None,
    )
    if options.namespace:
        wish = Wish(options.name, options.namespace, frozenset(), options.target_namespaces, options.csv_namespace)
        place(options, wish, wish.candidates[0], [options.name], ctx)
    ref = SUBSCRIPTION.ref(options.subscription_name or options.name, options.namespace)
    live = ctx.cluster.get(ref) if options.namespace else None
    ctx.record(Change(ref, live, {**live, "spec": {**live["spec"], **settings}} if live else ref.new(spec=settings)))
