"""What the rules may ask the flow to do to OLM."""

from __future__ import annotations

from dataclasses import replace

from ...._core.rules.status import Action, Status, StatusHistory, waiting

APPROVE = "approve"  # A plan.
NUDGE = "nudge"  # Annotate a Subscription, which makes OLM resolve its namespace again.
PROBE = "probe"  # Leave a condition that OLM removes once it has resolved, to tell "no upgrade" from "not yet".
POINT_AT = "point at"  # Set a Subscription's current CSV: to adopt an orphan, or to drop a pending plan.
REINSTALL = "reinstall"  # Make a Subscription forget its CSV and start from the one named.
RETRY_PLAN = "retry plan"
RETRY_UNPACK = "retry unpack"

PROBE_REASON = "ResolutionRequested"
# A resolution that is under way writes the Subscription's status whole, and so can undo these.
ATTEMPTS = {POINT_AT: 4, REINSTALL: 4}
AFTER_REPAIR_SECONDS = 25
BEFORE_REPAIR_SECONDS = 3  # Watches of different kinds lag behind each other, and a repair must not act on that.


def repairable(failure: Status, action: Action, remedy: str, history: StatusHistory, *, repair: bool) -> Status:
    """A failure that `repair: true` tries to mend: once, unless OLM can undo the action."""
    if not repair:
        return replace(failure, message=f"{failure.message} With `repair: true` this task would {remedy}.")
    if history.taken[action] >= ATTEMPTS.get(action.verb, 1):
        return replace(
            failure,
            message=f"{failure.message} An attempt to {remedy} has not helped.",
            grace_period=AFTER_REPAIR_SECONDS,
        )
    return waiting(
        failure.subject,
        f"{failure.message} Repairing: we will {remedy}.",
        action,
        min(failure.grace_period, BEFORE_REPAIR_SECONDS),
    )
