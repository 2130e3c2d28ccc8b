"""The files that an image's layers leave, once each has been laid over those below it."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Union

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
FILE, FOLDER, SYMLINK, HARD_LINK, OTHER = "file", "folder", "symlink", "hard link", "other"
MAX_LINKS = 40


class Entry(NamedTuple):
    """Of one layer."""

    path: str
    type: str
    target: str = ""  # Of a link.
    size: int = 0


class Stored(NamedTuple):
    """An entry, with its layer's position in the image and its own in that layer."""

    entry: Entry
    layer: int
    position: int


Tree = dict[str, Union["Tree", Stored]]


def normal(path: str) -> str:
    """From the root, without a leading slash. As in a container, there is nothing above the root."""
    return posixpath.normpath("/" + path.lstrip("/")).lstrip("/")


def bears_on(path: str, folders: Sequence[str]) -> bool:
    """Whether this entry is in one of the folders, or can replace or hide one."""
    parent, name = posixpath.split(path)
    affected = parent if name == OPAQUE else posixpath.join(parent, name.removeprefix(WHITEOUT))
    return any(_is_within(affected, folder) or _is_within(folder, affected) for folder in folders)


def flattened(layers: Iterable[Sequence[Entry]]) -> dict[str, Stored]:
    """All but the folders, by path. A link is replaced by its file, unless that is not among the entries."""
    root: Tree = {}
    for layer, entries in enumerate(layers):
        # A whiteout hides only what lower layers have, wherever it stands in its own.
        for entry in entries:
            parent, name = posixpath.split(entry.path)
            if name.startswith(WHITEOUT) and isinstance(folder := _find(root, parent), dict):
                if name == OPAQUE:
                    folder.clear()
                folder.pop(name.removeprefix(WHITEOUT), None)
        for position, entry in enumerate(entries):
            if entry.path and f"/{WHITEOUT}" not in f"/{entry.path}":
                _add(root, Stored(entry, layer, position))
    return {path: _followed(root, path, stored) for path, stored in sorted(_walk(root, ""))}


def _is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def _find(root: Tree, path: str) -> Tree | Stored | None:
    node: Tree | Stored | None = root
    for name in filter(None, path.split("/")):
        node = node.get(name) if isinstance(node, dict) else None
    return node


def _add(root: Tree, stored: Stored) -> None:
    entry, folder = stored.entry, root
    names = entry.path.split("/")
    for name in names if entry.type == FOLDER else names[:-1]:
        child = folder.get(name)
        if not isinstance(child, dict):
            child = folder[name] = {}
        folder = child
    if entry.type != FOLDER:
        linked = _find(root, normal(entry.target)) if entry.type == HARD_LINK else None
        folder[names[-1]] = linked if isinstance(linked, Stored) else stored


def _walk(folder: Tree, prefix: str) -> Iterator[tuple[str, Stored]]:
    for name, node in folder.items():
        yield from _walk(node, f"{prefix}{name}/") if isinstance(node, dict) else [(prefix + name, node)]


def _followed(root: Tree, path: str, stored: Stored) -> Stored:
    for _link in range(MAX_LINKS):
        if stored.entry.type != SYMLINK:
            break
        path = normal(posixpath.join(posixpath.dirname(path), stored.entry.target))
        target = _find(root, path)
        if not isinstance(target, Stored):
            break
        stored = target
    return stored
