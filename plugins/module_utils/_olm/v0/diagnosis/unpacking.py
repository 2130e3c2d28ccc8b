"""The Jobs with which OLM unpacks bundle images.

They run in the catalog's namespace for the whole cluster, and nothing on a Job says which Subscription it is for.
OLM sets its conditions about them on every Subscription of a namespace, since one bundle holds up all of them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ...._base.errors import Reason
from ...._base.kinds import JOB, POD, SUBSCRIPTION
from ...._base.objects import Object, Ref, condition, dig, has_condition, labels_of, name_of, namespace_of
from ...._base.text import listing, sentence
from ...._core.readiness.pods import first_problem
from ...._core.readiness.status import CONFIRM_SECONDS, Action, Status, StatusHistory, failed, waiting
from ...._core.readiness.workloads import cannot_create
from ...controllers import MAY_HEAL_SECONDS
from .. import verbs
from ..desired import DesiredOperator
from ..namespace_state import NamespaceState, catalog_of, current_csv, package_in
from .repairs import repairable

CONDITIONS = ("BundleUnpacking", "BundleUnpackFailed")
TOO_LARGE = re.compile("too large|too long|larger than max", re.IGNORECASE)
PULL_FAILURE = re.compile("pull|unauthorized|manifest unknown", re.IGNORECASE)


def status(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory
) -> Status | None:
    if not is_held_up(subscription):
        return None
    jobs = unpack_jobs(subscription, observed)
    broken = [job for job in jobs if has_condition(job, "Failed")]
    if has_condition(subscription, "BundleUnpackFailed") and (broken or not jobs):
        failure = condition(subscription, "BundleUnpackFailed")
        cause = failure.get("message", "").partition(". Auto-retry")[0]
        if failure.get("reason") == "EnsureInstallPlanFailed" and not TOO_LARGE.search(cause):
            return _install_plan_refused(desired, cause, history)
        return unpack_failed(desired, observed, broken, cause, history)
    pods, grace = _pods_of(jobs, observed), min(desired.failure_grace, MAY_HEAL_SECONDS)
    summary = f"OLM is unpacking {_describe(jobs, desired, observed)}"
    if found := first_problem(pods, summary, grace) or _refused_pod(jobs, summary, observed, grace):
        return replace(found, reason=found.reason and Reason.BUNDLE_UNPACK_FAILED)
    if not pods and "pull failed" in condition(subscription, "BundleUnpacking").get("message", ""):
        message = f"{summary}, and reports that it cannot be pulled. Check the pull secret and any mirror."
        return failed(desired.ref, Reason.BUNDLE_UNPACK_FAILED, message, MAY_HEAL_SECONDS)
    return waiting(desired.ref, f"{summary}.")


def has_resolved_since(subscription: Object, observed: NamespaceState) -> bool:
    """Whether ResolutionFailed is out of date. OLM unpacks only after it has resolved, and clears it only after that.

    These conditions have no timestamps. But a new one goes to the end of the list.
    """
    types = [each["type"] for each in dig(subscription, "status", "conditions") if each.get("status") == "True"]
    if any(kind in CONDITIONS for kind in types[types.index("ResolutionFailed") :]):
        return True
    return "BundleUnpacking" in types and any(
        not has_condition(job, "Failed") for job in unpack_jobs(subscription, observed)
    )


def unpack_jobs(subscription: Object, observed: NamespaceState) -> list[Object]:
    """The unfinished Jobs that hold up this Subscription. One that could be another namespace's is left out."""
    jobs = observed.snapshot.find_if_allowed(JOB, catalog_of(subscription).namespace) or []
    jobs = [job for job in jobs if _image(job) and not has_condition(job, "Complete")]
    if not jobs:
        return []
    if planned := _planned_images(subscription, observed):
        return [job for job in jobs if _image(job) in planned]
    everywhere = observed.snapshot.find_if_allowed(SUBSCRIPTION) or []
    here = set(map(package_in, observed.subscriptions.values()))
    packages = here | set(map(package_in, everywhere))
    unpacking_elsewhere = {package_in(s) for s in everywhere if namespace_of(s) != observed.namespace and is_held_up(s)}
    by_package: dict[str, list[Object]] = {}
    for job in jobs:
        by_package.setdefault(_package_for(job, packages), []).append(job)
    ours = [
        job
        for package in sorted(here & set(by_package))
        if package not in unpacking_elsewhere or _have_one_image(by_package[package])
        for job in by_package[package]
    ]
    unnamed = by_package.get("", [])
    return ours or (unnamed if _have_one_image(unnamed) and not unpacking_elsewhere else [])


def failed_install_plan(
    desired: DesiredOperator,
    subscription: Object,
    install_plan: Object,
    observed: NamespaceState,
    history: StatusHistory,
) -> Status:
    """Report an InstallPlan that failed before it had steps. An older OLM reports a failed unpack in that way."""
    cause = condition(install_plan, "Installed").get("message") or dig(install_plan, "status", "message", default="")
    return unpack_failed(desired, observed, unpack_jobs(subscription, observed), cause, history)


