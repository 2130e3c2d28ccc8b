"""Finds what a chart draws at random, and puts the values that were drawn earlier in its place."""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from ..._base.kinds import SECRET
from ..._base.objects import Object, Path, dig
from ..._manifests.cleanup import with_data_only
from ..chart.files import Chart
from ..chart.manifests import Name, name_in
from .origins import BCRYPT, from_base64, to_base64

RANDOM_FUNCTION = re.compile(
    rb"\b(rand[A-Z]\w+|gen(CA|SelfSignedCert|SignedCert|PrivateKey)\w*|uuidv4|shuffle|htpasswd|bcrypt|encryptAES)\b"
)
ACTION = re.compile(rb"(?s)\{\{.*?(?:\}\}|\Z)")  # One that is not closed is found too, and so only once.
SALTING_FUNCTION = re.compile(rb"(?<=[\s(|{])(htpasswd|bcrypt|encryptAES)(?=[\s)|}])")
DRAWING_FUNCTION = re.compile(rb"(?<=[\s(|{])(rand(AlphaNum|Alpha|Numeric|Ascii|Bytes)|uuidv4)(?=[\s)|}])")
PEM_BLOCK = r"-----BEGIN [^-]+-----[^-]+-----END [^-]+-----"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
TOKEN = rf"{PEM_BLOCK}|{BCRYPT}|{UUID}|[A-Za-z0-9+/]+"
GAP = "\0"  # Stands for a random part.
MOST_COMPARISONS = 4_000_000  # Of words. Texts that differ by more are not lined up, and the upgrade is refused.


class Place(NamedTuple):
    name: Name
    path: Path

    @property
    def is_in_secret(self) -> bool:
        return self.name[:2] == ("", SECRET.kind) and self.path[0] == "data"

    @property
    def is_ca_bundle(self) -> bool:
        return self.path[-1] == "caBundle"

    def read(self, obj: Object | None) -> str:
        value = dig(with_data_only(obj) if obj and self.is_in_secret else obj, *self.path)
        if self.is_in_secret or self.is_ca_bundle:
            return from_base64(value)
        return value if isinstance(value, str) else ""

    def write(self, obj: Object, text: str) -> None:
        """A value stays in `stringData` if the chart has it there: Helm 3 takes a move for the removal of all keys."""
        *above, last = self.path
        if self.is_in_secret and last in (obj.get("stringData") or {}):
            obj["stringData"][last] = text
        elif self.is_in_secret:
            obj["data"] = {**(obj.get("data") or {}), last: to_base64(text)}
        else:
            dig(obj, *above)[last] = to_base64(text) if self.is_ca_bundle else text


class Shape(NamedTuple):
    """A text with random parts, such as a URL with a password in it."""

    fixed: Sequence[str]  # What is before, between and after them.
    part: str  # The pattern of one.

    @classmethod
    def of(cls, first: str, second: str) -> Shape:
        one, other = re.split(f"({TOKEN})", first), re.split(f"({TOKEN})", second)
        if one[::2] == other[::2]:
            fixed = [""]
            for token, twin in zip(one, other):
                fixed[-1:] = [fixed[-1] + token] if token == twin else [fixed[-1], ""]
            shape = cls(fixed, TOKEN)
        else:  # The random part has punctuation of its own.
            head = _common_start(one, other)
            tail = _common_start(one[len(head) :][::-1], other[len(head) :][::-1])[::-1]
            shape = cls(["".join(head), "".join(tail)], ".+")
        return shape if any(map(str.isalnum, "".join(shape.fixed))) else cls(["", ""], "(?s:.+)")

    def parts_of(self, text: str) -> Sequence[str]:
        """All of them, or none. If the fixed text has changed, each is found by lining up the two texts."""
        if found := re.fullmatch(f"({self.part})".join(map(re.escape, self.fixed)), text):
            return found.groups()
        if self.part != TOKEN:
            return ()
        parts = [part for old, new in _changed_lines(text, GAP.join(self.fixed)) for part in _parts_in(old, new)]
        return parts if len(parts) == len(self.fixed) - 1 else ()

    def filled(self, parts: Sequence[str]) -> str:
        return "".join(fixed + part for fixed, part in zip(self.fixed, [*parts, ""]))


