"""The promises. Each judge yields a sentence for each fault that the cluster or the audit log shows."""

import base64
import json

from plugins.module_utils._base.ciphertext import START, START_IN_BASE64

from ..runner import explain
from . import sources
from .items import HEAD, NARROW, VERSIONS
from .planted import ONLY_HERE
from .snapshot import KINDS, values
from .sources import key_of

VOLUMES_AND_THE_LIKE = ("CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim")
DECLARED_VALUES = ("", sources.PASSWORD, sources.VISITOR_DIGEST, "edited")
DATA_REFUSALS = {"DataLoss", "ObjectsExist", "StillNeeded"}
CHECKED_KINDS = (*VOLUMES_AND_THE_LIKE, "Widget", "Secret", "ConfigMap", "Deployment", "StatefulSet", "ClusterRole")


def declared(world, items):
    return {key_of(each): each for item in items for each in item.owner.declared(world, item)}


def label(key):
    return " ".join(key)


# Nothing is lost.


def cluster_only_values(given):
    """Helm's own Secrets have another type."""
    if given["kind"] != "Secret" or given["type"] != "Opaque":
        return {}
    return {key: value for key, value in values(given).items() if value not in DECLARED_VALUES}


def holds_data(given):
    return given["kind"] in (*VOLUMES_AND_THE_LIKE, "Widget") or bool(cluster_only_values(given))


def losses(world, old, new, before, after):
    """`old` and `new` are the stack before and after the step, and `before` and `after` the cluster."""
    stays = declared(world, new.managed).keys() & declared(world, old.present).keys()
    for key, was in before.items():
        if after.still_has(key, was):
            yield from _overwritten(key, was, after[key], new.options, is_declared=key in declared(world, new.managed))
        elif key in stays and (holds_data(was) or not _is_an_operators(world, key, old)):
            yield f"{label(key)} was declared before and after, but is {_fate(key, after)}"
        elif holds_data(was) and not _may_go(world, key, old, new, before):
            yield f"{label(key)} is {_fate(key, after)}, and no option allowed that"


def _may_go(world, key, old, new, before):
    if "purge" in new.options:
        return True
    if key[0] == "Secret":
        return "allow_data_loss" in new.options
    if key[0] != "Widget":
        return False
    removed = [item for item in new.items if item.owner.module and not (item.is_present or item.is_pruned)]
    if key in declared(world, removed):
        return True
    was = before[key]
    is_plain = not was["metadata"].get("finalizers") and not before.dependents(was)
    return is_plain and key in world.ever_declared


def _overwritten(key, was, now, options, is_declared):
    if "allow_data_loss" in options:
        return
    for name, value in cluster_only_values(was).items():
        if values(now).get(name) != value:
            yield f"{label(key)} has lost the value of {name}, which was only on the cluster"
    # A field that a schema has hidden comes back with the older schema, which is no loss.
    if key[0] == "Widget" and not is_declared and not _is_within(was["spec"], now["spec"]):
        yield f"{label(key)} had {was['spec']}, and now has {now['spec']}"


def _is_an_operators(world, key, stack):
    """A rollback or a migration makes an operator's Deployment anew."""
    return any(item.owner.is_operator and key[1] == item.owner.workload(world, item) for item in stack.items)


def _fate(key, after):
    return "a new object" if key in after else "deleted, or left to the garbage collector"


# A run does its job, or refuses for a reason.


def differences(world, stack, live):
    """Where the cluster is not as the stack declares it."""
    for key, wanted in declared(world, stack.managed).items():
        if key not in live:
            yield f"{label(key)} is missing"
        elif not _is_within(_compared(wanted), {**live[key], "stringData": _values_if_secret(live[key])}):
            yield f"{label(key)} is not as declared"
    for item in (item for item in stack.items if item.is_pruned and "web" in item.parts and not stack.holder("web")):
        settings = live.get(("ConfigMap", "settings"))
        if settings and "bringup.operators/created" in settings["metadata"].get("labels", {}):
            yield f"the ConfigMap of {item.name} is not pruned"
    crd = live.get(("CustomResourceDefinition", f"widgets.{world.group}"))
    if crd and stack.holder("crd") in stack.managed:
        if "shortNames" in crd["spec"]["names"]:
            yield "the CRD is a chart's older copy"
        if stack.holder("crd").version == NARROW and "colour" in json.dumps(crd["spec"]):
            yield "the CRD is of an older version"


