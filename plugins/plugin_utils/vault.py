"""Finds the values that came from Ansible Vault, for the module to hide wherever they end up.

A task's options are templated before an action sees them, and a template's result does not say what went into it. So
the values are collected at their source: in the host's variables, and in the templates that the task uses.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import template
from ansible.errors import AnsibleError

from ..module_utils._base.objects import dig
from ..module_utils._base.redaction import MIN_SECRET_LENGTH
from ..module_utils._kube.connection import VAULT_HEADER
from .origins import tags_of

HAS_DATA_TAGS = hasattr(template, "is_trusted_as_template")  # From ansible-core 2.19 on.
INLINE_TYPES = ("EncryptedString", "AnsibleVaultEncryptedUnicode")
NOT_THE_HOSTS_OWN = ("hostvars", "vars", "groups", "ansible_facts")
OPENING = re.compile(r"\{[{%]")
JINJA = re.compile(r"\{\{[-+]?(.*?)[-+]?\}\}|\{%(.*?)%\}", re.DOTALL)
REFERENCE = re.compile(r"""(?<![\w.'"])([A-Za-z_]\w*)(?:\.\w+\b(?!\()|\[(?:'[^']*'|"[^"]*"|\w+)\])*""")
LOOKUP = re.compile(r"\b(?:lookup|query|q)\(")
FILE_LOOKUP = re.compile(rf"""{LOOKUP.pattern}\s*['"](?:ansible\.\w+\.)?(file|unvault|template)['"]\s*,([^,()]+)""")
TRANSFORMS = re.compile(r"[|(\[]")
CHOOSES = re.compile(r"\bif\b|\bternary\b")
STAND_IN = "encryptedvalue00"  # It passes for a name, and for base64.


class VaultValues:
    def __init__(self, action: Any, task_vars: Mapping[str, Any]) -> None:
        self.texts: set[str] = set()
        self._action, self._variables = action, task_vars
        self._followed: set[str] = set()
        self._is_vault_file = functools.cache(is_vault_file)
        if not action._loader._vault.secrets:  # Without a password, nothing has been decrypted.
            self._variables = {}
            return
        own = {name: value for name, value in task_vars.items() if name not in NOT_THE_HOSTS_OWN}
        self._collect([own, action._task.args, action._task._ds])
        # Before 2.19, numbers and what comes from JSON do not say which file they are from.
        for path, content in self._loaded_files():
            if isinstance(content, Mapping):
                in_use = [value for name, value in content.items() if name in own]
                if in_use and self._is_vault_file(path):
                    self._collect(in_use, is_encrypted=True)
        self._follow([action._task._ds, action._task.module_defaults])

    def follow_template(self, text: str) -> None:
        """Note what a template makes of values from Vault, and the Vault files that it looks up."""
        if not self._variables or text in self._followed:
            return
        self._followed.add(text)
        for expression, statement in (found.groups("") for found in _jinja_in(text)):
            code = expression or statement
            for plugin, argument in FILE_LOOKUP.findall(code):
                self._follow_lookup(plugin, self._evaluated(argument))
            for reference in REFERENCE.finditer(code):
                self._follow_variable(reference[1])
            self._collect_result(expression or statement.partition("=")[2].rstrip("-+"))

    def _collect(self, value: Any, *, is_encrypted: bool = False) -> None:
        for single in _single_values(value):
            if type(single).__name__ in INLINE_TYPES:
                with contextlib.suppress(AnsibleError):  # It may be for another Vault ID, and then nothing uses it.
                    self.texts.add(str(single))
            elif isinstance(single, (str, int, float)) and (is_encrypted or self._came_from_vault(single)):
                self.texts.update(_own_text(str(single)) if _is_template(single) else [str(single)])

    def _came_from_vault(self, value: Any) -> bool:
        if not HAS_DATA_TAGS:
            return hasattr(value, "ansible_pos") and self._is_vault_file(value.ansible_pos[0])
        tags = tags_of(value)
        path = tags["Origin"].path if "Origin" in tags else None
        return "VaultedValue" in tags or "SourceWasEncrypted" in tags or self._is_vault_file(path)

    def _loaded_files(self) -> list[tuple[str, Any]]:
        return list(self._action._loader._FILE_CACHE.items())

    def _follow(self, value: Any) -> None:
        for single in _single_values(value):
            if _is_template(single):
                self.follow_template(str(single))

    def _follow_variable(self, name: str) -> None:
        if name in self._followed:
            return
        self._followed.add(name)
        if name == "hostvars":
            for path, content in self._loaded_files():
                self._collect(content, is_encrypted=self._is_vault_file(path))
        elif name not in NOT_THE_HOSTS_OWN:
            self._follow(self._variables.get(name))

    def _follow_lookup(self, plugin: str, name: Any) -> None:
        loader = self._action._loader
        with contextlib.suppress(AnsibleError, TypeError, UnicodeError):  # The lookup itself reports a bad file.
            path = self._action._find_needle("templates" if plugin == "template" else "files", name)
            text = loader._get_file_contents(path)[0].decode()
            if plugin == "template":
                self.follow_template(text)
            if self._is_vault_file(path):
                self.texts.update(_own_text(text) if plugin == "template" else [text.strip()])
                self._collect(loader.load(text, show_content=False), is_encrypted=True)  # For `from_yaml`.

    def _collect_result(self, expression: str) -> None:
        """Such as that of `password | hash('sha1')`, in which the value itself cannot be found."""
        if not TRANSFORMS.search(expression) or CHOOSES.search(expression):
            return
        references = (each[0] for each in REFERENCE.finditer(expression) if self._may_be_vault_text(each[0]))
        inputs = [text for text in map(self._evaluated, references) if self._holds_vault_value(text)]
        if inputs or re.search(r"\bunvault\b", expression):
            result = self._evaluated(expression)
            if isinstance(result, str) and not any(text in result for text in inputs):
                self.texts.add(str(result))

    def _may_be_vault_text(self, reference: str) -> bool:
        """Without evaluating it. That may be slow for a mapping or a list, and run the lookups in it again."""
        name, *keys = re.findall(r"[\w-]+", reference)
        if name == "hostvars":
            return len(keys) > 1
        value = self._variables.get(name)
        for key in keys:
            if isinstance(value, (dict, list)):  # A key that is computed leads to "", and so gets evaluated.
                value = dig(value, int(key) if key.isdecimal() else key, default="")
        return not isinstance(value, (dict, list)) and self._has_vault_value(name, set())

    def _has_vault_value(self, name: str, seen: set[str]) -> bool:
        if name in seen or name in NOT_THE_HOSTS_OWN:
            return name == "hostvars"
        seen.add(name)
        for single in _single_values(self._variables.get(name)):
            if _is_template(single):
                names = {each[1] for code in _jinja_in(single) for each in REFERENCE.finditer(code[0])}
                if FILE_LOOKUP.search(single) or any(self._has_vault_value(each, seen) for each in names):
                    return True
            elif type(single).__name__ in INLINE_TYPES or self._holds_vault_value(single):
                return True
        return False

    def _holds_vault_value(self, text: Any) -> bool:
        return isinstance(text, str) and any(each == text or (len(each) > 3 and each in text) for each in self.texts)

    def _evaluated(self, expression: str) -> Any:
        """None if it needs its surroundings, such as a loop's variable, or would run a lookup a second time."""
        if LOOKUP.search(FILE_LOOKUP.sub("", expression)):
            return None
        source = f"{{{{ {expression} }}}}"
        try:
            result = self._action._templar.template(template.trust_as_template(source) if HAS_DATA_TAGS else source)
            return str(result) if type(result).__name__ in INLINE_TYPES else result
        except Exception:
            return None


def with_stand_ins(task_vars: Mapping[str, Any]) -> dict[str, Any]:
    """For a check without a password: the variables, with `STAND_IN` for each inline Vault value."""

    def replaced(value: Any) -> Any:
        if type(value).__name__ in INLINE_TYPES:
            return STAND_IN
        if not any(type(single).__name__ in INLINE_TYPES for single in _single_values(value)):
            return value
        if isinstance(value, dict):
            return {key: replaced(each) for key, each in value.items()}
        return list(map(replaced, value))

    return {name: value if name in NOT_THE_HOSTS_OWN else replaced(value) for name, value in task_vars.items()}


def _is_template(value: Any) -> bool:
    """Text that Ansible would not evaluate, such as a module's result, must not be evaluated here either."""
    if not isinstance(value, str) or ("{{" not in value and "{%" not in value):
        return False
    return bool(template.is_trusted_as_template(value)) if HAS_DATA_TAGS else not hasattr(value, "__UNSAFE__")


def _jinja_in(text: str) -> Iterator[re.Match[str]]:
    """Each expression and statement. An opening that nothing closes is passed over without a search to the end."""
    last_closing, position = {"{{": text.rfind("}}"), "{%": text.rfind("%}")}, 0
    while opening := OPENING.search(text, position):
        position = opening.start() + 1
        if opening.end() <= last_closing[opening[0]] and (found := JINJA.match(text, opening.start())):
            yield found
            position = found.end()


def _own_text(source: str) -> list[str]:
    """What a template has between its expressions, unless that only joins them, as https:// does."""
    edges = [0, *(edge for found in _jinja_in(source) for edge in found.span()), len(source)]
    parts = (source[start:end] for start, end in zip(edges[::2], edges[1::2]))
    return [part for part in parts if sum(map(str.isalnum, part)) >= MIN_SECRET_LENGTH]


def _single_values(value: Any) -> Iterator[Any]:
    if isinstance(value, (dict, list, tuple)):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _single_values(child)
    elif value is not None:
        yield value


def is_vault_file(path: str | None) -> bool:
    try:
        with open(path or "", "rb") as file:
            return file.read(len(VAULT_HEADER)) == VAULT_HEADER
    except OSError:
        return False
