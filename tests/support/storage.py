"""Many custom resources, and what etcd really holds of them."""

import json
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sandbox.tools import program

from .objects import obj


def create_widgets(cluster, group, count, spec):
    def create(number):
        widget = obj(f"{group}/v1", "Widget", f"w{number:03}", spec=spec(number))
        cluster.api.send("POST", f"/apis/{group}/v1/namespaces/default/widgets", widget)

    # The server holds each create back for two seconds while a CRD is new.
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(create, range(count)))


def stored(cluster, group):
    command = [
        program("etcdctl"),
        "--endpoints",
        cluster.home.settings["etcd"],
        "get",
        "--prefix",
        "--print-value-only",
    ]
    values = subprocess.run([*command, f"/registry/{group}/"], capture_output=True, text=True, check=True).stdout
    return [json.loads(line) for line in values.splitlines() if line]


def stored_versions(cluster, group):
    return Counter(each["apiVersion"] for each in stored(cluster, group))
