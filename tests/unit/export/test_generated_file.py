import pytest

from plugins.module_utils._base.errors import BringupError
from plugins.plugin_utils.generated_file import path_for_host, write_generated


def write(path, text="a: 1\n", writer="export for east", check_mode=False):
    return write_generated(str(path), text, writer, check_mode=check_mode, diff=True)


def test_its_own_file_is_replaced_and_keeps_its_mode(tmp_path):
    path = tmp_path / "new" / "cluster.yml"
    assert write(path, check_mode=True)["changed"]
    assert not path.parent.exists()
    assert [write(path)["changed"], write(path)["changed"]] == [True, False]
    path.chmod(0o600)
    path.write_text(path.read_text(), newline="\r\n")  # As Git checks it out on Windows.
    assert write(path, "a: 2\n")["diff"]["before"].endswith("a: 1\n")
    assert (path.read_text().endswith("a: 2\n"), path.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text + "b: 2\n", "has been edited since"),
        (lambda _text: "mine: 1\n", "was not written by export for east"),
        (lambda text: text.replace("east", "west"), "was written by export for west"),
    ],
)
def test_any_other_file_stays(tmp_path, edit, words, check_mode):
    path = tmp_path / "cluster.yml"
    write(path)
    path.write_text(edited := edit(path.read_text()))
    with pytest.raises(BringupError, match=words):
        write(path, "a: 2\n", check_mode=check_mode)
    assert path.read_text() == edited


def test_a_path_that_cannot_be_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for path, words in ((tmp_path, "is a folder"), (tmp_path / "file" / "a.yml", "Cannot write")):
        with pytest.raises(BringupError, match=words):
            write(path)


@pytest.mark.parametrize(
    ("path", "hosts", "expected"),
    [
        ("out/cluster.yml", ["east"], "out/cluster.yml"),
        ("out/cluster.yml", ["east", "west"], "out/cluster-east.yml"),
        ("host_vars/east/main.yml", ["east", "west"], "host_vars/east/main.yml"),
        ("least.yml", ["east", "west"], "least-east.yml"),
    ],
)
def test_each_host_has_a_file_of_its_own(path, hosts, expected):
    assert path_for_host(path, "east", hosts) == expected
