"""Secrets and ConfigMaps so plain that the server is certain to decode them."""

from __future__ import annotations

import base64
from typing import Any

from ..._base.kinds import CONFIG_MAP, SECRET
from ..._base.objects import Object, Ref
from ..._base.secret_fields import OBJECT_NAME
from .ordering import token_account

FIELDS = {
    CONFIG_MAP: {"apiVersion", "kind", "metadata", "data"},
    SECRET: {"apiVersion", "kind", "metadata", "data", "type"},
}
METADATA = {"name", "namespace", "labels", "annotations"}


def is_plain_data(obj: Object) -> bool:
    kind, metadata, data = Ref.of(obj).type, obj["metadata"], obj.get("data", {})
    return (
        obj.keys() <= FIELDS.get(kind, set())
        and metadata.keys() <= METADATA
        and OBJECT_NAME.fullmatch(metadata["name"]) is not None
        and isinstance(obj.get("type", ""), str)
        and all(map(_is_text_map, (data, metadata.get("labels", {}), metadata.get("annotations", {}))))
        and (kind != SECRET or (all(map(_is_base64, data.values())) and not token_account(obj)))
    )


def _is_text_map(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, str) for each in value.values())


def _is_base64(text: str) -> bool:
    try:
        return base64.b64encode(base64.b64decode(text)).decode() == text
    except ValueError:
        return False
