"""The text of an exported variables file."""

from __future__ import annotations

import copy
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.objects import Object, Path, dig, dotted
from ..._base.text import listing
from ..._core.rules.exported import Entry, Found, LeftOut, Unknown
from ..._manifests.variables import Expression, comment, dump_variables
from .secrets import secret_paths

WORD = re.compile(r"[A-Z0-9]+(?![a-z])|[A-Z]?[a-z0-9]+")
UNTELLING = ("values", "config", "env", "value")  # They would only make a variable's name longer.


class VariablesFile(NamedTuple):
    text: str
    variables: dict[str, str]  # What the user has to set, and what each stands for.


def variables_file(found: Mapping[str, Sequence[Found]]) -> VariablesFile:
    """`found` has the lists that were asked for, such as `operators` for `bringup_operators`."""
    variables: dict[str, str] = {}
    sections = []
    for name, results in found.items():
        entries = sorted((each for each in results if isinstance(each, Entry)), key=_name_and_namespace)
        body = "\n".join(_entry_text(entry, variables) for entry in entries)
        notes = _left_out([each for each in results if isinstance(each, LeftOut)])
        sections.append("".join(notes) + (f"bringup_{name}:\n{body}" if entries else ""))
    # An empty list would hide the one in another variables file. The playbooks need at least one, though.
    if not any(isinstance(each, Entry) for results in found.values() for each in results):
        sections.append("bringup_operators: []\n")
    return VariablesFile("\n".join(filter(None, ["".join(_header(variables)), *sections])), variables)


def _left_out(left_out: Sequence[LeftOut]) -> Iterator[str]:
    """One line for each reason."""
    for why in dict.fromkeys(each.why for each in left_out):
        names = [each.what for each in left_out if each.why == why]
        yield comment(f"Left out, since {why}: {listing(names, len(names))}.")


def _name_and_namespace(entry: Entry) -> tuple[str, str]:
    return entry.options["name"], entry.options.get("namespace", "")


def _header(variables: Mapping[str, str]) -> Iterator[str]:
    yield comment("What the cluster runs, as variables for the playbooks of bringup.operators:")
    yield comment("  ansible-playbook bringup.operators.cluster_up -e @THIS_FILE")
    if variables:
        yield "#\n"
        yield comment("FILL IN: set these variables first. Keep the secrets among them in a Vault file.")
        yield from (comment(f"  {name}: {meaning}") for name, meaning in variables.items())


def _entry_text(entry: Entry, variables: dict[str, str]) -> str:
    options = copy.deepcopy(entry.options)
    label = "/".join(filter(None, _name_and_namespace(entry)[::-1]))
    for path, names in secret_paths(entry.options, entry.objects):
        variable = _new_variable(options, names, f"the secret in {dotted(path)} of {label}", variables)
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
    # Before 2.19, Ansible would make a mapping or a list of JSON text.
    may_be_retyped = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return Expression(f"{{{{ {variable} | mandatory{' | string' if may_be_retyped else ''} }}}}")
