"""Catalogs and bundles in images, `.indexignore`, releases, and manifests in YAML."""

import base64
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._base.kinds import CATALOG
from plugins.module_utils._olm.catalogs.bundle_images import read_bundle
from plugins.module_utils._olm.catalogs.catalog_files import read_catalogs
from plugins.module_utils._olm.catalogs.index_ignore import kept
from plugins.module_utils._olm.catalogs.packages import Channel
from plugins.module_utils._olm.resolver.graphs import V1Graph
from tests.support.file_catalogs import package, write_catalog
from tests.support.images import reader, registry

CSV = {"apiVersion": "v1alpha1", "kind": "ClusterServiceVersion", "metadata": {"name": "a"}, "spec": {"version": "1"}}
PATHS = ["README.md", "a/c.json", "a/objects/o.json", "b/c.yaml", "objects"]


@pytest.mark.parametrize(
    ("patterns", "ignored"),
    [
        ("\ufeff  *.md \r\n# *.json\r\n\r\n/\r\n", ["README.md"]),
        ("**/*\n!*.json\n!*.yaml\n**/objects/*.json", ["README.md", "a/objects/o.json", "objects"]),
        ("objects", ["a/objects/o.json", "objects"]),
        ("[z-a]*", []),
        ("objects/", ["a/objects/o.json"]),
        ("/objects\n/c.json\nobjects/o.json", ["objects"]),
        ("a/**\n!a/c.json", ["a/objects/o.json"]),
        ("*/c.*", ["a/c.json", "b/c.yaml"]),
        ("[^a]/c.????\nREADME\\.md\n\\*\na/**.json", ["README.md", "b/c.yaml"]),
        ("**/" * 200 + "x\n" + "*?" * 200 + "x", []),
    ],
)
def test_indexignore_leaves_out_what_opm_does(patterns, ignored):
    assert sorted(set(PATHS) - set(kept(PATHS, {".indexignore": patterns.encode()}))) == ignored


def text_of(name):
    return yaml.safe_dump_all(package(name, {"stable": ["1.0.0"]})).encode()


def test_a_folder_and_an_image_give_the_same_catalog(tmp_path):
    files = {
        ".indexignore": b"*.md\nobjects/\nb",
        "README.md": b"# No catalog\ntext",
        "a/catalog.yaml": text_of("a"),
        "a/objects/csv.json": json.dumps(CSV).encode(),
        "b/.indexignore": b"!/catalog.yaml",
        "b/catalog.yaml": text_of("b"),
        "b/old.yaml": text_of("b"),
    }
    for name, data in files.items():
        (tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "folder" / name).write_bytes(data)
    with registry() as served:
        in_image = {f"configs/{name}": data for name, data in {**files, "empty": b""}.items()}
        sources = [str(tmp_path / "folder"), f"docker://{served.push(in_image, {'tmp/cache/x': b'x'})}"]
        found = read_catalogs(sources, None, images=reader(tmp_path))
        assert [(source, catalog.names) for source, catalog in found] == [(each, {"a", "b"}) for each in sources]

        sqlite = {"operators.operatorframework.io.index.database.v1": "/index.db"}
        for layers, how, words in [
            ([in_image, {"configs/.wh..indexignore": b""}], {}, "file /configs/README.md, line 2"),
            ([in_image], {"labels": {}}, "is no catalog"),
            ([in_image], {"labels": sqlite}, "SQLite"),
            ([{"other": b""}], {}, "has no olm.package"),
        ]:
            with pytest.raises(BringupError, match=words):
                read_catalogs(f"docker://{served.push(*layers, **how)}", None, images=reader(tmp_path))


def test_a_bundle_has_the_objects_in_its_manifests_folder(tmp_path):
    files = {
        "manifests/csv.yaml": b"kind: Old\n" + yaml.safe_dump(CSV).encode(),
        "manifests/role": b'{"kind": "Role"}',
        "manifests/.hidden": b"x",
        "manifests/deeper/x.yaml": b"x",
        "metadata/annotations.yaml": b"annotations: {}",
    }
    with registry() as served:
        bundle = read_bundle(served.push(files, labels={}), reader(tmp_path))
        assert bundle == (served.tags["v1"], [CSV, {"kind": "Role"}])
        for upper, words in [({"manifests/.wh.csv.yaml": b""}, "no bundle"), ({"manifests/x": b"[1]"}, "/manifests/x")]:
            with pytest.raises(BringupError, match=words) as caught:
                read_bundle(served.push(files, upper), reader(tmp_path))
            assert caught.value.reason is Reason.REGISTRY_UNREADABLE


