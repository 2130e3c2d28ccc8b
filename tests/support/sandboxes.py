"""The sandboxes of one test run, which all of its workers use. Each starts when a test first needs it.

Most tests share one. A test of OLM cannot: OLM resolves every Subscription against every global catalog, so one test's
dead catalog would block the others, and its catalog operator sends only 5 requests a second for all of them. Such a
test has its turn on one of a few more sandboxes, which run OLM v1 beside v0, as OpenShift does.
"""

import contextlib
import fcntl
import os

from sandbox import cluster as lifecycle
from sandbox.home import Home

from .cluster import Cluster, eventually

EXCLUSIVE_SANDBOXES = int(os.environ.get("EXCLUSIVE_SANDBOXES", "3"))
LONGEST_WAIT_FOR_A_TURN = 3600


class Sandboxes:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder, self._clusters = folder, {}
        self._in_use = self._lock("in-use", fcntl.LOCK_SH)

    def shared(self):
        with self._lock("shared", fcntl.LOCK_EX):
            return self._started("shared")

    @contextlib.contextmanager
    def exclusive(self):
        name, lock = eventually(self._free, LONGEST_WAIT_FOR_A_TURN)
        with lock:
            yield self._started(name, olm_v1=True)

    def close(self):
        """The last worker to finish stops them."""
        self._in_use.close()
        with contextlib.suppress(BlockingIOError), self._lock("in-use", fcntl.LOCK_EX | fcntl.LOCK_NB):
            for settings in self._folder.glob("*/sandbox.json"):
                lifecycle.down(Home(settings.parent))

    def _free(self):
        for name in (f"exclusive-{number}" for number in range(EXCLUSIVE_SANDBOXES)):
            with contextlib.suppress(BlockingIOError):
                return name, self._lock(name, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return None

    def _started(self, name, **options):
        if name not in self._clusters:
            home = Home(self._folder / name)
            self._clusters[name] = Cluster(home.path) if home.running() else Cluster.up(home.path, **options)
        return self._clusters[name]

    def _lock(self, name, how):
        """An open file, which holds the lock until it is closed."""
        file = (self._folder / f"{name}.lock").open("w")
        try:
            fcntl.flock(file, how)
        except BlockingIOError:
            file.close()
            raise
        return file
