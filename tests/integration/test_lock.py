"""cluster_lock, and the playbooks that keep to its file."""

import hashlib
import json

import pytest
import yaml

from tests.support import charts
from tests.support.charts import PASSWORD, USERNAME, Releases
from tests.support.objects import NUMBER, TEXT, fields, obj
from tests.support.plans import RED_WIDGET, has
from tests.support.runner import write_yaml
from tests.support.servers import file_server

pytestmark = pytest.mark.by_image


class Platform:
    """A folder with variables and a lock file, whose hosts are all the one cluster."""

    def __init__(self, cluster, folder, env=None):
        self.cluster, self.folder, self.env = cluster, folder, env
        self.path = folder / "platform.lock.yml"

    def declare(self, hosts=None, **variables):
        shared = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
        shared.update({f"bringup_{name}": value for name, value in variables.items()}, bringup_lock_path=self.path.name)
        write_yaml(self.folder / "hosts.yml", {"clusters": {"vars": shared, "hosts": hosts or {"localhost": {}}}})

    def play(self, playbook, *flags):
        return self.cluster.playbook(
            f"bringup.operators.{playbook}", self.folder, "-i", "hosts.yml", *flags, env=self.env
        )

    def lock(self, *flags):
        with self.cluster.no_writes():
            return self.play("cluster_lock", *flags).ok()

    @property
    def locked(self):
        return yaml.safe_load(self.path.read_text())


def proposed(shop, *items, lock=None, **options):
    """The first item's entry, as one cluster proposes it, and the result."""
    given = {"state": "locked", "items": list(items), "registry": shop.registry, "lock": lock or {"format": 1}}
    result = shop.run("operator_stack", **{**given, **options}).ok()
    return result.lock_entries[items[-1]["name"]][0]["entry"], result


def lock_of(*operators):
    return {"format": 1, "operators": list(operators)}


def versions_in(entry):
    return [entry["version"], *(each["version"] for each in entry.get("dependencies", []))]


@pytest.mark.long
def test_an_empty_cluster_gets_what_was_locked_though_its_catalog_has_moved_on(shop, cluster, name, tmp_path):
    base, platform = f"{name}-base", Platform(cluster, tmp_path)
    first = {"version": "1.0.0", "requires": {base: "<2.0.0"}}

    def declare(*versions, of_base):
        image = shop.image(*versions, also=[shop.describe(*of_base, package=base)], tag=str(len(versions)))
        catalogs = [{"name": name, "image": image}]
        platform.declare(catalogs=catalogs, operators=[shop.options(state="latest")], registry=shop.registry)
        return image

    declare(first, of_base=["1.0.0"])
    assert "locks 1 item" in platform.lock().output
    (entry,) = platform.locked["operators"]
    assert (entry["name"], entry["channel"], versions_in(entry)) == (shop.package, "stable", ["1.0.0", "1.0.0"])
    assert entry["digest"].startswith("sha256:")
    assert entry["digest"] != entry["dependencies"][0]["digest"]

    written = platform.path.read_bytes()
    newer_image = declare(
        first, {"version": "2.0.0", "requires": {base: ">=2.0.0"}}, of_base=["1.0.0", "1.1.0", "2.0.0", "2.1.0"]
    )
    catalog = {"name": "catalog", "olm_catalog": {"name": name, "image": newer_image}}
    with_version, _result = proposed(
        shop,
        catalog,
        shop.item(version="2.0.0"),
        lock=lock_of({**entry, "dependencies": [{"name": base, "version": "2.0.0"}]}),
    )
    assert versions_in(with_version) == ["2.0.0", "2.0.0"]
    without_base = {"lock": lock_of({**entry, "dependencies": []}), "registry": shop.registry}
    with cluster.no_writes():
        refused = shop.run("operator_stack", items=[catalog, shop.item()], **without_base)
    refused.failed_with("LockMismatch", f"no entry for {base}, which {shop.package} 1.0.0 requires")
    up = platform.play("cluster_up").ok().stack()
    assert set(shop.running()) == {shop.csv("1.0.0"), shop.csv("1.0.0", base)}
    assert [up.row(each).version for each in (shop.package, base)] == ["1.0.0", "1.0.0"]
    assert not platform.lock().changed
    assert platform.path.read_bytes() == written

    only_base, _result = proposed(shop, shop.item(state="latest"), lock=platform.locked, update=[base])
    assert versions_in(only_base) == ["1.0.0", "1.1.0"]
    beside_its_item, _result = proposed(shop, shop.item(name=base), shop.item(), only=[shop.package])
    assert versions_in(beside_its_item) == ["1.0.0"]
    moved = platform.lock("-e", f"bringup_update={shop.package}")
    assert versions_in(platform.locked["operators"][0]) == ["2.0.0", "2.0.0"]
    assert f"{shop.package}: 1.0.0 (sha256:" in moved.output, moved.output

    given = {"lock": platform.locked, "registry": shop.registry}
    assert [row["status"] for row in shop.stack({"state": "latest"}, **given).ok().report] == ["changed", "changed"]
    assert set(shop.running()) == {shop.csv("2.0.0"), shop.csv("2.0.0", base)}
    with cluster.no_writes():
        assert "Reading the catalog" not in shop.stack({"state": "latest"}, **given).ok().said

    # The record keeps an item that has left the variables, though the lock file now pins it as a dependency.
    named = {"name": name, "record_namespace": shop.namespace}
    shop.stack({"version": "2.0.0"}, {"name": base, "version": "2.0.0"}, **named).ok()
    shop.stack({"state": "latest"}, **given, **named).ok()
    assert shop.stack({"version": "2.0.0"}, state="inspected", **named).ok().row(base).status == "dropped"


