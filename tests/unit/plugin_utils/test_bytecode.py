"""The cache may save time, and may never change which code runs."""

import pytest

from plugins.plugin_utils import bytecode


@pytest.fixture
def entry(tmp_path, monkeypatch):
    monkeypatch.setattr(bytecode, "FOLDER", str(tmp_path / "cache"))
    return tmp_path / "cache" / "sample"


def load(path, text):
    path.write_text(text)
    code, names = bytecode.CachingLoader("sample", str(path)).get_code("sample"), {}
    exec(code, names)
    assert code.co_filename == str(path)
    return names["value"]


def test_an_unchanged_file_is_compiled_once(tmp_path, entry, monkeypatch):
    assert load(tmp_path / "a.py", "value = 1") == 1
    monkeypatch.setattr(bytecode, "compile", None, raising=False)
    assert load(tmp_path / "a.py", "value = 1") == 1


def test_an_edited_or_moved_file_replaces_its_entry(tmp_path, entry):
    assert load(tmp_path / "a.py", "value = 1") == 1
    assert load(tmp_path / "a.py", "value = 2") == 2
    assert load(tmp_path / "b.py", "value = 2") == 2
    assert list(entry.parent.iterdir()) == [entry]


@pytest.mark.parametrize("kept", [0, 10, 65, -1])
def test_an_entry_that_is_cut_off_is_not_used(tmp_path, entry, kept):
    load(tmp_path / "a.py", "value = 1")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert load(tmp_path / "a.py", "value = 1") == 1


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, entry):
    entry.parent.touch()
    assert load(tmp_path / "a.py", "value = 1") == 1
