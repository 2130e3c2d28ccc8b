"""The rules for OLM v1: what it can do, the way to a pin, and the installer's rights."""

import copy
import itertools
import random

import pytest
import yaml

from plugins.module_utils._base.constraints import satisfies
from plugins.module_utils._base.errors import BringupError
from plugins.module_utils._base.kinds import CLUSTER_CATALOG, CLUSTER_EXTENSION
from plugins.module_utils._base.objects import merged
from plugins.module_utils._base.snapshot import selector_of
from plugins.module_utils._core.criteria import selects
from plugins.module_utils._core.readiness.status import State, StatusHistory, worst
from plugins.module_utils._olm.catalogs.file_catalog import FileCatalog
from plugins.module_utils._olm.catalogs.packages import Bundle
from plugins.module_utils._olm.options import OperatorOptions
from plugins.module_utils._olm.resolver.graphs import V1Graph
from plugins.module_utils._olm.v1 import extension
from plugins.module_utils._olm.v1.diagnosis import install_status
from plugins.module_utils._olm.v1.diagnosis.retries import diagnose
from plugins.module_utils._olm.v1.installer import rights
from plugins.module_utils._olm.v1.installer.rights import Right
from plugins.module_utils._olm.v1.installing.capabilities import Capabilities, csv_problems, option_problems
from plugins.module_utils._olm.v1.objects.bundle_objects import superseded_roles
from plugins.module_utils._olm.v1.upgrades import Offered, choose_route, final_version, pending_upgrade
from tests.support.objects import obj, workload
from tests.support.views import Lacking, Snapshot


@pytest.fixture
def published_crd(corpus):
    folder = corpus / "olm" / "operator-controller-v1.11.0" / "standard"
    return yaml.safe_load((folder / "olm.operatorframework.io_clusterextensions.yaml").read_bytes())


def test_a_later_release_needs_no_account_and_has_webhooks(published_crd):
    assert Capabilities.of(published_crd) == Capabilities(
        needs_service_account=False, can_watch_one_namespace=False, has_webhooks=True
    )


def test_a_crd_with_config_allows_one_target_namespace(published_crd):
    crd = copy.deepcopy(published_crd)
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["properties"]["config"] = {"properties": {"inline": {"type": "object"}}}
    can_do = Capabilities.of(crd)
    for targets, problems in ((["a"], 0), (["a", "b"], 1)):
        options = OperatorOptions(name="p", target_namespaces=frozenset(targets))
        assert len(list(option_problems(options, can_do))) == problems


@pytest.mark.parametrize(
    ("modes", "watched", "fits"),
    [
        (["AllNamespaces"], "", True),
        (["OwnNamespace"], "", False),
        (["OwnNamespace"], "home", True),
        (["OwnNamespace"], "apps", False),
        (["SingleNamespace"], "apps", True),
    ],
)
def test_the_install_mode_must_fit_the_watched_namespace(modes, watched, fits):
    description = {"installModes": [{"type": mode, "supported": True} for mode in modes]}
    assert (list(csv_problems("p.v1", description, [], "home", watched, Capabilities())) == []) is fits


def bundle(version):
    return Bundle(f"p.v{version}", version)


def offered(edges):
    """`edges` maps each version to the rest of its channel entry."""
    catalog = FileCatalog(["p"])
    catalog.add({"schema": "olm.package", "name": "p", "defaultChannel": "stable"})
    entries = [{"name": f"p.v{version}", **entry} for version, entry in edges.items()]
    catalog.add({"schema": "olm.channel", "package": "p", "name": "stable", "entries": entries})
    for version in edges:
        properties = [{"type": "olm.package", "value": {"packageName": "p", "version": version}}]
        catalog.add({"schema": "olm.bundle", "package": "p", "name": f"p.v{version}", "properties": properties})
    graph = catalog.package("p")
    return Offered(graph, graph.as_catalog_package(CLUSTER_CATALOG.ref("c")), ["stable"])


