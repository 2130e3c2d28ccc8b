"""Who can own the objects of a history, and how each declares them."""

import shutil

import yaml

from plugins.module_utils._ansible.registry import ITEM_KINDS
from sandbox import catalogs, samples

from .. import runner, sops
from ..charts import HELM_3, HELM_4, write_chart
from ..objects import administrator, cluster_extension, operator_group, subscription
from . import sources
from .items import NARROW, PACKAGES, VERSIONS
from .sources import key_of, objects_of


def _encrypted(world, name, *documents):
    """A file whose content is the same throughout a history."""
    file = world.sources / name
    return str(file if file.exists() else sops.encrypt(runner.write_yaml(file, *documents)))


class Owner:
    module = None
    parts = frozenset(sources.PARTS)
    twists = ()  # The ways in which its source can change, other than by version or part.
    is_operator = False
    api = None  # An operator's OLM.

    def __init__(self, name):
        self.name = name

    def arrive(self, world, item):
        """What a person does before the first run that has the item."""

    def options(self, world, item):
        """The module's options, but for `state` and the flags."""
        raise NotImplementedError

    def declared(self, world, item):
        """What the cluster must have after a run. Each object has at least these fields."""
        return objects_of(world, item)

    def workload(self, world, item):
        """The name of its Deployment, if it has one."""
        return "web" if "web" in item.parts else None


class Kubectl(Owner):
    def arrive(self, world, item):
        for each in objects_of(world, item):
            world.cluster.kubectl("apply", "-f", "-", given=each)
            if each["kind"] == "CustomResourceDefinition":
                world.cluster.await_served(each)


class CrdInstall(Owner):
    module = "crd_install"
    parts = frozenset({"crd", "storage"})

    def options(self, world, item):
        return {"namespace": world.name, "definition": objects_of(world, item)}


class Manifests(Owner):
    module = "operator_deploy"

    def options(self, world, item):
        """The Secret comes from a file that SOPS has encrypted."""
        given = {"definition": objects_of(world, item, but=["login"]) or None}
        if "login" in item.parts:
            given["src"] = _encrypted(world, "login.yaml", *sources.PARTS["login"](world, item.version))
        return {"name": item.name, "namespace": world.name, "prune": True, **given}


