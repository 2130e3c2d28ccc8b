"""OLM makes one InstallPlan for a whole namespace. Which part of such an InstallPlan we approve."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from ...._base.errors import BringupError, Reason
from ...._base.objects import annotations_of, name_of
from ...._base.text import listing
from ...._core.readiness.status import State
from ...catalogs.csv import PROPERTIES, bundle_of
from ...options import OperatorOptions
from ...resolver.requirements import requirements_of
from ...resolver.routes import Current, FollowedChannels, VersionPolicy, Wanted, meets_pin, pinned_bundle, resolve
from ...resolver.ties import forced_upgrades, tied_to
from ..desired import DesiredOperator
from ..diagnosis.csv_status import csv_status
from ..install_plans.contents import PlannedCsv
from ..namespace_state import NamespaceState


class Selection(NamedTuple):
    """The CSVs of an InstallPlan that are to be installed."""

    kept: Sequence[PlannedCsv]
    refusal: BringupError | None = None  # Set if they cannot do without a change that the task may not make.

    @property
    def csvs(self) -> list[str]:
        return [planned.bundle.csv for planned in self.kept]


def select(
    package: str, desired: DesiredOperator, contents: Sequence[PlannedCsv], observed: NamespaceState
) -> Selection:
    """The CSV of `package`, those that the task wants along with it, and whatever dependencies tie to these."""
    planned = {each.package: each for each in contents}
    installed = installed_bundles(observed)

    def forbidden(ties: Mapping[str, str]) -> dict[str, str]:
        return {
            other: cause
            for other, cause in ties.items()
            if not _may_change(planned[other], desired, observed, is_dependency=True)
        }

    chosen = {package} & set(planned)
    ties = tied_to(chosen, installed, planned)
    if refused := forbidden(ties):
        changes = {planned[other]: cause for other, cause in refused.items()}
        outcome = f"That was not approved, so {describe_installed([package], observed)}."
        return Selection([], _tie_error(planned[package], changes, outcome, desired, observed))
    chosen.update(ties)

    def add(*others: str) -> None:
        if not chosen.issuperset(others):
            ties = tied_to({*chosen, *others}, installed, planned)
            if not forbidden(ties):
                chosen.update([*others, *ties])

    along = [each.package for each in contents if each.package not in chosen and _comes_along(each, desired, observed)]
    add(*along)  # As a rule they all can, which saves a search for each.
    for other in along:
        add(other)
    for each in _unexplained_dependencies(contents) if chosen else ():
        if _may_change(each, desired, observed, is_dependency=True):
            add(each.package)
    return Selection([each for each in contents if each.package in chosen])


def refusal_ahead(
    hops: Sequence[Mapping[str, PlannedCsv]],
    later: Callable[[str], Sequence[PlannedCsv]],
    desired: DesiredOperator,
    observed: NamespaceState,
) -> BringupError | None:
    """What `select` will refuse on the way, as far as a catalog shows it. The arguments are `forced_upgrades`'s."""
    for index, planned, cause in forced_upgrades(hops, installed_bundles(observed), later):
        if not _may_change(planned, desired, observed, is_dependency=True):
            own = hops[index][desired.package]
            return _tie_error(own, {planned: cause}, "The task does not allow that.", desired, observed)
    return None


def installed_bundles(observed: NamespaceState) -> dict[str, PlannedCsv]:
    """The namespace's operators by package, in the form that an InstallPlan gives them."""
    csvs = {package: observed.installed(package) for package in sorted(observed.other_operators())}
    return {
        package: PlannedCsv(bundle_of(csv), package, annotations_of(csv).get(PROPERTIES, ""))
        for package, csv in csvs.items()
        if csv
    }


def _unexplained_dependencies(contents: Sequence[PlannedCsv]) -> list[PlannedCsv]:
    """The new dependencies that no CSV shows a need for. They come along, since they may be ours."""
    tests = [requirement.is_met_by for each in contents for requirement in requirements_of(each)]
    return [each for each in contents if each.is_new_dependency and not any(test and test(each) for test in tests)]


