"""Plans for operators that move from OLM v0 to OLM v1. They move at the version that runs, and then upgrade."""

from __future__ import annotations

from dataclasses import replace

from ..._base.findings import Code, Severity
from ..._base.kinds import CLUSTER_EXTENSION, OPERATOR_GROUP
from ..._base.objects import namespace_of
from ..._core.context import Context
from ..api import Choice
from ..catalogs.csv import bundle_of
from ..migration.preflight import options_on_v1
from ..migration.record import MigrationRecord
from ..migration.steps import as_declared
from ..options import OperatorItem
from ..v0.namespace_state import NamespaceState
from ..v0.watched_namespaces import targets_of
from ..v1 import extension as fields
from .contents import Contents
from .describe import describe_item
from .inputs import PlanInputs
from .permissions import add_wider_scope
from .v1 import find_offer, route_with, with_catalog
from .v1_route import contents_of


def preview_item(item: OperatorItem, choice: Choice, inputs: PlanInputs, ctx: Context) -> None:
    preview, record = item.outcome.preview, choice.record
    subscription = record.subscription if record else choice.migrates_from or {}
    with ctx.snapshot() as snapshot:
        csv = NamespaceState(snapshot, namespace_of(subscription)).installed(item.options.name)
        is_confined = any(map(targets_of, snapshot.find(OPERATOR_GROUP, namespace_of(subscription))))
    if record is None and csv:
        record = MigrationRecord(as_declared(subscription), bundle_of(csv))
    preview.action = "change"
    if record is None:  # The check has refused it, since nothing runs.
        return
    if record.failure:
        preview.add(
            Severity.BLOCKER,
            Code.ITEM,
            f"Its migration has failed, so the run takes it back to OLM v0. {record.failure.message}",
        )
        return

    options = options_on_v1(item.options, record, ctx)
    moved = {"spec": fields.with_version(fields.new_spec(options.name, record.namespace, ""), record.bundle.version)}
    offer = find_offer(options, None, item, inputs, ctx)
    running = contents_of(record.bundle, offer.offered)
    if csv and running.manifests is None:
        running = replace(Contents.of_csv(csv), image=running.image)
    if is_confined and _will_watch_all(item):
        add_wider_scope(preview, running, ())
    route = with_catalog(route_with(offer, options, moved, running), options, None, inputs, ctx)
    describe_item(item, route, inputs, ctx, enforces_kube_version=False)
    if preview.action == "none":
        preview.action = "change"
    if not item.error:
        preview.add(
            Severity.NOTICE,
            Code.OLM,
            f"{options.name} moves from OLM v0 to OLM v1 at {running.version}, and keeps its data.",
        )


def _will_watch_all(item: OperatorItem) -> bool:
    extensions = [each.after for each in item.outcome.changes if each.ref.type == CLUSTER_EXTENSION]
    return any(each and not fields.watched_namespace(each) for each in extensions)
