"""Which of the changes that OLM v0 plans for a namespace cannot be made without one another."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..._base.objects import dig
from .requirements import HasProperties, Requirement, requirements_of

Bundles = Mapping[str, HasProperties]  # By package.
BundleT = TypeVar("BundleT", bound=HasProperties)


def tied_to(packages: Collection[str], installed: Bundles, planned: Bundles) -> dict[str, str]:
    """The other packages that have to change if these do, each with the dependency that is the cause.

    OLM has made sure that all of `planned` fits together. So wherever a part of it breaks a dependency, more of it
    mends that.
    """
    ties: dict[str, str] = {}
    while True:
        changing = {package: bundle for package, bundle in planned.items() if package in packages or package in ties}
        staying = {package: bundle for package, bundle in installed.items() if package not in changing}
        others = {package: bundle for package, bundle in planned.items() if package not in changing}
        found = (
            *_needed(changing, staying, others, installed),
            *_dependants(changing, staying, others, installed),
            *_former_owners(changing, staying, others),
        )
        if not found:
            return ties
        package, cause = found[0]
        ties[package] = cause


def forced_upgrades(
    hops: Sequence[Mapping[str, BundleT]], installed: Mapping[str, BundleT], later: Callable[[str], Sequence[BundleT]]
) -> Iterator[tuple[int, BundleT, str]]:
    """The versions that other operators have to take on the way, each with the index of its hop and the cause.

    A hop has an operator's next version and its new dependencies. `later` gives the versions that OLM would offer an
    installed package one after another, and is asked only where something does not fit.
    """
    present, ahead = dict(installed), dict[str, list[BundleT]]()
    for index, hop in enumerate(hops):
        changing = dict(hop)
        untried = [] if _fits(changing, present) else sorted(set(present) - set(changing))
        while untried:
            other = untried.pop(0)
            if other not in ahead:
                ahead[other] = list(later(other))
            reached = present[other]
            while cause := _cause(other, ahead[other], changing, {**present, other: reached}):
                reached = ahead[other].pop(0)
                yield index, reached, cause
            if reached is not present[other]:
                changing[other] = reached
                untried = sorted(set(present) - set(changing))
        present.update(changing)


def _cause(package: str, versions: Sequence[HasProperties], changing: Bundles, installed: Bundles) -> str:
    """Why `package` cannot stay as it is, if one of these versions would mend that."""
    causes = (tied_to(changing, installed, {**changing, package: each}).get(package) for each in versions)
    return next(filter(None, causes), "")


class _Blank(NamedTuple):
    """A version that requires nothing and has nothing."""

    version: str = ""

    def properties(self, _kind: str) -> list[Any]:
        return []


def _fits(changing: Bundles, installed: Bundles) -> bool:
    """Whether all other operators can stay, whatever their next versions are."""
    after = {**installed, **changing}
    is_met = all(_providers(each, after) for bundle in changing.values() for each in requirements_of(bundle))
    return is_met and not tied_to(changing, installed, {**dict.fromkeys(installed, _Blank()), **changing})


def _needed(changing: Bundles, staying: Bundles, others: Bundles, installed: Bundles) -> Iterator[tuple[str, str]]:
    """What a new version requires, and only another new version has."""
    after = {**staying, **changing}
    for package, bundle in changing.items():
        for requirement in requirements_of(bundle):
            cause = f"{package} {bundle.version} requires {requirement.what}"
            if requirement.is_met_by is None:
                if not _has(installed.get(package), requirement):  # Any of them may be what meets it.
                    yield from ((other, cause) for other in others)
            elif _providers(requirement, others) and not _providers(requirement, after):
                yield from ((other, cause) for other in _providers(requirement, others))


def _dependants(changing: Bundles, staying: Bundles, others: Bundles, installed: Bundles) -> Iterator[tuple[str, str]]:
    """What an operator that stays requires, and only a version that is to be replaced has."""
    after, replaced = {**staying, **changing}, {each: installed[each] for each in changing if each in installed}
    for package, bundle in staying.items():
        for requirement in requirements_of(bundle):
            cause = f"{package} {bundle.version} requires {requirement.what}"
            is_dropped = package in others and not _has(others[package], requirement)
            if requirement.is_met_by is None:
                if is_dropped and replaced:
                    yield package, cause
            elif _providers(requirement, replaced) and not _providers(requirement, after):
                yield from ((other, cause) for other in _providers(requirement, others))
                if is_dropped:
                    yield package, cause


def _former_owners(changing: Bundles, staying: Bundles, others: Bundles) -> Iterator[tuple[str, str]]:
    """An API has one owner in a namespace. If a new version takes one over, the former owner has to give it up."""
    owners = {api: package for package in others if package in staying for api in _apis(staying[package])}
    for package, bundle in changing.items():
        for api in _apis(bundle):
            if api in owners:
                yield owners[api], f"{package} {bundle.version} takes over the API {api[2]} from {owners[api]}"


def _apis(bundle: HasProperties) -> list[tuple[Any, ...]]:
    return [tuple(dig(api, field) for field in ("group", "version", "kind")) for api in bundle.properties("olm.gvk")]


def _providers(requirement: Requirement, bundles: Bundles) -> list[str]:
    return [package for package, bundle in bundles.items() if requirement.is_met_by and requirement.is_met_by(bundle)]


def _has(bundle: HasProperties | None, requirement: Requirement) -> bool:
    wanted = requirement.what, requirement.rule
    return bundle is not None and any((each.what, each.rule) == wanted for each in requirements_of(bundle))
