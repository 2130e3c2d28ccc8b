"""A cluster that is just a list of objects, and recordings of OLM played back into one."""

import json

from plugins.module_utils._base.objects import Kind, Ref, labels_of
from plugins.module_utils._base.selectors import selects
from plugins.module_utils._base.snapshot import ClusterSnapshot


class Snapshot(ClusterSnapshot):
    def __init__(self, *objects):
        self.objects = {Ref.of(each).identity: each for each in objects}

    def read(self, query):
        return [
            each
            for (group, kind, namespace, name), each in self.objects.items()
            if (group, kind) == (query.kind.group, query.kind.kind)
            and (query.namespace in ("", namespace) or not namespace)
            and query.name in ("", name)
            and selects(query.selector, labels_of(each))
        ]


class Lacking(Snapshot):
    """A cluster without monitoring and OpenShift, and with only the present version of `policy`."""

    def served_as(self, kind):
        if kind.group == "policy":
            return Kind("policy/v1", kind.kind)
        return None if kind.group.endswith(("monitoring.coreos.com", "openshift.io")) else kind


def replay(path):
    """The time and the cluster after each event of a recording."""
    snapshot = Snapshot()
    for event in map(json.loads, path.read_text().splitlines()):
        if event.get("type") == "DELETED":
            del snapshot.objects[Ref.of(event["object"]).identity]
        elif "object" in event:
            snapshot.objects[Ref.of(event["object"]).identity] = event["object"]
        yield event["t"], snapshot
