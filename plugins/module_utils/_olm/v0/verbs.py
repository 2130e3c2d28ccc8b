"""The actions that the rules can ask for. `actions.py` carries them out."""

from __future__ import annotations

# Approve an InstallPlan for the CSVs that the action names, separated by spaces. Any others are taken out of it.
APPROVE = "approve"
# Annotate a Subscription, which makes OLM resolve its namespace again.
REQUEST_RESOLUTION = "request resolution"
# Give a Subscription a condition that OLM removes once it has resolved. That tells "no upgrade" from "not yet".
ADD_MARKER = "add marker"
MARKER_REASON = "ResolutionRequested"
RELEASE = "release"  # End the hold on a Subscription.
# Write a Subscription's `status.currentCSV`, to adopt an orphaned CSV or to drop a pending InstallPlan.
SET_CURRENT_CSV = "set current CSV"
REINSTALL = "reinstall"  # Make a Subscription forget its CSV, and start from the one that the action names.
RETRY_PLAN = "retry plan"  # Set a Failed InstallPlan back to Installing.
REQUEUE_PLAN = "requeue plan"  # Annotate an InstallPlan, which makes OLM look at it again.
RETRY_UNPACK = "retry unpack"  # Delete the Job that failed to unpack a bundle.
REMOVE_CSV = "remove CSV"  # Delete a CSV that a rollback replaces.
OFFER_AGAIN = "offer again"  # Get a Subscription an InstallPlan for the CSV that we took out of an earlier one.
