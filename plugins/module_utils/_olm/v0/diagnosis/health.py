"""Whether an installed operator runs, with the Subscription's `config` and without the CSV that it replaced."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, dig, is_deleting, name_of
from ...._base.text import listing
from ...._base.versions import sort_key
from ...._core.readiness.status import State, Status, overdue, waiting
from ...catalogs.csv import deployments_of
from .. import subscription_fields
from ..desired import DesiredOperator
from ..namespace_state import NamespaceState, phase_of
from .csv_status import csv_status, held_by_finalizers

CONFIG_SECONDS = 60
FINALIZER_SECONDS = 120


def operator_health(
    desired: DesiredOperator, subscription: Object, installed: Object, observed: NamespaceState
) -> Status:
    status = csv_status(installed, observed.snapshot, desired.failure_grace)
    # Before OLM has acted on a new config, the CSV still says Succeeded, or the old pod still fails.
    if pending := _config_status(desired, subscription, installed, observed):
        return status if status.reason and not status.evidence else pending
    old = [csv for csv in observed.csvs_of(desired.package) if csv is not installed]
    if old and status.state is State.READY:
        summary = f"{Ref.of(installed)} is running. Waiting for OLM to remove {listing(map(name_of, old))}."
        if held := next(filter(is_deleting, old), None):
            message = f"{summary} {held_by_finalizers(held)}"
            return overdue(status.subject, summary, Reason.CSV_FAILED, message, FINALIZER_SECONDS)
        return waiting(status.subject, summary)
    return status


def _config_status(
    desired: DesiredOperator, subscription: Object, installed: Object, observed: NamespaceState
) -> Status | None:
    """Report the first Deployment that does not have the Subscription's `config` yet."""
    config = subscription_fields.read(subscription)["config"] or {}
    if not (config or desired.old_config) or phase_of(installed) == "Pending":
        return None
    for deployment in deployments_of(installed, observed.snapshot):
        ref, fields = Ref.of(deployment), pending_fields(deployment, installed, config, desired.old_config)
        if not desired.config_is_asked_for:
            fields = [field for field in fields if field != "envFrom"]
        awaited = f"Waiting for OLM to copy the Subscription's {listing(fields)} to {ref}."
        if fields == ["envFrom"] and phase_of(installed) == "Succeeded":
            message = f"{ref} does not carry the Subscription's envFrom. {ENV_FROM_IGNORED}"
            return overdue(ref, awaited, Reason.REJECTED, message, CONFIG_SECONDS)
        if fields:
            return waiting(ref, awaited)
    return None


IN_CONTAINERS = ("env", "envFrom", "volumeMounts", "resources")
IN_POD = ("tolerations", "volumes", "nodeSelector", "affinity")
ENV_FROM_IGNORED = (
    "An older OLM, such as that of OpenShift 4.15 and before, ignores `config.envFrom`. "
    "List the variables under `config.env`, with `valueFrom`."
)
QUANTITY = re.compile(r"((?:[0-9]*\.)?[0-9]+(?:[eE][-+]?[0-9]+)?)(m|k|[MGTPE]|[KMGTPE]i)?")
UNITS = {
    "": Decimal(1),
    "m": Decimal("0.001"),
    **{unit: Decimal(1000) ** power for power, unit in enumerate(("k", "M", "G", "T", "P", "E"), 1)},
    **{unit: Decimal(1024) ** power for power, unit in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)},
}


def ignores_env_from(cluster_version: Object | None) -> bool:
    """Whether this ClusterVersion is of an OpenShift whose OLM accepts `envFrom` and does nothing with it."""
    openshift = sort_key(dig(cluster_version, "status", "desired", "version", default="")).numbers
    return bool(openshift) and openshift < (4, 16)


def pending_fields(deployment: Object, csv: Object, config: Object, old_config: Object) -> list[str]:
    """The fields of `config` that the Deployment lacks, or still has as `old_config` had them."""
    template = deployment["spec"]["template"]
    declared = dig(csv, "spec", "install", "spec", "deployments", default=[])
    original = next((d["spec"]["template"] for d in declared if d["name"] == name_of(deployment)), template)
    wanted = list(_settings(config))
    missing = [setting for setting in wanted if not _has(template, *setting)]
    stale = [
        (field, old)
        for field, old in _settings(old_config)
        if _has(template, field, old)
        and not _has(original, field, old)
        and not any(name == field and _contains(new, old) for name, new in wanted)
    ]
    annotations = dig(template, "metadata", "annotations", default={})
    unannotated = ["annotations" for key in config.get("annotations") or {} if key not in annotations]
    return sorted({*(field for field, _value in missing + stale), *unannotated})


def _settings(config: Object) -> Iterator[tuple[str, Any]]:
    """Split a config into single settings: a field's name, and a list or mapping with one entry."""
    for field in (*IN_CONTAINERS, *IN_POD):
        value = config.get(field) or []
        if isinstance(value, dict):
            entries: list[Any] = [{key: item} for key, item in value.items()]
        else:
            entries = [[item] for item in value]
        for entry in entries:
            # OLM takes an empty variable to mean that the operator is to have none.
            if field != "env" or dig(entry, 0, "value") or dig(entry, 0, "valueFrom"):
                yield field, entry


def _has(template: Object, field: str, value: Any) -> bool:
    places = template["spec"]["containers"] if field in IN_CONTAINERS else [template["spec"]]
    return all(_contains(place.get(field), value, quantities=field in ("resources", "volumes")) for place in places)


def _contains(actual: Any, wanted: Any, *, quantities: bool = False) -> bool:
    if isinstance(wanted, dict):
        return all(_contains(dig(actual, key), value, quantities=quantities) for key, value in wanted.items())
    if isinstance(wanted, list):
        return all(any(_contains(item, value, quantities=quantities) for item in actual or []) for value in wanted)
    # The server drops empty values, and rewrites 0.5 as 500m.
    return bool(actual == wanted or not (wanted or actual) or (quantities and _amount(actual) == _amount(wanted)))


def _amount(value: Any) -> Any:
    match = QUANTITY.fullmatch(str(value))
    return Decimal(match[1]) * UNITS[match[2] or ""] if match else value
