import re

import pytest

from plugins.module_utils._ansible import options
from plugins.module_utils._base.errors import Reason
from scripts import reference
from tests.support.runner import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "roles").rglob("*.md")]


def test_every_reason_has_a_row_in_the_troubleshooting_page():
    rows = re.findall(r"(?m)^\| `([A-Z]\w+)` \|", (ROOT / "docs" / "troubleshooting.md").read_text())
    assert sorted(rows) == sorted(reason.value for reason in Reason)


def test_the_reference_is_what_make_docs_writes():
    assert {path.name: path.read_text() for path in reference.FOLDER.iterdir()} == reference.pages()


def test_every_mark_that_we_leave_on_a_cluster_is_documented():
    marks = {
        mark
        for path in (ROOT / "plugins").rglob("*.py")
        for mark in re.findall(r'"(bringup\.operators/[\w-]+)"', path.read_text())
    }
    assert marks == set(re.findall(r"bringup\.operators/[\w-]+", (ROOT / "docs" / "cluster-state.md").read_text()))


def test_links_lead_somewhere():
    links = [
        (page, *link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", page.read_text())
    ]
    assert links
    for page, path, anchor in links:
        assert (page.parent / path).exists(), f"{page}: {path}"
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / path).read_text().lower(), (
            f"{page}: {anchor}"
        )


def essentials(spec):
    keys = ("type", "elements", "required", "default", "choices", "aliases")
    return {
        name: (
            {key: option.get(key) for key in keys},
            essentials(option.get("options") or option.get("suboptions") or {}),
        )
        for name, option in spec.items()
    }


@pytest.mark.parametrize("module", sorted(path.stem for path in (ROOT / "plugins" / "modules").glob("*.py")))
def test_a_module_documents_just_the_options_that_it_takes(module):
    taken = {**({} if module == "crd_scaffold" else options.TASK), **getattr(options, module.upper())}
    assert essentials(reference.documented_options(module)) == essentials(taken)