def unpack_failed(
    desired: DesiredOperator, observed: NamespaceState, jobs: Sequence[Object], cause: str, history: StatusHistory
) -> Status:
    images = _describe(jobs, desired, observed)
    if TOO_LARGE.search(cause):
        message = (
            f"The manifests for {desired.ref} are too large for the cluster to store: {sentence(cause)} Use a catalog "
            "that names bundle images, if this one holds the manifests itself. Otherwise tell the bundle's maintainers."
        )
        return failed(desired.ref, Reason.BUNDLE_UNPACK_FAILED, message, CONFIRM_SECONDS)
    message = f"OLM could not unpack {images}: {sentence(cause)} {_advice(cause, jobs)}"
    evidence = [Ref.of(each) for each in (*jobs, *_pods_of(jobs, observed)[-1:])]
    failure = failed(desired.ref, Reason.BUNDLE_UNPACK_FAILED, message, CONFIRM_SECONDS, evidence)
    retry = Action(verbs.RETRY_UNPACK, desired.ref)
    return repairable(failure, retry, "delete the failed Job and unpack again", history, repair=desired.repair)


def _pods_of(jobs: Sequence[Object], observed: NamespaceState) -> list[Object]:
    return [
        pod
        for job in jobs
        for pod in observed.snapshot.find_if_allowed(POD, namespace_of(job), "job-name") or []
        if labels_of(pod)["job-name"] == name_of(job)
    ]


def _refused_pod(jobs: Sequence[Object], summary: str, observed: NamespaceState, grace: float) -> Status | None:
    """A quota or an admission policy of the catalog's namespace may refuse the pod. Only an event says so."""
    for job in jobs:
        if not _pods_of([job], observed):
            state = f"{summary}: {Ref.of(job)} has no pod"
            if refused := cannot_create(job, [], state, observed.snapshot, grace):
                return refused
    return None


def _install_plan_refused(desired: DesiredOperator, cause: str, history: StatusHistory) -> Status:
    """OLM uses the same condition when the API server refuses its InstallPlan, and soon stops trying."""
    message = f"OLM could not write the InstallPlan for {desired.ref}: {sentence(cause.partition(': ')[2] or cause)}"
    resolve_again = Action(verbs.REQUEST_RESOLUTION, desired.ref)
    if not (desired.subscription_changed or history.taken[resolve_again]):
        return waiting(desired.ref, f"{message} Asking it to try again.", resolve_again)
    return failed(desired.ref, Reason.INSTALL_PLAN_FAILED, f"{message} Fix that cause.", MAY_HEAL_SECONDS)


def _advice(cause: str, jobs: Sequence[Object]) -> str:
    if PULL_FAILURE.search(cause):
        return "Check the pull secret and any mirror."
    if "deadline" in cause.lower():
        return "Most often the image cannot be pulled: check the pull secret and any mirror, then the Job's events."
    if jobs:
        return f"Check the log and the events of {listing(map(Ref.of, jobs))}."
    return "Check the log of OLM's catalog-operator."


def _describe(jobs: Sequence[Object], desired: DesiredOperator, observed: NamespaceState) -> str:
    if not jobs:
        return f"a bundle image for {desired.ref}"
    refs = {package_in(subscription): Ref.of(subscription) for subscription in observed.subscriptions.values()}
    subscribers = {_image(job): refs.get(_package_for(job, set(refs)), desired.ref) for job in jobs}
    images = listing(f"{image} for {ref}" for image, ref in subscribers.items())
    return f"the bundle image {images}" + (
        "" if desired.ref in subscribers.values() else f", which holds up {desired.ref}"
    )


def is_held_up(subscription: Object) -> bool:
    return any(has_condition(subscription, kind) for kind in CONDITIONS)


def _planned_images(subscription: Object, observed: NamespaceState) -> set[str]:
    """The bundle images that the Subscription's InstallPlans name. Only an older OLM has one while it unpacks."""
    name = current_csv(subscription)
    if is_held_up(subscription):
        return set()
    install_plans = [
        *observed.install_plans_for(name, approved=True),
        *observed.install_plans_for(name, approved=False),
    ]
    return {
        lookup.get("path", "")
        for install_plan in install_plans
        for lookup in dig(install_plan, "status", "bundleLookups", default=[])
    }


def _package_for(job: Object, packages: set[str]) -> str:
    """The package that the image's repository is named after, the longest if several fit. Empty if none does."""
    repository = _image(job).partition("@")[0].rpartition("/")[2].partition(":")[0]
    return max((package for package in sorted(packages) if f"-{package}-" in f"-{repository}-"), key=len, default="")


def _have_one_image(jobs: Sequence[Object]) -> bool:
    return len(set(map(_image, jobs))) == 1


def _image(job: Object) -> str:
    containers = dig(job, "spec", "template", "spec", "initContainers", default=[])
    return next((str(container["image"]) for container in containers if container["name"] == "pull"), "")
