"""What a status and a plan say of the operators among an item's objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._base.findings import Code, Severity
from ..._base.kinds import SUBSCRIPTION
from ..._base.objects import Object, Ref, merged
from ..._base.text import listing
from ..._core.available import NewerOfOperator
from ..._core.context import Context
from ..._core.operators import RunningOperator
from ..._core.preview import Preview
from ..._core.tasks import Item
from ..options import OperatorOptions
from ..planning import operators as planning
from ..planning import outdated
from ..planning.inputs import plan_inputs
from ..results import OperatorResult
from ..v0 import running as v0_running
from ..v1 import running as v1_running
from .install import Operator, among
from .options import as_manifest, options_from, validate

MOVES = ("install", "upgrade", "downgrade")


def observe(ctx: Context, refs: Sequence[Ref]) -> list[RunningOperator]:
    return ctx.each(lambda live: _running(live, ctx), _live(ctx, refs))


def _live(ctx: Context, refs: Sequence[Ref]) -> list[Object]:
    return list(filter(None, ctx.each(ctx.cluster.get, [ref for ref in refs if ctx.cluster.resource(ref.type)])))


def _running(live: Object, ctx: Context) -> RunningOperator:
    options = options_from(as_manifest(live))
    found = v0_running.observe(options, ctx) if SUBSCRIPTION.matches(live) else v1_running.observe(live, options, ctx)
    return RunningOperator(
        Ref.of(live), options.name, options.namespace, found.version, bool(found.healthy), found.pending_upgrade
    )


def newer_versions(ctx: Context, ref: Ref, declared: Object | None) -> list[NewerOfOperator]:
    if declared:  # It lacks its namespace.
        declared = merged(declared, ref.new() if SUBSCRIPTION.matches(declared) else {})
        validate(declared)
    manifests = [declared] if declared else map(as_manifest, _live(ctx, [ref]))
    return [
        NewerOfOperator(options.name, options.namespace, outdated.newer_versions(options, ctx))
        for options in map(options_from, manifests)
    ]


def preview_checked(ctx: Context, operators: Sequence[Operator]) -> None:
    """The item takes the action of its operators if it has none to speak of, and the hops of its only one."""
    ctx, preview = among(ctx, [each.options for each in operators]), ctx.outcome.preview
    for operator in operators:
        options = operator.checked.options if operator.checked else operator.options
        item = _item(options, ctx)
        item.plan = operator.plan
        planning.preview(item, plan_inputs(ctx), replace(ctx, outcome=item.outcome))
        own = item.outcome.preview
        _add_findings(preview, own, options.name, is_alone=len(operators) == 1)
        preview.answers |= own.answers
        preview.hops_certain = preview.hops_certain and own.hops_certain
        if own.action not in MOVES:
            continue
        if len(operators) == 1 and (not preview.hops or preview.hops == own.hops[-1:]):
            preview.hops = own.hops
        elif own.hops:
            preview.add(Severity.NOTICE, Code.HOPS, f"The {own.action} of {options.name} goes to {listing(own.hops)}.")
        if preview.action in ("none", "change"):
            preview.action = own.action


def preview_running(ctx: Context, refs: Sequence[Ref]) -> None:
    """For an item that would not run. What it has may be deprecated, or block the next OpenShift."""
    for live in _live(ctx, refs):
        item = _item(options_from(as_manifest(live)), ctx)
        planning.preview_passed_over(item, plan_inputs(ctx), replace(ctx, outcome=item.outcome))
        _add_findings(ctx.outcome.preview, item.outcome.preview, item.options.name, is_alone=len(refs) == 1)


def _item(options: OperatorOptions, ctx: Context) -> Item[OperatorOptions]:
    result = OperatorResult()
    result.olm_api = options.olm_api
    outcome = ctx.outcome.with_result(result)
    outcome.preview = Preview()
    return Item(ctx.label, options, ctx, outcome)


def _add_findings(preview: Preview, own: Preview, package: str, *, is_alone: bool) -> None:
    found = own.findings if is_alone else [each._replace(text=f"{package}: {each.text}") for each in own.findings]
    preview.findings += [each for each in found if each not in preview.findings]
    preview.operators += own.operators
    preview.next_openshift += own.next_openshift
