"""Applying one object: read, compare, and write only on drift. `prepare` changes nothing; `commit` writes its step."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from ..._base import ownership
from ..._base.changes import Change, content, has_same_content
from ..._base.errors import BringupError, Reason
from ..._base.kinds import CLUSTER_CATALOG, CLUSTER_EXTENSION
from ..._base.managed_fields import entries_of
from ..._base.objects import Object, Ref, is_deleting, merged, without
from ..._base.snapshot import ClusterSnapshot
from ..._kube.cluster import unknown_kind
from ..._kube.responses import ApiError
from ..check_mode import carry_out
from ..context import Context, Lives
from ..deleting.deletion import delete_to_recreate
from ..deleting.writes import check_write
from ..hooks import KindRules
from ..outcome import Expectation
from ..readiness.status import Status, StatusHistory, failed, ready, waiting
from ..waiting.gone import wait_until_gone
from ..waiting.wait import WithoutWaiting, wait
from ..webhooks import retry_while_webhook_down
from . import adoption, exact_spec, injected
from .autoscaling import without_scaled_replicas
from .ordering import token_account
from .projects import is_project, prepare_project, write_project
from .server_check import dry_run
from .steps import ApplyOptions, Method, Step

ATTEMPTS = 10
ACCOUNT_SECONDS = 10
# The server ignores the version when it creates an object, and no object that exists has this one.
MUST_NOT_EXIST = "1"


def with_namespace(ctx: Context, obj: Object, namespace: str, *, namespaced: bool | None = None) -> Object:
    """`obj` with a namespace if its kind has one, and without one if not."""
    if namespaced is None:
        resource = ctx.cluster.resource(Ref.of(obj).type)
        is_cluster_scoped = is_project(obj) or CLUSTER_EXTENSION.matches(obj) or CLUSTER_CATALOG.matches(obj)
        namespaced = resource.namespaced if resource else not is_cluster_scoped
    if not namespaced:
        return without(obj, "metadata", "namespace")
    return obj if obj["metadata"].get("namespace") else merged(obj, {"metadata": {"namespace": namespace}})


def apply(ctx: Context, desired: Object, *, force_conflicts: bool = False) -> Object:
    return commit(ctx, prepare(ctx, desired, force_conflicts=force_conflicts))


def prepare(ctx: Context, desired: Object, *, force_conflicts: bool = False) -> Step:
    return prepare_with(ctx, desired, ApplyOptions(force_conflicts))


def prepare_with(
    ctx: Context,
    desired: Object,
    options: ApplyOptions,
    obstacle: BringupError | None = None,
    lives: Lives | None = None,
) -> Step:
    """`obstacle` is a known reason why a dry run would fail now. The dry run is then put off until `commit`.

    `lives` is what `Context.read_ahead` gave.
    """
    ref = Ref.of(desired)
    desired = ctx.hooks.rules_for(desired).normalize(desired)
    if not ctx.cluster.resource(ref.type):
        return _unchecked_step(desired, None, options, obstacle or unknown_kind(ref.type))
    if is_project(desired) and not options.installer:
        return prepare_project(ctx, desired, options)
    try:
        live = lives[ref] if lives and ref in lives else ctx.cluster.get(ref)
    except BringupError as error:
        if error.reason is not Reason.WEBHOOK_UNREACHABLE:
            raise
        return _unchecked_step(desired, None, options, error)
    if obstacle and not (live and options.create_only):
        return _unchecked_step(desired, live, options, obstacle)
    return prepare_over(ctx, desired, live, options)


def _unchecked_step(desired: Object, live: Object | None, options: ApplyOptions, obstacle: BringupError) -> Step:
    return replace(_predicted(desired, live, options), obstacle=obstacle)


def _predicted(desired: Object, live: Object | None, options: ApplyOptions) -> Step:
    """A step that the server has not seen. Its result is our own merge of the manifest and the live object."""
    stays = live is not None and not is_deleting(live)
    if not options.installer:
        sent = injected.with_injected_fields(desired, live)
        result = merged(live or {}, sent)
    else:
        sent, result = options.installer.compare(desired, live) if live and stays else (desired, desired)
    return Step(desired, live, None if live and stays and has_same_content(result, live) else result, options, sent)


def prepare_over(ctx: Context, desired: Object, live: Object | None, options: ApplyOptions) -> Step:
    """As `prepare_with`, for a caller that has just read the object."""
    ref = Ref.of(desired)
    if live and is_deleting(live):
        return _unchecked_step(desired, live, options, BringupError(Reason.REJECTED, f"{ref} is being deleted."))
    account = None if live else token_account(desired)
    if account and not ctx.cluster.get(account):
        return _unchecked_step(desired, live, options, _missing_account(ref, account))
    rules = ctx.hooks.rules_for(desired)
    step, upgraded = _compared(ctx, desired, live, options, rules)
    if not step.changes:
        return step
    try:
        step = dry_run(ctx, step, upgraded)
    except ApiError as error:
        if not error.is_temporary:
            raise
        step = replace(step, obstacle=error)
    if live and has_same_content(step.outcome, live) and step.method is not Method.RECREATE:
        return replace(step, result=None)
    if live:
        check_write(ctx, live, step.outcome, options.safety)
    if live and rules.check_change:
        # An installer keeps what others have added, so its manifest does not tell what the object will be.
        rules.check_change(
            ctx, live, step.outcome if options.installer else options.final_crd or desired, options.safety
        )
    return step


def _compared(
    ctx: Context, desired: Object, live: Object | None, options: ApplyOptions, rules: KindRules[Context]
) -> tuple[Step, Object | None]:
    """The step as far as it can be told without the server, and what `adoption.upgraded` gives for it."""
    if options.installer:
        return _predicted(desired, live, options), None
    sent = injected.with_injected_fields(desired, live)
    if live is None:
        return Step(desired, live, sent, options, sent), None
    sent = without_scaled_replicas(ctx, sent, live, force_conflicts=options.force_conflicts)
    is_applied = _is_unchanged(sent, live, rules)
    has_nothing_to_adopt = rules.has_exact_spec or (is_applied and len(entries_of(live)) == 1)
    upgraded = None if has_nothing_to_adopt else adoption.upgraded(live, sent)
    is_unchanged = options.create_only or (is_applied and not upgraded)
    return Step(desired, live, None if is_unchanged else merged(content(live), sent), options, sent), upgraded


def _is_unchanged(sent: Object, live: Object, rules: KindRules[Context]) -> bool:
    """True only where that is certain without asking the server."""
    return exact_spec.is_unchanged(sent, live) if rules.has_exact_spec else ownership.is_applied_already(sent, live)


def _missing_account(secret: Ref, account: Ref) -> BringupError:
    return BringupError(
        Reason.NOT_FOUND,
        f"{secret} is a token for {account}, which does not exist, so Kubernetes would delete the Secret. "
        "Add the account to the manifests, or create it first.",
    )


def commit(ctx: Context, step: Step) -> Object:
    """Carry out a step, and return the object as it is now (in check mode, as it would be)."""

    def send() -> Object:
        applied = write(ctx, _after_obstacle(ctx, step), lambda stale: prepare_with(ctx, stale.desired, stale.options))
        if step.method is not Method.REQUEST_PROJECT:
            expectation = Expectation(
                applied, lambda live: not prepare_over(ctx, step.desired, live, step.options).changes
            )
            ctx.outcome.expect(Ref.of(applied), expectation)
        return applied

    return carry_out(ctx, step, send)


def write(ctx: Context, step: Step, plan_again: Callable[[Step], Step]) -> Object:
    """Write the step. Whenever someone else has written in between, `plan_again` gives a new one."""
    unanswered: Step | None = None
    for attempt in range(ATTEMPTS):
        if not step.changes:
            break
        try:
            return _write_once(ctx, step)
        except ApiError as error:
            # A 404 can mean that a CRD was just established, and is not served everywhere yet.
            if error.code not in (404, 409) or attempt == ATTEMPTS - 1 or step.method is Method.REQUEST_PROJECT:
                raise
            if error.repeated:
                unanswered = unanswered or step
            ctx.cluster.pause(0.1 * attempt)
            step = plan_again(step)
    if unanswered:  # The write that came in between was our own, whose reply was lost.
        ctx.record(Change(step.ref, unanswered.live, step.outcome))
    return step.outcome


def _write_once(ctx: Context, step: Step) -> Object:
    """Send the step's writes. They fail with a conflict if the object has changed since it was planned."""
    if step.method is Method.REQUEST_PROJECT:
        return write_project(ctx, step)
    version = step.live["metadata"]["resourceVersion"] if step.live else MUST_NOT_EXIST
    if step.live and step.method is Method.RECREATE:
        delete_to_recreate(ctx, step.live)
        version = MUST_NOT_EXIST
    if step.method is Method.CLIENT_SIDE:
        after = retry_while_webhook_down(ctx, lambda: _create_or_patch(ctx, step, version))
    else:
        after = _apply(ctx, step, version)
    if step.live is None or not has_same_content(after, step.live):
        ctx.record(Change(step.ref, step.live, after))
    return after


