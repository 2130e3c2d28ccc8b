"""The text of an exported variables file."""

from __future__ import annotations

import copy
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.masking import HIDDEN
from .._base.objects import Object, Path, dig, dotted
from .._base.redaction import Secrets
from .._base.secret_fields import BOOLEAN_TEXTS, ValueField, secret_spans
from .._base.text import listing
from .._manifests.variables import Expression, comment, dump_variables
from .entries import ExportEntry, Found, LeftOut, Unknown

WORD = re.compile(r"[A-Z0-9]+(?![a-z])|[A-Z]?[a-z0-9]+")
VARIABLE = re.compile(r'"\{\{ (\w+) ')
UNTELLING = ("values", "config", "env", "value")  # They would only make a variable's name longer.
IDENTITY = (("name",), ("namespace",), ("needs",))  # The file shows names in its comments and its variables too.


class VariablesFile(NamedTuple):
    text: str
    variables: dict[str, str]  # What the user has to set, and what each stands for.


def variables_file(found: Mapping[str, Sequence[Found]], of_task: Secrets) -> VariablesFile:
    """`found` has the lists that were asked for, such as `operators` for `bringup_operators`."""
    variables: dict[str, str] = {}
    sections = []
    for name, results in found.items():
        entries = sorted((each for each in results if isinstance(each, ExportEntry)), key=_name_and_namespace)
        body = "\n".join(_entry_text(entry, of_task, variables) for entry in entries)
        notes = _left_out([each for each in results if isinstance(each, LeftOut)])
        sections.append("".join(notes) + (f"bringup_{name}:\n{body}" if entries else ""))
    # An empty list would hide the one in another variables file. The playbooks need at least one, though.
    if not any(isinstance(each, ExportEntry) for results in found.values() for each in results):
        sections.append("bringup_operators: []\n")
    return VariablesFile("\n".join(filter(None, ["".join(_header(variables)), *sections])), variables)


def without_replaced_values(old: str, new: str) -> str:
    """An earlier export, for a diff. Where the new one has a new variable, the old one may have the secret itself."""
    if set(VARIABLE.findall(new)) <= set(VARIABLE.findall(old)):
        return old
    kept = set(new.split("\n"))
    return "\n".join(line if line in kept else re.sub(r"\S.*", HIDDEN, line) for line in old.split("\n"))


def _left_out(left_out: Sequence[LeftOut]) -> Iterator[str]:
    """One line for each reason."""
    for why in dict.fromkeys(each.why for each in left_out):
        names = [each.what for each in left_out if each.why == why]
        yield comment(f"Left out, since {why}: {listing(names, len(names))}.")


def _name_and_namespace(entry: ExportEntry) -> tuple[str, str]:
    return entry.options["name"], entry.options.get("namespace", "")


def _header(variables: Mapping[str, str]) -> Iterator[str]:
    yield comment("What the cluster runs, as variables for the playbooks of bringup.operators:")
    yield comment("  ansible-playbook bringup.operators.cluster_up -e @THIS_FILE")
    if variables:
        yield "#\n"
        yield comment("FILL IN: set these variables first. Keep the secrets among them in a Vault file.")
        yield from (comment(f"  {name}: {meaning}") for name, meaning in variables.items())


def _secret_values(entry: ExportEntry, of_task: Secrets) -> Iterator[tuple[Path, Path]]:
    """Where each value is that a diff would hide, or that ends up in a Secret.

    That is by keys and indexes, and by the names that a person would use.
    """
    secrets = Secrets()  # Another entry's password may be an ordinary word here.
    for obj in entry.objects:
        secrets.learn(obj)
    secrets.learn_fields(entry.options)
    # A Secret may hold a user's name that is also the chart's, and so part of an image's.
    secrets.learn_fields({"name": entry.options.get("chart"), "version": entry.options.get("version")})

    def search(parent: ValueField, path: Path, names: Path) -> Iterator[tuple[Path, Path]]:
        for field in parent.children():
            here, text = ((*path, field.key), (*names, _name_of(field))), str(field.value)
            if isinstance(field.value, (dict, list)):
                yield from search(field, *here)
            elif field.value is None or isinstance(field.value, Unknown) or text.lower() in BOOLEAN_TEXTS:
                continue
            elif here[0][:1] not in IDENTITY and (
                field.is_secret
                or here[0] in entry.in_secrets
                or secrets.scrub_field(text) != text
                or of_task.holds_vault_value(text)
            ):
                yield here

    return search(ValueField(entry.options), (), ())


def _name_of(field: ValueField) -> Any:
    """An entry of a list such as `env` goes by its name, which outlasts a change of order."""
    name = dig(field.value, "name")
    return name if isinstance(field.key, int) and isinstance(name, str) and not any(secret_spans(name)) else field.key


def _entry_text(entry: ExportEntry, of_task: Secrets, variables: dict[str, str]) -> str:
    options = copy.deepcopy(entry.options)
    label = "/".join(filter(None, _name_and_namespace(entry)[::-1]))
    for path, names in _secret_values(entry, of_task):
        place = f"{dotted(path)} of {label}"
        meaning = f"the secret in {place}" if entry.in_secrets.get(path, True) else f"{place}, which may be a secret"
        variable = _new_variable(options, names, meaning, variables)
        dig(options, *path[:-1])[path[-1]] = _reference(variable, dig(options, *path))
    for option, value in options.items():
        if isinstance(value, Unknown):
            variable = _new_variable(options, (option,), value.what, variables)
            options[option] = _reference(variable, value)
    text = "".join(map(comment, entry.notes)) + dump_variables([options])
    return textwrap.indent(text, "  ", lambda line: line != "\n")  # A value's line may hold nothing but spaces.


def _new_variable(options: Object, names: Path, meaning: str, variables: dict[str, str]) -> str:
    """Such as shop_auth_admin_password. It is added to `variables`."""
    parts = [options["name"], *(name for name in names if name not in UNTELLING)]
    words = [word.lower() for part in parts for word in WORD.findall(str(part))]
    base = "_".join(words if len(parts) > 1 else [*words, "secret"])
    if not re.match(r"(?!ansible_|bringup_|stack_)[a-z]", base):
        base = f"the_{base}"
    name, number = base, 1
    while name in variables:
        number += 1
        name = f"{base}_{number}"
    variables[name] = meaning
    return name


def _reference(variable: str, value: Any) -> Expression:
    """Without `mandatory`, a `default` further on would take the whole list as unset."""
    if isinstance(value, (int, float)):  # Before 2.19, a filter would make text of it.
        return Expression(f"{{{{ {variable} }}}}")
    # Before 2.19, Ansible would make a mapping or a list of JSON text.
    may_be_retyped = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return Expression(f"{{{{ {variable} | mandatory{' | string' if may_be_retyped else ''} }}}}")
