"""The Jobs with which OLM unpacks bundle images.

They run in the catalog's namespace for the whole cluster, and nothing on a Job says which Subscription it is for.
OLM sets its conditions about them on every Subscription of a namespace, since one bundle holds up all of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...._base.errors import Reason
from ...._base.kinds import JOB, POD, SUBSCRIPTION
from ...._base.objects import Object, Ref, condition, dig, has_condition, labels_of, name_of, namespace_of
from ...._base.text import listing, sentence
from ...._core.rules.pods import trouble
from ...._core.rules.status import Action, Status, StatusHistory, failed, waiting
from . import repairs
from .csv import MAY_HEAL_SECONDS, PERSISTS_SECONDS
from .desired import Goal
from .namespace_state import Scene, catalog_of, current_csv, package_in

CONDITIONS = ("BundleUnpacking", "BundleUnpackFailed")


def status(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> Status | None:
    if not _is_unpacking(subscription):
        return None
    jobs = unpack_jobs(subscription, scene)
    broken = [job for job in jobs if has_condition(job, "Failed")]
    if has_condition(subscription, "BundleUnpackFailed") and (broken or not jobs):
        cause = condition(subscription, "BundleUnpackFailed").get("message", "").partition(". Auto-retry")[0]
        return unpack_failed(goal, scene, broken, cause, history)
    names, grace = set(map(name_of, jobs)), min(goal.grace, MAY_HEAL_SECONDS)
    pods = scene.snapshot.find_if_allowed(POD, catalog_of(subscription).namespace, "job-name") or []
    pods = [pod for pod in pods if labels_of(pod)["job-name"] in names]
    told = f"OLM is unpacking {_describe(jobs, goal, scene)}"
    if found := trouble(pods, told, grace):
        return replace(found, reason=found.reason and Reason.BUNDLE_UNPACK_FAILED)
    if not pods and "pull failed" in condition(subscription, "BundleUnpacking").get("message", ""):
        message = f"{told}, and reports that it cannot be pulled. Check the pull secret and any mirror."
        return failed(goal.ref, Reason.BUNDLE_UNPACK_FAILED, message, MAY_HEAL_SECONDS)
    return waiting(goal.ref, f"{told}.")


def has_resolved_since(subscription: Object, scene: Scene) -> bool:
    """Whether ResolutionFailed is out of date. OLM unpacks only after it has resolved, and clears it only after that.

    These conditions have no timestamps. But a new one goes to the end of the list.
    """
    types = [each["type"] for each in dig(subscription, "status", "conditions") if each.get("status") == "True"]
    if any(kind in CONDITIONS for kind in types[types.index("ResolutionFailed") :]):
        return True
    return "BundleUnpacking" in types and any(
        not has_condition(job, "Failed") for job in unpack_jobs(subscription, scene)
    )


def unpack_jobs(subscription: Object, scene: Scene) -> list[Object]:
    """The unfinished Jobs that hold up this Subscription. One that could be another namespace's is left out."""
    jobs = scene.snapshot.find_if_allowed(JOB, catalog_of(subscription).namespace) or []
    jobs = [job for job in jobs if _image(job) and not has_condition(job, "Complete")]
    if not jobs:
        return []
    if planned := _planned_images(subscription, scene):
        return [job for job in jobs if _image(job) in planned]
    everywhere = scene.snapshot.find_if_allowed(SUBSCRIPTION) or []
    here = set(map(package_in, scene.subscriptions.values()))
    packages = here | set(map(package_in, everywhere))
    unpacking_elsewhere = {package_in(s) for s in everywhere if namespace_of(s) != scene.namespace and _is_unpacking(s)}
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


def failed_plan(goal: Goal, subscription: Object, plan: Object, scene: Scene, history: StatusHistory) -> Status:
    """An older OLM unpacks for the plan, and reports the failure there."""
    cause = condition(plan, "Installed").get("message") or dig(plan, "status", "message", default="")
    return unpack_failed(goal, scene, unpack_jobs(subscription, scene), cause, history)


def unpack_failed(goal: Goal, scene: Scene, jobs: Sequence[Object], cause: str, history: StatusHistory) -> Status:
    message = (
        f"OLM could not unpack {_describe(jobs, goal, scene)}: {sentence(cause)} Check the pull secret and any mirror."
    )
    failure = failed(goal.ref, Reason.BUNDLE_UNPACK_FAILED, message, PERSISTS_SECONDS)
    retry = Action(repairs.RETRY_UNPACK, goal.ref)
    return repairs.repairable(failure, retry, "delete the failed Job and unpack again", history, repair=goal.repair)


def _describe(jobs: Sequence[Object], goal: Goal, scene: Scene) -> str:
    if not jobs:
        return f"a bundle image for {goal.ref}"
    refs = {package_in(subscription): Ref.of(subscription) for subscription in scene.subscriptions.values()}
    subscribers = {_image(job): refs.get(_package_for(job, set(refs)), goal.ref) for job in jobs}
    images = listing(f"{image} for {ref}" for image, ref in subscribers.items())
    return f"the bundle image {images}" + ("" if goal.ref in subscribers.values() else f", which holds up {goal.ref}")


def _is_unpacking(subscription: Object) -> bool:
    return any(has_condition(subscription, kind) for kind in CONDITIONS)


def _planned_images(subscription: Object, scene: Scene) -> set[str]:
    """Only an older OLM has a plan by now, and that names the images."""
    name = current_csv(subscription)
    if _is_unpacking(subscription):
        return set()
    plans = [*scene.plans_for(name, approved=True), *scene.plans_for(name, approved=False)]
    return {lookup.get("path", "") for plan in plans for lookup in dig(plan, "status", "bundleLookups", default=[])}


def _package_for(job: Object, packages: set[str]) -> str:
    """The package that the image's repository is named after, the longest if several fit. Empty if none does."""
    repository = _image(job).partition("@")[0].rpartition("/")[2].partition(":")[0]
    return max((package for package in sorted(packages) if f"-{package}-" in f"-{repository}-"), key=len, default="")


def _have_one_image(jobs: Sequence[Object]) -> bool:
    return len(set(map(_image, jobs))) == 1


def _image(job: Object) -> str:
    containers = dig(job, "spec", "template", "spec", "initContainers", default=[])
    return next((str(container["image"]) for container in containers if container["name"] == "pull"), "")
