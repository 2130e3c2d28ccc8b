"""A cluster that an earlier release brought up goes on with this one."""

import contextlib
import re

import pytest

from sandbox import catalogs, samples
from sandbox.audit import writes
from tests.support import charts, runner
from tests.support.charts import DEPLOYMENT, HELM_3, HELM_4, Releases
from tests.support.cluster import eventually
from tests.support.objects import config_map, crd, obj, secret, workload
from tests.support.runner import ROOT, call, write_yaml

RELEASE_1_0_0, RELEASE_1_1_0 = "4570059", "defc8c8"
IN_COLLECTIONS = "ansible_collections/bringup/operators"
A_WRITE = r"^(POST|PUT|PATCH|DELETE) (?!.*(dryRun|selfsubject))"


@pytest.fixture
def earlier(tmp_path):
    return collections_path_with(RELEASE_1_0_0, tmp_path)


def collections_path_with(commit, tmp_path):
    if runner.run(["git", "cat-file", "-e", commit], ROOT, runner.environment()).returncode:
        pytest.skip(f"needs a git checkout whose history has the commit {commit}")
    folder = tmp_path / "earlier" / IN_COLLECTIONS
    folder.mkdir(parents=True)
    shipped = ("galaxy.yml", "meta", "playbooks", "plugins", "roles", ":!playbooks/collections")
    call("git", "archive", "--output", tmp_path / "earlier.tar", commit, *shipped)
    call("tar", "-xf", tmp_path / "earlier.tar", cwd=folder)
    return tmp_path / "earlier"


@pytest.mark.long
def test_the_first_run_changes_nothing_and_removal_still_works(earlier, shop, cluster, name, group, tmp_path):
    follower = f"{name}-follower"
    samples.generate([shop.describe("1.0.0", "1.1.0"), shop.describe(package=follower)], tmp_path / "bundles")
    write_yaml(tmp_path / "crds" / "widget.yml", crd(group))
    uses = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]
    objects = [config_map("settings", a="b"), secret("login", password="planted-passw0rd")]
    objects += [workload("app", envFrom=uses), obj(f"{group}/v1", "Widget", "w")]
    variables = {
        "bringup_catalogs": [{"name": name, "address": catalogs.serve(cluster.home, name, tmp_path / "bundles")[0]}],
        "bringup_crds": [{"src": "crds"}],
        "bringup_operators": [
            shop.options(version="1.0.0"),
            shop.options(name=follower, namespace=follower, config={"env": [{"name": "TIER", "value": "prod"}]}),
        ],
        "bringup_items": [
            {"name": "app", "operator_deploy": {"name": "app", "namespace": f"{name}-app", "definition": objects}}
        ],
    }
    write_yaml(tmp_path / "cluster.yml", variables)

    def run(playbook, *flags, **env):
        return cluster.playbook(f"bringup.operators.{playbook}", tmp_path, "-e", "@cluster.yml", *flags, env=env).ok()

    first = run("cluster_up", "-vv", ANSIBLE_COLLECTIONS_PATH=earlier)
    assert first.changed
    assert f"task path: {earlier}" in first.output
    with cluster.no_writes():
        assert not run("cluster_up").changed
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}

    assert run("cluster_down").changed
    assert (shop.running(), cluster.csvs(follower)) == ({}, {})
    for namespace in (name, follower):
        assert cluster.names("subscriptions", namespace) + cluster.names("operatorgroups", namespace) == []
    assert cluster.names("deployments", f"{name}-app") == []
    assert cluster.get("configmap", "settings", f"{name}-app") is None
    assert (cluster.get("crd", f"widgets.{group}"), cluster.get("catalogsource", name, "olm")) == (None, None)


