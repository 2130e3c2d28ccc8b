"""Odd variants of valid options."""

import copy
import json

ODD_VALUES = [None, "", "text", "Two Words/🙂%", 0, -1, 1.5, True, [], {}, [None], ["text"], [{}], [[1]], {"a": "b"}]
ODD_VALUES += [10**20, {"a": None}, {"name": {"a": 1}}]
MISSING = object()


def paths(value, above=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*above, key)
            yield from paths(value[key], (*above, key))


def mutated(options, path, rng):
    """`options` with the value at `path` replaced, left out, put into a list, or taken out of its list."""
    result = parent = copy.deepcopy(options)
    for step in path[:-1]:
        parent = parent[step]
    old = parent[path[-1]]
    new = rng.choice([*ODD_VALUES, MISSING, [old], old[0] if isinstance(old, list) and old else str(old)])
    if new is MISSING:
        del parent[path[-1]]
    else:
        parent[path[-1]] = copy.deepcopy(new)
    return result, f"{'.'.join(map(str, path))} = {'(left out)' if new is MISSING else json.dumps(new)[:80]}"


def variants(options, rng, count):
    """Each place gets its turn before any gets a second one."""
    places = list(paths(options))
    rng.shuffle(places)
    return [mutated(options, places[number % len(places)], rng) for number in range(count)]
