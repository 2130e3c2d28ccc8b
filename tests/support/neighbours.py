"""What a person sees and does in a namespace that several operators share."""

from .cluster import eventually


def versions_in(shop):
    """The version of each package that runs. Two CSVs of one package, or one that is not ready, are a failure."""
    running = shop.running()
    versions = dict(name.split(".v") for name in running)
    assert (len(versions), set(running.values())) == (len(running), {"Succeeded"}), running
    return versions


def offer_for(shop, package):
    """The plan that the package's Subscription names, if that waits for approval and has the steps of its next CSV."""
    status = shop.get("subscription", package).get("status", {})
    plan = status.get("installPlanRef") and shop.get("installplan", status["installPlanRef"]["name"])
    if not plan or plan["spec"]["approved"] or plan.get("status", {}).get("phase") != "RequiresApproval":
        return None
    return plan if status["currentCSV"] in {step["resolving"] for step in plan["status"]["plan"]} else None


def await_offers(shop, *packages):
    eventually(lambda: all(offer_for(shop, package) for package in packages))


def approve_by_hand(shop, package):
    """Approves the plan that the Subscription names, as a person with kubectl does. Returns the versions afterwards."""
    plan = eventually(lambda: offer_for(shop, package))
    expected = {**versions_in(shop), **dict(name.split(".v") for name in plan["spec"]["clusterServiceVersionNames"])}
    approval = ("--type=merge", "-p", '{"spec": {"approved": true}}')
    shop.cluster.kubectl("patch", "installplan", plan["metadata"]["name"], "-n", shop.namespace, *approval)
    eventually(lambda: shop.running() == {shop.csv(version, each): "Succeeded" for each, version in expected.items()})
    return expected
