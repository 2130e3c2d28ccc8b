"""What the tests of a stack's plan share."""

SECRETS = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}]
RED_WIDGET = [{"example": "Widget", "patch": {"spec": {"colour": "red"}}}]


def planned(shop, *items, **options):
    with shop.cluster.no_writes():
        result = shop.run("operator_stack", items=items, state="planned", **options).ok()
    assert not result.changed
    return result


def passed_over(item):
    """The items of a stack in which this one does not run."""
    idle = {"name": "idle", "operator_deploy": {"name": "idle", "wait_for": [{"kind": "Namespace", "name": "default"}]}}
    return idle, {**item, "when_changed": ["idle"]}


def has(sentences, *words):
    return any(all(word in sentence for word in words) for sentence in sentences)
