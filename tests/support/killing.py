"""Kills a run at a point that a seed chooses."""

import random
import time

import pytest

from sandbox.audit import Audit, writes

# `make test` runs the first, and `make soak` the rest.
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 11))]


def kill_midway(cluster, module, args, seed, most_writes, linger=True):
    """Kill the module a random moment after a random one of its writes."""
    rng = random.Random(f"{module} {seed}")
    kill_after(cluster, module, args, rng.randint(1, most_writes), rng.choice([0, 0, 0.02, 0.5]) * linger)


def kill_after(cluster, module, args, wanted, seconds=0):
    """Kill the module once it has made so many writes."""
    audit = Audit(cluster.home)
    process = cluster.spawn(module, **args).process
    while process.poll() is None and len(writes(cluster.own(audit.requests()))) < wanted:
        time.sleep(0.005)
    time.sleep(seconds)
    process.kill()
    assert process.wait() == -9, f"the run ended before its write number {wanted}"
