"""Which of a catalog's files its `.indexignore` files leave out, as opm decides it.

The patterns are those of .gitignore. But the last one that matches a file decides, even if an earlier one has matched
its folder: `**/*` and then `!*.json` keep the JSON files at any depth.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.text import as_text

NAME = ".indexignore"
MAX_BYTES = 2**16
MAX_PATTERNS = 1000  # For one file of the catalog.


class Pattern(NamedTuple):
    parts: Sequence[re.Pattern[str] | None]  # None stands for any number of folders.
    keeps: bool
    is_for_folders: bool

    def matches(self, names: Sequence[str]) -> bool:
        """Whether it matches the file, or one of the folders on the way to it."""
        ends = {0}
        for part in self.parts:
            if part is None:
                ends = set(range(min(ends), len(names) + 1))
            elif not (ends := {end + 1 for end in ends if end < len(names) and part.match(names[end])}):
                return False
        return not self.is_for_folders or min(ends) < len(names)


def kept(paths: Iterable[str], ignore_files: Mapping[str, bytes]) -> list[str]:
    """All paths start at the catalog's folder. `ignore_files` has the content of each `.indexignore`, by its path."""
    patterns = {tuple(path.split("/")[:-1]): list(_patterns(data, path)) for path, data in ignore_files.items()}

    def is_kept(names: Sequence[str]) -> bool:
        levels = [(depth, each) for depth in range(len(names)) for each in patterns.get(tuple(names[:depth]), ())]
        if len(levels) > MAX_PATTERNS:
            raise BringupError(Reason.INPUT_TOO_LARGE, f"The catalog's {NAME} has over {MAX_PATTERNS} patterns.")
        return next((each.keeps for depth, each in reversed(levels) if each.matches(names[depth:])), True)

    return [path for path in paths if path not in ignore_files and is_kept(path.split("/"))]


def _patterns(data: bytes, path: str) -> Iterator[Pattern]:
    if len(data) > MAX_BYTES:
        raise BringupError(Reason.INPUT_TOO_LARGE, f"The catalog's {path} is over {MAX_BYTES >> 10} KiB.")
    for line in map(str.strip, as_text(data).splitlines()):
        text = line.removeprefix("!")
        names = text.removesuffix("/").split("/")
        if line.startswith("#") or not any(names):
            continue
        if len(names) > 1 and any("**" in name and name != "**" for name in names):
            continue  # For opm, a pattern such as objects/**.json matches nothing.
        names = ["**", *names] if len(names) == 1 else [name for name in names if name]
        if names[-1] == "**":
            names[-1] = "*"
        yield Pattern([None if name == "**" else _glob(name) for name in names], line[0] == "!", text.endswith("/"))


def _glob(name: str) -> re.Pattern[str]:
    def as_in_python(found: re.Match[str]) -> str:
        return "[!" if found[1] is None else f"[{found[1]}]" if found[1] in "*?[" else found[1]

    try:
        return re.compile(fnmatch.translate(re.sub(r"\\(.)|\[\^", as_in_python, name)))
    except re.error:  # Python 3.9 refuses an empty range such as [z-a], which matches nothing.
        return re.compile("(?!)")
