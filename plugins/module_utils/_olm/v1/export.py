"""From OLM v1's objects back to the options that would make them."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.kinds import CLUSTER_CATALOG, CLUSTER_EXTENSION, CRD
from ..._base.objects import Object, dig, is_deleting, name_of
from ..._base.snapshot import ClusterSnapshot
from ..._base.text import listing
from ..._export.entries import ExportEntry, Found, LeftOut, without_empty
from ..options import V1
from ..provenance import catalog_origin, operator_origin
from . import extension as fields
from .diagnosis.catalog_status import is_switched_off


def catalogs(snapshot: ClusterSnapshot) -> list[Found]:
    return [_catalog(each) for each in snapshot.find(CLUSTER_CATALOG) if not is_deleting(each)]


def operators(snapshot: ClusterSnapshot) -> list[Found]:
    return [_operator(each, snapshot) for each in snapshot.find(CLUSTER_EXTENSION) if not is_deleting(each)]


def _catalog(catalog: Object) -> Found:
    what = f"ClusterCatalog {name_of(catalog)}"
    if origin := catalog_origin(catalog):
        return LeftOut(what, origin)
    if is_switched_off(catalog):
        return LeftOut(what, "it is switched off")
    image = dig(catalog, "spec", "source", "image", default={})
    minutes = image.get("pollIntervalMinutes")
    options = {
        "name": name_of(catalog),
        "olm_api": V1,
        "image": image.get("ref"),
        "priority": dig(catalog, "spec", "priority"),
        "poll_interval": minutes and f"{minutes}m",
    }
    return ExportEntry(without_empty(options))


def _operator(live: Object, snapshot: ClusterSnapshot) -> Found:
    extension = {**live, "spec": fields.lasting_spec(live)}
    package, namespace = fields.package_of(extension), fields.namespace_in(extension)
    installed = fields.installed_bundle(extension)
    what = " ".join(filter(None, ["Operator", package, installed.version if installed else "", "in", namespace]))
    if origin := operator_origin(extension):
        return LeftOut(what, origin)
    if installed is None:
        return LeftOut(what, "it has a ClusterExtension, but no version is installed", is_missed=True)
    channels, watched = fields.channels_of(extension), fields.watched_namespace(extension)
    options = {
        "name": package,
        "namespace": namespace,
        "olm_api": V1,
        "channel": channels[0] if len(channels) == 1 else "",
        "source": fields.catalog_of(extension),
        "version": fields.pin_of(extension),
        "subscription_name": name_of(extension) if name_of(extension) != fields.default_name(package) else "",
        "target_namespaces": [watched] if watched else [],
    }
    notes = list(_notes(extension, installed.version))
    crds = snapshot.find_if_allowed(CRD, selector=fields.owned_by(name_of(extension)))
    if crds is None:
        notes.append("Its CRDs could not be listed. Add it to the `needs` of each chart that uses them.")
    return ExportEntry(without_empty(options), notes, crds=list(map(name_of, crds or [])))


def _notes(extension: Object, installed: str) -> Iterator[str]:
    """What no option can say. This cluster keeps it, since a task leaves alone what it does not set."""
    pin, hold = fields.pin_of(extension), f'To hold it where it is, add version: "{installed}".'
    if pin and pin != installed:
        yield f"It was still at {installed}."
    elif not pin and (versions := fields.version_range(extension)):
        yield f"Upgrades automatically within {versions}, and on another cluster without that limit. {hold}"
    elif not pin:
        yield f"Upgrades automatically. {hold}"
    if len(channels := fields.channels_of(extension)) != 1:
        followed = f"the channels {listing(channels)}" if channels else "all channels"
        yield f"It follows {followed}. On another cluster it gets the default one, unless you add a channel."
    if fields.selector_in(extension) and not fields.catalog_of(extension):
        yield "It selects catalogs by label. On another cluster it comes from any catalog, unless you add a source."
    if (account := fields.account_of(extension)) not in ("", fields.installer_name(name_of(extension))):
        yield f"OLM installs it as {account}. On another cluster an account is made, unless you add service_account."
    if set(dig(extension, "spec", "config", "inline", default={})) - {"watchNamespace"}:
        yield "Its ClusterExtension has a config, which is not exported."