def _changed_lines(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Each run of lines that has a gap, with the lines that it replaces."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for _tag, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if GAP in (lines := "".join(after[new_start:new_end])):
            yield "".join(before[start:end]), lines


def _parts_in(old: str, new: str) -> Iterator[str]:
    """What `old` has in each gap of `new` that follows the same word in both. A doubtful one is left out."""
    before, after = (re.findall(f"(?s){TOKEN}|.", each) for each in (old, new))
    if len(before) * len(after) > MOST_COMPARISONS:
        return
    for start, new_start, size in SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks():
        is_named = any(map(str.isalnum, after[new_start : new_start + size]))
        if is_named and after[new_start + size : new_start + size + 1] == [GAP]:
            following = "".join(after[new_start + size + 1 :]).partition(GAP)[0].partition("\n")[0]
            if part := _part_at("".join(before[start + size :]), following):
                yield part


def _part_at(text: str, following: str) -> str:
    """The value that `text` begins with. One that a person has set may have punctuation, so where it ends must show."""
    ends = [rf"{re.escape(following)}$"] if following.strip() else []
    ends += [r"\s|$|[&;,] ?[\"']?\w+[\"']?[=:]|[\"'](\s|[,}]|$)|@[\w.-]+(?=[:/\s]|$)"]
    for end in ends:
        if found := re.match(rf"(?m)({PEM_BLOCK}|\S+?)(?={end})", text):
            return found[1]
    return ""


def _common_start(first: Sequence[str], second: Sequence[str]) -> Sequence[str]:
    return first[: next((index for index, pair in enumerate(zip(first, second)) if pair[0] != pair[1]), len(second))]


def may_draw(chart: Chart, values_file: bytes) -> bool:
    """A value can hold a template too."""
    return any(map(RANDOM_FUNCTION.search, (values_file, *chart.unpacked.values())))


def without_salt(chart: Chart) -> Chart | None:
    """The chart with `cat` for each function that salts its input, so that only what is really drawn is random.

    None if it uses no such function.
    """
    files = {name: _replaced_in_actions(data, SALTING_FUNCTION, b"cat") for name, data in chart.unpacked.items()}
    return Chart(chart.origin, files) if files != chart.unpacked else None


def count_draws(chart: Chart) -> int:
    """The number of places where the chart calls a function that draws a text."""
    actions = (action for data in chart.unpacked.values() for action in ACTION.findall(data))
    return sum(len(DRAWING_FUNCTION.findall(action)) for action in actions if action.endswith(b"}}"))


def with_draws(chart: Chart, draws: Mapping[int, str]) -> Chart:
    """The chart in which each of these calls, by its number, gives this text. `coalesce` ignores the length."""
    numbers = itertools.count()

    def call(found: re.Match[bytes]) -> bytes:
        text = draws.get(next(numbers))
        if text is None:
            return found[0]
        literal = f'(b64dec "{to_base64(text)}")'.encode()
        return literal if found[0] == b"uuidv4" else b"coalesce " + literal

    files = sorted(chart.unpacked.items())
    return Chart(chart.origin, {name: _replaced_in_actions(data, DRAWING_FUNCTION, call) for name, data in files})


def _replaced_in_actions(data: bytes, old: re.Pattern[bytes], new: bytes | Callable[[re.Match[bytes]], bytes]) -> bytes:
    return ACTION.sub(lambda action: old.sub(new, action[0]) if action[0].endswith(b"}}") else action[0], data)


def draws_behind(
    known: Generated, calls: Mapping[str, int], marked: Mapping[Place, str], sample: Mapping[Place, str]
) -> tuple[dict[int, str], dict[int, str]]:
    """For each call whose value is kept: what it gave in the rendering `sample`, and the kept value.

    `marked` is a rendering in which each call gave its marker. A call that gives several values, as one in a named
    template may, is left out.
    """
    drawn: dict[int, set[str]] = {}
    kept: dict[int, str] = {}
    # A key that holds nothing but the value comes first, since that is where a person rotates it.
    for place, shape in sorted(known.random.items(), key=lambda each: any(each[1].fixed)):
        old = shape.parts_of(known.kept[place]) if place.is_in_secret and place in known.kept else ()
        for index, (marker, part) in enumerate(zip(shape.parts_of(marked[place]), shape.parts_of(sample[place]))):
            if marker in calls:
                drawn.setdefault(calls[marker], set()).add(part)
                if old:
                    kept.setdefault(calls[marker], old[index])
    single = [call for call in kept if len(drawn[call]) == 1]
    return {call: drawn[call].pop() for call in single}, {call: kept[call] for call in single}


def random_fields(first: Sequence[Object], second: Sequence[Object], namespace: str) -> dict[Place, Shape]:
    """Where two renderings of one chart differ."""
    others, shapes = {name_in(obj, namespace): obj for obj in second}, {}
    for obj in first:
        name = name_in(obj, namespace)
        for path in _differing_texts(obj, others.get(name), ()):
            place = Place(name, path)
            shapes[place] = Shape.of(place.read(obj), place.read(others[name]))
    return shapes


def _differing_texts(first: Any, second: Any, path: Path) -> Iterator[Path]:
    if first == second:
        return
    if isinstance(first, str) and isinstance(second, str):
        yield path
    elif isinstance(first, (dict, list)):
        for step in first if isinstance(first, dict) else range(len(first)):
            yield from _differing_texts(first[step], dig(second, step), (*path, step))


@dataclass(frozen=True)
class Generated:
    namespace: str
    random: Mapping[Place, Shape] = field(default_factory=dict)
    kept: Mapping[Place, str] = field(default_factory=dict)  # What is to stay in a place, whatever is drawn for it.

    def put_into(self, objects: Sequence[Object]) -> list[Object]:
        """Where the chart uses a drawn value once more, as in a URL, the kept one replaces it too."""
        named = {name_in(obj, self.namespace): obj for obj in objects}
        replacements = {}
        for place, text in self.kept.items():
            if shape := self.random.get(place):
                for drawn, kept in zip(shape.parts_of(place.read(named.get(place.name))), shape.parts_of(text)):
                    replacements.update({drawn.strip(): kept.strip(), to_base64(drawn): to_base64(kept)})
        pattern = "|".join(map(re.escape, sorted(filter(None, replacements), key=len, reverse=True))) or "(?!)"
        changed: dict[Name, Object] = {}
        for place in (each for each in {**self.random, **self.kept} if each.name in named):
            rendered = place.read(named[place.name])
            text = self.kept.get(place) or re.sub(pattern, lambda found: replacements[found[0]], rendered)
            if text != rendered:
                place.write(changed.setdefault(place.name, copy.deepcopy(named[place.name])), text)
        return [changed.get(name_in(obj, self.namespace), obj) for obj in objects]
