"""Asks Helm what a chart renders to on this cluster, without changing anything."""

from __future__ import annotations

import io
import tarfile
from collections import defaultdict
from collections.abc import Sequence

from ..._base.ciphertext import refuse_ciphertext
from ..._base.errors import BringupError, Problems, Reason
from ..._base.kinds import CRD, SECRET
from ..._base.object_shapes import METADATA, object_problem
from ..._base.objects import Kind, Object, Ref, name_of
from ..._base.shapes import shape_problem
from ..._core.applying.apply import with_namespace
from ..._core.applying.crd_names import served_kinds
from ..._core.applying.object_sets import with_namespaces
from ..._core.context import Context
from ..._crd.schema.shape import as_v1, check_crd
from ..._manifests.cleanup import cleaned
from ..._manifests.reader import Manifest
from ..drift import without_nulls
from ..options import HelmOptions
from ..running import messages
from ..running.outages import OutageWatch, despite_outages
from ..running.program import NO_OPENAPI, Helm, helm_for
from . import capabilities, manifests
from .files import Chart
from .manifests import Rendered
from .patching import may_apply, patched, patches_digest

ANY_OBJECT = {"apiVersion": str, "kind": str, "metadata": METADATA}


def render(ctx: Context, options: HelmOptions, chart: Chart, *, revision: int) -> Rendered:
    """With the task's patches. The first revision is an install, and every other an upgrade."""
    # Read before Helm does, so that an API which arrives meanwhile counts as new in the next run.
    apis = capabilities.served_apis(ctx, capabilities.asked_apis(chart.unpacked))
    source = chart if revision == 1 else _with_revision(chart, revision)
    rendered = despite_outages(ctx, lambda: _render(ctx, options, source, is_upgrade=revision > 1))
    # A chart that asks about its own CRDs must not get a second revision for having installed them.
    own = {crd["spec"]["group"] for part in rendered[:3] for crd in part if CRD.matches(crd)}
    return rendered._replace(apis={api: is_served for api, is_served in apis.items() if api.split("/")[0] not in own})


def _with_revision(chart: Chart, revision: int) -> Chart:
    """`helm template` always has revision 1. But all templates share `.Release`, and the deepest one comes first."""
    depth = max(name.count("/") for name in chart.unpacked)
    setter = f'{{{{ $_ := set .Release "Revision" {revision} }}}}'.encode()
    files = {**chart.files, f"templates/{'r/' * depth}revision.yaml": setter}
    if not chart.archive:
        return Chart(chart.origin, files)
    archive = io.BytesIO()  # An archive stays one, for Helm to check the names in it.
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return Chart(chart.origin, files, archive.getvalue())


def _render(ctx: Context, options: HelmOptions, chart: Chart, *, is_upgrade: bool) -> Rendered:
    with helm_for(ctx, options) as helm:
        command = ["template", *helm.release_arguments(chart), "--include-crds", "--skip-tests", NO_OPENAPI]
        command += ["--is-upgrade"] if is_upgrade else []
        # Helm 4 would refuse an object that changes hands, and has no other way to render with lookups.
        reply = helm.run(*command, "--dry-run=server", "--validate" if helm.major < 4 else "--take-ownership")
        if not reply.is_ok:
            OutageWatch(ctx).raise_if_outage(
                f"render the chart {chart.name} {chart.version}", messages.cause(reply.stderr)
            )
        if reply.is_ok:
            rendered = parsed(reply.stdout, chart)
        elif messages.AFTER_RENDERING.search(reply.stderr):
            rendered = _unvalidated(helm, command, reply.stderr, chart)
        else:
            raise _failure(chart, reply.stderr)
    return _all_settled(ctx, options, rendered)


def render_without_lookups(ctx: Context, options: HelmOptions, chart: Chart) -> Rendered | None:
    """As for an install at which `lookup` finds nothing. None if the chart refuses that."""
    with helm_for(ctx, options) as helm:
        command = ["template", *helm.release_arguments(chart), "--include-crds", "--skip-tests"]
        reply = helm.run(*command, *capabilities.flags_for(ctx), "--dry-run=client")
    return _all_settled(ctx, options, parsed(reply.stdout, chart)) if reply.is_ok else None