@pytest.mark.parametrize("api", ["v0", "v1"])
def test_a_locked_operator_moves_only_as_far_as_it_can_and_gets_the_crd_check(v1_shop, cluster, api):
    shop, options = v1_shop, {"olm_api": api, "source": v1_shop.name}
    shop.offer(
        {"version": "1.0.0", "spec_schema": fields(size=NUMBER, colour=TEXT)},
        {"version": "2.0.0", "spec_schema": fields(size=NUMBER)},
        {"version": "3.0.0", "channels": ["fast"]},
        apis=[api],
    )
    shop.operator(version="1.0.0", resources=RED_WIDGET, **options).ok()
    following = {**options, "approval": "Automatic"}
    entry, result = proposed(shop, shop.item(**following))
    assert (entry["version"], entry["declared"], result.not_checked) == ("1.0.0", {"source": shop.name}, [])
    newer, _result = proposed(shop, shop.item(**following), lock=lock_of(entry), update=["*"])
    assert (newer["version"], newer["channel"]) == ("2.0.0", "stable")

    def run(*entries, **more):
        return shop.stack(following, **{"lock": lock_of(*entries), "registry": shop.registry, **more})

    other = {**newer, "digest": entry["digest"]}
    with cluster.no_writes():
        run(other).failed_with("LockMismatch", newer["digest"], entry["digest"], "bringup_update")
        assert has(run(other, state="planned").ok().row(shop.package).plan["blockers"], newer["digest"])
        run().failed_with("LockMismatch", f"has no entry for {shop.package}")
        shop.stack({**options, "version": "1.0.0"}, lock=lock_of(newer)).failed_with("LockMismatch", "version 2.0.0")
        if api == "v0":  # OLM v1 has its catalog on the cluster.
            untrusted = run(newer, registry={}, env={"BRINGUP_IMAGE_CACHE": shop.folder / "empty"})
            untrusted.failed_with("RegistryUnreadable", "could not be compared with its locked digest")
        if api == "v0":  # A migration installs the version that runs anew.
            moving = {**options, "olm_api": "v1", "migrate": True}
            catalog = {"name": shop.name, "olm_api": "v1", "image": shop.image("1.0.0", tag="rebuilt")}
            items = [{"name": "catalog", "olm_catalog": catalog}, shop.item(**moving)]
            migration = shop.run("operator_stack", items=items, lock=lock_of(entry), registry=shop.registry)
            migration.failed_with("LockMismatch", entry["digest"])
    run(newer).failed_with("DataLoss", "spec.colour")
    assert run(entry).ok().row(shop.package).version == "1.0.0"


