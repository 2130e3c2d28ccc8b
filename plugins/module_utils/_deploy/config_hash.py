"""A hash on a workload's pod template, so that it rolls when a ConfigMap or Secret that it uses changes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping

from .._base import kinds
from .._base.objects import Object, Ref, dig, merged, namespace_of, nested

ANNOTATION = "bringup.operators/config-hash"
PATH = ("spec", "template", "metadata", "annotations", ANNOTATION)
ROLLING = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)


def is_config(obj: Object) -> bool:
    return kinds.CONFIG_MAP.matches(obj) or kinds.SECRET.matches(obj)


def rolls(obj: Object) -> bool:
    return any(kind.matches(obj) for kind in ROLLING)


def fingerprint(given: Object, live: Object) -> str:
    """A hash of the manifest's entries, without those that a controller injects.

    A Secret's UID goes in as salt: whoever can read only the workload cannot test guesses against the hash.
    """
    salt = live["metadata"].get("uid") if kinds.SECRET.matches(given) else None
    return _digest([salt, given.get("data") or {}, given.get("binaryData") or {}])


def with_hash(workload: Object, fingerprints: Mapping[Ref, str]) -> Object:
    if not rolls(workload):
        return workload
    configs = used_by(dig(workload, "spec", "template", "spec", default={}), namespace_of(workload))
    used = sorted({(ref.kind, ref.name, fingerprints[ref]) for ref in configs if ref in fingerprints})
    if not used:
        return workload
    return dict(merged(workload, nested(PATH, _digest(used))))


def with_hash_of(hashed: Object, workload: Object) -> Object:
    return dict(merged(workload, nested(PATH, dig(hashed, *PATH))))


def used_by(pod: Object, namespace: str) -> Iterator[Ref]:
    """The ConfigMaps and Secrets that a pod's spec names."""
    volumes = dig(pod, "volumes", default=[])
    containers = [*dig(pod, "initContainers", default=[]), *dig(pod, "containers", default=[])]
    references = [
        *volumes,
        *(source for volume in volumes for source in dig(volume, "projected", "sources", default=[])),
        *(source for container in containers for source in dig(container, "envFrom", default=[])),
        *(dig(variable, "valueFrom") for container in containers for variable in dig(container, "env", default=[])),
    ]
    for reference in references:
        for kind, prefix in ((kinds.CONFIG_MAP, "configMap"), (kinds.SECRET, "secret")):
            for key in (prefix, f"{prefix}Ref", f"{prefix}KeyRef"):
                if name := dig(reference, key, "name") or dig(reference, key, "secretName"):
                    yield kind.ref(name, namespace)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