GRAPH = {
    "1.0.0": {},
    "1.1.0": {"replaces": "p.v1.0.0"},
    "1.1.1": {},
    "1.2.0": {"replaces": "p.v1.1.0", "skips": ["p.v1.1.1"]},
    "1.3.0": {"replaces": "p.v1.2.0"},
    "2.0.0": {"replaces": "p.v1.3.0", "skipRange": ">=1.2.0 <2.0.0"},
}


def route(installed, spec_version, **options):
    spec = extension.with_channels(extension.new_spec("p", "n", "a"), ["stable"])
    existing = installed and {"spec": extension.with_version(spec, spec_version)}
    wanted = OperatorOptions(name="p", **options)
    chosen = choose_route(wanted, existing, installed and bundle(installed), offered(GRAPH))
    chosen.raise_refusal()
    return chosen, final_version(chosen, existing)


@pytest.mark.parametrize(
    ("installed", "spec_version", "options", "hops", "version"),
    [
        (None, "", {}, ["2.0.0"], ""),
        (None, "", {"approval": "Manual"}, ["2.0.0"], "2.0.0"),
        (None, "", {"version": "v1.1.0"}, ["1.1.0"], "1.1.0"),
        ("1.0.0", "1.0.0", {}, [], "1.0.0"),
        ("1.0.0", "1.0.0", {"version": "1.3.0"}, ["1.1.0", "1.2.0", "1.3.0"], "1.3.0"),
        ("1.0.0", "1.0.0", {"state": "latest"}, ["1.1.0", "1.2.0", "2.0.0"], "2.0.0"),
        ("1.1.1", "1.1.1", {"approval": "Automatic"}, ["1.2.0", "2.0.0"], ""),
        ("1.1.0", "<1.2.0", {}, [], "<1.2.0"),
        ("1.0.0", "1.x", {}, ["1.1.0", "1.2.0", "1.3.0"], "1.x"),
        ("0.9.0", "0.9.0", {"version": "0.9.0"}, [], "0.9.0"),
        ("0.9.0", "0.9.0", {"channel": "stable", "approval": "Manual"}, [], "0.9.0"),
        ("1.3.0", "1.3.0", {"version": "1.0.0", "allow_downgrade": True}, ["1.0.0"], "1.0.0"),
    ],
)
def test_routes(installed, spec_version, options, hops, version):
    chosen, final = route(installed, spec_version, **options)
    assert ([hop.version for hop in chosen.hops], final) == (hops, version)
    assert chosen.is_downgrade == ("allow_downgrade" in options)


@pytest.mark.parametrize(
    ("installed", "pin", "reason"),
    [
        ("1.0.0", "1.1.1", "VersionSkipped"),
        ("0.9.0", "1.0.0", "NoUpgradePath"),
        ("1.3.0", "1.0.0", "DowngradeRefused"),
        ("1.0.0", "1.9.0", "VersionNotFound"),
    ],
)
def test_a_pin_that_cannot_be_reached(installed, pin, reason):
    with pytest.raises(BringupError) as raised:
        route(installed, installed, version=pin)
    assert raised.value.reason.value == reason


def test_a_deprecated_upgrade_is_pending_all_the_same():
    offer = offered(GRAPH)
    offer.graph.deprecations["olm.bundle", "p.v2.0.0"] = "Old."
    pinned = {"spec": extension.with_version({}, "1.3.0")}
    assert pending_upgrade(pinned, bundle("1.3.0"), offer)["version"] == "2.0.0"
    assert pending_upgrade(pinned, bundle("2.0.0"), offer) is None


