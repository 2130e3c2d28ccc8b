"""Whether an object is ready: by the task's rules, else by its kind's, else by a Ready condition, else by existing."""

from __future__ import annotations

from collections.abc import Callable

from ..._base import kinds
from ..._base.errors import Reason
from ..._base.objects import Kind, Object, Ref, condition, dig, holds, is_deleting
from ..._base.snapshot import View
from ..._base.text import sentence
from . import pods, workloads
from .crds import names_verdict
from .criteria import Readiness, Rule, is_stale
from .status import State, Verdict, failed, ready, waiting
from .terminating import still_there

# Takes the object, the cluster around it, and `failure_grace`.
ReadinessRule = Callable[[Object, View, float], Verdict]


def is_leaving(obj: Object) -> bool:
    """Whether it is being deleted, and so will never be ready. A Job that has finished keeps its result."""
    return is_deleting(obj) and not workloads.is_finished_job(obj)


def verdict_on(obj: Object, view: View, rules: Readiness, kind_rule: ReadinessRule | None = None) -> Verdict:
    """`kind_rule` is a feature's rule for a kind that is not built into Kubernetes."""
    ref = Ref.of(obj)
    if is_leaving(obj):
        return waiting(ref, still_there(obj, None, "is being deleted"))
    fatal = [rule for rule in rules.failed_when if rule.is_about(ref)]
    if fatal and all(rule.is_met(obj) for rule in fatal):
        found = "; ".join(rule.describe(obj) for rule in fatal)
        message = f"{ref} has failed by the task's `failed_when`: {found}. Check its spec and its controller's log."
        return failed(ref, Reason.RESOURCE_FAILED, message, evidence=[ref])
    built_in = next((rule for kind, rule in BUILT_IN.items() if kind.matches(obj)), kind_rule)
    wanted = [rule for rule in rules.ready if rule.is_about(ref)]
    if not wanted:
        return built_in(obj, view, rules.grace) if built_in else _by_convention(obj)
    verdict = _by_rules(obj, wanted)
    # The task's rules say when it is ready. A pod that cannot start is still worth failing early for.
    if built_in and verdict.state is not State.READY and (cause := built_in(obj, view, rules.grace)).reason:
        return cause
    return verdict


def _by_rules(obj: Object, rules: list[Rule]) -> Verdict:
    ref = Ref.of(obj)
    unmet = next((rule for rule in rules if not rule.is_met(obj)), None)
    if unmet is None:
        return ready(ref, f"{ref} is ready.")
    outdated = is_stale(obj, obj.get("status")) or is_stale(obj, condition(obj, unmet.condition))
    note = ", but for an older generation" if outdated else ""
    return Verdict(State.PROGRESSING, str(ref), f"{ref} needs {unmet}: {unmet.describe(obj)}{note}.", evidence=(ref,))


def _by_convention(obj: Object) -> Verdict:
    if condition(obj, "Ready"):
        return _by_rules(obj, [Rule(condition="Ready")])
    return ready(Ref.of(obj), f"{Ref.of(obj)} exists.")


def _pod(obj: Object, view: View, grace: float) -> Verdict:
    ref, phase = Ref.of(obj), dig(obj, "status", "phase", default="Pending")
    if phase == "Succeeded" or holds(obj, "Ready"):
        return ready(ref, f"{ref} is {phase}.")
    if phase == "Failed":
        cause = dig(obj, "status", "message")
        message = (
            f"{ref} has failed: {sentence(cause)} Check its log." if cause else f"{ref} has failed. Check its log."
        )
        return failed(ref, Reason.RESOURCE_FAILED, message, evidence=[ref])
    return pods.diagnose([obj], f"{ref} is {phase}", view, grace) or waiting(ref, f"{ref} is {phase}.")


BUILT_IN: dict[Kind, ReadinessRule] = {
    kinds.API_SERVICE: lambda obj, view, grace: _by_rules(obj, [Rule(condition="Available")]),
    kinds.CRD: lambda obj, view, grace: names_verdict(obj),
    kinds.DAEMON_SET: workloads.daemon_set,
    kinds.DEPLOYMENT: workloads.deployment,
    kinds.JOB: workloads.job,
    kinds.POD: _pod,
    kinds.STATEFUL_SET: workloads.stateful_set,
}
