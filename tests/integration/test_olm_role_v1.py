"""The role `olm` with the manifests of OLM v1's release."""

import re

import pytest

from plugins.plugin_utils.stack_items import olm_release
from sandbox import tools
from tests.support.objects import crd

FILES = {"operator-controller.yaml": "standard.yaml", "default-catalogs.yaml": "default-catalogs.yaml"}


@pytest.fixture
def release(cluster, name, tmp_path):
    """The release with API groups and names of this test's own, so that it disturbs no OLM on the sandbox."""
    folder = tmp_path / "release"
    folder.mkdir()
    for released, source in FILES.items():
        text = (tools.olm_v1() / source).read_text()
        # No catalogd runs here to answer the webhook, which is not called once the catalog has this label.
        label = "  labels: {olm.operatorframework.io/metadata.name: operatorhubio}\n"
        text = text.replace("  name: operatorhubio\n", f"  name: operatorhubio\n{label}")
        text = text.replace("olm.operatorframework.io", f"{name}.olm.example.com")
        text = text.replace("cert-manager.io", f"{name}.certs.example.com")
        text = text.replace("olmv1-system", name).replace("namespace: cert-manager", f"namespace: {name}")
        text = re.sub(r"([nN]ame: )(catalogd-|operator-controller-)", rf"\1{name}-\2", text)
        (folder / released).write_text(text)
    yield folder
    cluster.discard("configmaps", "bringup-inventory-olm-v1", "olmv1-system")


def test_the_role_installs_v1_once_cert_manager_is_there(cluster, name, release, tmp_path):
    def deploy(**settings):
        return cluster.run("operator_deploy", **olm_release({"api": "v1", "src": release, **settings}))

    certs = f"{name}.certs.example.com"
    with cluster.no_writes():
        deploy().failed_with("UnknownKind", "Certificate", certs)

    cluster.apply(crd(certs, "Certificate"), crd(certs, "Issuer"), crd(certs, "ClusterIssuer", scope="Cluster"))
    role = {"include_role": {"name": "bringup.operators.olm"}, "vars": {"olm_api": "v1", "olm_src": release}}
    cluster.play(tmp_path, [role]).ok()
    available = [each["status"]["availableReplicas"] for each in cluster.all("deployments", name)]
    assert available == [1, 1]
    with cluster.no_writes():
        assert not deploy().ok().changed
    assert deploy(catalog=False).ok().done >= {("deleted", "ClusterCatalog", "operatorhubio")}