@pytest.mark.parametrize("seed", range(30))
def test_a_path_exists_exactly_where_edges_lead_and_uses_only_edges(seed):
    rng = random.Random(seed)
    versions = [f"1.{minor}.0" for minor in range(8)]
    sources = {each: {v for v in versions[:number] if rng.random() < 0.3} for number, each in enumerate(versions)}
    graph = offered({each: {"skips": [f"p.v{v}" for v in earlier]} for each, earlier in sources.items()}).graph
    reachable = {versions[0]}
    for pin in versions[1:]:
        if sources[pin] & reachable:
            reachable.add(pin)
        path = V1Graph(graph, ["stable"]).path_to(bundle(versions[0]), bundle(pin))
        assert (path is not None) == (pin in reachable)
        steps = [versions[0], *(hop.version for hop in path or [])]
        assert all(earlier in sources[later] for earlier, later in itertools.pairwise(steps))


@pytest.mark.parametrize("seed", range(30))
def test_rules_grant_the_rights_and_no_others(seed):
    rng = random.Random(seed)
    choices = ([True, False], ["", "apps"], ["pods", "secrets"], ["", "a", "b"], ["get", "patch"])
    wanted = {Right(*map(rng.choice, choices)) for _ in range(12)}
    granted = set()
    for is_local in (True, False):
        granted |= rights.rights_in(rights.as_rules(wanted, is_local=is_local), is_local=is_local)
    assert granted <= wanted
    for right in wanted:
        assert {right._replace(name=n, is_local=w) for n in (right.name, "") for w in (right.is_local, False)} & granted


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ('catalog "x" is not being served', "BlockedByCatalog"),
        ("error upgrading from currently installed version: no bundles found for package", "NoUpgradePath"),
        ('no bundles found for package "p" matching version "9" in channels [c]', "VersionNotFound"),
        ('no bundles found for package "p"', "PackageNotFound"),
        ("installation cannot proceed due to missing ServiceAccount", "NotFound"),
        ("something that a later release says", "InstallPlanFailed"),
    ],
)
def test_olms_words_give_the_reason(message, reason):
    conditions = [{"type": "Progressing", "status": "True", "reason": "Retrying", "message": message}]
    status = diagnose(
        {
            "apiVersion": "olm.operatorframework.io/v1",
            "kind": "ClusterExtension",
            "metadata": {"name": "p"},
            "status": {"conditions": conditions},
        }
    )
    assert (status.reason.value, message in status.message) == (reason, True)
    assert status.grace_period < 30


def test_long_package_names_get_short_distinct_names():
    names = {extension.default_name("a" * 60 + ending) for ending in "xy"}
    assert [len(name) for name in names] == [53, 53]


@pytest.mark.parametrize(
    ("constraint", "inside", "outside"),
    [
        ("", ["1.0.0", "1.0.0-rc.1"], []),
        ("*", ["0.0.1", "3.0.0"], ["1.0.0-rc.1"]),
        ("1.2.x", ["1.2.0", "1.2.9+3"], ["1.1.9", "1.3.0"]),
        (">=1.2, <2", ["1.2.0", "1.9.9"], ["1.1.9", "2.0.0", "1.5.0-rc.1"]),
        (">1.2 <=2.1", ["1.3.0", "2.1.9"], ["1.2.9", "2.2.0"]),
        (">1.2.0 !=1.4.0", ["1.2.1", "1.4.1"], ["1.2.0", "1.4.0"]),
        ("~1.2.3 || ~>3", ["1.2.3", "1.2.9", "3.5.0"], ["1.2.2", "1.3.0", "4.0.0"]),
        ("^v1.2.3", ["1.2.3", "1.9.0"], ["1.2.2", "2.0.0"]),
        ("^0.2.3 || ^0.0.3", ["0.2.9", "0.0.3"], ["0.3.0", "0.0.4"]),
        ("1.2 - 1.4.5 || 2.x", ["1.2.0", "1.3.7", "1.4.5", "2.1.0"], ["1.1.9", "1.4.6"]),
        (">=4.18.0-0 <4.19.0", ["4.18.0-202501", "4.18.3"], ["4.17.9", "4.19.0"]),
    ],
)
def test_version_ranges(constraint, inside, outside):
    assert [version for version in (*inside, *outside) if satisfies(version, constraint)] == inside