def test_a_bundle_object_may_be_yaml(tmp_path):
    listed = {"type": "olm.bundle.object", "value": {"data": base64.b64encode(yaml.safe_dump(CSV).encode()).decode()}}
    file = write_catalog(tmp_path / "c.json", package("a", {"stable": ["1.0.0"]}, properties={"1.0.0": [listed]}))
    bundle = read_catalogs(file, None)[0][1].package("a").bundles["a.v1.0.0"]
    assert (bundle.manifests(), bundle.description()["version"]) == ([CSV], "1")


def test_releases_order_the_builds_of_a_version(tmp_path):
    builds = {"a.v1.0.0": "", "a-v1.0.0-2": "2", "a-v1.0.0-10": "10", "a.v1.1.0": ""}
    entries = [{"name": name, "skipRange": "<=1.0.0"} for name in reversed(builds)]
    blobs = [
        {"schema": "olm.package", "name": "a"},
        {"schema": "olm.channel", "package": "a", "name": "s", "entries": entries},
    ]
    versions = {name: name[3:8] for name in builds}
    for name, release in builds.items():
        identity = {"type": "olm.package", "value": {"version": versions[name], "release": release}}
        blobs.append({"schema": "olm.bundle", "package": "a", "name": name, "properties": [identity]})
    graph = read_catalogs(write_catalog(tmp_path / "c.json", blobs), None)[0][1].package("a")
    listed = [{"name": name, "version": versions[name]} for name in reversed(builds)]
    served = Channel.of(
        {"name": "s", "currentCSV": "a.v1.1.0", "currentCSVDesc": {"version": "1.1.0"}, "entries": listed}
    )
    for channel in (graph.as_catalog_package(CATALOG.ref("c")).channels["s"], served):
        assert [bundle.csv for bundle in channel.bundles] == list(builds)
        assert channel.find("1.0.0").csv == "a-v1.0.0-10"
        assert channel.precedes(*channel.bundles[1:3])
    assert V1Graph(graph, ["s"]).choice(None, "1.0.0").csv == "a-v1.0.0-10"
    assert V1Graph(graph, ["s"]).choice(served.bundles[1], "1.0.0").csv == "a-v1.0.0-10"
    assert graph.pinned("1.0.0", ["s"]).name == "a-v1.0.0-10"
    assert graph.pinned("1.0.0", ["s"], "a-v1.0.0-2").name == "a-v1.0.0-2"
    graph.channels["older"] = graph.channels["s"][2:]
    assert graph.pinned("1.0.0", ["older"]).name == "a-v1.0.0-2"


def with_object(name, data):
    listed = {"type": "olm.bundle.object", "value": {"data": data}}
    return package(name, {"stable": ["1.0.0"]}, properties={"1.0.0": [listed]})


def as_json(*blobs):
    return "\n".join(map(json.dumps, blobs)).encode()


def test_an_image_is_parsed_once_and_a_damaged_index_is_made_again(tmp_path):
    good, twice = with_object("a", base64.b64encode(json.dumps(CSV).encode()).decode()), with_object("twice", "")
    content = as_json(*twice, *good, *with_object("damaged", "x"), twice[0])
    cache = tmp_path / ".cache/bringup-operators/images"

    def read(image, wanted, **how):
        return read_catalogs(f"docker://{image}", wanted, images=reader(tmp_path), **how)[0][1]

    def assert_right(image):
        catalog = read(image, ["a", "absent"])
        assert catalog.names == {"a", "damaged", "twice"}
        assert catalog.package("a").bundles["a.v1.0.0"].manifests() == [CSV]
        assert catalog.package("damaged") is catalog.package("absent") is None

    with registry() as served:
        image = served.push({"configs/c.json": content})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(assert_right, [image] * 4))
        assert len(served.downloads()) == 2  # The config and the layer.
        (index,) = (path for path in cache.iterdir() if b'"places"' in path.read_bytes())
        (layer,) = (path for path in cache.iterdir() if zipfile.is_zipfile(path))
        whole = index.read_bytes()
        for damaged in (b"", whole[:-1], whole[: len(whole) // 2], whole.replace(b'"a"', b'"b"'), whole + b"\0"):
            index.write_bytes(damaged)
            index.with_suffix(".partial").write_bytes(whole[:50])
            assert_right(image)
            assert index.read_bytes() == whole

        layer.unlink()
        renamed = served.tag({"digest": served.tags["v1"]}, "other/name:v2")
        assert_right(renamed)
        assert read(image, ["damaged"], with_manifests=False).package("damaged").bundles
        for wanted, words in [("damaged", "line 9: an olm.bundle.object"), ("twice", "line 1 and in .*, line 10")]:
            with pytest.raises(BringupError, match=f"{renamed}, file /configs/c.json, {words}"):
                read(renamed, [wanted])
        assert len(served.downloads()) == 2

        assert read(served.push({"configs/c.json": as_json(*good)}), None).names == {"a"}
