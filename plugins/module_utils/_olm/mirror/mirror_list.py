"""mirror_list: from operators and their catalogs to an ImageSetConfiguration for oc-mirror v2."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._base.errors import invalid
from ..._base.text import counted, listing
from ..._base.versions import without_v
from ..catalogs.catalog_files import read_catalogs
from ..options import CatalogOptions, OperatorOptions
from .catalog_images import CatalogImages
from .catalogs import FILL_IN, find_sources
from .channel import MirroredChannel
from .image_set import image_set
from .options import MirrorOptions
from .selection import Selection


class MirrorList(NamedTuple):
    text: str
    summary: str
    warnings: list[str]


def mirror_list(
    options: MirrorOptions,
    operators: Sequence[OperatorOptions],
    catalogs: Sequence[CatalogOptions],
    registries: CatalogImages | None = None,
) -> MirrorList:
    operators = [operator for operator in operators if operator.state != "absent"]
    if not operators:
        raise invalid("The variables list no operator to mirror. Pass a file with `bringup_operators`: `-e @FILE`.")
    if any(options.bringup_catalog_src):
        # Any package may provide an API that another one needs.
        images = registries.images if registries else None
        files = read_catalogs(options.bringup_catalog_src, None, with_manifests=False, images=images)
        present = {catalog.name: catalog.image for catalog in catalogs if catalog.state != "absent"}
        sources = find_sources(operators, files, present, options.bringup_mirror_catalogs)
    else:
        declared = {catalog.name: "" if catalog.state == "absent" else catalog.image for catalog in catalogs}
        sources = registries.read(operators, declared, options.bringup_mirror_catalogs) if registries else []
    if not sources:
        raise invalid(
            "No catalog's image is known. Name it in `bringup_catalogs` or `bringup_mirror_catalogs`, or set "
            "`bringup_catalog_src` to the catalog that the operators come from."
        )
    selection = Selection(sources, options.bringup_mirror_from, upgrades=options.bringup_mirror_upgrades)
    selection.add_all(operators)
    channels = selection.channels
    packages = {channel.graph.name for channel in channels}
    bundles = {bundle for channel in channels for bundle in channel.bundles}
    summary = f"{counted(len(bundles), 'version')} of {counted(len(packages), 'package')}"
    warnings = [*selection.warnings, *_warnings(options, channels)]
    return MirrorList(image_set(channels), summary, list(dict.fromkeys(warnings)))


def _warnings(options: MirrorOptions, channels: Sequence[MirroredChannel]) -> Iterator[str]:
    for source in (channel.source for channel in channels if channel.source.image.startswith(FILL_IN)):
        yield (
            f"The index image of the catalog {source.name} is unknown, and is marked {FILL_IN} in the file. "
            f"Set `bringup_mirror_catalogs: {{{source.name}: IMAGE}}`."
        )
    mirrored: dict[str, set[str]] = {}
    for channel in channels:
        mirrored.setdefault(channel.graph.name, set()).update(bundle.version for bundle in channel.bundles)
    for package, versions in options.bringup_mirror_from.items():
        kept = mirrored.get(package, set())
        lacking = [version for version in versions if without_v(version) not in kept]
        if kept and lacking:
            yield (
                f"`bringup_mirror_from` names {listing(lacking)} of {package}, which no mirrored channel has. A "
                "cluster needs the images of the version that it runs, so keep them in the mirror for now."
            )
    for variable, given, used in (
        ("bringup_mirror_from", options.bringup_mirror_from, {channel.graph.name for channel in channels}),
        ("bringup_mirror_catalogs", options.bringup_mirror_catalogs, {channel.source.name for channel in channels}),
    ):
        if unused := sorted(set(given) - used):
            yield f"`{variable}` names {listing(unused)}, of which nothing is mirrored. Check the spelling."