RBAC = "rbac.authorization.k8s.io"


def test_the_rights_that_preflight_permissions_lists():
    message = """service account requires the following permissions to manage cluster extension:
  Namespace:"" APIGroups:[] Resources:[services] Verbs:[list,watch]
  Namespace:"" Verbs:[get] NonResourceURLs:[/metrics]
  Namespace:"home" APIGroups:[apps] Resources:[deployments] ResourceNames:[a,b] Verbs:[patch]"""
    assert rights.rights_lacking(message, "home") == {
        *(Right(False, "", "services", "", verb) for verb in ("list", "watch")),
        Right(False, rights.URL, "/metrics", "", "get"),
        *(Right(True, "apps", "deployments", name, "patch") for name in "ab"),
    }


@pytest.mark.parametrize(
    ("right", "reaches"),
    [
        (Right(False, "*", "*", "", "*"), True),
        (Right(False, RBAC, "clusterroles", "cluster-admin", "bind"), True),
        (Right(False, RBAC, "clusterrolebindings", "", "delete"), True),
        (Right(False, RBAC, "clusterroles", "own", "update"), False),
        (Right(False, RBAC, "clusterroles", "", "create"), False),
        (Right(True, "*", "*", "", "*"), False),
    ],
)
def test_rights_that_reach_cluster_admin(right, reaches):
    assert rights.reaches_cluster_admin(right) is reaches


@pytest.mark.parametrize("is_automatic", [False, True])
def test_between_runs_the_installer_changes_only_its_own_roles(is_automatic):
    binding = obj(f"{RBAC}/v1", "ClusterRoleBinding", "own", roleRef={"kind": "ClusterRole", "name": "own"})
    objects = [obj(f"{RBAC}/v1", "ClusterRole", "own", rules=[]), binding]
    kept = rights.rights_between_runs(objects, "p", "home", is_automatic=is_automatic, has_preflight=False)
    changing = {(each.resource, each.name) for each in kept if each.verb not in ("get", "list", "watch", "create")}
    assert changing == {("clusterroles", "own"), ("clusterrolebindings", "own"), ("clusterextensions/finalizers", "p")}


