"""A rollback. OLM has none, so the running CSV is deleted, and the Subscription starts again from the older one."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...._base.errors import BringupError, Reason
from ...._base.kinds import OPERATOR_GROUP
from ...._base.objects import Object, Ref, annotations_of, is_deleting, name_of
from ...._base.versions import sort_key
from ...._core.readiness.status import Action, Status, StatusHistory, ready, waiting
from ...._core.readiness.terminating import still_going
from ...catalogs.csv import PROPERTIES, bundle_of, package_of, properties
from ...catalogs.packages import Bundle, install_modes
from ...catalogs.ranges import in_range
from .. import verbs
from ..approval.next_step import next_step
from ..desired import DesiredOperator, Rollback
from ..diagnosis import missing_apis
from ..diagnosis.install_status import subscription_deleted
from ..diagnosis.repairs import BEFORE_REPAIR_SECONDS
from ..install_plans.progress import running_install_plan_status
from ..namespace_state import NamespaceState, csvs_named, current_csv, phase_of
from ..upgrades import remaining_route
from ..watched_namespaces import GroupConstraint, targets_of
from .record import Previous, recorded

RUNNING_PLAN_SECONDS = 20


def rollback_for(
    desired: DesiredOperator, subscription: Object | None, observed: NamespaceState, *, allowed: bool
) -> Rollback | None:
    """The rollback that the task has to begin, or to finish for a run that was killed."""
    installed, pin, previous = observed.installed(desired.package), desired.pin, recorded(subscription)
    if installed and not (previous and is_deleting(installed)):
        if not (allowed and pin and remaining_route(desired, subscription, observed).is_downgrade):
            return None
        if not (previous or desired.repair) and observed.is_orphan(name_of(installed)):
            return None
        ruling_out = (package_of(csv) for csv, _wanted in _ruled_out_by(desired, pin, observed))
        first = [package for package in ruling_out if _goes_back(package, desired, observed)]
        return Rollback(previous or Previous.of(installed, subscription or {}), pin, first)
    if previous is None:
        return None
    # Nothing runs. If the task no longer asks for an older version, it goes on from the one that ran.
    return Rollback(previous, pin if pin and desired.channels.precedes(pin, previous.bundle) else previous.bundle)


def _ruled_out_by(desired: DesiredOperator, target: Bundle, observed: NamespaceState) -> Iterator[tuple[Object, str]]:
    """Each CSV that requires another version, with its range."""
    for csv in observed.csvs.values():
        for need in properties(annotations_of(csv).get(PROPERTIES), "olm.package.required"):
            wanted = need.get("versionRange", "")
            if need.get("packageName") == desired.package and wanted and not in_range(target.version, wanted):
                yield csv, wanted


def _goes_back(package: str, desired: DesiredOperator, observed: NamespaceState) -> bool:
    """Whether another item of the stack rolls that operator back."""
    options, installed = desired.stack_operators.get(package), observed.installed(package)
    if not (options and installed and options.allow_downgrade and options.version and options.state == "present"):
        return False
    return sort_key(options.version) < sort_key(bundle_of(installed).version)


def dependant_errors(
    desired: DesiredOperator, target: Bundle, observed: NamespaceState, leaving: Collection[str] = ()
) -> Iterator[BringupError]:
    """OLM makes no InstallPlan for a version that another operator rules out. Those that are `leaving` do not count."""
    for csv, wanted in _ruled_out_by(desired, target, observed):
        if package_of(csv) not in leaving:
            yield BringupError(
                Reason.STILL_NEEDED,
                f"{desired.package} cannot go back to {target.version}: {Ref.of(csv)} requires a version in the "
                f'range "{wanted}". Roll that operator back too, to a version that allows it.',
            )


def refuse_unfit(desired: DesiredOperator, install_plan: Object, csv: Object, observed: NamespaceState) -> None:
    """Raise if the cluster lacks an API that the older bundle needs, or the OperatorGroup does not suit it."""
    if lack := missing_apis.for_install_plan(install_plan, observed.snapshot):
        raise BringupError(Reason.INSTALL_PLAN_FAILED, lack)
    if lack := missing_apis.for_csv(csv, observed.snapshot):
        raise BringupError(Reason.MISSING_DEPENDENCY, lack)
    constraint = GroupConstraint(name_of(csv), desired.namespace, install_modes(csv["spec"]))
    for group in observed.snapshot.find(OPERATOR_GROUP, desired.namespace):
        if error := constraint.violation(targets_of(group)):
            raise error


def evaluate(
    desired: DesiredOperator, target: Bundle, observed: NamespaceState, history: StatusHistory
) -> list[Status]:
    """What has to happen next for OLM to have installed `target`. Whether it then runs is for the usual wait."""
    subscription = observed.subscriptions.get(desired.subscription)
    if subscription is None:
        return [subscription_deleted(desired)]
    installed = observed.installed(desired.package)
    if installed and (name_of(installed) != target.csv or is_deleting(installed)):
        return [_removal(desired, installed, observed)]
    approved = observed.install_plans_for(target.csv, approved=True)[:1]
    running = next((install_plan for install_plan in approved if phase_of(install_plan) != "Complete"), None)
    is_chosen = current_csv(subscription) == target.csv
    if running and (installed or is_chosen):
        return [running_install_plan_status(desired, subscription, running, observed, history)]
    if installed:
        return [ready(desired.ref, f"OLM has installed {desired.package} {target.version}.")]
    if csvs_named(subscription) and not (is_chosen and observed.install_plans_for(target.csv, approved=False)):
        restart = Action(verbs.REINSTALL, desired.ref, target.csv)
        message = f"{desired.ref} is waiting for OLM's plan to install {target.version}."
        return [waiting(desired.ref, message, restart, BEFORE_REPAIR_SECONDS if is_chosen else 0)]
    return next_step(desired, subscription, observed, history)


def _removal(desired: DesiredOperator, installed: Object, observed: NamespaceState) -> Status:
    """After an upgrade that has stalled there are two CSVs. The newer goes last, since it marks what is left to do."""
    csv = next((csv for csv in observed.csvs_of(desired.package) if csv is not installed), installed)
    ref = Ref.of(csv)
    if is_deleting(csv):
        return waiting(ref, still_going(csv))
    remove = Action(verbs.REMOVE_CSV, ref)
    for install_plan in observed.install_plans_for(ref.name, approved=True)[:1]:
        if phase_of(install_plan) not in ("Complete", "Failed"):
            message = (
                f"{Ref.of(install_plan)} has not finished, and would bring {ref.name} back if that were removed now."
            )
            return waiting(ref, message, remove, RUNNING_PLAN_SECONDS)
    return waiting(ref, f"Removing {desired.package} {bundle_of(csv).version}; its CRDs and resources stay.", remove)
