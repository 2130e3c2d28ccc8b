"""Every YAML block of the README and the manual runs, on one sandbox with the demo's operators and files."""

import re
import shutil

import yaml

from sandbox import catalogs, samples
from tests.support.runner import ROOT, write_yaml

# These come first, since they pin greeter and the others take it as they find it.
FIRST = ["README.md", "docs/pinning-and-upgrades.md"]
LAST = "docs/reference/olm_operator.md"  # It removes greeter.
# Its examples name published images, which the sandbox cannot pull.
CHECK_MODE_ONLY = ["docs/reference/olm_catalog.md"]


def blocks():
    others = sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))
    for page in sorted(dict.fromkeys([*FIRST, *others]), key=lambda page: page == LAST):
        for text in re.findall(r"(?ms)^```yaml\n(.*?)^```", (ROOT / page).read_text()):
            yield page, yaml.safe_load(text)


def test_the_examples_run(new_cluster, tmp_path):
    cluster = new_cluster(olm_v1=True)
    gateway = {"package": "gateway", "versions": [{"version": "1.0.0"}]}
    samples.generate([*yaml.safe_load(samples.DESCRIPTIONS.read_text()), gateway], tmp_path / "bundles")
    catalogs.publish(cluster.home, "samples", tmp_path / "bundles")
    shutil.copytree(ROOT / "examples/demo/crds", tmp_path / "crds")
    shutil.copytree(ROOT / "examples/demo/watcher", tmp_path / "deploy")
    shutil.copytree(ROOT / "examples/demo/notifier", tmp_path / "charts" / "notifier")
    (tmp_path / "models.py").write_text(
        "import dataclasses\n@dataclasses.dataclass\nclass AppServiceSpec:\n    size: int\n"
    )

    tasks = []
    for number, (page, block) in enumerate(blocks()):
        if isinstance(block, dict):
            variables = write_yaml(tmp_path / f"variables-{number}.yml", block)
            tasks.append({"name": page, "command": f"ansible-playbook bringup.operators.cluster_up -e @{variables}"})
        else:
            tasks.append({"block": block[0].get("tasks", block), "check_mode": page in CHECK_MODE_ONLY})
    assert len(tasks) >= 17
    cluster.play(tmp_path, tasks).ok()