def _comes_along(planned: PlannedCsv, desired: DesiredOperator, observed: NamespaceState) -> bool:
    """Whether the task installs another operator's CSV although no dependency asks for that."""
    package = planned.package
    if desired.rollback or not _may_change(planned, desired, observed, is_dependency=False):
        return False
    if package not in desired.stack_operators or desired.allows(package):
        return True
    if _is_automatic(desired.stack_operators[package], desired, observed):
        return True
    # Its own item would install it too, and one InstallPlan is quicker than two. An item whose turn is later waits.
    csv = observed.installed(package)
    is_healthy = csv is None or csv_status(csv, observed.snapshot, desired.failure_grace).state is State.READY
    return package in desired.started and is_healthy


def _may_change(
    planned: PlannedCsv, desired: DesiredOperator, observed: NamespaceState, *, is_dependency: bool
) -> bool:
    """Whether we may install another operator's CSV. A pin or a removal in the stack overrules `allow_upgrades`."""
    package, is_first_install = planned.package, not observed.installed(planned.package)
    options = desired.stack_operators.get(package)
    if package == desired.package:  # The InstallPlan is reviewed for a child operator, and ours has arrived.
        return False
    if options is None and (other := desired.left_out.get(package)):
        return _is_automatic(other, desired, observed)
    if options is None:
        is_automatic = observed.is_held and desired.is_automatic and not planned.is_new_dependency
        return is_automatic or desired.allows(package) or (is_first_install and is_dependency)
    if options.state == "absent":
        return False
    if options.is_pinned:
        return _leads_to_pin(planned, options, observed)
    is_wanted = options.follows_head or is_first_install or desired.allows(package)
    return is_wanted or _is_automatic(options, desired, observed)


def _is_automatic(options: OperatorOptions, desired: DesiredOperator, observed: NamespaceState) -> bool:
    """Whether OLM would upgrade this operator unasked, but for a hold."""
    return observed.is_held and desired.is_automatic and not options.is_pinned and options.approval != "Manual"


def _leads_to_pin(planned: PlannedCsv, options: OperatorOptions, observed: NamespaceState) -> bool:
    if meets_pin(options, planned.bundle):
        return True
    csv, unknown = observed.installed(planned.package), FollowedChannels()
    installed = bundle_of(csv) if csv else None
    pin = pinned_bundle(options, installed, None, unknown)
    if installed is None:
        return unknown.precedes(planned.bundle, pin)
    current = Current(installed, pending=planned.bundle, skipped=planned.skips)
    route = resolve(Wanted(planned.package, VersionPolicy.PINNED, pin), current, unknown)
    return planned.bundle in route.hops


def describe_installed(packages: Collection[str], observed: NamespaceState) -> str:
    """Say which version each of these operators stays at, for the message of a refusal."""
    clauses = []
    for package in packages:
        if installed := observed.installed(package):
            clauses.append(f"{package} stays at {bundle_of(installed).version}")
        else:
            clauses.append(f"{package} is not installed")
    return listing(clauses)


def _tie_error(
    own: PlannedCsv, ties: Mapping[PlannedCsv, str], outcome: str, desired: DesiredOperator, observed: NamespaceState
) -> BringupError:
    effects = []
    for planned, cause in ties.items():
        package, csv, installed = planned.package, planned.bundle.csv, observed.installed(planned.package)
        change = f"upgrade {package} from {name_of(installed)} to {csv}" if installed else f"install {csv}"
        effects.append(f"{change}, since {cause}")
    remedies = dict.fromkeys(_remedy(planned, desired, observed) for planned in ties)
    return BringupError(
        Reason.SHARED_PLAN,
        f"To install {own.bundle.csv} in namespace {desired.namespace}, OLM must also {'; and '.join(effects)}. "
        f"{outcome} {' '.join(remedies)}",
    )


def _remedy(planned: PlannedCsv, desired: DesiredOperator, observed: NamespaceState) -> str:
    package, options = planned.package, desired.stack_operators.get(planned.package)
    if options is None and package in desired.left_out:
        return f"This run leaves out {package}: choose it too."
    if options and options.state == "absent":
        return f"The stack removes {package}: keep it."
    if options and options.is_pinned and not observed.installed(package):
        return f"Add the item of {package} to `needs`, so that its own `version` is installed first."
    if package == desired.package or (options and options.is_pinned):
        return f"Raise the `version` of {package} to {planned.version}."
    return f"To allow that, list {package} in `allow_upgrades`."
