"""What a bundle needs of other bundles, as its properties in a catalog say."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from ..._base.objects import Object, dig
from ..catalogs.ranges import in_range


class HasProperties(Protocol):
    """A bundle in a catalog, or one that is installed."""

    @property
    def version(self) -> str: ...

    def properties(self, kind: str) -> list[Any]: ...


Test = Callable[[HasProperties], bool]


class Requirement(NamedTuple):
    what: str
    is_met_by: Test | None  # None for one that only OLM can evaluate, such as a CEL rule.
    rule: str = ""  # Tells apart those that only OLM can evaluate, which all have the same `what`.


def requirements_of(bundle: HasProperties) -> Iterator[Requirement]:
    """Packages first, since the package that is asked for usually provides the APIs too."""
    yield from map(_package, bundle.properties("olm.package.required"))
    yield from map(_api, bundle.properties("olm.gvk.required"))
    yield from map(_label, bundle.properties("olm.label.required"))
    yield from map(_constraint, bundle.properties("olm.constraint"))


def _package(value: Object) -> Requirement:
    name, versions = dig(value, "packageName"), str(dig(value, "versionRange", default=""))

    def is_met_by(bundle: HasProperties) -> bool:
        return dig(bundle.properties("olm.package"), 0, "packageName") == name and in_range(bundle.version, versions)

    return Requirement(f"the package {name} {versions}", is_met_by)


def _api(value: Object) -> Requirement:
    def fields(api: Object) -> tuple[Any, ...]:
        return tuple(dig(api, field) for field in ("group", "version", "kind"))

    group, version, kind = wanted = fields(value)
    return Requirement(
        f"the API {kind} of {group}/{version}", lambda bundle: wanted in map(fields, bundle.properties("olm.gvk"))
    )


def _label(value: Object) -> Requirement:
    return Requirement(
        f"a bundle with the label {dig(value, 'label')}", lambda bundle: value in bundle.properties("olm.label")
    )


def _constraint(value: Any) -> Requirement:
    """One bundle has to meet the whole of a compound constraint."""
    if package := dig(value, "package"):
        return _package(package)
    if api := dig(value, "gvk"):
        return _api(api)
    combinations: dict[str, Callable[[list[bool]], bool]] = {"all": all, "any": any, "not": lambda met: not any(met)}
    for word, combine in combinations.items():
        parts = [_constraint(part) for part in dig(value, word, "constraints", default=[])]
        tests = [part.is_met_by for part in parts if part.is_met_by]
        if parts and len(tests) == len(parts):
            what = f"{'none' if word == 'not' else word} of ({', '.join(part.what for part in parts)})"
            return Requirement(what, _combined(combine, tests))
    rule = json.dumps([dig(value, word) for word in ("cel", *combinations)], sort_keys=True, default=str)
    return Requirement("what a CEL rule in its olm.constraint says", None, rule)


def _combined(combine: Callable[[list[bool]], bool], tests: list[Test]) -> Test:
    return lambda bundle: combine([test(bundle) for test in tests])