def _compared(wanted):
    """An empty value is a placeholder, and a StatefulSet may stay scaled up to keep its claims."""
    filled = {key: value for key, value in wanted.get("stringData", {}).items() if value}
    spec = {key: value for key, value in wanted.get("spec", {}).items() if key != "replicas"}
    return {"stringData": filled, "data": wanted.get("data", {}), "spec": spec}


def _values_if_secret(given):
    return values(given) if given["kind"] == "Secret" else {}


def _is_within(wanted, live):
    if isinstance(wanted, dict):
        return all(_is_within(value, (live or {}).get(key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(wanted) == len(live or []) and all(map(_is_within, wanted, live or []))
    return wanted == live


def needless_refusal(world, old, new, before, run):
    """A run may refuse where data would otherwise go, or where someone else has set a field."""
    reasons = set()
    if any(_data_at_risk(world, old, new, before)):
        reasons |= DATA_REFUSALS
    if "Mozilla" in json.dumps([each["metadata"].get("managedFields") for each in before.values()]):
        reasons.add("FieldConflict")
    failed = {row["reason"] for row in run.result.get("report") or [] if row["status"] == "failed"}
    if not (failed or {run.result.reason}) <= reasons:
        yield f"the run failed, with nothing at risk that calls for it: {explain(run.result)}"


def _data_at_risk(world, old, new, before):
    leaving = declared(world, old.present).keys() - declared(world, new.managed).keys()
    if any(item.owner.is_operator and item not in new.items for item in old.present):
        leaving |= {key for key in before if key[0] in ("ClusterServiceVersion", "ClusterExtension")}
        leaving |= {key for key in before if key[0] == "Deployment" and _is_an_operators(world, key, old)}
    for key in leaving & before.keys():
        yield holds_data(before[key]) or any(holds_data(before[each]) for each in before.dependents(before[key]))
    has_colour = any("colour" in each["spec"] for each in before.of_kind("Widget"))
    for item in new.managed:
        yield item.version == NARROW and "crd" in item.parts and has_colour and "allow_data_loss" not in new.options
        yield "generated-secret" in item.twists and ("Secret", "db") in before
        yield "claim-as-hook" in item.twists and ("PersistentVolumeClaim", "data") in before
    yield any("generated-secret" in item.twists for item in old.present) and ("Secret", "db") in before
    yield is_scaled_up(before)


def is_scaled_up(live):
    return any(each["spec"]["replicas"] > 1 for each in live.of_kind("StatefulSet"))


# Check mode tells the truth, and a rerun writes nothing.


def any_writes(what, run):
    if run.writes:
        yield f"{what} wrote: {', '.join(_request(each) for each in run.writes[:6])}"


def busy_rerun(rerun):
    if rerun.has_failed:
        yield f"the rerun failed: {explain(rerun.result)}"
    elif rerun.result.changed and not rerun.writes:
        yield f"the rerun wrote nothing, but says that it changed {sorted(rerun.result.done)}"
    yield from any_writes("the rerun", rerun)


def wrong_prediction(world, check, run, before, after):
    if check.has_failed and not run.has_failed:
        yield f"check mode failed, but the run did not: {explain(check.result)}"
    elif run.has_failed and not check.has_failed:
        if run.result.reason in DATA_REFUSALS and not check.result.unverified:
            yield f"check mode passed and left nothing unverified, but the run refused: {run.result.msg}"
    elif not run.has_failed:
        yield from _wrong_changes(world, check, run, before, after)


def _wrong_changes(world, check, run, before, after):
    """Only for the history's own objects, and not for what OLM makes or the records that we and Helm keep."""
    if check.result.changed != bool(run.writes):
        yield f"check mode said changed={check.result.changed}, and the run sent {len(run.writes)} writes"
    listed = {(kind, name): set() for _action, kind, name in check.result.done}
    for action, kind, name in check.result.done:
        listed[kind, name].add(action)
    written = {_target(request) for request in run.writes if request["responseStatus"]["code"] < 300}
    created = {_target(request) for request in run.writes if request["responseStatus"]["code"] == 201}
    for key in before.keys() | after.keys():
        if key[0] not in CHECKED_KINDS or not (key in world.ever_declared or holds_data(before.get(key) or after[key])):
            continue
        action, said = _action(key, before, after), listed.get(key, set())
        if key in (created if action == "created" else written) and action and action not in said:
            yield f"the run {action} {label(key)}, but check mode listed it as {' and '.join(said) or 'unchanged'}"
        elif said == {"deleted"} and action != "deleted":
            yield f"check mode listed {label(key)} as deleted, but the run kept it"
    for key, said in listed.items():
        if said == {"created"} and key in world.ever_declared and _action(key, before, after) != "created":
            yield f"check mode listed {label(key)} as created, but the run did not create it"


def _action(key, before, after):
    if key not in before:
        return "created" if key in after else None
    if not after.still_has(key, before[key]):
        return "deleted"
    return "updated" if any(before[key].get(part) != after[key].get(part) for part in ("spec", "data")) else None


def _target(request):
    target = request["objectRef"]
    kinds = [kind for kind, path in KINDS.items() if path.endswith(f"/{target['resource']}")]
    return (kinds[0] if kinds else target["resource"], target.get("name"))


def _request(request):
    return f"{request['verb']} {request['requestURI'].partition('?')[0]}"


# No secret is shown.


def leaks(world, live):
    secrets = {sources.PASSWORD, sources.VISITOR, ONLY_HERE}
    secrets.update(value for each in live.of_kind("Secret") for value in cluster_only_values(each).values())
    places = [("the output", text) for text in world.shown]
    places += [(file.name, file.read_text(errors="replace")) for file in world.output.rglob("*") if file.is_file()]
    places += [(label(key), json.dumps(each)) for key, each in live.items() if key[0] != "Secret"]
    world.shown.clear()
    for key, each in live.items():
        if any(start in json.dumps(each) for start in (START, *START_IN_BASE64)):
            yield f"{label(key)} holds SOPS ciphertext"
    for place, text in places:
        for secret in secrets:
            for form in (secret, base64.b64encode(secret.encode()).decode()):
                if (at := text.find(form)) >= 0:
                    yield f"{place} shows a secret: ...{text[max(at - 80, 0) : at + len(form)]}"


# A gate's exit status is the true one.


def true_gates(world, stack, live, is_refused=False):
    """For each condition, whether it must fail the run. One that the cluster does not decide is left out."""
    workloads = [live.get(("Deployment", item.owner.workload(world, item))) for item in stack.managed]
    is_down = any(each and not each["status"].get("availableReplicas") for each in workloads)
    differs = any(differences(world, stack, live))
    gates = {"drift": differs, "failed": is_down, "blocked": False}
    gates["pending_upgrade"] = any(item.owner.is_operator and item.owner.version(item) < HEAD for item in stack.managed)
    gates["unmanaged"] = _has_undeclared(world, stack)
    # A difference may be a conflict, with which the item would fail.
    if differs or is_down or is_scaled_up(live) or is_refused:
        gates = {name: True for name, is_met in gates.items() if is_met}
    if is_refused:
        gates = {"blocked": True}
    return {name: is_met for name, is_met in gates.items() if is_met is not None}


def _has_undeclared(world, stack):
    """None if only other tests have left something, since that may go at any moment."""
    releases = world.read("/api/v1/secrets?labelSelector=owner%3Dhelm&fieldSelector=type%3Dhelm.sh/release.v1")["items"]
    found = {(each["metadata"]["namespace"], each["metadata"]["labels"]["name"]) for each in releases}
    for each in world.read("/apis/operators.coreos.com/v1alpha1/subscriptions")["items"]:
        found.add((each["metadata"]["namespace"], each["spec"]["name"]))
    # OLM may have created a CSV again after an earlier test had deleted it with its Subscription.
    csvs = world.read("/apis/operators.coreos.com/v1alpha1/clusterserviceversions?labelSelector=%21olm.copiedFrom")
    for namespace, name in ((each["metadata"]["namespace"], each["metadata"]["name"]) for each in csvs["items"]):
        if namespace != world.name and name != "packageserver":
            found.add((namespace, name))
    for each in world.read(KINDS["ClusterExtension"])["items"]:
        found.add((each["spec"]["namespace"], each["metadata"]["name"]))
    for each in world.read("/api/v1/configmaps?labelSelector=bringup.operators%2Finventory")["items"]:
        if "removed" not in each.get("data", {}):
            found.add((each["metadata"]["namespace"], each["metadata"]["labels"]["bringup.operators/inventory"]))
    found -= {(world.name, "last")}
    for item in stack.items:
        if item.owner.module:
            found -= {(world.name, item.name), (world.name, item.owner.workload(world, item))}
    if any(namespace == world.name for namespace, _name in found):
        return True
    return None if found or world.is_shared else False


def unchecked_gates(world, stack, live, access, resource):
    """The conditions that a user without this permission cannot check."""
    if access != "read":
        return {}
    hidden = [key for key in declared(world, stack.managed) if KINDS[key[0]].endswith(f"/{resource}") and key in live]
    names = []
    if resource == "deployments" and hidden:
        names.append("failed")
    if resource in ("configmaps", "secrets", "persistentvolumeclaims", "widgets") and hidden:
        names.append("drift")
    if resource in ("configmaps", "secrets", "clusterextensions"):
        names.append("unmanaged")
    if resource == "services/proxy" and live.of_kind("ClusterExtension") and _runs_on_v1(stack):
        names.append("pending_upgrade")
    return dict.fromkeys(names, True)


def _runs_on_v1(stack):
    return any(item.owner.api == "v1" for item in stack.managed)


def wrong_gates(what, expected, complaints):
    """`complaints` has, for each condition that was tried, why it failed the run, or nothing if it passed."""
    for name, complaint in complaints.items():
        if name in expected and bool(complaint) != expected[name]:
            yield f"{what}, the gate `{name}` " + (f"failed for no reason: {complaint}" if complaint else "passed")


def wrong_versions(world, stack, live, report, complaint):
    """Only operators have a source, since the charts are folders. Every newer version has an edge that leads to it."""
    if report.reason:
        yield f"state=outdated failed: {report.cluster_problem}"
        return
    rows, is_outdated = {row["name"]: row for row in report.rows}, False
    for item in stack.managed:
        expected = []
        if item.owner.is_operator:
            running = live["Deployment", item.owner.workload(world, item)]["spec"]["template"]["spec"]["containers"]
            offered = (item.owner.WITHOUT_CRD, *reversed(VERSIONS))
            expected = [each for each in offered if each > running[0]["image"].rpartition(":")[2]]
        subjects = rows[item.name]["operators"] or [rows[item.name]]
        listed = [(each["version"], each["reachable"]) for subject in subjects for each in subject["available"]]
        # OLM v0 shows its graph only in an image, which this catalog does not have.
        if [each for each, _ in listed] != expected or any(can is False for _, can in listed):
            yield f"state=outdated listed {listed} for {item.name}, and not {expected}"
        is_outdated = is_outdated or bool(expected)
    yield from wrong_gates("with state=outdated", {"outdated": is_outdated}, {"outdated": complaint})
