"""Options that modules share, from what Ansible hands us to our own types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._ansible.options import RULE, Options
from .._base.errors import Problems, invalid
from .._base.object_shapes import object_problem
from .._base.objects import Kind, Object, Path, dig, merged, nested
from .._base.shapes import shape_problem
from .._base.text import nearest, sentence
from .._manifests.sources import listed
from .options import Afterwards, CrdSafety
from .rules.criteria import Awaited, Patch, Readiness, Rule, Target, field_path, terms

NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def validated(given: Any, options: Options, what: str) -> Object:
    """Ansible's own check of arguments, for a part of them."""
    if not isinstance(given, dict):
        raise invalid(f"{what} must be a mapping.")
    problems = Problems()
    for key in (key for key in given if key not in options):
        hint = "".join(f" Did you mean `{near}`?" for near in nearest(str(key), options)[:1])
        problems.add(
            invalid(f"{what} has no option `{key}`.{hint or ' Its options are ' + ', '.join(sorted(options)) + '.'}")
        )
    try:
        result = ArgumentSpecValidator(options).validate({key: value for key, value in given.items() if key in options})
    except TypeError:
        raise invalid(f"{what}: {misplaced_value(given, options)}") from None
    for message in result.error_messages:
        problems.add(invalid(f"{what}: {sentence(message)}"))
    problems.raise_any()
    return dict(result.validated_parameters)


def misplaced_value(given: Object, options: Options) -> str:
    """Why Ansible's check raised a TypeError, as it does for a number where nested options belong."""
    return sentence(shape_problem(given, _shape_of(options)) or "an option has the wrong type")


def _shape_of(options: Options) -> Object:
    shape: Object = {}
    for option, spec in options.items():
        if "options" in spec:
            inner = _shape_of(spec["options"])
            shape[option] = ([inner], inner) if spec["type"] == "list" else inner
    return shape


def common(params: Object) -> Object:
    for key in ("wait_timeout", "failure_grace"):
        if params.get(key, 0) < 0:
            raise invalid(f"`{key}` is in seconds, and cannot be negative.")
    return {key: params[key] for key in ("state", "wait", "wait_timeout", "force_conflicts", "purge") if key in params}


def name(params: Object) -> str:
    if not params["name"].strip():
        raise invalid("`name` is empty.")
    return str(params["name"].strip())


def quoted(value: Any, option: str) -> str:
    """Text that YAML may have taken for a number: by the time we see 1.10, it is 1.1."""
    if value is None or isinstance(value, str) or (type(value) is int and option != "version"):
        return "" if value is None else str(value).strip()
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        raise invalid(
            f"`{option}` is the number {value}, but must be text: YAML reads 1.10 as 1.1. "
            'Put it in quotes, like "1.10".'
        )
    raise invalid(f"`{option}` must be text.")


