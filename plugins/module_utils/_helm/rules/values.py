"""A release's values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..._base.objects import Object


def merged_values(layers: Iterable[Object]) -> Object:
    """As Helm merges its values files. A null stays, since it removes one of the chart's defaults."""
    result: Object = {}
    for layer in layers:
        for given, value in layer.items():
            key = str(given)
            are_mappings = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged_values([result[key], value]) if are_mappings else value
    return result


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for child in value.values() if isinstance(value, dict) else value:
            yield from texts_in(child)
    elif isinstance(value, (str, int)) and not isinstance(value, bool):
        yield str(value)
