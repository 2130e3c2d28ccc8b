"""YAML that Kubernetes reads back as the same values."""

from __future__ import annotations

import functools
from typing import Any

from .loader import require_yaml
from .scalars import style_for


def dump(value: Any) -> str:
    require_yaml()
    import yaml

    return str(yaml.dump(value, Dumper=_dumper(), allow_unicode=True, width=120))


def represent_text(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style_for(text))


@functools.cache
def _dumper() -> Any:
    import yaml

    base = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, represent_text)
    return dumper
