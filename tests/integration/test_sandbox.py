"""The sandbox's own commands."""

import contextlib
import ipaddress
import json
import ssl
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
import yaml

from sandbox import operator_controller, registry, samples
from sandbox.home import Home, free_ports, listening
from tests.support.cluster import eventually
from tests.support.objects import obj
from tests.support.runner import ROOT, run_playbook


def sandbox(*words):
    return subprocess.run(
        [sys.executable, "-m", "sandbox", *map(str, words)], cwd=ROOT, capture_output=True, text=True, check=False
    )


def processes_of(folder):
    return [
        each
        for each in psutil.process_iter(["cwd", "status"])
        if each.info["cwd"] == str(folder) and each.info["status"] != "zombie"
    ]


def listening_addresses(folder):
    addresses = set()
    for each in processes_of(folder):
        with contextlib.suppress(psutil.NoSuchProcess):  # The pods of a catalog that is polled come and go.
            addresses |= {c.laddr.ip for c in each.net_connections() if c.status == "LISTEN"}
    return addresses


def read_catalog(shop, token):
    service = f"/api/v1/namespaces/{operator_controller.NAMESPACE}/services/https:catalogd-service:443"
    url = f"{shop.proxy.url}{service}/proxy/catalogs/{shop.name}/api/v1/all"
    context = ssl.create_default_context(cafile=shop.cluster.ca)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    with opener.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})) as response:
        return [json.loads(line) for line in response]


@pytest.mark.long
@pytest.mark.slow
def test_the_demo_runs_on_a_sandbox_that_stays_on_loopback_and_stops_whole(tmp_path):
    folder = tmp_path / "cluster"
    samples.generate(yaml.safe_load(samples.DESCRIPTIONS.read_text()), tmp_path / "bundles")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    try:
        assert sandbox("up", "--dir", folder, "--pod-delay", 1).returncode == 0
        assert "already runs" in sandbox("up", "--dir", folder).stderr
        assert "holds no bundles" in sandbox("catalog", "samples", tmp_path / "none", "--dir", folder).stderr
        served = sandbox("catalog", "samples", tmp_path / "bundles", "--dir", folder, "--image")
        assert "greeter, ledger, storefront" in served.stdout
        assert listening_addresses(folder) == {"127.0.0.1"}

        def demo():
            return run_playbook(
                "bringup.operators.cluster_up",
                tmp_path,
                "-e",
                "@examples/demo/cluster.yml",
                env={"KUBECONFIG": Home(folder).kubeconfig},
            ).ok()

        assert {row["status"] for row in demo().stack().report} == {"changed"}
        assert sandbox("restart-api", "--dir", folder).returncode == 0
        assert not demo().changed
    finally:
        sandbox("down", "--dir", folder)
    assert processes_of(folder) == []


