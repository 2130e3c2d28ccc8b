"""Removes the objects that the API server quotes in its error messages, since they may hold secrets."""

from __future__ import annotations

import re

MAX_VALUE_LENGTH = 200
QUOTED_VALUE = re.compile(r"(Invalid value|Unsupported value|Duplicate value|Not found): ")
STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# JSON, or Go's own notation, as older servers write it: core.PodSpec{...}, []string{...}, map[string]string{...}.
STRUCTURE_START = re.compile(r"(?:[\w.&*]|\[\w*\]|interface \{\})*\{|(?:map)?\[")
STRING_OR_BRACKET = re.compile(STRING.pattern + r"?|[{}\[\]]")  # A string may have been cut short.
WRONG_TYPE = re.compile(r"\bgot &(?:value\.\w+)?\{.*")
# After "pod updates may not change fields other than ..." comes a diff of the old and the new spec.
SPEC_DIFF = re.compile(r"\n(?:@@ |[^\S\n]*&?\w+\.\w+\{).*", re.DOTALL)
# What is left of the server's words around a patched object that it cannot decode.
BAD_PATCH = '"" is invalid: patch: Invalid value: '


def without_dumps(message: str) -> str:
    """`message` without any object, list or long text that it quotes. A short value such as "Sometimes" stays."""
    parts, position = [], 0
    while match := QUOTED_VALUE.search(message, position):
        end = _end_of_quoted_object(message, match.end())
        if end is None:
            parts.append(message[position : match.end()])
            position = match.end()
        else:
            parts.append(message[position : match.end(1)])
            position = end
    text = "".join([*parts, message[position:]])
    text = text.replace(BAD_PATCH, "")
    return SPEC_DIFF.sub("", WRONG_TYPE.sub("got a value of another type", text))


def _end_of_quoted_object(message: str, start: int) -> int | None:
    """None if what starts here is a plain value. A dump that was cut short runs to the end."""
    if message.startswith('"', start):
        string = STRING.match(message, start)
        if not string:
            return len(message)
        is_dump = len(string[0]) > MAX_VALUE_LENGTH or string[0].startswith(('"{', '"[', '"map['))
        return string.end() if is_dump else None
    opening = STRUCTURE_START.match(message, start)
    if not opening:
        return None
    depth = 1
    for token in STRING_OR_BRACKET.finditer(message, opening.end()):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
        if not depth:
            return token.end()
    return len(message)
