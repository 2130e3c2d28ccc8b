"""One test's own catalog, packages and namespace on a shared OLM."""

from sandbox import catalogs, samples

from .clock import short_grace_period
from .cluster import eventually
from .objects import claim, obj


class Shop:
    """With `by_image`, `offer` publishes as real catalogs are: images, with no manifests in the catalog.

    The marker `by_image` sets it for a test or a file.
    """

    def __init__(self, cluster, name, folder, by_image=False):
        self.by_image = by_image
        self.cluster, self.name, self.folder = cluster, name, folder
        self.namespace = name
        self.package = f"{name}-op"

    def describe(self, *versions, package=None, **shared):
        listed = [{"version": each} if isinstance(each, str) else each for each in versions or ["1.0.0"]]
        return {"package": package or self.package, "versions": listed, **shared}

    def offer(self, *versions, also=(), **shared):
        descriptions = [self.describe(*versions, **shared), *also]
        self.cluster.publish(self.name, descriptions, self.folder, by_image=self.by_image)
        return self

    def image(self, *versions, also=(), metadata="olm.csv.metadata", tag="", bundle_tags=False, **shared):
        """The image of a catalog that is in the registry alone, for a test that reads it or makes the catalog."""
        root = self.folder / self.name
        samples.generate([self.describe(*versions, **shared), *also], root)
        return catalogs.push(self.cluster.home, self.name, root, metadata, tag=tag, bundle_tags=bundle_tags)[0]

    @property
    def registry(self):
        """The value of `bringup_registry` with which a playbook can read the sandbox's images."""
        return {"ca_cert": str(self.cluster.ca)}

    @property
    def catalog_file(self):
        """What OLM v0 is served without `by_image`, as `opm render` would print it."""
        return self.cluster.home.path / "catalogs" / self.name / "config" / "catalog.json"

    def item(self, **args):
        options = self.options(**args)
        return {"name": options["name"], "olm_operator": options}

    def options(self, **args):
        return {"name": self.package, "namespace": self.namespace, "wait_timeout": 200, **args}

    def run(self, module, **args):
        return self.cluster.run(module, **args)

    def start(self, **args):
        return self.cluster.start("olm_operator", **self.options(**args))

    def operator(self, **args):
        return self.run("olm_operator", **self.options(**args))

    def stall(self, reason, *words, **args):
        """Runs olm_operator, which must fail for that reason, and does not sit out that failure's grace period."""
        with short_grace_period(reason, *words):
            return self.operator(**args).failed_with(reason, *words)

    def stack(self, *operators, ordered=False, **of_stack):
        """A stack with an item for each operator's options. With `ordered`, each needs the ones before it."""
        items = []
        for options in (self.options(**each) for each in operators):
            needs = [item["name"] for item in items] if ordered else []
            items.append({"name": options["name"], "needs": needs, "olm_operator": options})
        return self.run("operator_stack", items=items, **of_stack)

    def info(self):
        (found,) = self.run("olm_operator_info", name=self.package, namespace=self.namespace).ok().operators
        return found

    def csv(self, version, package=None):
        return f"{package or self.package}.v{version}"

    def running(self):
        return self.cluster.csvs(self.namespace)

    def await_running(self, version, package=None):
        eventually(lambda: self.running().get(self.csv(version, package)) == "Succeeded")

    def await_plans(self):
        """A task ends once a plan's objects exist. OLM may then still go through its steps again."""

        def phases():
            return [plan.get("status", {}).get("phase") for plan in self.cluster.all("installplans", self.namespace)]

        eventually(lambda: "Installing" not in phases())

    def await_offer(self, version, package=None):
        """The name of the plan for that version, once it waits for approval."""

        def pending():
            return [
                plan["metadata"]["name"]
                for plan in self.cluster.all("installplans", self.namespace)
                if self.csv(version, package) in plan["spec"]["clusterServiceVersionNames"]
                and plan.get("status", {}).get("phase") == "RequiresApproval"
            ]

        return eventually(pending)[0]

    def await_plan(self, subscription=None):
        """The name of the plan for a Subscription that the test made itself, once OLM has given it a phase."""
        plan = eventually(lambda: self.get("subscription", subscription).get("status", {}).get("installPlanRef"))
        eventually(lambda: self.get("installplan", plan["name"]).get("status", {}).get("phase"))
        return plan["name"]

    def get(self, kind, name=None):
        return self.cluster.get(kind, name or self.package, self.namespace)

    def plant_owned_data(self, version):
        """Data that the CSV or the Deployment owns, as an operator sets it. Returns a check that all of it is safe."""

        def owned_by(found):
            names = {key: found["metadata"][key] for key in ("name", "uid")}
            return {"ownerReferences": [{"apiVersion": found["apiVersion"], "kind": found["kind"], **names}]}

        group, planted = f"{self.package}.example.com", {}
        for name, owner in (("of-csv", self.get("csv", self.csv(version))), ("of-deployment", self.get("deployment"))):
            self.cluster.apply(
                obj(f"{group}/v1", "Widget", name, self.namespace, owned_by(owner), spec={"size": 1}),
                obj("v1", "Secret", name, self.namespace, owned_by(owner), stringData={"password": "only here"}),
                claim(name, self.namespace, **owned_by(owner)),
                manager="widget-operator",
            )
            for kind in (f"widgets.{group}", "secret", "pvc"):
                planted[kind, name] = self.get(kind, name)["metadata"]["uid"]

        def assert_kept():
            """The garbage collector may be slow, so an owner that is gone counts as a loss too."""
            for (kind, name), uid in planted.items():
                metadata = self.get(kind, name)["metadata"]
                assert (metadata["uid"], metadata.get("deletionTimestamp")) == (uid, None), (kind, name)
                for owner in metadata.get("ownerReferences", []):
                    assert self.get(owner["kind"], owner["name"])["metadata"]["uid"] == owner["uid"], (kind, name)

        return assert_kept

    def state_of_olm(self):
        """The end of what the catalog operator logged about the shop or a crash, and the status of the shop's plans."""
        log = (self.cluster.home.path / "logs" / "catalog-operator.log").read_text(errors="replace").splitlines()
        lines = [line[:300] for line in log if self.name in line or line.startswith(("panic:", "fatal error:"))][-20:]
        for plan in self.cluster.all("installplans", self.namespace):
            status = plan.get("status", {})
            steps = [f"{step['resource']['kind']} {step['status']}" for step in status.get("plan", [])]
            lines.append(f"{plan['metadata']['name']}: {plan['spec']} {status | {'plan': steps}}")
        return "\n".join(lines)

    def close(self):
        """Leftovers would slow OLM down for later tests, and a dead catalog would block them."""
        for kind in ("subscriptions", "csv", "catalogsources", "operatorgroups"):
            for found in self.cluster.all(kind, None, "-l", "!olm.copiedFrom"):
                names = found["metadata"]
                if names["name"].startswith(self.name) or self.name in names["namespace"]:
                    self.cluster.discard(kind, names["name"], names["namespace"])
        for process in self.cluster.home.running():
            if process.startswith(f"catalog-server-{self.name}"):
                self.cluster.home.stop(process)