def test_olm_v0_installs_from_images_and_follows_a_tag_that_has_moved(shop, cluster, tmp_path):
    def publish(command, versions, *flags):
        samples.generate([shop.describe(*versions)], tmp_path)
        done = sandbox(command, shop.name, tmp_path, "--dir", cluster.home.path, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()[-1]

    def served_images():
        pods = cluster.all("pods", "olm", "-l", f"olm.catalogSource={shop.name}")
        return [status["imageID"] for pod in pods for status in pod["status"].get("containerStatuses", [])]

    image = publish("push", ["1.0.0"], "--tag", "latest")
    assert cluster.get("catalogsource", shop.name, "olm") is None
    assert shop.run("olm_catalog", name=shop.name, image=image, poll_interval="5s").ok().packages == [shop.package]
    assert shop.operator().ok().version == "1.0.0"
    first = registry.pull(cluster.home, image)
    assert served_images() == [first.by_digest]
    first.extract(tmp_path / "image")
    content = (tmp_path / "image" / "configs" / shop.package / "catalog.json").read_text()
    assert ("olm.csv.metadata" in content, "olm.bundle.object" in content) == (True, False)

    (lookup,) = shop.get("installplan", shop.await_plan())["status"]["bundleLookups"]
    (job,) = (each for each in cluster.all("jobs", "olm") if lookup["path"] in str(each))
    unpacked = cluster.get("configmap", job["metadata"]["name"], "olm")["metadata"]["annotations"]
    assert (job["status"]["succeeded"], unpacked["olm.sourceImage"]) == (1, lookup["path"])

    assert publish("push", ["1.0.0", "1.1.0"], "--tag", "latest") == image
    shop.await_running("1.1.0")
    assert served_images() == [registry.pull(cluster.home, image).by_digest] != [first.by_digest]

    publish("catalog", ["1.0.0", "1.1.0", "1.2.0"], "--image")
    spec = cluster.get("catalogsource", shop.name, "olm")["spec"]
    assert (registry.hosts(cluster.home, spec["image"]), spec.get("address")) == (True, None)
    assert "1.2.0" in str(shop.get("packagemanifest")["status"]["channels"])
    assert listening_addresses(cluster.home.path) == {"127.0.0.1"}


def test_olm_v1_installs_from_a_catalog_that_only_those_with_the_right_can_read(v1_shop, v1_cluster):
    shop = v1_shop.offer("1.0.0", apis=["v1"])
    assert listening_addresses(v1_cluster.home.path) == {"127.0.0.1"}
    with pytest.raises(urllib.error.HTTPError) as refusal:
        read_catalog(shop, shop.account([])["api_key"])
    assert (json.load(refusal.value)["reason"], shop.proxy.reads) == ("Forbidden", [])

    token = shop.account([], [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])["api_key"]
    spec = {
        "namespace": shop.namespace,
        "serviceAccount": {"name": shop.name},
        "source": {"sourceType": "Catalog", "catalog": {"packageName": shop.package}},
    }
    v1_cluster.apply(obj("olm.operatorframework.io/v1", "ClusterExtension", shop.package, spec=spec))
    shop.await_installed("1.0.0")

    newer = {"version": "1.1.0", "max_openshift_version": "4.18", "deprecated_channels": {"stable": "Use another."}}
    shop.offer("1.0.0", newer, apis=["v1"], metadata="olm.csv.metadata")
    entries = {entry.get("name", entry["schema"]): entry for entry in read_catalog(shop, token)}
    assert entries["stable"]["entries"][1] == {"name": shop.csv("1.1.0"), "replaces": shop.csv("1.0.0")}
    assert entries["olm.deprecations"]["entries"][0]["reference"] == {"schema": "olm.channel", "name": "stable"}
    types = {each["type"] for each in entries[shop.csv("1.1.0")]["properties"]}
    assert types == {"olm.package", "olm.gvk", "olm.maxOpenShiftVersion", "olm.csv.metadata"}
    assert shop.proxy.reads == [f"/catalogs/{shop.name}/api/v1/all"]
    shop.await_installed("1.1.0")


def test_services_get_loopback_addresses(cluster, name):
    cluster.apply(obj("v1", "Service", name, "default", spec={"ports": [{"port": 443}]}))

    (cidr,) = cluster.get("servicecidr", "kubernetes")["spec"]["cidrs"]
    assert ipaddress.ip_network(cidr).is_loopback
    assert ipaddress.ip_address(cluster.get("service", name)["spec"]["clusterIP"]).is_loopback


def test_a_folder_with_other_files_is_not_overwritten(tmp_path):
    (tmp_path / "kubeconfig").write_text("mine")
    assert "is no sandbox" in sandbox("up", "--dir", tmp_path).stderr
    assert (tmp_path / "kubeconfig").read_text() == "mine"


def test_a_server_takes_no_settings_from_the_callers_environment(tmp_path, monkeypatch):
    settings = {"CI": "true", "HTTPS_PROXY": "http://127.0.0.1:1", "ETCD_NAME": "mine", "RELEASE_VERSION": "1.0.0"}
    for variable, value in {**settings, "GOGC": "250"}.items():
        monkeypatch.setenv(variable, value)
    home = Home(tmp_path)
    home.start("server", ["env"])
    eventually(lambda: not home.running())
    received = dict(line.split("=", 1) for line in (tmp_path / "logs" / "server.log").read_text().splitlines())
    assert [variable for variable in settings if variable in received] == []
    assert (received["GOGC"], received["KUBECONFIG"]) == ("250", str(home.system_kubeconfig))


@pytest.mark.skipif(sys.platform != "linux", reason="Reads the system's range of ports from /proc.")
def test_no_outgoing_connection_can_take_the_port_of_a_server_that_is_down():
    first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    ports = free_ports(50)
    assert len(set(ports)) == 50
    assert [port for port in ports if first <= port <= last] == []


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows a process with live threads as a zombie.")
def test_a_process_has_stopped_only_once_its_last_thread_has(tmp_path):
    home, (port,) = Home(tmp_path), free_ports(1)
    lingering = (
        f"import ctypes, socket, threading, time; server = socket.create_server(('127.0.0.1', {port})); "
        "threading.Thread(target=time.sleep, args=[60]).start(); ctypes.CDLL(None).pthread_exit(None)"
    )
    home.start("server", [sys.executable, "-c", lingering])
    process = psutil.Process(json.loads((tmp_path / "run" / "server.json").read_text())["pid"])
    eventually(lambda: process.status() == psutil.STATUS_ZOMBIE)
    assert listening(port)
    home.stop("server")
    assert not listening(port)
