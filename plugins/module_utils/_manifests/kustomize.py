"""A kustomization is no manifest. One that only lists the files beside it changes nothing; any other is refused."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from .._base.errors import BringupError, Reason
from .._base.text import listing
from .sources import URL, Source, is_kustomization, listed

LISTS = ("resources", "bases")
HARMLESS = ("apiVersion", "kind", "metadata", "configurations", *LISTS)


def is_kustomization_document(source: Source, value: Any) -> bool:
    return is_kustomization(source.name) or (
        isinstance(value, dict) and str(value.get("apiVersion")).startswith("kustomize.config.k8s.io/")
    )


def listed_paths(source: Source, value: Any, sources: Sequence[Source]) -> Iterator[str]:
    """The paths that a plain kustomization lists, all of which are among `sources`."""
    folder = os.path.dirname(source.name)
    settings = value if isinstance(value, dict) else {}
    if effects := sorted(key for key, setting in settings.items() if setting and key not in HARMLESS):
        raise _refusal(source, f"it has {listing(effects)}")
    given = [os.path.normpath(other.name) for other in sources]
    for entry in (str(entry) for key in LISTS for entry in listed(settings.get(key))):
        path = os.path.normpath(os.path.join(folder, entry))
        if URL.match(entry) or not any(covers(path, name) for name in given):
            raise _refusal(source, f"it lists {entry}, which is not among the files of `src`")
        yield path


def covers(entry: str, path: str) -> bool:
    return path == entry or path.startswith(entry + os.sep)


def _refusal(source: Source, cause: str) -> BringupError:
    folder = os.path.dirname(source.name) or "."
    return BringupError(
        Reason.INVALID_MANIFEST,
        f"{source.name} needs kustomize, since {cause}. Render it with `kubectl kustomize {folder}` in an earlier "
        "task (or with the `pipe` lookup), and pass the output as `definition`.",
    )