def strings(mapping: Object | None, option: str) -> dict[str, str]:
    """Labels and annotations are text, however YAML typed them."""

    def text(key: object, value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return value if isinstance(value, str) else quoted(value, f"{option}.{key}")

    return {str(key): text(key, value) for key, value in (mapping or {}).items()}


def namespace_name(value: str | None, option: str) -> str:
    if value and not NAMESPACE_NAME.fullmatch(value):
        raise invalid(
            f'`{option}` "{value}" is no namespace name: it takes at most 63 lower-case letters, digits and hyphens.'
        )
    return value or ""


def condition_status(value: Any) -> str:
    status = "True" if value is None else str(value).title()
    if status not in ("True", "False", "Unknown"):
        raise invalid(f'A condition\'s `status` is True, False or Unknown, not "{value}".')
    return status


def readiness(params: Object, grace: float) -> Readiness:
    ready, failed_when = (
        [_rule(rule, option) for rule in listed(params[option])] for option in ("ready", "failed_when")
    )
    return Readiness(ready, failed_when, grace)


def _rule(given: Any, option: str) -> Rule:
    rule = validated(given, RULE, f"A rule in `{option}`")
    picks: Object = {"kind": rule["kind"] or "", "name": rule["name"] or ""}
    if rule["condition"] and not rule["field"] and "equals" not in given:
        return Rule(
            condition=rule["condition"], status=condition_status(rule["status"]), reason=rule["reason"] or "", **picks
        )
    if rule["field"] and "equals" in given and not (rule["condition"] or rule["reason"] or "status" in given):
        return Rule(field=field_path(rule["field"]), equals=rule["equals"], **picks)
    raise invalid(f"A rule in `{option}` is either {{condition, status, reason}} or {{field, equals}}.")


def target(params: Object, option: str, *, among_manifests: bool = False) -> Target:
    """One that picks among the task's own manifests needs no more than a kind."""
    selector = _selector(params["selector"], option)
    if (params["name"] and selector) or not (params["name"] or selector or among_manifests):
        raise invalid(f"The {params['kind']} in `{option}` needs exactly one of `name` and `selector`.")
    kind = Kind(params["api_version"] or ("" if among_manifests else "v1"), params["kind"])
    return Target(kind, namespace_name(params["namespace"], f"{option}.namespace"), params["name"] or "", selector)


def _selector(given: Any, option: str) -> str:
    if isinstance(given, dict):
        labels = strings(given.get("matchLabels", given) if len(given) == 1 else given, f"{option}.selector")
        for key, value in labels.items():
            # A comma or an equals sign in a value would add a term of its own.
            if not (re.fullmatch(r"[\w./-]+", key, re.ASCII) and re.fullmatch(r"[\w.-]*", value, re.ASCII)):
                raise invalid(
                    f'"{key}: {value}" in `{option}.selector` is no label: it takes letters, digits and "-_." only.'
                )
        return ",".join(f"{key}={value}" for key, value in labels.items())
    selector = ",".join(quoted(term, f"{option}.selector") for term in listed(given))
    list(terms(selector))
    return selector


def afterwards(params: Object) -> Afterwards:
    for entry in params.get("resources") or []:
        check_patch(entry["patch"] or {}, Kind("", ""), "A `patch` in `resources`")
    grace = params["failure_grace"]
    awaited = [Awaited(target(entry, "wait_for"), readiness(entry, grace)) for entry in params["wait_for"] or []]
    return Afterwards([_patch(entry) for entry in params["patches"] or []], awaited)


def _patch(params: Object) -> Patch:
    if not (params["patch"] or params["append"]):
        raise invalid(f"The {params['kind']} in `patches` needs a `patch` or an `append`.")
    patch = Patch(target(params, "patches"), params["patch"] or {}, dict(_appends(params["append"] or {}, ())))
    for part in (patch.merge, *(nested(path, values) for path, values in patch.append.items())):
        check_patch(part, patch.target.kind, f"The {params['kind']} in `patches`")
    return patch


def check_patch(patch: Object, kind: Kind, what: str) -> None:
    """We work out a patch's result ourselves, so it has to remain an object that we can read."""
    if problem := object_problem(patch, kind):
        raise invalid(f"{what}: {problem}.")
    result = merged(kind.ref("name").new(), patch)
    if None in (result.get("apiVersion"), result.get("kind"), dig(result, "metadata", "name")):
        raise invalid(f"{what}: a null would remove the object's apiVersion, kind or name. Leave that field out.")


def _appends(given: Object, above: Path) -> Iterator[tuple[Path, list[Any]]]:
    for key, values in given.items():
        path = (*above, *field_path(str(key)))
        if any(isinstance(step, int) for step in path):
            raise invalid(f'`append` cannot reach into a list, as "{key}" does. Use `patch` with the whole list.')
        if isinstance(values, dict):
            yield from _appends(values, path)
        else:
            yield path, listed(values)


def crd_safety(params: Object) -> CrdSafety:
    return CrdSafety(params["allow_data_loss"], params["migrate_stored_versions"])
