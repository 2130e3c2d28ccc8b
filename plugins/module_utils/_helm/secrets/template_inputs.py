"""Which values a chart's templates read for its Secrets, and which for the rest.

A template may hash or encrypt a value, so its output does not tell. Nor can the chart be rendered again with other
values: Helm does not store subcharts. So this reads the templates, and where it is in doubt it counts a value in.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..._base.objects import Path, dig
from ..chart.values import texts_in

# What is not closed runs to the end of its line or file, so that no opening is searched from twice.
STRING = r'"(?:[^"\\\n]|\\.)*"?|`[^`]*`?'
ACTION = re.compile(rf"\{{\{{-?\s*(?:/\*.*?(?:\*/\s*-?\}}\}}|\Z)|((?:{STRING}|[^\"`])*?)(?:\}}\}}|\Z))", re.DOTALL)
OPENS_BLOCK = re.compile(r"(?:if|with|range|define|block)\b")
CONDITION = re.compile(r"(?:else\s+)?if\b")
DEFINITION = re.compile(r'(?:define|block)\s+["`]([^"`]+)')
VALUES = re.compile(r'\.Values\b((?:\.\w+)*)|"Values"|\.Subcharts\b')
VARIABLE = re.compile(r"\$\w+")
ASSIGNED = re.compile(r"(\$\w+)(?=\s*(?:,\s*\$\w+\s*)?:?=)")
CHANGES_A_MAP = re.compile(r"\b(?:set|(?:mustM|m)erge(?:Overwrite)?)\s")
CHANGES_CONTEXT = re.compile(rf"{CHANGES_A_MAP.pattern}\s*\(?(?:(?:\$\w*)?\.Values\b|[.$]\s)")
WHOLE_CONTEXT = re.compile(r"\b(?:must)?[tT]o(?=\w*(?:Yaml|Json|Toml))\w+\s+[.$](?![\w.])|(?<![\w.)])[.$]\s*\|")
INCLUDE = re.compile(r'(?<![\w.$"-])(?:include|template|block)\s+(?:"([^"]+)"|\([^)"]*BasePath "/([^"]+)"\)|)')
DOCUMENT = re.compile(r"(?ms)(?:^---|\A).*?(?=^---|\Z)")
KIND = re.compile(r"(?m)^kind: *[\"']?(\w+)")
SECRET_KIND = re.compile(r"\bkind\"?: *[\"']?Secret\b")
SECRET_DATA = re.compile(r"(?m)^(?:data|stringData):")
METADATA = re.compile(r"(?m)^metadata:.*\n(?:[ \t].*\n)*")
EVERYTHING: Path = ()


class TemplateInputs(NamedTuple):
    """Paths in the values. Each stands for all that is below it too."""

    of_secrets: set[Path]
    maybe_of_secrets: set[Path]  # What a template can read that is not stored, or may render other kinds too.
    of_the_rest: set[Path]


class _Action(NamedTuple):
    """What stands between {{ and }}."""

    file: str
    position: int
    code: str
    blocks: tuple[_Action, ...]  # The `if`, `with`, `range` and `define` around it, and their `else`.


def template_inputs(files: Mapping[str, str], values: Iterable[Any], secret_sources: Iterable[str]) -> TemplateInputs:
    """`secret_sources` are the templates that have rendered a Secret, as paths within the chart."""
    templates, sources = _Templates(files, list(values)), set(secret_sources)
    inputs = TemplateInputs(set(), set(), set())
    for source in sources - files.keys():
        subchart = re.match(r"charts/([^/]+)/", source)
        inputs.maybe_of_secrets.update([(subchart[1],), ("global",)] if subchart else [EVERYTHING])
    has_secret_in_helper = any(_is_helper(name) and SECRET_KIND.search(text) for name, text in files.items())
    certain: list[_Action] = []
    doubtful: list[_Action] = []
    rest: list[_Action] = []
    for name, text in files.items():
        if not name.startswith("templates/") or name.endswith("NOTES.txt"):
            continue
        actions = templates.actions[name]
        if sources:  # What is stored in the values or beside them, every template can read.
            doubtful += [action for action in actions if CHANGES_CONTEXT.search(action.code)]
        if _is_helper(name):
            continue
        for document in DOCUMENT.finditer(text):
            inside = [action for action in actions if document.start() <= action.position < document.end()]
            kinds = KIND.findall(document[0])
            if kinds and SECRET_KIND.search(document[0]):
                metadata = METADATA.search(text, *document.span()) if SECRET_DATA.search(document[0]) else None
                for action in inside:
                    is_metadata = metadata and metadata.start() <= action.position < metadata.end()
                    (rest if is_metadata else certain if set(kinds) == {"Secret"} else doubtful).append(action)
            elif name in sources and (not kinds or has_secret_in_helper or not SECRET_KIND.search(text)):
                doubtful += [action for action in inside if not ASSIGNED.match(action.code)]
            else:
                rest += inside
    for path in templates.read_by(certain):
        (inputs.of_secrets if path else inputs.maybe_of_secrets).add(path)
    inputs.maybe_of_secrets.update(templates.read_by(doubtful))
    inputs.of_the_rest.update(templates.read_by(rest))
    return inputs


class _Templates:
    def __init__(self, files: Mapping[str, str], values: list[Any]) -> None:
        self._values = values
        self.actions = {name: list(_actions(name, text)) for name, text in files.items()}
        self._definitions: dict[str, list[_Action]] = {}
        self._assignments: dict[tuple[str, str], list[_Action]] = {}
        for actions in self.actions.values():
            for action in actions:
                for each in (*action.blocks, action):
                    if defined := DEFINITION.match(each.code):
                        self._definitions.setdefault(defined[1], []).append(action)
                for variable in (VARIABLE if CHANGES_A_MAP.search(action.code) else ASSIGNED).findall(action.code):
                    self._assignments.setdefault((_scope(action), variable), []).append(action)

    def read_by(self, actions: Iterable[_Action]) -> set[Path]:
        """Directly, or through variables, enclosing blocks, included templates and values that are templates."""
        paths: set[Path] = set()
        seen, waiting = set(), [action for action in actions if not OPENS_BLOCK.match(action.code)]
        while waiting:
            action = waiting.pop()
            if action[:2] in seen:
                continue
            seen.add(action[:2])
            waiting += action.blocks
            if CONDITION.match(action.code) and not ASSIGNED.search(action.code):
                continue  # It chooses the output, and is no part of it.
            for path in set(self._paths_in(action)) - paths:
                paths.add(path)
                texts = texts_in([dig(values, *path) for values in self._values])
                waiting += [each for text in texts for each in _actions(text, text)]
            waiting += self._called_by(action)
        return paths

    def _paths_in(self, action: _Action) -> Iterator[Path]:
        for found in VALUES.finditer(action.code):
            yield tuple((found[1] or "").split(".")[1:])
        is_at_root = not any(re.search(r"\b(?:with|range|define)\b", block.code) for block in action.blocks)
        if (is_at_root and WHOLE_CONTEXT.search(action.code)) or None in self._included_by(action):
            yield EVERYTHING

    def _called_by(self, action: _Action) -> Iterator[_Action]:
        for variable in VARIABLE.findall(action.code):
            yield from self._assignments.get((_scope(action), variable), ())
        for included in self._included_by(action):
            yield from included or ()
        if ".Files" in action.code:  # `tpl` may render any of them.
            yield from (
                each for name in self.actions if not name.startswith("templates/") for each in self.actions[name]
            )

    def _included_by(self, action: _Action) -> Iterator[list[_Action] | None]:
        """None for a template of a subchart, or one whose name is computed."""
        for name, file in INCLUDE.findall(action.code):
            yield self._definitions.get(name) if name else self.actions.get(f"templates/{file}")


def _is_helper(name: str) -> bool:
    """Helm does not render it. Other templates include its definitions."""
    return name.rpartition("/")[2].startswith("_")


def _scope(action: _Action) -> str:
    """Where its variables are valid: in its file, or in its definition."""
    is_defined = action.blocks and action.blocks[0].code.startswith("define")
    return action.blocks[0].code if is_defined else action.file


def _actions(file: str, text: str) -> Iterator[_Action]:
    blocks: list[tuple[_Action, ...]] = []
    for found in ACTION.finditer(text):
        code = (found[1] or "").rstrip("-").strip()
        action = _Action(file, found.start(), code, tuple(each for block in blocks for each in block))
        if OPENS_BLOCK.match(code):
            blocks.append((action,))
        elif blocks and re.match(r"else\b", code):
            blocks[-1] += (action,)
        elif blocks and code == "end":
            blocks.pop()
        if code and code != "end":
            yield action