def _apply(ctx: Context, step: Step, version: str) -> Object:
    if step.patch is not None:
        patched = retry_while_webhook_down(ctx, lambda: _patch(ctx, step, version))
        ctx.outcome.record(Change(step.ref, step.live, patched))
        version = patched["metadata"]["resourceVersion"]
    sent, manager = merged(step.sent, {"metadata": {"resourceVersion": version}}), step.options.manager
    send = functools.partial(ctx.cluster.apply, sent, force=step.force, manager=manager)
    after = send() if step.method is Method.CREATE_UNCHECKED else retry_while_webhook_down(ctx, send)
    if step.live and step.method is Method.RECREATE and (theirs := ownership.metadata_of_others(step.live, sent)):
        after = retry_while_webhook_down(ctx, lambda: ctx.cluster.patch(step.ref, theirs))
    return after


def _create_or_patch(ctx: Context, step: Step, version: str) -> Object:
    if step.live:
        return _patch(ctx, step, version)
    return ctx.cluster.create(step.sent, strict=False, manager=step.options.manager)


def _patch(ctx: Context, step: Step, version: str) -> Object:
    if isinstance(step.patch, list):
        guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
        return ctx.cluster.patch(step.ref, [guard, *step.patch])
    patch = dict(step.patch or {})
    patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": version}
    return ctx.cluster.patch(
        step.ref, patch, strict=step.method is not Method.CLIENT_SIDE, manager=step.options.manager
    )


