"""Whether a catalog serves, and what the catalogs have to say about a package."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ...._base.errors import BringupError, Reason
from ...._base.kinds import CATALOG, CSV, PACKAGE, POD
from ...._base.objects import Object, Ref, dig, has_condition, labels_of, name_of, namespace_of
from ...._base.snapshot import ClusterSnapshot, Query
from ...._base.text import is_or_are, listing, nearest
from ...._core.rules import pods
from ...._core.rules.status import State, Status, failed, ready, waiting, worst
from .controllers import OLM_NAMESPACES, controller_down
from .packages import Offer

GLOBAL_NAMESPACES = ("openshift-marketplace", "olm")
NO_PACKAGE_SERVER = "This cluster's OLM has no package server"
# With no pod to look at, a catalog that is starting and one that is down differ only in how long they last.
DOWN_SECONDS = 22
LONGEST_BACKOFF = 120
# The package server adds a catalog's packages one by one, and does not say when it is done. Its list counts as
# complete once it has not changed for this long, which is longer for a catalog that has only just connected.
LISTING_SECONDS = 2
NEW_LISTING_SECONDS = 12
NEW_CATALOG_SECONDS = 300
FIRST_PACKAGE_SECONDS = 60  # It reads all of a catalog's bundles before it lists the first package.


def catalog_status(catalog: Object, snapshot: ClusterSnapshot, grace: float = DOWN_SECONDS) -> Status:
    ref = Ref.of(catalog)
    address = dig(catalog, "spec", "address")
    connection = dig(catalog, "status", "connectionState", default={})
    state = connection.get("lastObservedState") if not address or connection.get("address") == address else None
    if state == "READY":
        return ready(ref, f"{ref} is READY.")
    told = f"{ref} is {state or 'not connected yet'}"
    grace_period: float = DOWN_SECONDS
    if not address:
        serving = serving_pods(catalog, snapshot) or []
        if trouble := pods.trouble(serving, told, min(grace, DOWN_SECONDS)):
            return replace(trouble, subject=str(ref), reason=trouble.reason and Reason.CATALOG_UNAVAILABLE)
        if serving and not any(has_condition(pod, "Ready") for pod in serving):
            return waiting(ref, f"{told}: its pod {name_of(serving[0])} is starting.")
        # The longer a pod took to start, the further gRPC has backed off before it tries again.
        grace_period += min(max(map(pods.seconds_to_start, serving), default=0), LONGEST_BACKOFF)
    if state is None and not dig(catalog, "status", "reason"):
        return controller_down(snapshot, grace) or waiting(ref, f"{told}.")
    cause = dig(catalog, "status", "message") or f"nothing answers at {address or connection.get('address')}"
    return failed(ref, Reason.CATALOG_UNAVAILABLE, f"{told}: {cause}. Repair the catalog or delete it.", grace_period)


def serving_pods(catalog: Object, snapshot: ClusterSnapshot) -> list[Object] | None:
    """The pods that run the catalog's present image; None if we may not look."""
    ref, image = Ref.of(catalog), dig(catalog, "spec", "image")
    found = snapshot.find_if_allowed(POD, ref.namespace, "olm.catalogSource")
    return found and [
        pod
        for pod in found
        if labels_of(pod)["olm.catalogSource"] == ref.name
        and pods.is_current(pod)
        and (
            not image
            or image in (c["image"] for c in pod["spec"]["containers"] + pod["spec"].get("initContainers", []))
        )
    ]


def packages_of(catalog: Ref, snapshot: ClusterSnapshot) -> list[Object]:
    # The `catalog` label would be cheaper, but a bundle's own labels can overwrite it.
    listed = snapshot.find(PACKAGE, catalog.namespace, f"catalog-namespace={catalog.namespace}")
    return [package for package in listed if package["status"]["catalogSource"] == catalog.name]


def visible_catalogs(snapshot: ClusterSnapshot, *namespaces: str) -> list[Object] | None:
    """The catalogs of these namespaces and the global ones; None if we may read none."""
    found = [
        snapshot.find_if_allowed(CATALOG, name)
        for name in dict.fromkeys(filter(None, (*namespaces, *GLOBAL_NAMESPACES)))
    ]
    return None if all(some is None for some in found) else [catalog for some in found for catalog in some or []]


def package_query(package: str, namespace: str) -> Query:
    return Query(PACKAGE, namespace, name=package)


def lacks_package_server(snapshot: ClusterSnapshot, query: Query) -> bool:
    """Whether OLM was installed without one, as on MicroShift. One that is down or still starting does not count."""
    try:
        if snapshot.read(query) is not None:
            return False
    except BringupError as error:
        if error.reason is not Reason.SERVER_ERROR:
            raise
        return False
    return not any(snapshot.find_if_allowed(CSV, namespace, name="packageserver") for namespace in OLM_NAMESPACES)


