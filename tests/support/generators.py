"""Random input for the property tests."""

from .objects import fields, obj

PRESERVE = "x-kubernetes-preserve-unknown-fields"


def random_schema(rng, depth):
    kind = rng.choice(
        ["fields", "fields", "map", "list", "open", "embedded", "anything"] if depth else ["open", "anything", "empty"]
    )
    keep = {PRESERVE: True} if rng.random() < 0.3 else {}
    if kind in ("fields", "embedded"):
        below = {key: random_schema(rng, depth - 1) for key in rng.sample("abc", rng.randint(1, 3))}
        return {**fields(**below), **keep, **({"x-kubernetes-embedded-resource": True} if kind == "embedded" else {})}
    if kind == "map":
        return {"type": "object", "additionalProperties": rng.choice([True, random_schema(rng, depth - 1)])}
    if kind == "list":
        return {"type": "array", "items": random_schema(rng, depth - 1), **keep}
    return {"open": {"type": "object", PRESERVE: True}, "anything": {PRESERVE: True}, "empty": {"type": "object"}}[kind]


def random_value(rng, schema, depth=5):
    kind = schema.get("type") or rng.choice(["object", "array", "text"] if depth > 0 else ["text"])
    if kind == "array":
        return [random_value(rng, schema.get("items", {}), depth - 1) for _ in range(rng.randint(0, 2))]
    if kind == "text":
        return "x"
    rest = schema.get("additionalProperties")
    keys = rng.sample(["a", "b", "c", "d", "spec"], rng.randint(1, 4))
    value = {
        k: random_value(rng, schema.get("properties", {}).get(k, rest if isinstance(rest, dict) else {}), depth - 1)
        for k in keys
    }
    return {**value, **obj("v1", "Thing", "inner")} if schema.get("x-kubernetes-embedded-resource") else value


def random_yaml(rng, depth=3):
    if depth and rng.random() < 0.6:
        items = [random_yaml(rng, depth - 1) for _ in range(rng.randint(0, 4))]
        return items if rng.random() < 0.4 else {random_text(rng): item for item in items}
    return rng.choice([random_text(rng), random_text(rng), rng.randint(-9, 9), 0.5, True, None])


def random_text(rng):
    return "".join(
        rng.choices(
            ["y", "n", "0", "8", "9", "e", "o", "x", ".", ":", "=", "<<", "-", " ", "\n", "#", "é", "_"],
            k=rng.randint(0, 4),
        )
    )


def random_pattern(rng, depth=3):
    """A regular expression in the syntax that Python and Go share."""
    if not depth:
        return rng.choice(["a", "b", "B", ".", "[a-b1]", "[^a]", r"[^\d-]", r"\w", r"\S", r"\d", "^", "$", r"\b"])
    first, second = random_pattern(rng, depth - 1), random_pattern(rng, rng.randrange(depth))
    repeat = rng.choice(["*", "+", "?", "*?", "{2}", "{1,2}", "{2,}"])
    return rng.choice([first + second, first + second, f"(?:{first}|{second})", f"({first}){repeat}", f"^{first}$"])


def upgrade_graph(rng, size):
    """The versions of a channel that opm accepts, as `Shop.offer` takes them. Their numbers need not rise."""
    numbers = [f"1.{minor}.0" for minor in range(size)]
    if rng.random() < 0.3:
        position = rng.randrange(1, size - 1)
        numbers[position - 1], numbers[position] = numbers[position], numbers[position - 1]
    versions = [{"version": numbers[0]}]
    for index, number in enumerate(numbers[1:], start=1):
        entry, form = {"version": number}, rng.random()
        if form < 0.25 and index > 1 and "skips" not in versions[-1]:
            entry.update(replaces=numbers[index - 2], skips=[numbers[index - 1]])
        elif form < 0.35 and index > 1:
            entry["skips"] = numbers[: rng.randrange(1, index)]  # With a gap, opm would call the rest stranded.
        elif form < 0.6:
            entry["skip_range"] = f">={rng.choice(numbers[:index])} <{number}"
        versions.append(entry)
    return versions
