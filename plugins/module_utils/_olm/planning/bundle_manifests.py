"""Gets the manifests that a catalog leaves out from the bundles' images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._base.errors import BringupError
from ..._core.context import Context
from .contents import Contents
from .inputs import PlanInputs


def with_manifests(bundles: Sequence[Contents], inputs: PlanInputs, ctx: Context) -> list[Contents]:
    """The images are read side by side. Where one cannot be read, `unread` says why."""

    def read(contents: Contents) -> Contents:
        if contents.manifests is not None or not contents.image:
            return contents
        try:
            return contents.with_image(inputs.bundle(contents.image, ctx).manifests)
        except BringupError as error:
            return replace(contents, unread=error.message)

    return ctx.each(read, bundles)