def named_catalog(snapshot: ClusterSnapshot, package: str, namespace: str, source: str, source_namespace: str) -> Ref:
    """Without a package server, the catalog can only be chosen by its name."""
    catalogs = visible_catalogs(snapshot, namespace, source_namespace)
    if catalogs is None and source and source_namespace:
        return CATALOG.ref(source, source_namespace)
    chosen = [Ref.of(catalog) for catalog in _matching(catalogs or [], source, source_namespace)]
    if len(chosen) == 1:
        return chosen[0]
    if catalogs is not None and not chosen:
        raise _no_catalog(
            package, "/".join(filter(None, (source_namespace, source))), list(map(Ref.of, catalogs))
        ).error
    choices = f" The {is_or_are('catalog', (f'{ref.namespace}/{ref.name}' for ref in chosen))}." if chosen else ""
    raise BringupError(
        Reason.PACKAGE_SERVER_UNAVAILABLE,
        f"{NO_PACKAGE_SERVER}, so which catalog offers {package} is unknown.{choices} "
        "Set `source` and `source_namespace`.",
    )


def package_server_down(snapshot: ClusterSnapshot, query: Query) -> Status | None:
    try:
        if snapshot.read(query) is not None:
            return None
        cause = f"the API {PACKAGE.api_version} is not registered"
    except BringupError as error:
        if error.reason is not Reason.SERVER_ERROR:
            raise
        cause = "its API answers with an error"
    message = (
        f"OLM's package server is unavailable ({cause}), so what the catalogs offer is unknown. Check the "
        "`packageserver` pods and the APIService v1.packages.operators.coreos.com."
    )
    return failed("package server", Reason.PACKAGE_SERVER_UNAVAILABLE, message, DOWN_SECONDS)


def offers_of(
    snapshot: ClusterSnapshot, package: str, namespace: str, source: str = "", source_namespace: str = ""
) -> list[Offer]:
    offers = map(Offer.of, snapshot.find(PACKAGE, namespace, name=package))
    return [o for o in offers if source in ("", o.catalog.name) and source_namespace in ("", o.catalog.namespace)]


def why_no_offer(
    snapshot: ClusterSnapshot, package: str, namespace: str, source: str, source_namespace: str, now: str
) -> Status:
    """A catalog that is missing, down or starting must not read as "no such package"."""
    catalogs = visible_catalogs(snapshot, namespace, source_namespace)
    refs = [Ref.of(catalog) for catalog in catalogs or []]
    chosen = _matching(catalogs or [], source, source_namespace)
    if catalogs is not None and not chosen:
        return _no_catalog(package, "/".join(filter(None, (source_namespace, source))), refs)
    listed = [Offer.of(manifest) for manifest in snapshot.find(PACKAGE, namespace)]
    near = nearest(package, {offer.package for offer in listed} - {package})
    hint = f" The {is_or_are('nearest name', near)}." if near else ""
    unwell = [
        status for catalog in chosen if (status := _serving(catalog, snapshot, listed, now)).state is not State.READY
    ]
    if unwell:
        cause = worst(unwell)
        return replace(cause, message=f'Package "{package}" is in no catalog that serves now.{hint} {cause.message}')
    if others := [f"{o.catalog.namespace}/{o.catalog.name}" for o in listed if o.package == package]:
        advice = f" It is in {listing(others)}: set `source` to that, or leave it out."
    else:
        advice = f"{hint} Correct `name`, or add the catalog that has it."
    searched = listing(f"{ref.namespace}/{ref.name}" for ref in map(Ref.of, chosen)) if chosen else "any catalog"
    message = f'There is no package "{package}" in {searched}.{advice}'
    grace_period = NEW_LISTING_SECONDS if any(_is_new(catalog, now) for catalog in chosen) else LISTING_SECONDS
    count = sum(not chosen or offer.catalog in map(Ref.of, chosen) for offer in listed)
    # A new subject starts the patience anew, so the wait goes on for as long as the list grows.
    return failed(f"{package} among {count} packages", Reason.PACKAGE_NOT_FOUND, message, grace_period)


def _matching(catalogs: Sequence[Object], source: str, source_namespace: str) -> list[Object]:
    return [c for c in catalogs if source in ("", name_of(c)) and source_namespace in ("", namespace_of(c))]


def _is_new(catalog: Object, now: str) -> bool:
    connected = dig(catalog, "status", "connectionState", "lastConnect")
    if not connected:
        return True
    start, end = (datetime.strptime(moment, "%Y-%m-%dT%H:%M:%SZ") for moment in (connected, now))
    return (end - start).total_seconds() < NEW_CATALOG_SECONDS


def _serving(catalog: Object, snapshot: ClusterSnapshot, listed: Sequence[Offer], now: str) -> Status:
    ref, status = Ref.of(catalog), catalog_status(catalog, snapshot)
    if status.state is State.READY and not any(offer.catalog == ref for offer in listed):
        message = (
            f"{ref} is READY, but lists no package. Check that it is not empty, and is global or in the "
            "operator's namespace."
        )
        grace_period = FIRST_PACKAGE_SECONDS if _is_new(catalog, now) else DOWN_SECONDS
        return failed(ref, Reason.PACKAGE_NOT_FOUND, message, grace_period)
    return status


def _no_catalog(package: str, wanted: str, known: Sequence[Ref]) -> Status:
    catalogs = is_or_are("catalog", (f"{ref.namespace}/{ref.name}" for ref in known))
    lack = (
        f'There is no catalog "{wanted}" to get {package} from. The {catalogs}.'
        if wanted
        else f"The cluster has no catalog to get {package} from."
    )
    return failed(package, Reason.CATALOG_NOT_FOUND, f"{lack} Correct `source`, or add the catalog with olm_catalog.")
