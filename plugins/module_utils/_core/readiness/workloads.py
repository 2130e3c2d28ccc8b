"""When a workload has rolled out, and if it has not, which of its ReplicaSets or pods holds it up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._base import kinds
from ..._base.errors import Reason
from ..._base.objects import (
    Kind,
    Object,
    Ref,
    annotations_of,
    condition,
    dig,
    has_condition,
    is_deleting,
    labels_of,
    owners_of,
)
from ..._base.snapshot import ClusterSnapshot, selector_of
from ..._base.text import counted, sentence
from . import pods
from .events import last_seen, latest_event
from .jobs import removes_itself
from .outdated_pods import never_replaced, updates_on_delete
from .status import CONFIRM_SECONDS, Status, failed, ready, waiting, worst
from .terminating import held_by

REVISION = "deployment.kubernetes.io/revision"
# By the words with which the API server refuses a pod.
CREATION_ADVICE = {
    "admission webhook": "Change the pod template as the webhook asks.",
    "failed calling webhook": "Repair the webhook's service.",
    "quota": "Raise the namespace's quota, or change what the pods request.",
    "violates PodSecurity": "Change the pods' security context, or the namespace's pod security level.",
    "security context constraint": "Grant the service account a security context constraint that admits the pods.",
    "no PriorityClass": "Create that PriorityClass.",
    "RuntimeClass": "Create that RuntimeClass.",
    "serviceaccount": "Create that service account.",
}


def is_observed(obj: Object) -> bool:
    return bool(dig(obj, "status", "observedGeneration", default=0) >= dig(obj, "metadata", "generation", default=0))


def deployment(obj: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref, wanted = Ref.of(obj), dig(obj, "spec", "replicas", default=1)
    progress = condition(obj, "Progressing")
    # The controller reports this without taking note of the generation.
    if progress.get("reason") == "ReplicaSetCreateError":
        message = f"{ref} cannot roll out: {sentence(progress.get('message', ''))} Check the namespace's quota."
        return failed(ref, Reason.ROLLOUT_FAILED, message, grace, [ref])
    if not is_observed(obj):
        return waiting(ref, _unobserved(ref))
    updated, total, available = _counts(obj, "updatedReplicas", "replicas", "availableReplicas")
    if updated == total == wanted <= available:
        return ready(ref, f"{ref} has rolled out.")
    state = f"{ref} has {_progress(wanted, updated, total, available)}"
    # A paused Deployment still scales the pods that it has, but starts none from a new template.
    if dig(obj, "spec", "paused") and (total > updated or not (total or has_condition(obj, "ReplicaFailure"))):
        return failed(ref, Reason.ROLLOUT_FAILED, f"{state}, and is paused. {how_to_resume(ref)}", _short_grace(grace))
    replica_sets = owned(snapshot, kinds.REPLICA_SET, obj)
    for replica_set in replica_sets:
        is_newest = annotations_of(replica_set).get(REVISION) == annotations_of(obj).get(REVISION)
        if is_newest and (found := _replica_set(replica_set, state, snapshot, grace)):
            return found
    # The Deployment copies this condition from its ReplicaSets, which we may lack permission to read.
    if not replica_sets and has_condition(obj, "ReplicaFailure"):
        return _replica_failure(obj, state, grace)
    if dig(obj, "spec", "strategy", "type") == "Recreate" and not updated:
        old_pods = snapshot.find_if_allowed(kinds.POD, ref.namespace, selector_of(obj)) or []
        if found := _terminating([pod for pod in old_pods if _is_owned(pod, replica_sets)], state):
            return found
    if progress.get("reason") == "ProgressDeadlineExceeded":
        message = f"{state}: {sentence(progress.get('message', ''))} Check its pods' probes and events."
        return failed(ref, Reason.ROLLOUT_FAILED, message, _short_grace(grace), [ref])
    return waiting(ref, f"{state}.")


def _progress(wanted: int, updated: int, total: int, available: int) -> str:
    """What a rollout still lacks. The count of available pods includes old ones, so it is shown only without those."""
    if total > updated >= wanted > 0:
        return f"{counted(total - updated, 'old pod')} left, to be stopped once the new ones are ready"
    if total > updated:
        return f"replaced {updated} of {wanted} pods" if wanted else f"{counted(total, 'pod')} left to stop"
    if total > wanted:
        return f"{counted(total - wanted, 'pod')} left to stop"
    return f"{available} of {wanted} pods ready"


def how_to_resume(ref: Ref) -> str:
    return f"Take out `spec.paused`, or run `kubectl rollout resume deployment/{ref.name} -n {ref.namespace}`."


def _replica_set(obj: Object, state: str, snapshot: ClusterSnapshot, grace: float) -> Status | None:
    ref = Ref.of(obj)
    if has_condition(obj, "ReplicaFailure"):
        return _replica_failure(obj, state, grace)
    own_pods = owned(snapshot, kinds.POD, obj)
    stuck = [Ref.of(pod) for pod in own_pods if pods.is_current(pod) and not has_condition(pod, "Ready")]
    if found := pods.diagnose(own_pods, f"{state}: in {ref}", snapshot, grace):
        return found
    if stuck:
        return replace(waiting(ref, f"{state}."), evidence=(stuck[0],))
    return None


def _replica_failure(obj: Object, state: str, grace: float) -> Status:
    ref, cause = Ref.of(obj), _with_advice(condition(obj, "ReplicaFailure").get("message", ""))
    return failed(ref, Reason.ROLLOUT_FAILED, f"{state}: {ref} cannot create pods: {cause}", grace)


def _with_advice(refusal: str) -> str:
    fitting = (advice for words, advice in CREATION_ADVICE.items() if words in refusal)
    return f"{sentence(refusal)} {next(fitting, 'Change the pod template, or the policy that refuses it.')}"


def stateful_set(obj: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    wanted = dig(obj, "spec", "replicas", default=1)
    updated, total, available = _counts(obj, "updatedReplicas", "replicas", "readyReplicas")
    held_back = dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    rollout = RolloutCounts(
        done=available == wanted == total and (updates_on_delete(obj) or updated >= wanted - held_back),
        lacks_pods=total < wanted,
        counts=_progress(wanted, total if updates_on_delete(obj) else updated, total, available),
        revision_label="controller-revision-hash",
        revision=dig(obj, "status", "updateRevision"),
    )
    return _rollout(obj, rollout, snapshot, grace)


def daemon_set(obj: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    wanted, updated, available = _counts(obj, "desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    scheduled = dig(obj, "status", "currentNumberScheduled", default=updated)
    rollout = RolloutCounts(
        done=available >= wanted and (updates_on_delete(obj) or updated >= wanted),
        lacks_pods=updated < wanted,
        counts=_progress(wanted, scheduled if updates_on_delete(obj) else updated, scheduled, available),
        revision_label="pod-template-generation",
        revision=annotations_of(obj).get("deprecated.daemonset.template.generation"),
    )
    return _rollout(obj, rollout, snapshot, grace)


def is_finished_job(obj: Object) -> bool:
    return kinds.JOB.matches(obj) and (has_condition(obj, "Complete") or has_condition(obj, "Failed"))


def job(obj: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref = Ref.of(obj)
    if has_condition(obj, "Complete") or has_condition(obj, "Suspended"):
        return ready(ref, f"{ref} is {'complete' if has_condition(obj, 'Complete') else 'suspended'}.")
    own_pods = owned(snapshot, kinds.POD, obj)
    if has_condition(obj, "Failed"):
        cause = sentence(condition(obj, "Failed").get("message", "no cause given"))
        advice = "Fix the cause and delete the Job, so that it runs again."
        if removes_itself(obj):
            advice = "Fix the cause and run it again. Its `ttlSecondsAfterFinished` removes its pods and their logs."
        evidence = [Ref.of(pod) for pod in own_pods[-1:]]
        return failed(ref, Reason.RESOURCE_FAILED, f"{ref} failed: {cause} {advice}", evidence=evidence)
    idle = not any(map(pods.is_current, own_pods))
    if idle and dig(obj, "spec", "parallelism") == 0:
        message = f"{ref} has `parallelism: 0`, so it starts no pod. Raise that, or set `suspend: true`."
        return failed(ref, Reason.RESOURCE_FAILED, message, _short_grace(grace))
    found = pods.diagnose(own_pods, str(ref), snapshot, grace)
    if not found and idle:
        found = cannot_create(obj, own_pods, f"{ref} has no running pod", snapshot, grace)
    return found or waiting(ref, f"Waiting for {ref} to complete.")


def owned(snapshot: ClusterSnapshot, kind: Kind, owner: Object) -> list[Object]:
    """The objects of `kind` that `owner` owns. Selectors may overlap, so the owner reference decides."""
    candidates = snapshot.find_if_allowed(kind, Ref.of(owner).namespace, selector_of(owner)) or []
    return [obj for obj in candidates if _is_owned(obj, [owner])]


def _is_owned(obj: Object, owners: Sequence[Object]) -> bool:
    return any(ref["uid"] == owner["metadata"].get("uid") for ref in owners_of(obj) for owner in owners)


class RolloutCounts(NamedTuple):
    """How far a StatefulSet or a DaemonSet is, by its status."""

    done: bool
    lacks_pods: bool
    counts: str
    revision_label: str
    revision: str | None  # That label's value on a pod from the present template.


def _rollout(obj: Object, rollout: RolloutCounts, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref = Ref.of(obj)
    state = f"{ref} has {rollout.counts}"
    if rollout.done and is_observed(obj):
        return ready(ref, f"{ref} has rolled out.")
    own_pods = owned(snapshot, kinds.POD, obj)
    if not is_observed(obj):
        # A controller that cannot create a pod may never get as far as writing the status.
        refused = cannot_create(obj, own_pods, state, snapshot, grace)
        return refused or waiting(ref, _unobserved(ref))
    newest = [pod for pod in own_pods if labels_of(pod).get(rollout.revision_label) == rollout.revision]
    outdated = [pod for pod in own_pods if labels_of(pod).get(rollout.revision_label) != rollout.revision]
    statuses = [
        pods.diagnose(newest, state, snapshot, grace),
        never_replaced(obj, outdated, state, snapshot, grace),
        cannot_create(obj, own_pods, state, snapshot, grace) if rollout.lacks_pods else None,
        _terminating(own_pods, state),
    ]
    return worst([*filter(None, statuses), replace(waiting(ref, f"{state}."), evidence=(ref,))])


def cannot_create(
    obj: Object, own_pods: Sequence[Object], state: str, snapshot: ClusterSnapshot, grace: float
) -> Status | None:
    """A failure for a FailedCreate event. Events outlive their cause, so one older than the newest pod is ignored."""
    ref = Ref.of(obj)
    may_read_pods = snapshot.find_if_allowed(kinds.POD, ref.namespace, selector_of(obj)) is not None
    if not may_read_pods or any(map(is_deleting, own_pods)):
        return None
    event = latest_event(obj, snapshot, ["FailedCreate"])
    newest_pod = max((dig(pod, "metadata", "creationTimestamp", default="")[:19] for pod in own_pods), default="")
    if not event or (own_pods and last_seen(event) <= newest_pod):
        return None
    message = f"{state}, and cannot create pods: {_with_advice(event.get('message', ''))}"
    return failed(ref, Reason.ROLLOUT_FAILED, message, grace, [ref])


def _terminating(own_pods: Sequence[Object], state: str) -> Status | None:
    pod = next(filter(is_deleting, own_pods), None)
    if pod is None:
        return None
    ref = Ref.of(pod)
    return waiting(ref, f"{state}: the old pod {ref.name} is still terminating{held_by(pod)}.")


def _unobserved(ref: Ref) -> str:
    return f"Waiting for Kubernetes to start the rollout of {ref}."


def _short_grace(grace: float) -> float:
    return min(grace, CONFIRM_SECONDS)


def _counts(obj: Object, *names: str) -> list[int]:
    return [dig(obj, "status", name, default=0) for name in names]
