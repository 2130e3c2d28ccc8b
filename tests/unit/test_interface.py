import importlib
import shutil

import pytest
from ansible.module_utils.basic import PASSWORD_MATCH

from plugins.module_utils._ansible.arguments import module_spec
from scripts import interface

SCAFFOLD = "plugins/modules/crd_scaffold.py"


def test_nothing_that_playbooks_depend_on_was_removed_or_changed():
    assert interface.breaking_changes(interface.recorded(), interface.current()) == []


def test_the_snapshot_has_every_addition():
    assert interface.current() == interface.recorded(), f"Run `{interface.UPDATE_COMMAND}`, and commit the result."


def test_no_option_makes_ansible_warn_of_a_password_without_no_log():
    modules = (
        importlib.import_module(f"plugins.modules.{path.stem}")
        for path in interface.ROOT.glob("plugins/modules/[!_]*.py")
    )
    suspected = {
        f"{module.TASK.name} {name}": spec.get("no_log")
        for module in modules
        if hasattr(module, "TASK")
        for option, spec in module_spec(module.TASK, {}).items()
        for name in (option, *spec.get("aliases", ()))
        if PASSWORD_MATCH.search(name)
    }
    assert suspected
    assert [name for name, no_log in suspected.items() if no_log is None] == []


@pytest.fixture
def update_after_edit(tmp_path):
    """Edits one file in a copy of the collection, updates a copy of the snapshot, and returns its facts."""
    for folder in ("plugins/modules", "plugins/doc_fragments", "plugins/filter", "roles", "playbooks", "meta"):
        shutil.copytree(interface.ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("collections"))
    snapshot = shutil.copy(interface.SNAPSHOT, tmp_path / "interface.txt")

    def run(file, old, new):
        path = tmp_path / file
        path.write_text(path.read_text().replace(old, new))
        interface.update(interface.current(tmp_path), snapshot)
        return interface.recorded(snapshot)

    return run


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (SCAFFOLD, "  plural:", "  plural_name:", "no longer true: module crd_scaffold option plural"),
        (SCAFFOLD, "default: v1alpha1", "default: v1", 'version has default "v1alpha1"'),
        (SCAFFOLD, "  plural:", "  plural:\n    required: true", "newly required: module crd_scaffold option plural"),
        (SCAFFOLD, "\ndropped:", "\nremoved:", "returns dropped"),
        ("roles/stack/defaults/main.yml", "default(10)", "default(5)", "role stack sets stack_parallelism to"),
        ("playbooks/cluster_up.yml", "bringup_serial", "bringup_batch", "cluster_up reads bringup_serial"),
    ],
)
def test_the_update_refuses_a_breaking_change(update_after_edit, tmp_path, file, old, new, message):
    with pytest.raises(SystemExit, match=message):
        update_after_edit(file, old, new)
    assert interface.recorded(tmp_path / "interface.txt") == interface.recorded()


def test_the_update_records_an_addition(update_after_edit):
    facts = update_after_edit(SCAFFOLD, "      - Cluster\n", "      - Cluster\n      - Other\n")
    assert facts - interface.recorded() == {'module crd_scaffold option scope has choice "Other"'}


def test_a_required_option_may_become_optional(update_after_edit):
    facts = update_after_edit(SCAFFOLD, "required: true", "required: false")
    assert "module crd_scaffold option group is required" in interface.recorded() - facts