@pytest.mark.olm("v0", "v1")
def test_a_bundle_whose_tag_has_moved_fails_before_its_catalog_is_added(shop, cluster, name):
    image = shop.image("1.0.0", tag="only", bundle_tags=True)
    items = [{"name": "catalog", "olm_catalog": {"name": name, "image": image}}, shop.item()]
    entry, _result = proposed(shop, *items)
    shop.image({"version": "1.0.0", "annotations": {"rebuilt": "yes"}}, tag="only", bundle_tags=True)
    with cluster.no_writes():
        failed = shop.run("operator_stack", items=items, lock=lock_of(entry), registry=shop.registry)
    failed.failed_with("LockMismatch", f"The bundle of {shop.package} 1.0.0", entry["digest"])

    # That a catalog of a lower priority has the locked bundle is no help.
    rebuilt, as_locked = image, shop.image("1.0.0", tag="as-locked")
    ranked = [
        {"name": each, "olm_catalog": {"name": each, "olm_api": "v1", "image": of_it, "priority": priority}}
        for each, of_it, priority in [(f"{name}-low", as_locked, 900), (f"{name}-high", rebuilt, 901)]
    ]
    given = {"items": [*ranked, shop.item(olm_api="v1")], "registry": shop.registry}
    of_low, _result = proposed(shop, {**items[0], "olm_catalog": {"name": name, "image": as_locked}}, shop.item())
    with cluster.no_writes():
        shop.run("operator_stack", lock=lock_of(of_low), **given).failed_with("LockMismatch", of_low["digest"])

    kept, result = proposed(shop, *items, lock=lock_of(entry))
    assert kept == entry
    assert f"no longer has its locked digest. To accept that, name {shop.package} in" in result.warned
    accepted, _result = proposed(shop, *items, lock=lock_of(entry), update=[shop.package])
    assert accepted["digest"] in failed.msg
    assert accepted["digest"] != entry["digest"]

    misspelt = [items[0], shop.item(name=f"{name}-po")]
    given = {"state": "locked", "registry": shop.registry}
    shop.run("operator_stack", items=misspelt, **given).failed_with("PackageNotFound", f"{name}-po")
    blind = {**given, "registry": {"enabled": False}}
    shop.run("operator_stack", items=items, **blind).failed_with("CatalogUnavailable", "was not read")
    shop.run("operator_stack", items=[items[0], shop.item(version="1.0.1")], **given).failed_with("VersionNotFound")


@pytest.mark.long
def test_charts_and_urls_of_hosts_that_differ_share_one_file(cluster, name, tmp_path):
    release, site = Releases(cluster, name, tmp_path), tmp_path / "site"
    platform = Platform(cluster, tmp_path, {**release.env, "SSL_CERT_FILE": cluster.ca})

    def publish(*versions):
        archives = release.package(site, *versions)
        release.helm("repo", "index", site)
        return {each.stem: f"sha256:{hashlib.sha256(each.read_bytes()).hexdigest()}" for each in archives}

    def locked_charts():
        return [
            (each["declared"].get("version"), each["version"], each["digest"]) for each in platform.locked["charts"]
        ]

    digests = publish("1.0.0", "2.0.0")
    files = {"/settings.yaml": yaml.safe_dump(obj("v1", "ConfigMap", "from-url", name, data={"a": "1"})).encode()}
    with charts.repository(site, cluster.home.pki) as repository, file_server(cluster, files) as server:
        login = {"repo_username": USERNAME, "repo_password": PASSWORD, "repo_ca_cert": cluster.ca}
        deploy = {"name": name, "namespace": name, "src": [f"{server.url}/settings.yaml?token=hunter2hunter2"]}
        platform.declare(
            {"dev": {}, "prod": {"bringup_overrides": {"charts": [{"name": name, "version": "1.x"}]}}},
            charts=[release.args(chart="shop", repo=repository.url, **login)],
            items=[{"name": "settings", "operator_deploy": deploy}],
        )
        platform.lock()
        assert locked_charts() == [(None, "2.0.0", digests["shop-2.0.0"]), ("1.x", "1.0.0", digests["shop-1.0.0"])]
        assert [each["name"] for each in platform.locked["urls"]] == [f"{server.url}/settings.yaml"]
        assert not [word for word in (PASSWORD, "hunter2") if word in platform.path.read_text()]

        digests = publish("1.1.0", "2.1.0")
        assert platform.play("cluster_up", "-l", "prod").ok().stack("prod").row(name).version == "1.0.0"
        platform.lock("-l", "prod", "-e", f"bringup_update={name}")
        assert locked_charts() == [(None, "2.0.0", digests["shop-2.0.0"]), ("1.x", "1.1.0", digests["shop-1.1.0"])]

        files["/settings.yaml"] += b"# Edited.\n"
        release.helm("package", release.write({"templates/NOTES.txt": "New."}, version="1.1.0"), "--destination", site)
        release.helm("repo", "index", site)
        checked = platform.play("cluster_check", "-l", "prod")
        assert checked.code
        assert checked.output.count("but the lock file has") >= 2, checked.output
        with cluster.no_writes():
            platform.play("cluster_up", "-l", "prod").stack("prod").failed_with("LockMismatch", "settings.yaml")


