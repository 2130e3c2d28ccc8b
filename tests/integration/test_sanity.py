"""The checks of `ansible-test sanity`, on the installed tarball.

For eight of them, ansible-test downloads a script that sets up pip, from a host that is no package registry. So those
run here without it: the same checkers from ansible-core, with its settings and the versions that it pins.
"""

import json
import shutil
import sys
from pathlib import Path

import ansible_test
import pytest
from ansible.release import __version__ as ansible_version

from sandbox import tools
from tests.integration.test_packaging import build, install
from tests.support import runner
from tests.support.runner import BIN, ROOT, call

pytestmark = pytest.mark.xdist_group("sanity")

ANSIBLE_TEST = Path(ansible_test.__file__).parent
CHECKERS = ANSIBLE_TEST / "_util/controller/sanity"
RUN_DIRECTLY = (
    "ansible-doc",
    "changelog",
    "import",
    "pep8",
    "pylint",
    "runtime-metadata",
    "validate-modules",
    "yamllint",
)


class Collection:
    def __init__(self, root):
        self.root, self.folder = root, root / "ansible_collections/bringup/operators"
        self.version = json.loads((self.folder / "MANIFEST.json").read_text())["collection_info"]["version"]
        self.libraries = root.parent / "libraries"  # Ansible, and nothing else of this environment.
        self.libraries.mkdir()
        for name in ("ansible", "ansible_test"):
            (self.libraries / name).symlink_to(ANSIBLE_TEST.with_name(name))

    def files(self, *patterns):
        return sorted(str(path.relative_to(self.folder)) for each in patterns for path in self.folder.glob(each))

    def check(self, name, *arguments, more_path=(), **env):
        """Runs the check's own Python. The checkers that exit with 0 regardless print what they find."""
        path = ":".join(map(str, [self.libraries, *more_path]))
        env = runner.environment(ANSIBLE_COLLECTIONS_PATH=self.root, PYTHONPATH=path, **env)
        return runner.run([python_for(name), *arguments], self.folder, env, seconds=None)

    def passes(self, name, *arguments, **env):
        done = self.check(name, *arguments, **env)
        assert (done.returncode, done.stdout) == (0, ""), done.stdout


def ignored(entry):
    """The files that the ignore list of this ansible-core has with that entry."""
    lines = (ROOT / "tests/sanity" / "ignore-{}.{}.txt".format(*ansible_version.split("."))).read_text().splitlines()
    return {path for path, rule, *_ in map(str.split, lines) if rule == entry}


def python_for(check):
    lines = (ANSIBLE_TEST / f"_data/requirements/sanity.{check}.txt").read_text().splitlines()
    return tools.pip_install([line for line in lines if not line.startswith("#")]) / "python"


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanity")
    installed = Collection(install(build(folder), folder / "collections"))
    shutil.copytree(ROOT / "tests/sanity", installed.folder / "tests/sanity")  # Not shipped: Galaxy warns of them.
    return installed


def test_the_checks_that_download_nothing_pass(collection):
    flags = ["--python", "{}.{}".format(*sys.version_info), *(f"--skip-test={name}" for name in RUN_DIRECTLY)]
    assert call(BIN / "ansible-test", "sanity", *flags, cwd=collection.folder).count("Running sanity test") == 16


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["modules", "lookup"])
def test_validate_modules(collection, tmp_path, kind):
    plugins, report = collection.files(f"plugins/{kind}/*.py"), tmp_path / "report.json"
    flags = ["--format", "json", "--arg-spec", "--collection", "ansible_collections/bringup/operators"]
    flags += ["--collection-version", collection.version, "--plugin-type", kind.removesuffix("s"), "--output", report]
    done = collection.check("validate-modules", CHECKERS / "validate-modules/validate.py", *flags, *plugins)
    assert done.returncode in (0, 3), done.stdout
    reports = json.loads(report.read_text())
    found = [
        f"{path}: {problem['code']}: {problem['msg']}"
        for path, problems in reports.items()
        for problem in (*problems["errors"], *problems["warnings"])
        if problem["code"] != "missing-module-utils-basic-import"  # A warning. Modules import it through _ansible.
    ]
    assert not found, "\n".join(found)
    assert sorted(reports) == (plugins if kind == "modules" else []), "each module has that warning, if it was read"


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["module", "lookup", "filter"])
def test_ansible_doc(collection, kind):
    def ansible_doc(*words):
        return call(BIN / "ansible-doc", "-t", kind, *words, ANSIBLE_COLLECTIONS_PATH=collection.root)

    names = json.loads(ansible_doc("--list", "--json", "bringup.operators"))  # A warning would spoil the JSON.
    assert json.loads(ansible_doc("--json", *names)).keys() == names.keys() != set()
    assert "[WARNING]" not in ansible_doc(*names)


