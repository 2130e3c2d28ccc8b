"""Which tests need a sandbox to themselves, and the order that keeps all sandboxes and both cores busy."""

import inspect

# A purge reads every kind that the cluster serves, so another test's CRD must not vanish or be broken meanwhile.
# A dead APIService, in its turn, stops the deletion of every namespace.
EXCLUSIVE_WORDS = ("purge", "APIService")


def is_exclusive(item):
    if "cluster" not in item.fixturenames:
        return False
    if item.get_closest_marker("exclusive") or _uses_olm(item):
        return True
    return any(word in inspect.getsource(item.function) for word in EXCLUSIVE_WORDS)


def _uses_olm(item):
    return "shop" in item.fixturenames or "v1_cluster" in item.fixturenames


def in_order(items):
    """Long tests first. Then those that wait for OLM are spread evenly among those that compute."""
    long = [item for item in items if item.get_closest_marker("long") or "new_cluster" in item.fixturenames]
    rest = [item for item in items if item not in long]
    exclusive = sorted(filter(is_exclusive, rest), key=lambda item: not _uses_olm(item))
    shared = [item for item in rest if item not in exclusive]
    place = {item: number / len(kind) for kind in (exclusive, shared) for number, item in enumerate(kind)}
    # Not all at once, since each starts by using a core to the full.
    place.update({item: number / len(long) / 2 for number, item in enumerate(long)})
    return sorted(items, key=place.get)
