"""Whether a release's latest revision is what the task would make, so that no new one is due."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import BringupError, Reason
from .._base.kinds import CRD
from .._base.objects import Kind, Object, Path, Ref, dig
from .._core.applying.ordering import is_custom
from .._core.context import Context
from .._crd.schema.shape import as_v1
from .chart import manifests
from .chart.capabilities import asked_apis, group_version, served_apis
from .chart.fetching import chart_of, is_local
from .chart.manifests import Rendered
from .chart.patching import lacks_patch_in_time, patched, patches_digest
from .chart.rendering import render, render_without_lookups, settled
from .installer import HelmInstaller, is_to_keep_up
from .options import HelmOptions
from .stored.release import Release
from .stored.releases import Revision, changed_fields, is_annotation


def is_current(ctx: Context, release: Release, source: str) -> bool:
    """True where that is known without rendering the chart."""
    revision = release.history.latest
    if revision is None or not (release.has_inputs(source) or _can_be_adopted(ctx, release, revision)):
        return False
    if _apis_have_changed(ctx, release) or _may_lack_objects(ctx, release, revision):
        return False
    return not _of_removed_kinds(ctx, release, revision) and _has_patches(ctx, release, revision)


def is_as_rendered(ctx: Context, release: Release, source: str, rendered: Rendered) -> bool:
    """For a release that is not known to be current. Helm stores nothing of a subchart but its output."""
    options, revision = release.options, release.history.latest
    chart = chart_of(ctx, options)
    if revision is None or not release.history.is_deployed:
        return False
    if not revision.has_files_and_values(chart, options.values, options.lookups.helm_major):
        return False
    objects, rendered_refs = declared_objects(ctx, options, revision), set(map(Ref.of, rendered.objects))
    added = rendered_refs - set(map(Ref.of, objects))
    if added & set(release.inventory.objects):
        return False  # An uninstall was cut short, after it had taken what must stay out of the stored manifest.
    may_return = {ref.type for ref in rendered_refs if is_custom(ref.type)}  # Once someone installs the CRD again.
    if _of_removed_kinds(ctx, release, revision) - may_return:
        return False
    if not _has_patches(ctx, release, revision):
        return False

    def again() -> dict[tuple[str, ...], Object]:
        return _with_hooks(render(ctx, options, chart, revision=revision.number))

    hooks = _hooks(ctx, options, revision)
    stored, has_inputs = manifests.by_identity([*objects, *hooks]), release.has_inputs(source)
    if (has_inputs or revision.has_all_of(chart)) and not _apis_have_changed(ctx, release):
        return not (added and any(rendered.apis.values())) or again().keys() <= stored.keys()
    if stored == _with_hooks(rendered):
        return True
    was_just_made = revision.number == release.inventory.started
    if is_local(options) and release.inventory.inputs and not has_inputs and not was_just_made:
        return False  # It was edited, and the edit may be in a field that also holds something random.
    changed = list(changed_fields(stored, again(), again()))
    return not changed or (all(map(is_annotation, changed)) and _are_random_at_install(ctx, options, changed))


def declared_objects(
    ctx: Context, options: HelmOptions, revision: Revision, crds: Sequence[Object] = ()
) -> list[Object]:
    """What the cluster should have of a revision that stays. See `_has_patches` for one that Helm wrote unpatched."""
    objects = settled(ctx, options, revision.objects, crds)
    return objects if revision.patches_digest else [patched(options, obj) for obj in objects]


def _can_be_adopted(ctx: Context, release: Release, revision: Revision) -> bool:
    """For a release that Helm alone has managed. It takes the chart: a fork may have the same name and version."""
    options = release.options
    if release.has_inventory or not release.history.is_deployed:
        return False
    chart = chart_of(ctx, options)
    return revision.has_files_and_values(chart, options.values) and revision.has_all_of(chart)


def stored_crds(ctx: Context, options: HelmOptions, revision: Revision) -> list[Object]:
    """What the chart's own `crds/` holds."""
    return [] if options.skip_crds else settled(ctx, options, list(map(as_v1, revision.crds)))


def _has_patches(ctx: Context, release: Release, revision: Revision) -> bool:
    """A revision that Helm wrote unpatched will do for as long as the live objects have the patches anyway."""
    options = release.options
    hooks = _hooks(ctx, options, revision) if options.patches else []
    if revision.patches_digest == patches_digest(options, [*revision.objects, *hooks]):
        return True
    if any(lacks_patch_in_time(options, hook) for hook in hooks):
        return False
    if revision.patches_digest:  # Helm 3 has patched no hooks.
        return revision.patches_digest == patches_digest(options, revision.objects)
    stored = settled(ctx, options, revision.objects) if options.patches else []
    installer = HelmInstaller(ctx, options, revision.is_server_side, release.origins, manifests.by_identity(stored))
    try:
        steps = installer.prepare_all([new for obj in stored if (new := patched(options, obj)) != obj])
    except BringupError as error:
        if error.reason is not Reason.REJECTED:
            raise
        return False  # The next revision may give the object another name.
    return not any(step.changes and is_to_keep_up(ctx, release.key, step) for step in steps)


def _hooks(ctx: Context, options: HelmOptions, revision: Revision) -> list[Object]:
    """Without its tests, as in a rendering."""
    return settled(ctx, options, [hook for hook in revision.hooks if not manifests.is_test(hook)])


def _apis_have_changed(ctx: Context, release: Release) -> bool:
    noted = release.inventory.apis
    return noted is not None and served_apis(ctx, noted) != noted


def _may_lack_objects(ctx: Context, release: Release, revision: Revision) -> bool:
    """Without a note of what was served, suspect each CRD that the chart asks about and has no object of."""
    asked = asked_apis(revision.files) if release.inventory.apis is None else set()
    used = {obj["apiVersion"] for obj in revision.objects}
    unused = [api for api in asked if group_version(api) not in used and is_custom(Kind(group_version(api), ""))]
    return any(served_apis(ctx, unused).values())


def _of_removed_kinds(ctx: Context, release: Release, revision: Revision) -> set[Kind]:
    """The revision's kinds that are not served, other than those whose CRD we would put back."""
    crds = [*release.inventory.crds, *map(Ref.of, filter(CRD.matches, revision.objects))]
    crds += [] if release.inventory.inputs else map(Ref.of, revision.crds)
    own_groups = {ref.name.partition(".")[2] for ref in crds if ref.kind == CRD.kind}
    kinds = {Ref.of(obj).type for obj in revision.objects}
    return {kind for kind in kinds if kind.group not in own_groups and not ctx.cluster.resource(kind)}


def _are_random_at_install(ctx: Context, options: HelmOptions, fields: Sequence[Path]) -> bool:
    """Such as the checksum of a password that the install drew at random, and that later renderings look up."""
    first, second = (render_without_lookups(ctx, options, chart_of(ctx, options)) for _twice in range(2))
    if first is None or second is None:
        return False
    return all(dig(_with_hooks(first), *field) != dig(_with_hooks(second), *field) for field in fields)


def _with_hooks(rendered: Rendered) -> dict[tuple[str, ...], Object]:
    return manifests.by_identity([*rendered.objects, *rendered.hooks])