def _after_obstacle(ctx: Context, step: Step) -> Step:
    """If the step has an obstacle, wait for that to go away and prepare it again."""
    if not step.obstacle or step.method is Method.CREATE_UNCHECKED:
        return step
    ref = step.ref
    if step.live and is_deleting(step.live):
        wait_until_gone(ctx, [step.live])
    await_kind(ctx, ref)
    desired = with_namespace(ctx, step.desired, ref.namespace or "default")
    if account := token_account(desired):
        _await_account(ctx, ref, account)
    return retry_while_webhook_down(ctx, lambda: _raise_if_webhook_down(prepare_with(ctx, desired, step.options)))


def _raise_if_webhook_down(step: Step) -> Step:
    if step.obstacle and step.obstacle.reason is Reason.WEBHOOK_UNREACHABLE:
        raise step.obstacle
    return step


def _await_account(ctx: Context, secret: Ref, account: Ref) -> None:
    """Wait for a token Secret's ServiceAccount. A new namespace gets its default one only after a moment."""

    def evaluate(_snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        if ctx.cluster.get(account):
            return []
        error = _missing_account(secret, account)
        return [failed(secret, error.reason, error.message, ACCOUNT_SECONDS)]

    wait(ctx, evaluate)


def await_kind(ctx: Context, ref: Ref) -> None:
    if ctx.cluster.resource(ref.type):
        return
    if not ref.type.group:
        raise unknown_kind(ref.type)  # No CRD can add to the core group.
    unserved = waiting(ref.type, f"The cluster does not serve {ref.kind} in {ref.api_version} yet.")
    served = ready(ref.type, f"The cluster serves {ref.kind}.")
    wait(
        ctx,
        lambda snapshot, _: [served if ctx.cluster.resource(ref.type) else unserved],
        without_waiting=WithoutWaiting.IGNORE,
    )
