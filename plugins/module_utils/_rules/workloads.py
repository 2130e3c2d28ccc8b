"""When a workload has rolled out, and if it has not, what holds it up further down."""

from __future__ import annotations

from dataclasses import replace

from . import kinds, pods
from .errors import Reason
from .objects import Kind, Object, Ref, annotations_of, condition, dig, holds, labels_of, owners_of
from .prose import sentence
from .verdict import Verdict, failed, ready, waiting
from .view import View, selector_of

REVISION = "deployment.kubernetes.io/revision"


def is_observed(obj: Object) -> bool:
    return bool(dig(obj, "status", "observedGeneration", default=0) >= dig(obj, "metadata", "generation", default=0))


def deployment(obj: Object, view: View, grace: float) -> Verdict:
    ref, wanted = Ref.of(obj), dig(obj, "spec", "replicas", default=1)
    if not is_observed(obj):
        return waiting(ref, f"{ref} is waiting for its controller.")
    updated, total, available = _counts(obj, "updatedReplicas", "replicas", "availableReplicas")
    if updated == total == wanted <= available:
        return ready(ref, f"{ref} has rolled out.")
    state = f"{ref} has {updated} of {wanted} replicas updated and {available} available"
    for replica_set in owned(view, kinds.REPLICA_SET, obj):
        is_newest = annotations_of(replica_set).get(REVISION) == annotations_of(obj).get(REVISION)
        if is_newest and (found := _replica_set(replica_set, state, view, grace)):
            return found
    progress = condition(obj, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        message = f"{state}: {sentence(progress.get('message', ''))} Check its pods' probes and events."
        return failed(ref, Reason.ROLLOUT_FAILED, message, min(grace, 10), [ref])
    return waiting(ref, f"{state}.")


def _replica_set(obj: Object, state: str, view: View, grace: float) -> Verdict | None:
    ref = Ref.of(obj)
    if holds(obj, "ReplicaFailure"):
        cause = sentence(condition(obj, "ReplicaFailure").get("message", ""))
        advice = "Check the namespace's quota and pod security level, and the service account."
        return failed(ref, Reason.ROLLOUT_FAILED, f"{state}: {ref} cannot create pods: {cause} {advice}", grace)
    members = owned(view, kinds.POD, obj)
    stuck = [Ref.of(pod) for pod in members if pods.is_current(pod) and not holds(pod, "Ready")]
    found = pods.trouble(filter(pods.is_current, members), f"{state}: in {ref}", grace)
    return found or (replace(waiting(ref, f"{state}."), evidence=tuple(stuck[:1])) if stuck else None)


def stateful_set(obj: Object, view: View, grace: float) -> Verdict:
    wanted = dig(obj, "spec", "replicas", default=1)
    updated, available = _counts(obj, "updatedReplicas", "readyReplicas")
    held_back = dig(obj, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    done = available == wanted == dig(obj, "status", "replicas") and (_by_hand(obj) or updated >= wanted - held_back)
    label = "controller-revision-hash", dig(obj, "status", "updateRevision")
    return _rollout(obj, view, grace, done, f"{updated} of {wanted} replicas updated and {available} ready", label)


def daemon_set(obj: Object, view: View, grace: float) -> Verdict:
    wanted, updated, available = _counts(obj, "desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    done = available >= wanted and (_by_hand(obj) or updated >= wanted)
    label = "pod-template-generation", annotations_of(obj).get("deprecated.daemonset.template.generation")
    return _rollout(obj, view, grace, done, f"{updated} of {wanted} pods updated and {available} available", label)


def job(obj: Object, view: View, grace: float) -> Verdict:
    ref = Ref.of(obj)
    if holds(obj, "Complete") or holds(obj, "Suspended"):
        return ready(ref, f"{ref} is {'complete' if holds(obj, 'Complete') else 'suspended'}.")
    members = owned(view, kinds.POD, obj)
    if holds(obj, "Failed"):
        cause = sentence(condition(obj, "Failed").get("message", "no cause given"))
        message = f"{ref} failed: {cause} Fix the cause and delete the Job, so that it runs again."
        return failed(ref, Reason.RESOURCE_FAILED, message, evidence=[Ref.of(pod) for pod in members[-1:]])
    return pods.trouble(filter(pods.is_current, members), str(ref), grace) or waiting(ref, f"{ref} is running.")


def owned(view: View, kind: Kind, owner: Object) -> list[Object]:
    """Selectors of different workloads may overlap, so the owner reference decides."""
    candidates = view.peek(kind, Ref.of(owner).namespace, selector_of(owner)) or []
    return [obj for obj in candidates if any(ref["uid"] == owner["metadata"].get("uid") for ref in owners_of(obj))]


def _rollout(obj: Object, view: View, grace: float, done: bool, counts: str, label: tuple[str, str | None]) -> Verdict:
    ref = Ref.of(obj)
    if not is_observed(obj):
        return waiting(ref, f"{ref} is waiting for its controller.")
    if done:
        return ready(ref, f"{ref} has rolled out.")
    newest = [pod for pod in owned(view, kinds.POD, obj) if labels_of(pod).get(label[0]) == label[1]]
    found = pods.trouble(filter(pods.is_current, newest), f"{ref} has {counts}", grace)
    return found or replace(waiting(ref, f"{ref} has {counts}."), evidence=(ref,))


def _by_hand(obj: Object) -> bool:
    return bool(dig(obj, "spec", "updateStrategy", "type") == "OnDelete")


def _counts(obj: Object, *names: str) -> list[int]:
    return [dig(obj, "status", name, default=0) for name in names]
