"""Odd variants of valid options, and a way to run hundreds of them: each in a fork, so Python starts only once."""

import copy
import importlib
import json
import os
import subprocess
import sys
import tempfile

from . import runner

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


def run_in_check_mode(module, cases, folder, env):
    """The module's result for each set of options."""
    done = subprocess.run(
        [sys.executable, "-m", __name__, module],
        input=json.dumps(cases),
        cwd=folder,
        env=runner.environment(PYTHONPATH=runner.ROOT, **env),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return [runner.Result(json.loads(line)) for line in done.stdout.splitlines()]


def _run_forked(main, options):
    with tempfile.NamedTemporaryFile("w") as given, tempfile.TemporaryFile() as output:
        json.dump({"ANSIBLE_MODULE_ARGS": {**options, "_ansible_check_mode": True, "_ansible_diff": True}}, given)
        given.flush()
        if not (child := os.fork()):
            os.dup2(output.fileno(), sys.stdout.fileno())
            sys.argv[1:] = [given.name]
            try:
                main()
            finally:
                sys.stdout.flush()
                os._exit(0)
        os.waitpid(child, 0)
        output.seek(0)
        return json.loads(output.read() or '{"failed": true, "msg": "The module ended without a result."}')


if __name__ == "__main__":
    module_main = importlib.import_module(f"plugins.modules.{sys.argv[1]}").main
    for case in json.load(sys.stdin):
        print(json.dumps(_run_forked(module_main, case)), flush=True)
