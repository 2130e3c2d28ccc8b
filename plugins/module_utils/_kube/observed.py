"""A cluster that shows each object that it reads to the redaction."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

from .._base.objects import Object, dig
from .._base.redaction import Secrets
from .cluster import Cluster
from .transport import Request


@dataclass(frozen=True)
class ObservedCluster(Cluster):
    """Events, logs and webhooks may quote any live object, so its secrets must be known before they are shown."""

    secrets: Secrets = field(default_factory=Secrets)

    @classmethod
    def of(cls, cluster: Cluster, secrets: Secrets) -> Cluster:
        return cls(**{each.name: getattr(cluster, each.name) for each in fields(cluster)}, secrets=secrets)

    def _json(self, request: Request) -> Object:
        reply = super()._json(request)
        # The items of a list do not repeat their kind.
        kind = {"apiVersion": str(reply.get("apiVersion")), "kind": str(reply.get("kind")).removesuffix("List")}
        is_list = dig(reply, "metadata", "name") is None
        for obj in dig(reply, "items", default=[]) if is_list else [reply]:
            self.secrets.learn({**kind, **obj})
        return reply
