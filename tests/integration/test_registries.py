"""Images from a real registry behind TLS and a login, with skopeo as the second opinion, and through the playbooks."""

import contextlib
import json
import random
import subprocess
import sys
import tarfile

import pytest
import yaml

from plugins.module_utils._base.errors import BringupError
from sandbox import pki, tools
from tests.integration.test_connection import REMOTE_CONNECTION
from tests.support import charts
from tests.support.file_catalogs import package, requires
from tests.support.images import PASSWORD, TOKEN, auth, auth_file, digest_of, files_of, reader, registry
from tests.support.objects import obj
from tests.support.runner import BIN, call, environment, run_playbook, write_yaml


def catalog_files(*packages):
    return {f"configs/{blobs[0]['name']}/catalog.yaml": yaml.safe_dump_all(blobs).encode() for blobs in packages}


def random_layers(draw):
    for _layer in range(4):
        names = [f"configs/{draw.choice('ab')}/{draw.choice(['', '', '.wh.'])}{draw.choice('xyz')}" for _ in range(4)]
        hiding = draw.choice([[], [], ["configs/a/.wh..wh..opq"], ["configs/.wh.b"]])
        yield {name: draw.randbytes(8) for name in (*names, *hiding)}


def unpacked(folder):
    """What skopeo has copied, laid together in the plainest way."""
    files = {}
    for layer in json.loads((folder / "manifest.json").read_text())["layers"]:
        with tarfile.open(folder / layer["digest"].removeprefix("sha256:")) as archive:
            added = {member.name: archive.extractfile(member).read() for member in archive}
        for name in (name for name in added if ".wh." in name):
            hidden = name.replace("/.wh..wh..opq", "").replace(".wh.", "")
            files = {path: data for path, data in files.items() if not f"{path}/".startswith(f"{hidden}/")}
        files.update((name, data) for name, data in added.items() if ".wh." not in name)
    return files