@pytest.mark.soak
def test_a_locked_dependency_changes_neither_the_order_nor_the_namespace_of_its_operator(shop, cluster, name):
    base = f"{name}-base"
    metadata = {"name": shop.namespace, "labels": {"tier": "infra"}}
    annotations = {"operatorframework.io/suggested-namespace-template": json.dumps({"metadata": metadata})}
    first = {"version": "1.0.0", "requires": {base: "<2.0.0"}, "annotations": annotations}
    shop.offer(first, also=[shop.describe("1.0.0", "1.1.0", package=base)])
    unrelated = {"name": f"{name}-more", "image": shop.image("1.0.0", package=f"{name}-other", tag="more")}
    entry = {"name": shop.package, "declared": {"source": name}, "version": "1.0.0"}
    lock = lock_of({**entry, "dependencies": [{"name": base, "version": "1.0.0"}]})
    items = [{"name": "catalog", "olm_catalog": unrelated}, shop.item(source=name)]
    shop.run("operator_stack", items=items, lock=lock, registry=shop.registry).ok()
    assert set(shop.running()) == {shop.csv("1.0.0"), shop.csv("1.0.0", base)}
    assert cluster.get("namespace", shop.namespace)["metadata"]["labels"]["tier"] == "infra"


@pytest.mark.soak
def test_an_older_file_takes_an_operator_back_before_its_dependency(shop, name):
    base = f"{name}-base"
    versions = [{"version": each, "requires": {base: f">={each}"}} for each in ("1.0.0", "2.0.0")]
    shop.offer(*versions, also=[shop.describe("1.0.0", "2.0.0", package=base)])

    def run(version, of_base, **more):
        entry = {"name": shop.package, "version": version, "dependencies": [{"name": base, "version": of_base}]}
        return shop.stack({"allow_downgrade": True}, lock=lock_of(entry), registry=shop.registry, **more)

    run("2.0.0", "2.0.0").ok()
    run("2.0.0", "1.0.0").failed_with("StillNeeded", 'range ">=2.0.0"')
    plan = run("1.0.0", "1.0.0", state="planned").ok().row(base).plan
    assert (plan["action"], plan["blockers"]) == ("downgrade", [])
    run("1.0.0", "1.0.0").ok()
    assert set(shop.running()) == {shop.csv("1.0.0"), shop.csv("1.0.0", base)}


@pytest.mark.soak
def test_each_wave_gets_the_locked_version(shop, cluster, name, tmp_path):
    platform, hosts = Platform(cluster, tmp_path), {"dev": {}, "prod": {}}
    waves = [{"name": "canary", "hosts": "dev", "soak": 1}, {"name": "production", "hosts": "prod"}]
    operator = shop.options(namespace=name + "-{{ inventory_hostname }}", state="latest")

    def declare(*versions):
        catalog = {"name": name, "image": shop.image(*versions, install_modes=["OwnNamespace"], tag=versions[-1])}
        platform.declare(hosts, catalogs=[catalog], operators=[operator], waves=waves, registry=shop.registry)

    declare("1.0.0")
    platform.lock()
    declare("1.0.0", "2.0.0")
    assert "soaks for" in platform.play("cluster_up").ok().output
    for host in hosts:
        assert cluster.csvs(f"{name}-{host}") == {shop.csv("1.0.0"): "Succeeded"}