class Chart(Owner):
    """The CRD is in `crds/` if the chart has Widgets, as Helm requires, and otherwise a template."""

    module = "helm_release"
    twists = ("generated-secret", "claim-as-hook", "old-crd-copy", "patched")
    HOOK = {  # noqa: RUF012
        "helm.sh/hook": "pre-upgrade",
        "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
    }

    VARIABLE = {"name": "PATCHED", "value": "yes"}  # noqa: RUF012

    def __init__(self, name, program, is_adopted=False):
        super().__init__(name)
        self.program, self.is_adopted = program, is_adopted

    def options(self, world, item):
        chart = self._write(world, item)
        names = {"name": item.name, "namespace": world.name}
        labels = {} if self.is_adopted else {"example.com/chart": "yes"}
        given = {"values": self._values(item), "namespace_labels": labels}
        if self.program == HELM_4 and not self.is_adopted:
            password = {"password": given["values"].pop("password")}
            given["values_files"] = [_encrypted(world, "password.yaml", password)]
        return {**names, "chart": chart, "binary_path": self.program, "patches": self._patches(item), **given}

    def declared(self, world, item):
        hooks = [("PersistentVolumeClaim", "data")] if "claim-as-hook" in item.twists else []
        objects = [each for each in objects_of(world, item) if key_of(each) not in hooks]
        for each in objects if "patched" in item.twists else ():
            if key_of(each) == ("Deployment", "web"):
                each["spec"]["template"]["spec"]["containers"][0]["env"] = [self.VARIABLE]
        return objects

    def _patches(self, item):
        """One changes a container, and one puts a secret beside a value that the application fills in."""
        pod = {"spec": {"containers": [{"name": "app", "env": [self.VARIABLE]}]}}
        web = {"api_version": "apps/v1", "kind": "Deployment", "name": "web", "strategic": {"spec": {"template": pod}}}
        login = {"kind": "Secret", "name": "login", "patch": {"stringData": {"patched": sources.PASSWORD}}}
        return [each for each in (web, login) if "patched" in item.twists and each["name"] in item.parts]

    def arrive(self, world, item):
        """Helm alone installs it. It takes over what exists once that has the release's label and annotations."""
        if not self.is_adopted:
            return
        release = {"meta.helm.sh/release-name": item.name, "meta.helm.sh/release-namespace": world.name}
        marks = {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": release}
        live = world.snapshot()
        for key in map(key_of, objects_of(world, item, but=["crd"] if "widgets" in item.parts else [])):
            if key in live:
                world.patch(key, {"metadata": marks}, "kubectl-annotate")
        values = runner.write_yaml(world.sources / "values.yaml", self._values(item))
        words = ["install", item.name, self._write(world, item), "-n", world.name, "-f", values]
        words += ["--force-conflicts"] if self.program == HELM_4 else []
        runner.call(self.program, *words, **world.helm_env, KUBECONFIG=world.cluster.home.system_kubeconfig)

    def _values(self, item):
        """Only its way into a Secret makes `visitor` a secret, so a chart without that Secret does not get it."""
        return {"password": sources.PASSWORD, **({"visitor": sources.VISITOR} if "login" in item.parts else {})}

    def _write(self, world, item):
        files = {"templates/settings.yaml": None}
        for each in objects_of(world, item):
            folder = "crds" if each["kind"] == "CustomResourceDefinition" and "widgets" in item.parts else "templates"
            if each["kind"] == "PersistentVolumeClaim" and "claim-as-hook" in item.twists:
                each["metadata"]["annotations"] = self.HOOK
            text = yaml.safe_dump(each).replace(sources.PASSWORD, "{{ .Values.password | quote }}")
            text = text.replace(sources.VISITOR_DIGEST, "{{ .Values.visitor | sha256sum | quote }}")
            files["{}/{}-{}.yaml".format(folder, *key_of(each))] = text
        if "generated-secret" in item.twists:
            generated = sources.secret("db", password="RANDOM")
            files["templates/db.yaml"] = yaml.safe_dump(generated).replace("RANDOM", "{{ randAlphaNum 24 | quote }}")
        if "old-crd-copy" in item.twists and "crd" not in item.parts:
            older = sources.widget_crd(world, item.version)
            older["spec"]["names"]["shortNames"] = ["older"]
            files["crds/copy.yaml"] = yaml.safe_dump(older)
        shutil.rmtree(world.sources / item.name, ignore_errors=True)
        return write_chart(world.sources / item.name, files, item.version)


class Operator(Owner):
    """The bundle has the CRD and a Deployment. Without the part `crd`, the operator is at a version that dropped it."""

    module = "olm_operator"
    parts = frozenset({"crd", "widgets"})
    twists = ("unpinned",)
    is_operator = True
    WITHOUT_CRD = "3.0.0"
    CHANNELS = {NARROW: "narrow", WITHOUT_CRD: "bare"}  # noqa: RUF012

    def __init__(self, name, api=None):
        super().__init__(name)
        self.api = api or name

    def version(self, item):
        return item.version if "crd" in item.parts else self.WITHOUT_CRD

    def options(self, world, item):
        version = self.version(item)
        options = {"name": self.workload(world, item), "namespace": world.name, "olm_api": self.api}
        options.update(source=world.name, channel=self.CHANNELS.get(version, "stable"))
        options.update({"approval": "Automatic"} if "unpinned" in item.twists else {"version": version})
        if "widgets" in item.parts:
            options["resources"] = [{"definition": objects_of(world, item, but=["crd"])}]
        return options

    def declared(self, world, item):
        name = self.workload(world, item)
        pod = {"spec": {"containers": [{"image": f"example.com/{name}:{self.version(item)}"}]}}
        return [*objects_of(world, item), sources.obj("apps/v1", "Deployment", name, spec={"template": pod})]

    def workload(self, world, item):
        return f"{world.name}-{item.package}"

    def catalog(self, world):
        """Serves two packages that own the same CRD, and returns the options of their `olm_catalog`."""
        folder = world.sources / f"bundles-{self.api}"
        versions = [{"version": each, "spec_schema": sources.widget_schema(each)} for each in VERSIONS]
        versions.append({"version": self.WITHOUT_CRD, "kind": "Gizmo"})
        for each in versions:
            if channel := self.CHANNELS.get(each["version"]):
                each.update(channels=[channel], skip_range=f"<{each['version']}")
        packages = [f"{world.name}-{package}" for package in PACKAGES]
        samples.generate([{"package": package, "versions": versions} for package in packages], folder)
        for package in packages:
            for file in (folder / package).glob("*/manifests/objects.yaml"):
                file.write_text(file.read_text().replace(f"{package}.example.com", world.group))
        if self.api == "v0":
            served = {"address": catalogs.serve(world.cluster.home, world.name, folder)[0]}
        else:
            served = {"image": catalogs.push(world.cluster.home, world.name, folder, "olm.bundle.object")[0]}
        return {"name": world.name, "olm_api": self.api, **served}


class OperatorInManifests(Operator):
    """A Subscription with its OperatorGroup, or a ClusterExtension with its account, and the Widgets beside it."""

    module = "operator_deploy"

    def options(self, world, item):
        return {"name": item.name, "namespace": world.name, "prune": True, "definition": self.objects(world, item)}

    def objects(self, world, item):
        package, version = self.workload(world, item), self.version(item)
        channel, is_pinned = self.CHANNELS.get(version, "stable"), "unpinned" not in item.twists
        if self.api == "v0":
            pin = {"installPlanApproval": "Manual", "startingCSV": f"{package}.v{version}"} if is_pinned else {}
            operator = subscription(package, world.name, world.name, channel=channel, **pin)
            needed = [operator_group(world.name, world.name, [world.name])]
        else:
            pin = {"version": version} if is_pinned else {}
            operator = cluster_extension(package, world.name, world.name, "installer", channels=[channel], **pin)
            needed = administrator("installer", world.name)
        return [operator, *needed, *objects_of(world, item, but=["crd"])]


class OperatorInChart(OperatorInManifests):
    module = "helm_release"

    def options(self, world, item):
        files = {"templates/settings.yaml": None, "templates/all.yaml": yaml.safe_dump_all(self.objects(world, item))}
        shutil.rmtree(world.sources / item.name, ignore_errors=True)
        chart = write_chart(world.sources / item.name, files, item.version)
        return {"name": item.name, "namespace": world.name, "chart": chart, "binary_path": HELM_4}


def catalog_entries(world, stack):
    """A catalog comes with the first operator of its OLM, and stays."""
    for owner in {item.owner for item in stack.items if item.owner.is_operator}:
        if owner.api not in world.catalogs:
            world.catalogs[owner.api] = owner.catalog(world)
    return [{"name": f"catalog-{api}", "olm_catalog": options} for api, options in sorted(world.catalogs.items())]


def condition_entries(world, stack):
    """It edits a Deployment that another item owns."""
    holder = stack.holder("web")
    if not (stack.has_condition and holder):
        return []
    options = {"name": "web", "namespace": world.name, "deployments": ["web"], "require_csv_owner": False}
    needs = [holder.name] if holder.owner.module else []
    return [{"name": "condition", "needs": needs, "operator_condition_env": options}]


# Each kind of the registry is in one of these two. A kind that can hold data has owners.
OWNERS_BY_KIND = {
    "crd_install": [CrdInstall("crds")],
    "operator_deploy": [
        Manifests("manifests"),
        OperatorInManifests("subscription", "v0"),
        OperatorInManifests("extension", "v1"),
    ],
    "helm_release": [
        Chart("helm3", HELM_3),
        Chart("helm4", HELM_4),
        Chart("adopted-helm3", HELM_3, is_adopted=True),
        Chart("adopted-helm4", HELM_4, is_adopted=True),
        OperatorInChart("chart-subscription", "v0"),
    ],
    "olm_operator": [Operator("v0"), Operator("v1")],
}
# Any other kind has a function that adds its entries to the stack.
COMPANIONS_BY_KIND = {"olm_catalog": catalog_entries, "operator_condition_env": condition_entries}

KINDS = [kind.name for kind in ITEM_KINDS]
OWNERS = {owner.name: owner for kind in KINDS for owner in OWNERS_BY_KIND.get(kind, [])}
OWNERS["kubectl"] = Kubectl("kubectl")


def entries(world, stack):
    """operator_stack's `items`."""
    in_file = [item for item in stack.items if item.owner.module and not item.is_pruned]
    crd = stack.holder("crd")
    found = [entry for kind in KINDS if kind not in OWNERS_BY_KIND for entry in COMPANIONS_BY_KIND[kind](world, stack)]
    for item in in_file:
        needs = set(item.needs)
        if item.is_present and "widgets" in item.parts and crd and item.name not in crd.needs:
            needs.add(crd.name)
        options = {
            **item.owner.options(world, item),
            **dict.fromkeys(item.options | stack.allowed, True),
            "state": "present" if item.is_present else "absent",
        }
        needs = [other.name for other in in_file if other.name in needs and other is not item]
        found.append({"name": item.name, "needs": needs, item.owner.module: options})
    if stack.is_named:  # Variables without any item are refused.
        last = {"name": "last", "namespace": world.name, "definition": sources.obj("v1", "ConfigMap", "last")}
        found.append({"name": "last", "operator_deploy": last})
    return found
