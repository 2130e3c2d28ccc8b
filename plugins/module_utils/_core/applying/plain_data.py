"""What can be told of a Secret or ConfigMap without the server, which validates none in a missing namespace."""

from __future__ import annotations

import base64
import re
from typing import Any

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CONFIG_MAP, SECRET
from ..._base.objects import Object, Ref
from ..._base.secret_fields import OBJECT_NAME
from .ordering import token_account

FIELDS = {
    CONFIG_MAP: {"apiVersion", "kind", "metadata", "data"},
    SECRET: {"apiVersion", "kind", "metadata", "data", "type"},
}
METADATA = {"name", "namespace", "labels", "annotations"}
KEY = re.compile(r"(?!\.\.|\.\Z)[-._a-zA-Z0-9]{1,253}")


def refuse_bad_keys(obj: Object) -> None:
    """The message leaves the key out: a bad one is often a whole line, such as `password=...`."""
    fields = ("data", "binaryData") if Ref.of(obj).type in FIELDS else ()
    for field in fields:
        if not all(map(KEY.fullmatch, obj.get(field) or {})):
            raise BringupError(
                Reason.REJECTED,
                f"Cannot apply {Ref.of(obj)}: a key of its {field} is invalid. A key has up to 253 letters, digits, "
                '"-", "_" and ".", is not ".", and does not start with "..". Correct it.',
            )


def is_plain_data(obj: Object) -> bool:
    """Whether the server is certain to decode it."""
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