def _all_settled(ctx: Context, options: HelmOptions, rendered: Rendered) -> Rendered:
    shipped = () if options.skip_crds else rendered.crds
    crds = {Ref.of(obj).identity: cleaned(as_v1(obj)) for obj in shipped}  # Subcharts may share a CRD.
    known = [*crds.values(), *filter(CRD.matches, rendered.objects)]
    objects, hooks, own = (settled(ctx, options, part, known) for part in (*rendered[:2], list(crds.values())))
    copies = defaultdict(list)
    if len(objects) < len(rendered.objects):
        for copy in (settled(ctx, options, [obj], known)[0] for obj in rendered.objects):
            copies[Ref.of(copy).identity].append(copy)
    repeated = [each for each in copies.values() if len(each) > 1]
    if options.lookups.helm_major >= 4:  # Helm 3 shows a post-renderer no hooks.
        hooks = [patched(options, hook) for hook in hooks]
    return Rendered([patched(options, obj) for obj in objects], hooks, own, rendered.strays, repeated)


def post_rendered(ctx: Context, options: HelmOptions, manifest: str) -> str:
    """What Helm has rendered, changed as `render` changes it: with each object once, and with the patches."""

    def with_patches(obj: Object) -> Object:
        if manifests.is_test(obj) or not any(may_apply(patch, obj) for patch in options.patches):
            return obj
        (before,) = settled(ctx, options, [obj])
        after = patched(options, before)
        return obj if after == before else after

    manifest = manifests.tidied(manifest, lambda obj: Ref.of(with_namespace(ctx, obj, options.namespace)).identity)
    objects = [obj for obj in manifests.objects_in(manifest) if not manifests.is_test(obj)]
    comment = f"# {manifests.PATCHED_MARK}: {patches_digest(options, objects)}\n"
    return manifests.rewritten(
        manifest, lambda objects: list(map(with_patches, objects)), comment=comment, with_hooks=True
    )


def settled(ctx: Context, options: HelmOptions, objects: Sequence[Object], crds: Sequence[Object] = ()) -> list[Object]:
    """As the server will take them: with their namespaces, and without nulls and placeholders."""
    unique = manifests.by_identity([cleaned(obj if CRD.matches(obj) else without_nulls(obj)) for obj in objects])
    context = [crd for crd in manifests.by_identity(crds).values() if Ref.of(crd).identity not in unique]
    crd_of: dict[Kind, Object] = {}
    for crd in filter(CRD.matches, (*context, *unique.values())):
        for kind in served_kinds(crd):
            crd_of.setdefault(kind, crd)
    result = []
    for obj in unique.values():
        given = [Manifest(each, "the chart") for each in (crd_of.get(Ref.of(obj).type), obj) if each]
        result.append(with_namespaces(ctx, given, options.namespace)[-1])
        ctx.secrets.learn(result[-1])
    return list(manifests.by_identity(result).values())


def parsed(output: str, chart: Chart) -> Rendered:
    rendered, problems = manifests.parse(output, chart.crd_files), Problems()
    where = f"In the chart {chart.name} {chart.version}: "
    for obj in (*rendered.objects, *rendered.hooks):
        with problems.catch(where):
            _check_shape(obj)
    for obj in rendered.crds:
        with problems.catch(where):
            _check_shape(obj)
            as_v1(obj)  # Those in crds/ are converted, since we apply them ourselves.
    problems.raise_any()
    return rendered


def _check_shape(obj: Object) -> None:
    """Only what we read before the server has checked it: each object's metadata, and CRDs and Secrets."""
    problem = shape_problem(obj, ANY_OBJECT)
    if not problem and (CRD.matches(obj) or SECRET.matches(obj)):
        problem = object_problem(obj, Ref.of(obj).type)
    if problem:
        raise BringupError(Reason.INVALID_MANIFEST, f"{obj['kind']} {name_of(obj)}: {problem}.")
    check_crd(obj)
    refuse_ciphertext(obj, f"{obj['kind']} {name_of(obj)}")


def _unvalidated(helm: Helm, command: Sequence[str], refusal: str, chart: Chart) -> Rendered:
    """For a chart with objects of its own CRDs, say. Helm has to be told what the cluster serves."""
    ctx = helm.ctx
    reply = helm.run(
        *command, *capabilities.flags_for(ctx), "--dry-run=server" if helm.major < 4 else "--dry-run=client"
    )
    if not reply.is_ok:
        raise _failure(chart, reply.stderr)
    rendered, unknown = parsed(reply.stdout, chart), messages.unknown_kinds(refusal)

    def is_real(obj: Object) -> bool:
        """In this mode Helm also claims APIs that Kubernetes has removed."""
        return Ref.of(obj).type in unknown or bool(ctx.cluster.resource(Ref.of(obj).type))

    return rendered._replace(objects=list(filter(is_real, rendered.objects)))


def _failure(chart: Chart, output: str) -> BringupError:
    said = messages.cause(output)
    return messages.failure(f"render the chart {chart.name} {chart.version}", said, messages.OF_RENDERING)