def test_a_real_registry_gives_us_what_it_gives_skopeo(tmp_path):
    program = tools.conda_install(tools.SKOPEO) / "skopeo"
    pki.create_authority(tmp_path / "pki")
    (tmp_path / "certs").mkdir()
    (tmp_path / "certs/ca.crt").write_bytes((tmp_path / "pki/ca.crt").read_bytes())
    (tmp_path / "registries.conf").touch()
    logins = tmp_path / "auth.json"

    def skopeo(*words, given=b""):
        env = environment(HOME=str(tmp_path), REGISTRY_AUTH_FILE=str(logins))
        command = [program, "--insecure-policy", "--registries-conf", tmp_path / "registries.conf", *words]
        done = subprocess.run(command, env=env, input=given, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with registry() as built, charts.registry(tmp_path / "pki") as real:
        host, trust = real.url.removeprefix("https://"), f"--cert-dir={tmp_path}/certs"
        skopeo("login", trust, "-u", charts.USERNAME, "--password-stdin", host, given=charts.PASSWORD.encode())
        options = {"ca_cert": f"{tmp_path}/certs/ca.crt", "auth_file": str(logins)}
        push = ("copy", "--all", "--src-tls-verify=false", "--dest-tls-verify=false")
        for seed, form in enumerate(["oci", "v2s2"] * 3):
            other = built.image({"configs/other": b"x"}, platform="linux/s390x")
            source = built.tag(built.index(other, built.image(*random_layers(random.Random(seed)))))
            skopeo(*push, f"--format={form}", f"docker://{source}", f"docker://{real.plain}/shop/index:{seed}")
            image, images = f"docker://{host}/shop/index:{seed}", reader(tmp_path, **options)
            copy = tmp_path / f"copy-{seed}"
            skopeo("--override-arch=amd64", "copy", f"--src-cert-dir={tmp_path}/certs", image, f"dir:{copy}")
            assert files_of(images, image) == unpacked(copy), seed
            assert images.digest(image) == digest_of(skopeo("inspect", "--raw", trust, image))
        assert images.tags(image) == json.loads(skopeo("list-tags", trust, image.rpartition(":")[0]))["Tags"]
        with pytest.raises(BringupError, match="asks for a login"):
            reader(tmp_path, ca_cert=options["ca_cert"]).digest(image)

        source = built.push({"configs/new": b"new"})
        zstd = ("--dest-compress-format=zstd", "--dest-force-compress-format")
        skopeo(*push, *zstd, f"docker://{source}", f"docker://{real.plain}/shop/zstd:1")
        is_named = pytest.raises(BringupError, match=r"zstd, which takes Python 3\.14")
        with is_named if sys.version_info < (3, 14) else contextlib.nullcontext():
            assert files_of(images, f"{host}/shop/zstd:1") == {"configs/new": b"new"}


def test_mirror_list_reads_the_declared_catalogs_once_for_all_hosts(tmp_path):
    app = package("app", {"stable": ["1.0.0"]}, properties={"1.0.0": [requires("db", "2.x")]})
    (tmp_path / "password").write_text("vault")
    with registry() as served:
        served.push(catalog_files(app), name="main:1")
        served.push(catalog_files(package("db", {"stable": ["2.0.0"]})), name="vendor:2")
        served.login = "token"
        logins = auth_file(tmp_path / "auth.json", served.host)
        call(BIN / "ansible-vault", "encrypt", "--vault-password-file", tmp_path / "password", logins)
        variables = {
            "bringup_registry": {"auth_file": "auth.json", "mirrors": {"registry.example.com": served.host}},
            "bringup_catalogs": [
                {"name": name, "image": f"registry.example.com/{name}:{tag}"}
                for name, tag in (("main", 1), ("vendor", 2), ("gone", 3))
            ],
            "bringup_operators": ["app"],
            "ansible_connection": "local",
        }
        given = [f"docker://registry.example.com/{image}" for image in ("main:1", "vendor:2")]
        hosts = {
            "found": {},
            "given": {"bringup_catalog_src": given, "bringup_catalogs": []},
            "lost": {"bringup_operators": [{"name": "app", "source": "gone"}]},
        }
        write_yaml(tmp_path / "hosts.yml", {"clusters": {"hosts": hosts, "vars": variables}})
        flags = ("-i", "hosts.yml", "--vault-password-file=password", "-vvv")
        play = run_playbook("bringup.operators.mirror_list", tmp_path, *flags, env={"KUBECONFIG": f"{tmp_path}/none"})
    for host in ("found", "given"):
        listed = yaml.safe_load((tmp_path / f"imageset-config-{host}.yaml").read_text())["mirror"]["operators"]
        assert [(f"docker://{each['catalog']}", each["packages"][0]["name"]) for each in listed] == [
            (given[0], "app"),
            (given[1], "db"),
        ]
    assert "The catalog gone was not read" in play.output
    assert play.failure("lost")["reason"] == "RegistryUnreadable"
    assert len(served.downloads()) == len(set(served.downloads())) == 3
    assert not any(secret in play.output for secret in (PASSWORD, TOKEN, auth()))


def mirror_set_crd(kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": "config.openshift.io", "scope": "Cluster", "names": names, "versions": versions}
    return obj(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{names['plural']}.config.openshift.io", spec=spec
    )


@pytest.mark.exclusive
def test_a_plan_follows_the_clusters_mirrors_and_takes_only_the_named_secret(shop, tmp_path):
    cluster, blobs = shop.cluster, package(shop.package, {"stable": ["1.0.0"]})
    cluster.namespace(shop.name)
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "bastion.py").write_text(REMOTE_CONNECTION)
    crds = [mirror_set_crd(kind) for kind in ("ImageDigestMirrorSet", "ImageTagMirrorSet")]
    with registry() as source, registry() as by_tag, registry() as by_digest:
        by_tag.push(catalog_files(blobs))
        by_digest.content, by_tag.login, by_digest.login = by_tag.content, "token", "basic"
        logins = json.dumps({"auths": {each.host: {"auth": auth()} for each in (by_tag, by_digest)}})
        images = [f"docker://{source.host}/shop/index{end}" for end in (":v1", f"@{by_tag.tags['v1']}")]

        def mirror_set(kind, field, mirror):
            rule = {"source": source.host, "mirrors": [mirror.host], "mirrorSourcePolicy": "NeverContactSource"}
            return obj("config.openshift.io/v1", kind, shop.name, spec={field: [rule]})

        def plan(**options):
            variables = {
                "bringup_catalog_src": images[::-1],
                "bringup_registry": options,
                "bringup_catalogs": [{"name": shop.name, "image": images[0].removeprefix("docker://")}],
                "bringup_operators": [{"name": shop.package, "source": shop.name}],
                "ansible_connection": "bastion" if options else "local",
            }
            flags = ("-e", f"@{write_yaml(tmp_path / 'cluster.yml', variables)}", "-vvv")
            if not options:
                cluster.playbook("bringup.operators.cluster_check", tmp_path, *flags).ok()
                assert not source.requests + by_tag.requests + by_digest.requests
            env = {"ANSIBLE_CONNECTION_PLUGINS": str(tmp_path / "plugins")}
            return cluster.playbook("bringup.operators.cluster_plan", tmp_path, *flags, env=env).ok().output

        try:
            cluster.apply(*crds)
            for crd in crds:
                cluster.await_served(crd)
            cluster.apply(
                obj("v1", "Secret", "pull", shop.name, stringData={".dockerconfigjson": logins}),
                mirror_set("ImageDigestMirrorSet", "imageDigestMirrors", by_digest),
                mirror_set("ImageTagMirrorSet", "imageTagMirrors", by_tag),
            )
            assert "asks for a login" in plan()
            missing = shop.stack({}, state="planned", catalog_src=images, registry={"pull_secret": "default/no-pull"})
            assert "`pull_secret` default/no-pull: there is no such Secret" in str(missing["warnings"])
            output = plan(pull_secret=f"{shop.name}/pull")
        finally:
            for crd in crds:
                cluster.delete("crd", crd["metadata"]["name"])
    assert f"{shop.package}.v1.0.0" in output
    assert not any(secret in output for secret in (PASSWORD, TOKEN, auth(), "asks for a login"))
    assert not source.requests
    assert len(by_digest.downloads()) == 2
    assert any(path.endswith("/v1") and TOKEN in login for path, login in by_tag.requests)


def test_mirror_list_finds_the_catalog_that_the_cluster_serves(shop, tmp_path):
    shop.by_image = True
    shop.offer("1.0.0", "1.1.0")
    image = shop.cluster.get("catalogsource", shop.name, "olm")["spec"]["image"]
    shop.image("1.0.0", "1.1.0", "2.0.0", tag=image.rpartition(":")[2])
    variables = {"bringup_registry": shop.registry, "bringup_operators": [{"name": shop.package, "source": shop.name}]}
    flags = ("-e", f"@{write_yaml(tmp_path / 'cluster.yml', variables)}")
    assert "has moved on" in shop.cluster.playbook("bringup.operators.mirror_list", tmp_path, *flags).ok().output
    text = (tmp_path / "imageset-config.yaml").read_text()
    assert yaml.safe_load(text)["mirror"]["operators"][0]["catalog"] == image
    assert "1.1.0" in text
    assert "2.0.0" not in text
