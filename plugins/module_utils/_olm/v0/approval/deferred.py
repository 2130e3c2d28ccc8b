"""The upgrades that we have taken out of an InstallPlan, and that OLM has to offer again.

OLM makes an InstallPlan only when some Subscription gets a new `currentCSV`. One whose CSV we took out has its
`currentCSV` already, so it would wait for ever on an InstallPlan that has run without it. Each InstallPlan says what
was taken out of it, so any later run can finish this.
"""

from __future__ import annotations

from ...._base.objects import Object, Ref, dig, has_condition, name_of
from ...._core.readiness.status import Action, Status, StatusHistory, ready, waiting
from .. import verbs
from ..install_plans.contents import deferred_in, is_outdated, to_install
from ..namespace_state import NamespaceState, csvs_in, is_approved, package_in, phase_of

NEW_PLAN_SECONDS = 20
SETTLE_SECONDS = 2  # A resolution that is under way writes every Subscription's status whole, which undoes our write.


def offer_statuses(observed: NamespaceState, history: StatusHistory) -> list[Status]:
    """What is left to do until each deferred upgrade waits in an InstallPlan that its Subscription names."""
    statuses, stranded = [], without_offer(observed)
    for subscription in observed.subscriptions.values():
        ref, package = Ref.of(subscription), package_in(subscription)
        subject, summary = f"offer for {ref}", f"Waiting for OLM to offer the next version of {package} again."
        offer, resolve_again = Action(verbs.OFFER_AGAIN, ref), Action(verbs.REQUEST_RESOLUTION, ref)
        if subscription in stranded:
            statuses.append(waiting(subject, summary, offer, NEW_PLAN_SECONDS if is_busy(observed) else 0))
        elif history.taken[offer] and observed.next_csv(subscription):
            statuses.append(ready(subject, f"The next version of {package} is on offer again.", SETTLE_SECONDS))
        elif history.taken[offer]:
            statuses.append(ready(subject, summary, NEW_PLAN_SECONDS))
            if has_condition(subscription, "ResolutionFailed") and not history.taken[resolve_again]:
                statuses.append(waiting(subject, summary, resolve_again, 1))
    return statuses


def without_offer(observed: NamespaceState) -> list[Object]:
    """The Subscriptions whose next CSV we have deferred, and that name no InstallPlan which is fit to install it."""
    pending = [each for each in observed.subscriptions.values() if observed.next_csv(each)]
    if not pending or not (observed.is_manual or observed.is_held):
        return []  # Under Automatic approval, a new InstallPlan would run unchecked.
    deferred = {csv for install_plan in observed.install_plans for csv in deferred_in(install_plan)}
    return [each for each in pending if observed.next_csv(each) in deferred and not _has_offer(each, observed)]


def _has_offer(subscription: Object, observed: NamespaceState) -> bool:
    csv, named = observed.next_csv(subscription), dig(subscription, "status", "installPlanRef", "name")
    return bool(observed.install_plans_for(csv, approved=True)) or any(
        name_of(install_plan) == named and not is_overtaken(install_plan, observed)
        for install_plan in observed.install_plans_for(csv, approved=False)
    )


def is_overtaken(install_plan: Object, observed: NamespaceState) -> bool:
    """Whether approving this InstallPlan would bring back a CSV that a later one has replaced."""
    later = observed.install_plans[: observed.install_plans.index(install_plan)]
    return any(map(is_approved, later)) and is_outdated(to_install(install_plan, observed), observed)


def is_busy(observed: NamespaceState) -> bool:
    """Whether OLM is installing or replacing a CSV. What it resolves meanwhile fails, or is soon out of date."""
    running = [each for each in observed.install_plans if is_approved(each)]
    return any(dig(csv, "spec", "replaces") in observed.csvs for csv in observed.csvs.values()) or any(
        phase_of(each) not in ("Complete", "Failed") and not set(csvs_in(each)) <= set(observed.csvs)
        for each in running
    )