@pytest.mark.soak
def test_changelog(collection):
    """ansible-test reads only fragments, of which there are none. So the changelog itself is linted too."""
    collection.passes("changelog", CHECKERS / "code-smell/changelog.py", "changelogs/config.yaml")
    collection.passes("changelog", "-m", "antsibull_changelog", "lint-changelog-yaml", "changelogs/changelog.yaml")


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["module", "plugin"])
def test_import(collection, tmp_path, kind):
    """Each file can be imported without urllib3 and PyYAML, so that a task can say which library is missing."""
    remote = collection.files("plugins/modules/*.py", "plugins/module_utils/**/*.py")
    paths = remote if kind == "module" else sorted(set(collection.files("plugins/**/*.py")) - set(remote))
    done = collection.check(
        "import" if kind == "module" else "import.plugin",
        *(["-S"] if kind == "module" else []),  # A module gets the standard library alone.
        ANSIBLE_TEST / "_util/target/sanity/import/importer.py",
        *paths,
        SANITY_TEMP_PATH=tmp_path,
        SANITY_IMPORTER_TYPE=kind,
        SANITY_COLLECTION_FULL_NAME="bringup.operators",
        SANITY_EXTERNAL_PYTHON=python_for("import"),
        SANITY_YAML_TO_JSON=ANSIBLE_TEST / "_util/controller/tools/yaml_to_json.py",
    )
    assert done.returncode in (0, 10), done.stdout
    # On the controller, plugin_utils/bytecode.py adds a finder on purpose.
    found = [line for line in done.stdout.splitlines() if kind == "module" or ": metapath: " not in line]
    assert not found, "\n".join(found)


@pytest.mark.soak
def test_pep8(collection):
    lines = (CHECKERS / "pep8/current-ignore.txt").read_text().splitlines()
    ignored = ",".join(code for line in lines if (code := line.partition("#")[0].strip()))
    flags = ["--max-line-length", "160", "--config", "/dev/null", "--ignore", ignored]
    collection.passes("pep8", "-m", "pycodestyle", *flags, *collection.files("**/*.py"))


@pytest.mark.soak
def test_pylint(collection, tmp_path):
    plugins = CHECKERS / "pylint/plugins"
    flags = ["--rcfile", CHECKERS / "pylint/config/collection.cfg", "--py-version", "3.9", "-f", "json"]
    flags += ["--load-plugins", ",".join(path.stem for path in plugins.glob("[!_]*.py"))]
    flags += ["--collection-name", "bringup.operators", "--collection-version", collection.version]
    flags += ["--collection-path", collection.folder]
    folders = {
        f"ANSIBLE_TEST_{kind.upper()}_PATH": f"{collection.folder}/plugins/{kind}/"
        for kind in ("modules", "module_utils")
    }
    words = ["-m", "pylint", *flags, *collection.files("**/*.py")]
    done = collection.check("pylint", *words, more_path=[plugins, collection.root], PYLINTHOME=tmp_path, **folders)
    messages = json.loads(done.stdout)
    exact_types = {each["path"] for each in messages if each["symbol"] == "unidiomatic-typecheck"}
    assert ignored("pylint:unidiomatic-typecheck") <= exact_types, "ansible-test refuses an entry that is not needed"
    found = [
        "{path}:{line}: {symbol}: {message}".format_map(each)
        for each in messages
        if each["path"] not in ignored(f"pylint:{each['symbol']}")
    ]
    assert not found, "\n".join(found)


@pytest.mark.soak
def test_runtime_metadata(collection):
    collection.passes("runtime-metadata", CHECKERS / "code-smell/runtime-metadata.py", "meta/runtime.yml")


@pytest.mark.soak
def test_yamllint(collection):
    paths = collection.files("**/*.yml", "**/*.yaml", "plugins/*/*.py")
    paths = sorted(set(paths) - ignored("yamllint!skip"))
    done = collection.check("yamllint", CHECKERS / "yamllint/yamllinter.py", *paths)
    assert done.returncode == 0, done.stdout
    found = [f"{each['path']}:{each['line']}: {each['message']}" for each in json.loads(done.stdout)["messages"]]
    assert not found, "\n".join(found)
