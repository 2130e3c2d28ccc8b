"""One test's own catalog, packages and namespace on a sandbox with both OLMs."""

from sandbox import operator_controller

from .cluster import eventually
from .shop import Shop


class V1Shop(Shop):
    """Modules run through `proxy`, so that they can read the catalog. With `direct=True` they cannot."""

    def __init__(self, cluster, name, folder, proxy, apis=("v0", "v1"), by_image=False):
        super().__init__(cluster, name, folder, by_image)
        self.proxy, self._apis = proxy, apis

    def offer(self, *versions, also=(), apis=None, metadata=None, **shared):
        """To each OLM that the test has claimed, unless `apis` names fewer."""
        apis = apis or self._apis
        assert set(apis) <= set(self._apis), 'this test needs the marker olm("v0", "v1")'
        descriptions = [self.describe(*versions, **shared), *also]
        self.cluster.publish(self.name, descriptions, self.folder, apis, metadata, self.by_image)
        return self

    def run(self, module, direct=False, env=None, **args):
        return self.cluster.run(module, env=self._env(direct, env), **args)

    def start(self, direct=False, env=None, **args):
        return self.cluster.start("olm_operator", env=self._env(direct, env), **self.options(**args))

    def play(self, tasks, *flags, direct=False, env=None, **play):
        return self.cluster.play(self.folder, tasks, *flags, env=self._env(direct, env), **play)

    def account(self, rules, cluster_rules=()):
        """Connection options for a service account with just these permissions."""
        self.cluster.namespace(self.namespace)
        return {**self.cluster.account(self.name, self.namespace, rules, cluster_rules), "host": self.proxy.url}

    def on_v1(self, **args):
        return self.operator(olm_api="v1", **args)

    @property
    def crd(self):
        return f"widgets.{self.package}.example.com"

    def widgets(self):
        return self.cluster.names(self.crd, self.namespace)

    def data(self):
        """What must survive: the CRD's UID, and each Widget's UID and spec."""
        widgets = [(each["metadata"]["uid"], each["spec"]) for each in self.cluster.all(self.crd, self.namespace)]
        assert widgets
        return self.cluster.get("crd", self.crd)["metadata"]["uid"], widgets

    def remains(self):
        """What an install made, other than CRDs and the namespace."""
        kinds = "deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,secrets"
        found = [f"{each['kind']} {each['metadata']['name']}" for each in self.cluster.all(kinds)]
        return [each for each in found if self.package in each]

    def can(self, verb, resource):
        """Whether the installer's account may do that, in the operator's namespace."""
        account = f"system:serviceaccount:{self.namespace}:{self.package}-installer"
        words = ("auth", "can-i", verb, resource, "-n", self.namespace, "--as", account)
        return {"yes": True, "no": False}[self.cluster.kubectl(*words, check=False).split()[0]]

    def can_touch_cluster_admin(self):
        verbs = ("update", "patch", "delete")
        rights = [(verb, f"{kind}/cluster-admin") for kind in ("clusterroles", "clusterrolebindings") for verb in verbs]
        rights += [(verb, "clusterroles/cluster-admin") for verb in ("bind", "escalate")]
        return any(self.can(*each) for each in rights)

    def extension(self, name=None):
        return self.cluster.get("clusterextension", name or self.package)

    def installed(self, name=None):
        """The version that the ClusterExtension reports, if any."""
        status = (self.extension(name) or {}).get("status", {})
        return status.get("install", {}).get("bundle", {}).get("version")

    def await_installed(self, version, name=None):
        eventually(lambda: self.installed(name) == version)

    def close(self):
        """A catalog that is not served would stall every later ClusterExtension."""
        extensions = [
            found["metadata"]["name"]
            for found in self.cluster.all("clusterextensions")
            if self.name in found["metadata"]["name"] or self.name in found["spec"]["namespace"]
        ]
        for name in extensions:
            self.cluster.discard("clusterextensions", name)
        self._discard_named("clustercatalogs")
        super().close()
        eventually(lambda: not set(extensions).intersection(self.cluster.names("clusterextensions")))
        eventually(lambda: not any(self.name in name for name in self.cluster.names("clustercatalogs")))
        self._discard_named("secrets", operator_controller.NAMESPACE)
        self._discard_named("clusterrolebindings")
        self._discard_named("clusterroles")

    def _discard_named(self, kind, namespace=None):
        for name in self.cluster.names(kind, namespace):
            if self.name in name:
                self.cluster.discard(kind, name, namespace)

    def _env(self, direct, more):
        return {**({} if direct else self.proxy.env), **(more or {})}