def test_preflight_permissions_stays_satisfied_between_runs():
    objects = [obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a.example.com")]
    kept = rights.rights_between_runs(objects, "p", "home", is_automatic=False, has_preflight=True)
    assert {each.verb for each in kept if each.name == "a.example.com"} == {"get", "patch", "update", "delete"}


def test_only_the_generated_roles_of_earlier_versions_are_superseded():
    digest = "a" * 43
    created = {f"p.v1.0.0-p-{digest}": 1, "p-metrics": 1, f"p.v1.1.0-p-{digest}": 2, f"p.v1.2.0-p-{digest}": 3}
    roles = [
        obj(f"{RBAC}/v1", "ClusterRole", name, metadata={"creationTimestamp": f"2026-01-0{day}"}, rules=[])
        for name, day in created.items()
    ]
    assert superseded_roles(roles, "p.v1.1.0") == roles[:1]


@pytest.mark.parametrize(
    ("kind", "name", "owns"),
    [
        ("ClusterExtension", "p", True),
        ("ClusterObjectSet", "p-12", True),
        ("ClusterExtensionRevision", "p-1", True),
        ("ClusterObjectSet", "p-2-1", False),
        ("Deployment", "p", False),
    ],
)
def test_an_extension_owns_what_its_revisions_own(kind, name, owns):
    assert extension.is_owned_by({"metadata": {"ownerReferences": [{"kind": kind, "name": name}]}}, "p") is owns


def status_of(progress, *others, history=None, view=Snapshot, **desired):
    ref = CLUSTER_EXTENSION.ref("p")
    status = {"conditions": [{"type": "Progressing", "status": "True", "observedGeneration": 1, **progress}]}
    live = ref.new(metadata={"generation": 1}, spec=extension.new_spec("p", "n", "a"), status=status)
    wanted = install_status.DesiredExtension(ref, bundle("1.2.0"), is_changing=True, **desired)
    return install_status.evaluate(wanted, view(live, *others), history or StatusHistory())


@pytest.mark.parametrize(
    ("message", "remedy", "words"),
    [
        ('secrets is forbidden: User "a" cannot list resource "secrets" in API group ""', "grant", "was given"),
        ("Secret 's' already exists in namespace 'n' and cannot be managed by operator-controller", "adopt", "Remove"),
    ],
)
def test_a_remedy_that_olm_has_tried_twice_in_vain_fails_within_seconds(message, remedy, words):
    history, progress = StatusHistory(), {"reason": "Retrying", "message": message}
    for verb in (remedy, "try again"):
        (status,) = status_of(progress, history=history, has_own_account=True)
        assert (status.state, status.action.verb, status.grace_period <= 1) == (State.PROGRESSING, verb, True)
        history.took(status, status.action)
        (untried,) = status_of({**progress, "observedGeneration": 0}, history=history, has_own_account=True)
        assert (untried.state, untried.action) == (State.PROGRESSING, None)
    (status,) = status_of(progress, history=history, has_own_account=True)
    assert (status.state, status.grace_period, words in status.message) == (State.FAILED, 2, True)


@pytest.mark.parametrize(
    "selector",
    [None, {"matchLabels": {"a": "b"}}, {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}],
)
def test_a_new_generation_changes_the_spec_each_time_and_can_be_taken_back(selector):
    spec = merged(extension.new_spec("p", "n", "a"), {"source": {"catalog": {"selector": selector}}})
    metadata = {"annotations": {extension.UNFINISHED: '{"install": null}'}}
    live = CLUSTER_EXTENSION.ref("p").new(metadata=metadata, spec=merged(spec, extension.SKIP_CRD_CHECK))
    for generation in (1, 2):
        before, live = (
            live["spec"],
            extension.with_new_generation(merged(live, {"metadata": {"generation": generation}})),
        )
        assert live["spec"] != before
        assert (extension.lasting_spec(live), extension.skips_crd_check(live["spec"])) == (spec, True)
        chosen = selector_of({"spec": {"selector": extension.selector_in(live)}})
        assert [selects(chosen, {"a": value}) for value in "bc"] == [True, not selector]


def test_a_kind_that_olm_lacks_fails_soon_and_is_tried_at_once_when_it_has_come():
    progress = {"reason": "Retrying", "message": 'no matches for kind "Rule" in version "monitoring.coreos.com/v1"'}
    (lacking,) = status_of(progress, view=Lacking)
    assert (lacking.reason.value, lacking.grace_period, lacking.lacks_api) == ("UnknownKind", 2, True)
    (served,) = status_of(progress)
    assert (served.action.verb, served.grace_period) == ("try again", 0)


def test_a_rollout_under_boxcutter_is_no_failure():
    assert worst(status_of({"reason": "RollingOut"})).state is State.PROGRESSING


@pytest.mark.parametrize(("named", "verb"), [("1.0.0", "certify"), ("1.1.0", "retry"), ("1.3.0", "retry")])
def test_olm_is_told_to_ignore_edges_only_if_it_names_an_older_version_than_it_installed(named, verb):
    message = f'error upgrading from currently installed version "{named}": no bundles found'
    statuses = status_of({"reason": "Retrying", "message": message}, checked_from=bundle("1.1.0"))
    assert [each.action.verb for each in statuses if each.action] == [verb]


@pytest.mark.parametrize(
    "labels",
    [{"control-plane": "operator-controller-controller-manager"}, {"app.kubernetes.io/name": "operator-controller"}],
)
def test_a_stopped_controller_is_named_in_every_release(labels):
    stopped = merged(workload("controller", namespace="olmv1-system", labels=labels), {"spec": {"replicas": 0}})
    assert "OLM is not running" in worst(status_of({"observedGeneration": 0}, stopped)).message
