"""How work that needs no cluster grows with its input."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from sandbox.home import REPOSITORY
from tests.support.file_catalogs import package, requires, write_catalog

from .figures import Target, at_most
from .rig import OURS, Rig

VERSIONS = [f"1.{minor}.0" for minor in range(5)]
TEXTS = 10
ESCAPING = """
import sys
sys.path.insert(0, sys.argv[1])
from plugins.plugin_utils.reports.markdown import text
for _ in range(int(sys.argv[2])):
    text("@." * 500 * int(sys.argv[3]))
    text("@. " * 333 * int(sys.argv[3]))
"""


def mirror(rig: Rig) -> Iterator[Target]:
    """Each version of an operator needs that of a second package, whose versions need an API of a third."""
    small, commands = max(2, rig.scaled(300)), {}
    for count in (1, small, 10 * small):
        packages, pins = [], [{"name": f"app{number}", "version": VERSIONS[-1]} for number in range(count)]
        for number in range(count):
            api = {"group": f"store{number}.example.com", "version": "v1", "kind": "Store"}
            properties = {
                f"app{number}": {each: [requires(f"db{number}", each)] for each in VERSIONS},
                f"db{number}": {each: [{"type": "olm.gvk.required", "value": api}] for each in VERSIONS},
                f"store{number}": {each: [{"type": "olm.gvk", "value": api}] for each in VERSIONS},
            }
            packages += [package(name, {"stable": VERSIONS}, properties=own) for name, own in properties.items()]
        variables = {
            "bringup_catalog_src": write_catalog(rig.folder / f"index-{count}.json", *packages),
            "bringup_mirror_path": rig.folder / f"mirror-{count}.yaml",
            "bringup_operators": pins,
        }
        commands[f"mirror_list of {count:,} operators with dependencies"] = rig.with_variables("mirror_list", variables)
    rig.run(None, next(iter(commands.values())))  # Fills the bytecode cache.
    for _round in range(rig.rounds):
        for work, command in commands.items():
            rig.measure(work, OURS, None, command)
    if (listed := (rig.folder / f"mirror-{count}.yaml").read_text().count("Needed by")) != 2 * count:
        raise RuntimeError(f"The list has {listed} of {2 * count} dependencies.")
    yield at_most(work, f"processor time / that of {small}, start-up aside", rig.growth(*commands), 12)


def markdown(rig: Rig) -> Iterator[Target]:
    """The escaping alone, and many times over, since a playbook's start would hide it."""
    works = {size: f"escaping {size} kB of `@.` for Markdown, {rig.scaled(TEXTS)} times" for size in (0, 16, 160)}
    for _round in range(rig.rounds):
        for size, work in works.items():
            rig.measure(work, OURS, None, [sys.executable, "-c", ESCAPING, REPOSITORY, rig.scaled(TEXTS), size])
    yield at_most(work, "processor time / that of 16 kB, start-up aside", rig.growth(*works.values()), 12)
