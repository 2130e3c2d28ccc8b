"""What a new revision would do, and all that can be known to be wrong with it before the first write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from .._base.errors import BringupError, Problems, Reason
from .._base.helm_metadata import BY_HELM, release_of, with_release
from .._base.kinds import CRD, JOB, NAMESPACE, POD, SECRET
from .._base.objects import Kind, Object, Ref, dig, name_of, owners_of
from .._core.applying.crd_names import served_kinds, versions_of
from .._core.applying.namespaces import prepare_namespace
from .._core.applying.object_sets import StepSet, Supplied, prepare_steps
from .._core.applying.steps import Step
from .._core.context import Context, Lives
from .._core.deleting.protection import Claims
from .._core.deleting.removal import find_live
from .._core.operators import CheckedOperators
from .._crd.storage import dropped_while_stored
from .._kube.responses import ApiError
from .chart import crds, manifests
from .chart.files import Chart
from .chart.manifests import Rendered
from .chart.patching import lacks_patch_in_time
from .chart.rendering import settled
from .dropping import Dropped, review_dropped, without_hooks
from .hook_data import refuse_replacing_data
from .installer import HelmInstaller
from .operators import awaiting, check_operators, provided_kinds
from .running import messages
from .secrets.generated import Generated
from .secrets.generated_values import PreparedSecrets, prepare_secrets
from .secrets.keeping import Keeping, left_out_of, retaken_by
from .secrets.origins import SecretKey
from .stored.owners import other_owner, stored_objects
from .stored.release import Release


@dataclass(frozen=True)
class NewRevision:
    chart: Chart
    rendered: Rendered
    crds: Sequence[Object]  # What we apply of `crds/`.
    early_crds: Sequence[Object]  # Templated CRDs that Helm could not apply by itself.
    crd_steps: StepSet  # For both.
    steps: Sequence[Step]
    dropped: Dropped
    creates_namespace: bool
    is_server_side: bool
    taken_over: Sequence[Object]  # What other releases have left.
    keeping: Keeping
    generated: Collection[SecretKey]  # The values that will exist only on the cluster, since they are drawn at random.
    operators: CheckedOperators[Context]

    @property
    def refs(self) -> list[Ref]:
        return list(map(Ref.of, self.rendered.objects))


def prepare_revision(ctx: Context, release: Release, chart: Chart, rendered: Rendered) -> NewRevision:
    options, base, problems = release.options, release.history.base, Problems()
    is_server_side = options.lookups.helm_major >= 4 and (base is None or base.is_server_side)
    own_crds = crds.own_crds(ctx, release, rendered.crds, [*rendered.objects, *rendered.hooks])
    early = [with_release(crd, options.name, options.namespace) for crd in _early_crds(ctx, release, rendered)]
    found = ctx.read_ahead(map(Ref.of, rendered.objects), selector=BY_HELM)
    taken_over = _refuse_others_objects(ctx, release, rendered.objects, found)

    crd_steps, creates_namespace, dropped = StepSet((), ()), False, Dropped((), ())
    changing = {kind for crd in (*own_crds, *early) if CRD.matches(crd) for kind in served_kinds(crd)}
    with problems.catch():
        crd_steps = crds.prepare_crds(ctx, release, [*own_crds, *early])
        changing = {
            kind for each in crd_steps.definitions if each.step.changes for kind in served_kinds(each.step.desired)
        }
    with problems.catch():
        crds.prepare_crds(ctx, release, list(filter(CRD.matches, _hooks(release, rendered))))
    with problems.catch():
        refuse_replacing_data(ctx, release, _hooks(release, rendered))
    with problems.catch():
        creates_namespace = lacks_namespace(ctx, release)
        release.check_inventory(ctx)

    old = manifests.by_identity(settled(ctx, options, base.objects) if base else [])
    new = manifests.by_identity(rendered.objects)
    for error in (*_nameless(release, rendered, is_server_side), *_ambiguous(ctx, release, rendered)):
        problems.add(error, f"In the chart {chart.name} {chart.version}: ")
    for error in _unpatched_hooks(release, rendered):
        problems.add(error)
    installer, steps = HelmInstaller(ctx, options, is_server_side, release.origins, old, is_new_revision=True), []
    secrets = PreparedSecrets(Generated(options.namespace), ())
    with problems.catch():
        secrets = prepare_secrets(installer, release, chart, rendered, list(old.values()))
    rendered = rendered._replace(objects=secrets.generated.put_into(rendered.objects))
    objects = [obj for obj in rendered.objects if Ref.of(obj) not in map(Ref.of, early)]
    with problems.catch():
        operators = check_operators(ctx, options, objects)
        provided = provided_kinds(ctx, operators, objects) - changing
        supplied = Supplied([*rendered.objects, *rendered.hooks], changing | provided, [options.namespace])
        steps = awaiting(provided, _prepare(installer, objects, supplied, found))
    with problems.catch():
        ctx.each(lambda each: _require(ctx, *each), dict.fromkeys(_permissions(release, rendered, steps, installer)))
    with problems.catch():
        had = [*without_hooks(release.inventory.refs, rendered.hooks), *map(Ref.of, stored_objects(ctx, release))]
        dropped = review_dropped(ctx, release, had, list(map(Ref.of, [*rendered.objects, *rendered.crds])))
    problems.raise_any()
    # To Helm, what has moved from a template to `crds/` is dropped.
    at_risk = [crd for crd in rendered.crds if Ref.of(crd).identity in old.keys() - new.keys()]
    dropped = replace(dropped, live=[*dropped.live, *find_live(ctx, map(Ref.of, at_risk))])
    before = [*(step.live for step in steps), *(each.step.live for each in crd_steps.definitions)]
    left_out = left_out_of(installer, rendered.objects, before)
    keeping = Keeping(secrets.generated, left_out, base, retaken_by(installer, steps))
    return NewRevision(
        chart,
        rendered,
        own_crds,
        early,
        crd_steps,
        steps,
        dropped,
        creates_namespace,
        is_server_side,
        taken_over,
        keeping,
        secrets.keys,
        operators,
    )


def lacks_namespace(ctx: Context, release: Release) -> bool:
    """A user who is confined to the namespace may not look at it."""
    namespace = release.options.namespace
    try:
        ctx.cluster.get(NAMESPACE.ref(namespace))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return False
    return prepare_namespace(ctx, namespace, release.options.name) is not None


def _hooks(release: Release, rendered: Rendered) -> list[Object]:
    return manifests.hooks_for(rendered.hooks, release.history.next_operation)


def _unpatched_hooks(release: Release, rendered: Rendered) -> Iterator[BringupError]:
    for hook in rendered.hooks if release.options.lookups.helm_major < 4 else ():
        if lacks_patch_in_time(release.options, hook):
            yield BringupError(
                Reason.INVALID_OPTIONS,
                f"A patch changes the hook {Ref.of(hook)}, which Helm 3 would run unpatched, since it lets no "
                "post-renderer change a hook. Use Helm 4, or make the change in the values.",
            )


def _nameless(release: Release, rendered: Rendered, is_server_side: bool) -> Iterator[BringupError]:
    """Helm needs a name for all but a hook that it only ever creates."""
    for entry in (entry for entry in rendered.strays if entry is not None):
        is_object = isinstance(dig(entry, "metadata"), dict) and dig(entry, "kind") and dig(entry, "apiVersion")
        if is_object and manifests.events_of(entry):
            is_only_created = manifests.delete_policies(entry) == ["hook-failed"] and not is_server_side
            if is_only_created or not manifests.hooks_for([entry], release.history.next_operation):
                continue
        kind, prefix = dig(entry, "kind", default="document"), dig(entry, "metadata", "generateName")
        lacks = next((key for key in ("kind", "apiVersion") if not dig(entry, key)), "name")
        problem = f"A {kind} has no {lacks}"
        if prefix and lacks == "name":
            problem = f"The {kind} with `generateName: {prefix}` has no name, and Helm cannot manage it without one"
        yield BringupError(Reason.INVALID_MANIFEST, f"{problem}. Correct the values or the chart.")


def _ambiguous(ctx: Context, release: Release, rendered: Rendered) -> Iterator[BringupError]:
    """Copies of an object that differ. Helm lets some through, and a release that has them already goes on."""
    base, namespace = release.history.base, release.options.namespace
    had = Counter(manifests.name_in(obj, namespace) for obj in (base.objects if base else ()))
    for first, *others in rendered.repeated:
        if all(other == first for other in others):
            continue
        problem = f"{Ref.of(first)} is rendered more than once, with different content."
        if had[manifests.name_in(first, namespace)] > 1:
            ctx.outcome.warn(f"{problem} The last one is used.")
        else:
            yield BringupError(Reason.INVALID_MANIFEST, f"{problem} Rename one or turn it off in the values.")


def _early_crds(ctx: Context, release: Release, rendered: Rendered) -> list[Object]:
    """Helm can neither migrate stored objects, nor create an object along with its own CRD."""
    templated = list(filter(CRD.matches, rendered.objects))
    if release.options.migrate_stored_versions:
        return templated
    unserved = {kind for kind in {Ref.of(obj).type for obj in rendered.objects} if not ctx.cluster.resource(kind)}
    base = release.history.base
    old = manifests.by_identity(base.objects if base and templated else [])

    def needs_migration(crd: Object) -> bool:
        """It will be refused. Among the early ones, a plan can predict the migration all the same."""
        drops_version = versions_of(old.get(CRD.ref(name_of(crd)).identity, crd)).keys() - versions_of(crd).keys()
        live = ctx.cluster.get(CRD.ref(name_of(crd))) if drops_version else None
        return bool(live and dropped_while_stored(live, crd))

    return [crd for crd in templated if unserved & set(served_kinds(crd)) or needs_migration(crd)]


def _refuse_others_objects(ctx: Context, release: Release, objects: Sequence[Object], found: Lives) -> list[Object]:
    """Returns the live objects that other releases have left."""
    problems = Problems()

    def read(obj: Object) -> Object | None:
        try:
            return found[Ref.of(obj)] if Ref.of(obj) in found else ctx.cluster.get(Ref.of(obj), metadata_only=True)
        except ApiError as error:
            if error.reason not in (Reason.FORBIDDEN, Reason.WEBHOOK_UNREACHABLE):
                raise
            return None  # The object's own check names this, along with all other problems.

    unowned = []
    for live in filter(None, ctx.each(read, objects)):
        if owner := other_owner(ctx, release, live):
            message = (
                f"{Ref.of(live)} belongs to the Helm release {owner}, so {release} cannot have it. Give it another "
                "name or turn it off in the values, or remove it from the other release first."
            )
            problems.add(BringupError(Reason.OWNED_BY_OTHER_RELEASE, message))
        elif release_of(live) != release.key and not NAMESPACE.matches(live):
            unowned.append(live)
    claims = Claims(claim for claim in ctx.claims_of_others if not claim.is_bundled)
    for live in unowned:
        reasons = [f"{each['kind']} {each['name']} controls it" for each in owners_of(live) if each.get("controller")]
        reasons += [claim.why for claim in claims.in_any_group(Ref.of(live))]
        if reasons:
            message = f"The chart of {release} has {Ref.of(live)}, but {reasons[0]}. Keep it in only one of the two."
            problems.add(BringupError(Reason.OWNER_CONFLICT, message))
    problems.raise_any()
    return list(filter(release_of, unowned))


def _prepare(installer: HelmInstaller, objects: Sequence[Object], supplied: Supplied, found: Lives) -> list[Step]:
    try:
        desired = list(map(installer.desired, objects))
        return prepare_steps(installer.ctx, desired, lambda _obj: installer.apply_options, supplied, found)
    except BringupError as error:
        problems = Problems()
        for each in error.problems:
            # A quota, say, is not the chart's fault.
            is_about_content = each.code != 403 if isinstance(each, ApiError) else each.reason is Reason.UNKNOWN_KIND
            problems.add(messages.traced_to_values(each) if is_about_content else each)
        problems.raise_any()
        raise


def _permissions(
    release: Release, rendered: Rendered, steps: Sequence[Step], installer: HelmInstaller
) -> Iterator[tuple[str, Kind, str]]:
    """What Helm needs, beyond what the dry runs have shown."""
    for verb in ("create", "update"):
        yield verb, SECRET, release.options.namespace
    for step in steps:
        if step.live is None:
            yield "create", step.ref.type, step.ref.namespace
        if installer.is_server_side:
            yield "patch", step.ref.type, step.ref.namespace
    for hook in _hooks(release, rendered):
        verbs = ["create", "delete", *(["patch"] if installer.is_server_side else [])]
        verbs += ["list", "watch"] if JOB.matches(hook) or POD.matches(hook) else []
        yield from ((verb, Ref.of(hook).type, Ref.of(hook).namespace) for verb in verbs)


def _require(ctx: Context, verb: str, kind: Kind, namespace: str) -> None:
    if ctx.cluster.resource(kind):
        ctx.cluster.require_permission(verb, kind, namespace)
