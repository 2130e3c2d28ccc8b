"""crd_install: CRDs whose versions differ, with a conversion webhook that renames v1's `size` to v2's `replicas`."""

import pytest

from sandbox.home import free_ports
from tests.support.objects import NUMBER, crd, fields, version
from tests.support.runner import task
from tests.support.servers import ca_bundle, conversion_webhook
from tests.support.storage import create_widgets, stored

COUNT = 5
FIELDS = {"v1": "size", "v2": "replicas"}


def rename(widget, api_version):
    (value,) = widget["spec"].values()
    return {**widget, "spec": {FIELDS[api_version.rpartition("/")[2]]: value}}


class Widgets:
    def __init__(self, cluster, group):
        self.cluster, self.group, (self.port,) = cluster, group, free_ports(1)

    def webhook(self):
        return conversion_webhook(self.cluster, rename, self.port)

    def crd(self, *names, storage, webhook):
        client = {"url": f"https://127.0.0.1:{self.port}", "caBundle": ca_bundle(self.cluster)}
        conversion = {"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}}
        versions = [version(name, fields(**{FIELDS[name]: NUMBER}), storage=name == storage) for name in names]
        return crd(self.group, versions=versions, **({"conversion": conversion} if webhook else {}))

    def are_stored_as(self, name):
        found = [(each["apiVersion"], each["spec"]) for each in stored(self.cluster, self.group)]
        return found == [(f"{self.group}/{name}", {FIELDS[name]: number}) for number in range(COUNT)]


@pytest.fixture
def widgets(cluster, group):
    own = Widgets(cluster, group)
    cluster.apply(own.crd("v1", storage="v1", webhook=False))
    create_widgets(cluster, group, COUNT, lambda number: {"size": number})
    yield own
    # A CRD with a dead webhook would hold up the deletion of every namespace in the shared cluster.
    with own.webhook():
        cluster.delete("crd", f"widgets.{group}")


def test_a_migration_keeps_the_webhook_until_each_object_is_converted(cluster, widgets, tmp_path):
    only_v2 = {"definition": widgets.crd("v2", storage="v2", webhook=False), "migrate_stored_versions": True}
    with widgets.webhook():
        cluster.run("crd_install", definition=widgets.crd("v1", "v2", storage="v1", webhook=True)).ok()
        (result,) = cluster.play(tmp_path, [task("crd_install", **only_v2)]).ok().results
    assert widgets.are_stored_as("v2")
    assert any("conversion webhook" in text for text in result.unverified)
    assert cluster.get("crd", f"widgets.{widgets.group}")["spec"]["conversion"] == {"strategy": "None"}
    with cluster.no_writes():
        assert not cluster.run("crd_install", **only_v2).ok().changed


@pytest.mark.parametrize("storage", ["v1", "v2"])
def test_dropping_a_webhook_that_stored_objects_need_is_data_loss(cluster, widgets, storage):
    without = widgets.crd("v1", "v2", storage="v2", webhook=False)
    with widgets.webhook():
        cluster.run("crd_install", definition=widgets.crd("v1", "v2", storage=storage, webhook=True)).ok()
        with cluster.no_writes():
            cluster.run("crd_install", definition=without).failed_with(
                "DataLoss", f"{COUNT} objects", "spec.size", "conversion webhook", "migrate_stored_versions"
            )
        cluster.run("crd_install", definition=without, migrate_stored_versions=True).ok()
    assert widgets.are_stored_as("v2")


def test_a_migration_names_a_webhook_that_is_down_and_the_next_run_finishes_it(cluster, widgets):
    both = {"definition": widgets.crd("v1", "v2", storage="v2", webhook=True), "migrate_stored_versions": True}
    cluster.run("crd_install", wait_timeout=10, **both).failed_with("WebhookUnreachable", str(widgets.port))
    assert widgets.are_stored_as("v1")
    assert "v1" in cluster.get("crd", f"widgets.{widgets.group}")["status"]["storedVersions"]
    with widgets.webhook():
        cluster.run("crd_install", **both).ok()
    assert widgets.are_stored_as("v2")


def test_a_check_that_needs_a_dead_webhook_fails_unless_told_to_go_ahead(cluster, widgets):
    both = widgets.crd("v1", "v2", storage="v1", webhook=True)
    cluster.apply(both)
    both["spec"]["versions"][1] = version("v2", fields(other=NUMBER), storage=False)
    with cluster.no_writes():
        cluster.run("crd_install", definition=both).failed_with("WebhookUnreachable", "allow_data_loss")
    result = cluster.run("crd_install", definition=both, allow_data_loss=True).ok()
    assert result.changed
    assert any("could not be checked" in text for text in result.unverified)
    assert "touch no live object" not in result.warned


def test_a_stored_version_that_is_not_served_is_named_as_not_checked(cluster, widgets):
    before, after = (widgets.crd("v1", "v2", storage="v2", webhook=webhook) for webhook in (True, False))
    for definition in (before, after):
        definition["spec"]["versions"][0]["served"] = False
    cluster.run("crd_install", definition=before).ok()
    warned = cluster.run("crd_install", definition=after, check=True).ok().warned
    assert "stores v1 and does not serve it, so objects in it were not checked" in warned
    assert "touch no live object" not in warned
