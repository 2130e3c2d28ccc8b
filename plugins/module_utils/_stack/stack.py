"""operator_stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .._base.changes import Outcome
from .._base.errors import BringupError, Problems, Reason
from .._base.kinds import NAMESPACE
from .._base.text import listing
from .._core.applying.confirm import confirm
from .._core.context import Context
from .._core.options import CatalogSpec, DeploySpec, OperatorSpec, Spec, StackSpec
from .._deploy.rules import inventory
from .._olm.v0.rules.catalogs import GLOBAL_NAMESPACES
from .._olm.v0.rules.operator_groups import describe
from .._olm.v0.together import check_all
from .declarations import claims_in, conflicts, declarations, patch_warnings
from .partial import changes_named
from .report import Run, row
from .rules import graph as graphs
from .rules.graph import Graph
from .scheduler import Scheduler


def run(spec: StackSpec, ctx: Context) -> None:
    specs = {item.name: item.spec for item in spec.items if not isinstance(item.spec, BringupError)}
    needs = graphs.with_implied({item.name: item.needs for item in spec.items}, list(_implied_needs(specs)))
    # An inspection changes nothing, so no item has to wait for another.
    orders: dict[str, Graph] = {
        "present": needs,
        "absent": graphs.inverted(needs),
        "inspected": dict.fromkeys(needs, ()),
    }
    order = orders[spec.state]
    ctx = replace(
        ctx,
        check_mode=ctx.check_mode or spec.state == "inspected",
        declared=[each.intent for each in specs.values() if isinstance(each, OperatorSpec)],
        leaving=[
            inventory.ref_for(s.name, s.namespace)
            for s in specs.values()
            if isinstance(s, DeploySpec) and s.state == "absent"
        ],
    )
    runs = {
        item.name: Run(item, specs[item.name], ctx, Outcome(ctx.outcome, item.name))
        for item in spec.items
        if item.name in specs
    }
    try:
        _preflight(spec, needs, order, runs, ctx)
        Scheduler(runs, order, spec.parallelism, ctx).run()
        ctx.each(_confirm, [each for each in runs.values() if not each.error])
    finally:
        ended = {name: each.ended for name, each in runs.items() if each.ended is not None}
        ctx.outcome.facts.update(
            report=[row(item, needs[item.name], runs.get(item.name)) for item in spec.items],
            critical_path=graphs.critical_path(order, ended),
            item_results={
                name: {**r.outcome.facts, "changes": [c.as_result() for c in r.outcome.changes]}
                for name, r in runs.items()
            },
        )
    if spec.state != "inspected":
        with changes_named(runs.values(), ctx):
            _failures(runs).raise_any()


def _confirm(run: Run) -> None:
    with run.guarded():
        confirm(run.context())


def _compare_items(runs: Mapping[str, Run], problems: Problems, ctx: Context) -> None:
    """Refuse items that contradict each other, and tell each what the others need."""
    specs = {name: each.spec for name, each in runs.items()}
    declared = declarations(ctx, specs)
    for conflict in conflicts(specs, declared):
        problems.add(conflict)
    for warning in patch_warnings(specs, declared):
        ctx.outcome.warn(warning)
    claims = claims_in(declared)
    for each in runs.values():
        each.stack = replace(each.stack, claims=claims)


def _preflight(spec: StackSpec, needs: Graph, order: Graph, runs: Mapping[str, Run], ctx: Context) -> None:
    problems = Problems()
    for item in spec.items:
        if isinstance(item.spec, BringupError):
            problems.add(item.spec, f"{item.name}: ")
    for flaw in (*graphs.flaws(needs), *_flaws(spec, order, runs), *_clashing_targets(order, runs)):
        problems.add(flaw)
    with problems.catch():
        ctx.cluster.resource(NAMESPACE)  # One message for a cluster that is not there, and not one for each item.
        _compare_items(runs, problems, ctx)
        check_all([each for name, each in runs.items() if not order[name]], ctx, spec.parallelism)
    (problems if spec.state == "inspected" else _failures(runs, problems)).raise_any()


def _failures(runs: Mapping[str, Run], problems: Problems | None = None) -> Problems:
    problems = problems or Problems()
    sharing: dict[BringupError, list[str]] = {}
    for name, each in runs.items():
        if each.error and each.status == "failed":
            sharing.setdefault(each.error, []).append(name)
    for error, names in sharing.items():
        problems.add(error, f"{listing(names)}: ")
    return problems


def _implied_needs(specs: Mapping[str, Spec]) -> Iterator[tuple[str, str]]:
    """An operator needs each catalog that it could come from, and every operator needs a dead catalog to be gone."""
    catalogs = {name: spec for name, spec in specs.items() if isinstance(spec, CatalogSpec)}
    for name, operator in specs.items():
        if isinstance(operator, OperatorSpec):
            for need, catalog in catalogs.items():
                visible = catalog.namespace in ("", operator.namespace, operator.source_namespace, *GLOBAL_NAMESPACES)
                if visible and (catalog.state == "absent" or operator.source in ("", catalog.name)):
                    yield name, need


def _flaws(spec: StackSpec, order: Graph, runs: Mapping[str, Run]) -> Iterator[BringupError]:
    for name, count in Counter(item.name for item in spec.items).items():
        if count > 1:
            yield BringupError(Reason.INVALID_GRAPH, f'{count} items are named "{name}". Give each its own name.')
    for name, dependants in graphs.inverted(order).items():
        if dependants and name in runs and not runs[name].spec.wait and spec.state == "present":
            message = (
                f"{name} has `wait: false`, but {listing(dependants)} must wait until it is ready. "
                "Remove one or the other."
            )
            yield BringupError(Reason.INVALID_GRAPH, message)


def _clashing_targets(order: Graph, runs: Mapping[str, Run]) -> Iterator[BringupError]:
    """Items without needs are compared by their cluster checks. For the others, this much is known already."""
    asked: dict[str, tuple[str, frozenset[str]]] = {}
    for name, operator in ((name, each.spec) for name, each in runs.items()):
        if not isinstance(operator, OperatorSpec) or operator.state == "absent":
            continue
        if operator.namespace and operator.target_namespaces is not None:
            other, targets = asked.setdefault(operator.namespace, (name, operator.target_namespaces))
            if targets != operator.target_namespaces and (order[name] or order[other]):
                yield BringupError(
                    Reason.OPERATOR_GROUP_CONFLICT,
                    f"{other} is to watch {describe(targets)} and {name} {describe(operator.target_namespaces)}, but "
                    f"namespace {operator.namespace} can have only one OperatorGroup. Give them different namespaces.",
                )
