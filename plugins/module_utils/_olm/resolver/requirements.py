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
ANY_BUNDLE = "any bundle"


class Requirement(NamedTuple):
    what: str
    is_met_by: Test | None  # None for one that only OLM can evaluate, such as a CEL rule.
    rule: str = ""  # Tells apart those that only OLM can evaluate, which all have the same `what`.
    keys: frozenset[str] = frozenset((ANY_BUNDLE,))  # A bundle that meets it has one of these among its `keys_of`.


def requirements_of(bundle: HasProperties) -> Iterator[Requirement]:
    """Packages first, since the package that is asked for usually provides the APIs too."""
    yield from map(_package, bundle.properties("olm.package.required"))
    yield from map(_api, bundle.properties("olm.gvk.required"))
    yield from map(_label, bundle.properties("olm.label.required"))
    yield from map(_constraint, bundle.properties("olm.constraint"))


def keys_of(bundle: HasProperties) -> Iterator[str]:
    """What to index a bundle by, so that a requirement need not be tested on a whole catalog."""
    yield ANY_BUNDLE
    yield f"package {dig(bundle.properties('olm.package'), 0, 'packageName')}"
    yield from (f"API {_api_fields(api)}" for api in bundle.properties("olm.gvk"))
    yield from (f"label {dig(label, 'label')}" for label in bundle.properties("olm.label"))


def _package(value: Object) -> Requirement:
    name, versions = dig(value, "packageName"), str(dig(value, "versionRange", default=""))

    def is_met_by(bundle: HasProperties) -> bool:
        return dig(bundle.properties("olm.package"), 0, "packageName") == name and in_range(bundle.version, versions)

    return Requirement(f"the package {name} {versions}", is_met_by, keys=frozenset((f"package {name}",)))


def _api_fields(api: Object) -> tuple[Any, ...]:
    return tuple(dig(api, field) for field in ("group", "version", "kind"))


def _api(value: Object) -> Requirement:
    group, version, kind = wanted = _api_fields(value)
    return Requirement(
        f"the API {kind} of {group}/{version}",
        lambda bundle: wanted in map(_api_fields, bundle.properties("olm.gvk")),
        keys=frozenset((f"API {wanted}",)),
    )


def _label(value: Object) -> Requirement:
    label = dig(value, "label")
    return Requirement(
        f"a bundle with the label {label}",
        lambda bundle: value in bundle.properties("olm.label"),
        keys=frozenset((f"label {label}",)),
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
            return Requirement(what, _combined(combine, tests), keys=_combined_keys(word, parts))
    rule = json.dumps([dig(value, word) for word in ("cel", *combinations)], sort_keys=True, default=str)
    return Requirement("what a CEL rule in its olm.constraint says", None, rule)


def _combined(combine: Callable[[list[bool]], bool], tests: list[Test]) -> Test:
    return lambda bundle: combine([test(bundle) for test in tests])


def _combined_keys(word: str, parts: list[Requirement]) -> frozenset[str]:
    if word == "not":
        return frozenset((ANY_BUNDLE,))
    if word == "all":
        return min((part.keys for part in parts), key=lambda keys: ANY_BUNDLE in keys)
    return frozenset(key for part in parts for key in part.keys)
