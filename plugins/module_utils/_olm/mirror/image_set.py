"""The text of an ImageSetConfiguration."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from ..._base.objects import Object
from ..._base.text import listing
from ..._manifests.variables import comment, dump_variables
from .catalogs import FILL_IN
from .channel import MirroredChannel

HEADER = """\
# oc-mirror --v2 --config THIS_FILE file://FOLDER
kind: ImageSetConfiguration
apiVersion: mirror.openshift.io/v2alpha1
mirror:
  operators:
"""


def image_set(channels: Sequence[MirroredChannel]) -> str:
    return HEADER + "".join(
        _indented(_catalog(of_image), 4) for of_image in _grouped(channels, lambda channel: channel.source.image)
    )


def _catalog(channels: Sequence[MirroredChannel]) -> Iterator[str]:
    source = channels[0].source
    if source.image.startswith(FILL_IN):
        yield comment(f"FILL IN: the index image of the catalog {source.name}. Set it in bringup_mirror_catalogs.")
    yield dump_variables([{"catalog": source.image}], for_ansible=False)
    yield "  packages:\n"
    for of_package in _grouped(channels, lambda channel: channel.graph.name):
        yield _indented(_package(of_package), 4)


def _package(channels: Sequence[MirroredChannel]) -> Iterator[str]:
    graph, names = channels[0].graph, [channel.name for channel in channels]
    if needed_by := sorted({package for channel in channels for package in channel.needed_by}):
        yield comment(f"Needed by {listing(needed_by)}.")
    for channel in channels:
        yield comment(f"In {channel.name}: {listing((bundle.version for bundle in channel.bundles[::-1]), 8)}.")
    # oc-mirror refuses a package whose default channel is not mirrored.
    default = graph.default_channel if graph.default_channel in names else names[0]
    package = {"name": graph.name, "defaultChannel": default, "channels": list(map(_channel, channels))}
    yield dump_variables([package], for_ansible=False)


def _channel(channel: MirroredChannel) -> Object:
    fields = {"name": channel.name, "minVersion": channel.versions.minimum, "maxVersion": channel.versions.maximum}
    return {field: value for field, value in fields.items() if value}


def _grouped(
    channels: Sequence[MirroredChannel], key: Callable[[MirroredChannel], str]
) -> Iterator[list[MirroredChannel]]:
    return (list(group) for _value, group in groupby(sorted(channels, key=key), key))


def _indented(parts: Iterator[str], spaces: int) -> str:
    return textwrap.indent("".join(parts), " " * spaces)