@pytest.mark.parametrize("program", [HELM_3, HELM_4], ids=["helm3", "helm4"])
def test_a_release_that_was_patched_after_helm_stays_until_a_patch_changes(cluster, name, tmp_path, program):
    def patches(level):
        pod = {"spec": {"containers": [{"name": "web", "image": "example.com/web:1", "args": [level]}]}}
        web = {"api_version": "apps/v1", "kind": "Deployment", "name": "web", "patch": {"spec": {"template": pod}}}
        return [web, {"kind": "ConfigMap", "name": "settings", "patch": {"data": {"greeting": None, "level": level}}}]

    release = Releases(cluster, name, tmp_path, program)
    release.write({"templates/web.yaml": DEPLOYMENT})
    task = {"bringup.operators.helm_release": release.args(chart=str(release.chart), patches=patches("info"))}
    env = {**release.env, "ANSIBLE_COLLECTIONS_PATH": collections_path_with(RELEASE_1_1_0, tmp_path)}
    cluster.play(tmp_path, [task], env=env).ok()
    assert "bringup.operators/patches" not in release.helm("get", "manifest", name)
    with cluster.no_writes():
        assert not release.run(patches=patches("info")).ok().changed

    assert release.run(patches=patches("debug")).ok().revision == 2
    assert release.get("configmap", "settings")["data"] == {"level": "debug"}
    assert release.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]["args"] == ["debug"]


class KilledMidway:
    """A platform that release 1.1.0 brought up, and on which it then died in a migration and in a rollback."""

    def __init__(self, shop, program, migration, rollback):
        """`migration` and `rollback` are the numbers of the last write of each."""
        self.shop, self.cluster, name = shop, shop.cluster, shop.name
        self.earlier = collections_path_with(RELEASE_1_1_0, shop.folder)
        wanted = {
            f"{name}-pinned": {"olm_api": "v1", "version": "1.0.0"},
            f"{name}-automatic": {"olm_api": "v1"},
            f"{name}-moving": {"olm_api": "v0", "version": "1.0.0"},
            f"{name}-back": {"olm_api": "v0", "version": "1.1.0"},
        }
        self.pinned, self.automatic, self.moving, self.going_back = wanted
        self.operators = {
            package: shop.options(name=package, namespace=package, resources=[{"example": "Widget"}], **more)
            for package, more in wanted.items()
        }
        rules = [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]
        reader = obj("rbac.authorization.k8s.io/v1", "ClusterRole", f"{self.moving}-reader", rules=rules)
        others = [shop.describe("1.0.0", "1.1.0", package=each) for each in wanted if each != self.moving]
        shop.offer("1.0.0", "1.1.0", package=self.moving, objects=[reader], also=others)
        self.release = Releases(self.cluster, f"{name}-chart", shop.folder, program)
        templates = {"web": DEPLOYMENT, "login": charts.GENERATED_SECRET, "data": charts.CLAIM}
        files = {f"templates/{file}.yaml": text for file, text in templates.items()}
        self.release.write({**files, "crds/cart.yaml": charts.crd(f"{name}-chart.example.com", "Cart", "item")})
        self.chart = self.release.args()

        assert (
            f"task path: {self.earlier}" in self.run("cluster_up", "-vv", ANSIBLE_COLLECTIONS_PATH=self.earlier).output
        )
        self.planted = self.data()
        self._kill(self.moving, migration, olm_api="v1", migrate=True)
        self._kill(self.going_back, rollback, version="1.0.0", allow_downgrade=True)

    def _kill(self, package, write, **changes):
        def die_before_the_answer(proxy, request):
            proxy.upstream(request).read()
            running.process.kill()
            request.close_connection = True

        self.operators[package].update(changes)
        self.shop.proxy.plant(A_WRITE, die_before_the_answer, after=write - 1)
        env = runner.environment(**self.shop.proxy.env)
        running = runner.Process("olm_operator", self.operators[package], env, root=self.earlier / IN_COLLECTIONS)
        assert running.process.wait(runner.LONGEST) == -9, runner.explain(running.result())

    def run(self, playbook, *flags, **env):
        objects = [secret("s", password="planted-passw0rd"), workload("app", envFrom=[{"secretRef": {"name": "s"}}])]
        app = {"name": "app", "namespace": f"{self.shop.name}-app", "definition": objects}
        variables = {
            "bringup_operators": list(self.operators.values()),
            "bringup_charts": [self.chart],
            "bringup_items": [{"name": "app", "operator_deploy": app}],
        }
        flags += ("-e", f"@{write_yaml(self.shop.folder / 'cluster.yml', variables)}")
        env = {**self.release.env, **self.shop.proxy.env, **env}
        return self.cluster.playbook(f"bringup.operators.{playbook}", self.shop.folder, *flags, env=env).ok()

    def data(self):
        found = [self.cluster.get(f"widgets.{each}.example.com", "example", each) for each in self.operators]
        found += [self.release.get("secret", "login"), self.release.get("pvc", "data")]
        return [
            (each["metadata"]["uid"], each["metadata"].get("deletionTimestamp"), each.get("data")) for each in found
        ]

    def has(self, kinds, *flags):
        """The platform's objects of these kinds."""
        found = [
            each for each in self.cluster.all(kinds, None, *flags) if f"{self.shop.name}-" in str(each["metadata"])
        ]
        return sorted(f"{each['kind']} {each['metadata']['name']}" for each in found)

    def purge(self, *staying):
        self.run("cluster_down", "-e", "bringup_purge=true")
        assert self.has("crds,clusterextensions,subscriptions,csv,deployments") == []
        kinds = "namespaces,clusterroles,clusterrolebindings,secrets"
        with contextlib.suppress(AssertionError):
            eventually(lambda: self.has(kinds) == list(staying), 60)
        assert self.has(kinds) == list(staying)


