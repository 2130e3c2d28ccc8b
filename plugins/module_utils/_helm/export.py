"""Helm's part of an export."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from .._base.errors import BringupError
from .._base.kinds import CONFIG_MAP, CRD
from .._base.objects import Object, Ref, dig, labels_of, name_of, namespace_of
from .._core.applying.namespaces import metadata_set_by_us
from .._core.context import Context
from .._export.entries import ExportEntry, Found, LeftOut, Unknown, without_empty
from .secrets.encrypted_values import encrypted_paths
from .secrets.secret_inputs import values_in_secrets
from .stored.inventory import ReleaseInventory
from .stored.provenance import RELEASE_SECRETS, release_origin, running_revisions
from .stored.releases import Revision


def export_charts(ctx: Context) -> list[Found]:
    secrets = list(ctx.cluster.each(RELEASE_SECRETS, metadata_only=True))
    config_maps = ctx.cluster.each(RELEASE_SECRETS._replace(kind=CONFIG_MAP), metadata_only=True)
    elsewhere = [
        LeftOut(f"Release {_key(each)}", "helm_release does not read what Helm stores in ConfigMaps", is_missed=True)
        for each in running_revisions(config_maps)
    ]
    cluster_version = ctx.cluster.version()
    found = ctx.each(lambda each: _release(ctx, each, secrets, cluster_version), running_revisions(secrets))
    return [*found, *elsewhere]


def _key(metadata: Object) -> str:
    return f"{namespace_of(metadata)}/{labels_of(metadata).get('name')}"


def _release(ctx: Context, metadata: Object, all_revisions: Sequence[Object], cluster_version: str) -> Found:
    what = f"Release {_key(metadata)}"
    if origin := release_origin(metadata, cluster_version):
        return LeftOut(what, origin)
    if labels_of(metadata).get("status") != "deployed":
        return LeftOut(what, f"it has no deployed revision ({labels_of(metadata).get('status')})", is_missed=True)
    secret = ctx.cluster.get(Ref.of(metadata))
    if secret is None:
        return _read_again(ctx, metadata, cluster_version)
    revision = Revision(secret)
    try:
        chart = dig(revision.content, "chart", "metadata", "name")
        objects = [*revision.objects, *revision.hooks]
        in_secrets = {("values", *path): is_certain for path, is_certain in values_in_secrets(revision).items()}
        in_secrets.update({("values", *path): True for path in encrypted_paths(revision)})
    except BringupError:
        return LeftOut(what, f"{Ref.of(secret)} holds no release that can be read", is_missed=True)
    options = {
        "name": labels_of(metadata)["name"],
        "namespace": namespace_of(metadata),
        "chart": chart,
        "repo": Unknown(f"the URL of the repository that has the chart {chart}"),
        "version": revision.version,
        "values": revision.content.get("config"),
        "patches": Unknown("the list of `patches` that it was installed with") if revision.patches_digest else None,
        "skip_crds": _skips_crds(ctx, revision),
        **{f"namespace_{field}": given for field, given in metadata_set_by_us(ctx, namespace_of(metadata)).items()},
    }
    notes = [
        f"This is revision {revision.number}. Revision {labels['version']} is {labels.get('status')}."
        for labels in (labels_of(each) for each in all_revisions if _key(each) == _key(metadata))
        if labels.get("version") == str(revision.number + 1)
    ]
    crds = [name_of(obj) for obj in objects if CRD.matches(obj)]
    if not options["skip_crds"]:
        with contextlib.suppress(BringupError):
            crds += [name_of(obj) for obj in revision.crds if CRD.matches(obj)]
    return ExportEntry(without_empty(options), notes, objects, in_secrets, crds)


def _skips_crds(ctx: Context, revision: Revision) -> bool:
    """The option is not stored. It shows in that none of the chart's CRDs exists, or none is in our inventory."""
    try:
        shipped = list(map(Ref.of, filter(CRD.matches, revision.crds)))
        if not shipped:
            return False
        stored = ctx.cluster.get(
            ReleaseInventory.ref_for(labels_of(revision.secret)["name"], namespace_of(revision.secret))
        )
        if stored:
            return not ReleaseInventory.of(stored).crds
        return not any(ctx.cluster.get(CRD.ref(ref.name), metadata_only=True) for ref in shipped)
    except BringupError:
        return False


def _read_again(ctx: Context, gone: Object, cluster_version: str) -> Found:
    """Helm has deleted this revision since it was listed."""
    listed = ctx.cluster.each(RELEASE_SECRETS._replace(namespace=namespace_of(gone)), metadata_only=True)
    revisions = [each for each in listed if _key(each) == _key(gone)]
    if running := running_revisions(revisions):
        return _release(ctx, running[0], revisions, cluster_version)
    return LeftOut(f"Release {_key(gone)}", "it was uninstalled during the export")
