"""The `patches` option: partial changes to objects that others own."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from .._rules.criteria import Patch
from .._rules.errors import Problems
from .._rules.objects import Ref
from .awaiting import await_matches, matches
from .context import Context
from .edit import edit


def check_patches(ctx: Context, patches: Sequence[Patch], namespace: str) -> None:
    """Whether we may make the patches that are due on objects that exist already."""
    problems = Problems()
    with ctx.view() as view:
        for patch in patches:
            with problems.catch():
                due = [obj for obj in matches(view, patch.target, namespace) if patch.apply_to(obj) != obj]
                for ref in map(Ref.of, due[:1]):
                    ctx.cluster.require_permission("patch", ref.type, ref.namespace, name=ref.name)
    problems.raise_any()


def run_patches(ctx: Context, patches: Sequence[Patch], namespace: str) -> None:
    for patch in patches:
        refs = list(map(Ref.of, await_matches(ctx, patch.target, namespace)))
        if not refs and not any(
            change.after and patch.target.picks(change.after) for change in ctx.outcome.task_changes
        ):
            ctx.cannot_verify(f"{patch.target} does not exist yet, so its patch could not be checked.")
        ctx.each(functools.partial(edit, ctx, change=patch.apply_to), refs)
