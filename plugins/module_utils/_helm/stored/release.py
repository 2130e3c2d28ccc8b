"""A release on the cluster: Helm's Secrets, and our inventory beside them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..._base.errors import BringupError, Reason, invalid
from ..._base.kinds import CONFIG_MAP, SECRET
from ..._base.objects import Object, Ref, annotations_of, dig, labels_of, merged, name_of
from ..._base.snapshot import ClusterSnapshot
from ..._core.context import Context
from ..._core.edit import edit
from ..._core.readiness.status import Status, StatusHistory, failed, ready
from ..._core.record_store import Stored
from ..._core.waiting.wait import WithoutWaiting, wait
from ..._manifests.dumper import dump
from ..chart.manifests import objects_in, rewritten, without_objects
from ..options import HelmOptions
from ..secrets.origins import SecretOrigins
from . import cache, inventory
from .inventory import ReleaseInventory
from .releases import (
    UNFINISHED,
    UNINSTALL_CUT_SHORT,
    History,
    Revision,
    deployed_secrets_of,
    encoded,
    secret_ref,
    secrets_of,
)

HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 6  # A run whose heartbeat has stopped for this long is dead.


class Release:
    def __init__(self, ctx: Context, options: HelmOptions) -> None:
        self.options = options
        self.key = f"{options.namespace}/{options.name}"
        self._stored = Stored(ReleaseInventory(), options.name, options.namespace)
        self.inventory_ref = self._stored.ref
        self._cached: dict[str, Any] = {}  # The fields of the inventory that only this machine has.
        ctx.cluster.resource(SECRET)  # One error for a cluster that is not there, and not one for each read.
        reads: list[Callable[[Context], Any]] = [self._stored.read, self.read_history]
        self.history: History = ctx.each(lambda read: read(ctx), reads)[1]
        if not self.history.statuses:
            self._refuse_other_storage(ctx)
        self._first_revisions = self.history.revisions

    def __str__(self) -> str:
        return f"release {self.key}"

    @property
    def inventory(self) -> ReleaseInventory:
        """With `skip_crds` the CRDs are someone else's from now on, and so neither repaired nor deleted."""
        record = replace(self._stored.record, **self._cached)
        return replace(record, crds={}) if self.options.skip_crds else record

    @property
    def has_inventory(self) -> bool:
        return self._stored.exists

    @property
    def origins(self) -> SecretOrigins:
        """It covers the revisions that the task has replaced too, whose Secrets it may be about to drop."""
        revisions = {each.number: each for each in (*self._first_revisions, *self.history.revisions)}
        return SecretOrigins(
            self.options.name, self.options.namespace, list(revisions.values()), self.inventory.generated
        )

    def read_history(self, ctx: Context) -> History:
        """The latest revision is nearly always the deployed one, so that is read along with the list of them all."""
        of_all = secrets_of(self.options.name, self.options.namespace)
        queries = of_all, deployed_secrets_of(self.options.name, self.options.namespace)
        listed, whole = ctx.each(lambda query: list(ctx.cluster.each(query, metadata_only=query is of_all)), queries)
        versions = {name_of(secret): secret["metadata"]["resourceVersion"] for secret in listed}
        known = {
            Ref.of(each): each for each in whole if versions.get(name_of(each)) == each["metadata"]["resourceVersion"]
        }

        def revision(number: int) -> Revision | None:
            secret = known.get(self.secret_ref(number))
            return Revision(secret) if secret else self.revision(ctx, number)

        labels = list(map(labels_of, listed))
        statuses = {
            int(each["version"]): each.get("status", "") for each in labels if each.get("version", "").isdigit()
        }
        last = max(statuses, default=0)
        last_deployed = max((number for number, status in statuses.items() if status == "deployed"), default=0)
        latest = revision(last)
        return History(statuses, latest, latest if last_deployed == last else revision(last_deployed))

    def _refuse_other_storage(self, ctx: Context) -> None:
        """A release that has no Secrets is not absent if Helm stores it elsewhere."""
        query = secrets_of(self.options.name, self.options.namespace)._replace(kind=CONFIG_MAP)
        driver = ctx.cluster.transport.export(ctx.deadline).env.get("HELM_DRIVER", "")
        if any(ctx.cluster.each(query, metadata_only=True)):
            raise BringupError(
                Reason.RELEASE_FAILED,
                f"Helm stores {self} in ConfigMaps (HELM_DRIVER=configmap), and helm_release works only with releases "
                "that are stored in Secrets. Manage it with Helm itself, or move its history to Secrets first.",
            )
        if driver not in ("", "secret", "secrets", "configmap", "configmaps"):
            raise invalid(
                f"HELM_DRIVER is {driver}, where helm_release cannot look for {self}: it works only with releases "
                "that are stored in Secrets. If the release is not stored there, unset HELM_DRIVER for this task."
            )

    def revision(self, ctx: Context, number: int) -> Revision | None:
        secret = ctx.cluster.get(self.secret_ref(number)) if number else None
        return Revision(secret) if secret else None

    def secret_ref(self, number: int) -> Ref:
        return secret_ref(self.options.name, self.options.namespace, number)

    def has_inputs(self, source: str) -> bool:
        """Whether the latest revision is the one that we made, or adopted, for this chart and these values."""
        latest = self.history.latest
        return latest is not None and self.history.is_deployed and self.inventory.inputs == self.digest(latest, source)

    def digest(self, revision: Revision, source: str) -> str:
        return inventory.inputs_digest(revision.uid, source, self.options.values_by_helm or self.options.values)

    def recall(self, source: str) -> None:
        """Take over what `remember` has kept for this revision, this chart and these values."""
        latest = self.history.latest
        if latest and (found := cache.load(self.digest(latest, source), self._stored.record)):
            self._cached = {"inputs": found.inputs, "crds": found.crds, "apis": found.apis}

    def remember(self, **fields: Any) -> None:
        """`note`, for a run that has changed nothing."""
        compared = replace(self.inventory, **fields)
        if any(getattr(compared, name) != getattr(self.inventory, name) for name in ("inputs", "crds", "apis")):
            cache.save(compared, self._stored.record)

    def check_inventory(self, ctx: Context) -> None:
        """Whether we may write it."""
        self._stored.prepare(ctx, started=-1)

    def note(self, ctx: Context, **fields: Any) -> None:
        """Change these fields of the inventory. It is written only if that makes a difference."""
        if self.options.skip_crds:
            fields["crds"] = {}
        if not self.has_inventory or replace(self.inventory, **fields).as_data() != self.inventory.as_data():
            self._stored.save(ctx, **{**self._cached, **fields})
            self._cached = {}

    def delete_inventory(self, ctx: Context) -> None:
        self._stored.delete(ctx)

    def beat(self, ctx: Context) -> None:
        """Tell other runs that this one is alive."""
        with contextlib.suppress(BringupError):
            ctx.cluster.patch(
                self.inventory_ref, {"metadata": {"annotations": {inventory.HEARTBEAT: str(time.time())}}}
            )

    @property
    def unfinished(self) -> Revision | None:
        latest = self.history.latest
        return latest if latest and latest.status in UNFINISHED else None

    @property
    def has_own_unfinished_install(self) -> bool:
        """If so, what its hooks have left was never in use."""
        latest = self.history.latest
        return latest is not None and latest.is_ours and latest.status == "pending-install"

    def is_left_by_us(self, revision: Revision) -> bool:
        """Of an unfinished revision. Only an install and an upgrade can be labelled."""
        if revision.status in ("pending-install", "pending-upgrade"):
            return revision.is_ours
        return revision.number == self.inventory.started

    def refuse_unfinished(self) -> None:
        """Unless a run of ours left it so, or the user says that nobody is working on it."""
        revision = self.unfinished
        if revision and not self.is_left_by_us(revision) and not self.options.repair:
            since = dig(revision.content, "info", "last_deployed", default="")[:19]
            raise BringupError(
                Reason.RELEASE_PENDING,
                f"Revision {revision.number} of {self} is {revision.status} (begun {since}), and not by a run of this "
                "collection. If that Helm is still running, wait for it. If not, set `repair: true`.",
            )

    def free(self, ctx: Context) -> None:
        """Make Helm accept the next operation."""
        if revision := self.unfinished:
            if self.is_left_by_us(revision):
                self._await_silence(ctx)
            self.mark_failed(ctx, revision.number, "Interrupted")

    def edit_manifest(self, ctx: Context, number: int, change: Callable[[str], str]) -> None:
        """Change what Helm takes a revision to have written. That is bookkeeping, and no change to report."""

        def with_manifest(secret: Object) -> Object:
            revision = Revision(secret)
            manifest = change(revision.manifest)
            if objects_in(manifest) == objects_in(revision.manifest):
                return secret
            return dict(merged(secret, {"data": {"release": encoded({**revision.content, "manifest": manifest})}}))

        edit(ctx.unreported(), self.secret_ref(number), with_manifest)

    def drop_removed_kinds(self, ctx: Context, revision: Revision) -> None:
        """Helm can do nothing with a manifest that has a kind which the cluster does not serve in that version."""
        served = {kind: ctx.cluster.served_as(kind) for kind in {Ref.of(obj).type for obj in revision.objects}}

        def as_served(obj: Object) -> Object:
            return {**obj, "apiVersion": (served.get(Ref.of(obj).type) or Ref.of(obj).type).api_version}

        def change(manifest: str) -> str:
            left = without_objects(manifest, lambda obj: not served.get(Ref.of(obj).type, True), dump)
            return rewritten(left, lambda objects: list(map(as_served, objects)))

        if any(kind != other for kind, other in served.items()):
            self.edit_manifest(ctx, revision.number, change)

    def mark_failed(self, ctx: Context, number: int, description: str) -> None:
        def as_failed(secret: Object) -> Object:
            revision = Revision(secret)
            if revision.status not in UNFINISHED or not (self.is_left_by_us(revision) or self.options.repair):
                return secret
            # Helm runs no hook for a release that it takes to be uninstalled.
            is_past_hooks = revision.status == "uninstalling" and revision.is_past_pre_delete_hooks
            marks = {"metadata": {"annotations": {UNINSTALL_CUT_SHORT: "true"}}} if is_past_hooks else {}
            status = "uninstalled" if is_past_hooks else "failed"
            return _with_status(merged(secret, marks), status, {"info": {"description": description}})

        edit(ctx, self.secret_ref(number), as_failed)

    def resume_uninstall(self, ctx: Context, number: int) -> None:
        """Make Helm go on after the pre-delete hooks, if an earlier uninstall has got that far."""

        def as_resumed(secret: Object) -> Object:
            revision = Revision(secret)
            if not revision.owes_post_delete_hooks:
                return secret
            hooks = [
                {**hook, "events": [event for event in hook.get("events") or [] if event != "pre-delete"]}
                for hook in revision.content["hooks"]
            ]
            return _with_status(secret, "uninstalling", {"hooks": hooks})

        edit(ctx, self.secret_ref(number), as_resumed)

    def _await_silence(self, ctx: Context) -> None:
        def heartbeat() -> str | None:
            return annotations_of(ctx.cluster.get(self.inventory_ref) or {}).get(inventory.HEARTBEAT)

        def evaluate(_snapshot: ClusterSnapshot, _history: StatusHistory) -> Sequence[Status]:
            if heartbeat() == first:
                message = f"An earlier run left {self} unfinished. Making sure that it has ended."
                return [ready(self, message, SILENCE_SECONDS)]
            message = f"Another run is working on {self}. Let it end, and run the task again."
            return [failed(self, Reason.CONCURRENT_RUN, message)]

        first = heartbeat()
        wait(ctx, evaluate, without_waiting=WithoutWaiting.IGNORE)


def _with_status(secret: Object, status: str, patch: Object) -> Object:
    content = merged(merged(Revision(secret).content, patch), {"info": {"status": status}})
    return dict(merged(secret, {"metadata": {"labels": {"status": status}}, "data": {"release": encoded(content)}}))
