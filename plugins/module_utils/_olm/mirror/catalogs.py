"""Which file of `bringup_catalog_src` an operator comes from, and which index image that file stands for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.text import listing, nearest
from ..._images.references import SCHEME, is_image
from ..catalogs.file_catalog import FileCatalog
from ..catalogs.packages import PREFERRED_CATALOG
from ..options import OperatorOptions

FILL_IN = "FILL-IN"  # No image has capitals in its name, so oc-mirror refuses the file until it is replaced.


class MirroredCatalog(NamedTuple):
    name: str
    image: str
    content: FileCatalog


def find_sources(
    operators: Sequence[OperatorOptions],
    files: Sequence[tuple[str, FileCatalog]],
    declared: Mapping[str, str],
    upstream: Mapping[str, str],
) -> list[MirroredCatalog]:
    """Every catalog that operators and their dependencies may come from. Both mappings have images by catalog."""
    images, sources = {**declared, **upstream}, []
    for path, content in files:
        own = path.removeprefix(SCHEME) if is_image(path) else ""
        names = [name for name, image in images.items() if own and own in (image, declared.get(name))]
        names = names or [each.source for each in operators if each.source and content in _files_for(each, files)]
        if not names:
            only_one = list(images) if len(images) == len(files) == 1 else []
            names = [name for name in images if _is_named(path, name)] or only_one or [_stem(path)]
        for name in dict.fromkeys(names):
            image = upstream.get(name) or own or declared.get(name) or f"{FILL_IN}/{name}"
            sources.append(MirroredCatalog(name, image, content))
    return sources


def source_of(operator: OperatorOptions, sources: Sequence[MirroredCatalog]) -> MirroredCatalog:
    offering = [source for source in sources if operator.name in source.content.names]
    if not offering:
        close = nearest(operator.name, (name for source in sources for name in source.content.names))
        guess = f" Similar names: {listing(close)}." if close else ""
        raise BringupError(
            Reason.PACKAGE_NOT_FOUND,
            f"No catalog has the package {operator.name}.{guess} Correct its name, or add its catalog to "
            "`bringup_catalog_src` or `bringup_mirror_catalogs`.",
        )
    preferred = source_of(operator.needed_by, sources).name if operator.needed_by else PREFERRED_CATALOG
    named = [source for source in offering if source.name == (operator.source or preferred)]
    if operator.source and not named:
        raise BringupError(
            Reason.PACKAGE_NOT_FOUND,
            f"Of those that were read, the catalog {operator.source} has no package {operator.name}. It is in "
            f"{listing(source.name for source in offering)}. Correct `source`.",
        )
    chosen = named or offering
    if len(chosen) > 1:
        raise BringupError(
            Reason.AMBIGUOUS_PACKAGE,
            f"Several catalogs have the package {operator.name}. Choose one with `source`. In `bringup_catalog_src`, "
            f"name its file or folder after it, as in {operator.source or PREFERRED_CATALOG}.json.",
        )
    return chosen[0]


def _files_for(operator: OperatorOptions, files: Sequence[tuple[str, FileCatalog]]) -> list[FileCatalog]:
    offering = [(path, content) for path, content in files if operator.name in content.names]
    if operator.source and any(_is_named(path, operator.source) for path, _content in files):
        return [content for path, content in offering if _is_named(path, operator.source)]
    return [content for _path, content in offering]


def _is_named(path: str, catalog: str) -> bool:
    return catalog in (_stem(path), PurePath(path).parent.name)


def _stem(path: str) -> str:
    return re.sub(r"[:@].*" if is_image(path) else r"\.(json|ya?ml)$", "", PurePath(path).name)
