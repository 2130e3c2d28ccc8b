"""Refuses objects that are too large for any API server.

A dry run cannot tell while the object's namespace or CRD is missing.
etcd's limit, 1.5 MiB by default, can be raised, so that one is left to the server.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from .._base.errors import BringupError, Reason
from .._base.kinds import CONFIG_MAP, SECRET
from .._base.objects import Object, Ref, annotations_of

KIB = 2**10
MAX_REQUEST_BYTES = 3072 * KIB
MAX_DATA_BYTES = 1024 * KIB
MAX_ANNOTATION_BYTES = 256 * KIB


def compact_json(obj: Object) -> str:
    """Raises ValueError for a number that JSON cannot hold. The loader has ruled out cycles."""
    return json.dumps(obj, separators=(",", ":"), ensure_ascii=False, allow_nan=False, check_circular=False)


def refuse_too_large(obj: Object, as_json: str = "") -> None:
    """`as_json` is what `compact_json` gave, if the caller has it."""
    for part, size, limit in _sizes(obj, as_json or compact_json(obj)):
        if size > limit:
            raise BringupError(
                Reason.INPUT_TOO_LARGE,
                f"{Ref.of(obj)} is too large: {part} {size:,} bytes, and Kubernetes takes at most {limit:,}. "
                "Split it, or put the data in a volume or an image.",
            )


def _sizes(obj: Object, as_json: str) -> Iterator[tuple[str, int, int]]:
    if SECRET.matches(obj):
        yield "its data is", sum(map(_decoded_size, _values(obj, "data"))), MAX_DATA_BYTES
    if CONFIG_MAP.matches(obj):
        size = sum(map(_size, _values(obj, "data"))) + sum(map(_decoded_size, _values(obj, "binaryData")))
        yield "its data is", size, MAX_DATA_BYTES
    annotations = annotations_of(obj)
    yield (
        "its annotations are",
        sum(_size(text or "") for text in (*annotations, *annotations.values())),
        MAX_ANNOTATION_BYTES,
    )
    yield "it is", _size(as_json), MAX_REQUEST_BYTES


def _values(obj: Object, field: str) -> list[str]:
    data: Any = obj.get(field)
    return [value for value in data.values() if isinstance(value, str)] if isinstance(data, dict) else []


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _decoded_size(encoded: str) -> int:
    return len("".join(encoded.split()).rstrip("=")) * 3 // 4