def target_of(request):
    return "{resource} {namespace}/{name}".format_map({"namespace": "", "name": "", **request["objectRef"]})


# The migration's eighth write deletes the Subscription, and its ninth the CSV. The rollback's first seven check the
# older version in a temporary namespace, and its ninth deletes the CSV.
@pytest.mark.soak
@pytest.mark.exclusive
@pytest.mark.parametrize(
    ("helm", "migration", "rollback"), [("helm", 10, 9), ("helm3", 3, 4), ("helm", 8, 8), ("helm3", 13, 10)]
)
def test_what_was_killed_is_finished_nothing_else_changes_and_all_can_be_removed(
    v1_shop, cluster, helm, migration, rollback
):
    platform = KilledMidway(v1_shop, str(runner.BIN / helm), migration, rollback)
    moving, going_back = platform.moving, platform.going_back
    with cluster.no_writes():
        plan = platform.run("cluster_plan").stack()
    with cluster.requests() as seen:
        finished = platform.run("cluster_up").stack()

    assert (v1_shop.installed(moving), platform.data()) == ("1.0.0", platform.planted)
    assert platform.has("subscriptions,operatorgroups,csv") == [
        f"ClusterServiceVersion {going_back}.v1.0.0",
        f"OperatorGroup {going_back}",
        f"Subscription {going_back}",
    ]
    assert cluster.csvs(going_back) == {f"{going_back}.v1.0.0": "Succeeded"}
    assert platform.has("configmaps", "-l", "bringup.operators/migration-of") == []
    assert "rollback-from" not in str(cluster.get("subscription", going_back, going_back))
    # The one other change is a security fix: with automatic upgrades, 1.1.0 let the installer change any ClusterRole.
    written = {target_of(request) for request in writes(seen)}
    assert {each for each in written if not re.search(f"{moving}|{going_back}|bringup-preview-", each)} == {
        f"clusterroles /bringup:{platform.automatic}-installer"
    }
    account = f"--as=system:serviceaccount:{platform.automatic}:{platform.automatic}-installer"
    assert cluster.kubectl("auth", "can-i", "delete", "clusterroles/view", account, check=False).startswith("no")
    for result in (plan, finished):
        changed = {row["name"] for row in result["report"] if row["status"] not in ("ok", "unmanaged")}
        assert changed == {moving, going_back, platform.automatic}
    with cluster.no_writes():
        assert not platform.run("cluster_up").changed

    # 1.1.0 did not record which of a chart's values were drawn at random.
    platform.chart["values"] = {"greeting": "again"}
    platform.run("cluster_up")
    assert (platform.release.statuses(), platform.data()) == (["superseded", "deployed"], platform.planted)
    platform.purge()


@pytest.mark.soak
@pytest.mark.exclusive
@pytest.mark.parametrize(("migration", "rollback"), [(8, 4), (10, 9)])
def test_what_was_killed_can_be_removed_unfinished_with_its_data_kept_until_a_purge(v1_shop, migration, rollback):
    platform = KilledMidway(v1_shop, HELM_4, migration, rollback)
    platform.run("cluster_down")
    assert platform.has("clusterextensions,subscriptions,csv") == []
    eventually(lambda: platform.has("deployments") == [], 60)
    assert platform.data() == platform.planted
    # As after any removal from OLM v0, which does not mark a bundle's ClusterRole as the operator's.
    platform.purge(f"ClusterRole {platform.moving}-reader")
