"""What an operator requires of the cluster, of the next OpenShift and of other operators, and what is deprecated."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from ..._base.findings import Code, Severity
from ..._base.objects import dig
from ..._base.versions import sort_key
from ..._core.preview import Preview
from ..catalogs.packages import Bundle
from ..resolver.graphs import UpgradeGraph, V0Graph
from .contents import MAX_OPENSHIFT, Contents, RouteContents

SAME_RELEASES: dict[tuple[int, ...], tuple[int, ...]] = {(4, 23): (5, 0)}  # As OLM has it.


def _release(version: str) -> tuple[int, ...]:
    minor = sort_key(version).numbers[:2]
    return SAME_RELEASES.get(minor, minor)


def openshift_limit(contents: Contents, openshift: str) -> str:
    """The bundle's `olm.maxOpenShiftVersion` if it rules that version out. For OLM, one that it cannot read does."""
    limits = [str(limit) for limit in contents.properties(MAX_OPENSHIFT)]
    return next((limit for limit in limits if _release(limit) < _release(openshift)), "")


def min_kube_version(contents: Contents) -> str:
    return str(dig(contents.description, "minKubeVersion", default=""))


def needs_newer_kubernetes(contents: Contents, kubernetes: str) -> bool:
    """Only the numbers count: a suffix such as -gke.1 is no pre-release."""
    return sort_key(min_kube_version(contents)).numbers > sort_key(kubernetes).numbers > ()


def can_start(graph: UpgradeGraph, bundle: Bundle, kubernetes: str) -> bool:
    """Only OLM v0 enforces `minKubeVersion`."""
    entry = graph.package.bundles.get(bundle.csv)
    if not (entry and kubernetes and isinstance(graph, V0Graph)):
        return True
    return not needs_newer_kubernetes(Contents(bundle, entry.description()), kubernetes)


def reachable_on(kubernetes: str, graph: UpgradeGraph, start: Bundle, pending: Bundle | None = None) -> list[Bundle]:
    """OLM v0 has one path, which ends before a bundle that cannot start. `pending` is its first hop, if that is set."""
    hops = [pending, *graph.reachable(pending)] if pending else graph.reachable(start)
    return list(takewhile(lambda hop: can_start(graph, hop, kubernetes), hops))


def add_kubernetes_notes(preview: Preview, route: RouteContents, kubernetes: str, *, is_enforced: bool) -> None:
    """`minKubeVersion` of the last version, and of each hop that it rules out."""
    for contents in route.hops or filter(None, [route.running]):
        sentence = (
            f"{route.package} {contents.version} needs Kubernetes {min_kube_version(contents)} or later "
            f"(minKubeVersion), and the cluster has {kubernetes.removeprefix('v')}."
        )
        if needs_newer_kubernetes(contents, kubernetes):
            preview.add(
                Severity.BLOCKER if is_enforced and route.hops else Severity.NOTICE, Code.COMPATIBILITY, sentence
            )
        elif contents is route.final and min_kube_version(contents):
            preview.add(Severity.NOTICE, Code.COMPATIBILITY, sentence)


def add_openshift_notes(preview: Preview, route: RouteContents, openshift: str, kubernetes: str = "") -> None:
    """What counts is the version that runs once the plan is carried out."""
    final, running, code = route.final, route.running, Code.NEXT_OPENSHIFT
    if final is None:
        preview.not_checked(code, f"Whether {route.package} allows OpenShift {openshift} is unknown.")
        return
    if final.listed_properties is None:
        preview.not_checked(code, f"Whether {route.package} {final.version} allows OpenShift {openshift} is unknown.")
    elif limit := openshift_limit(final, openshift):
        preview.add(
            Severity.LATER_BLOCKER,
            code,
            f"{_blocks(route, final, openshift, limit)} {_way_out(route, final, openshift, kubernetes)}",
        )
        return
    if running and (limit := openshift_limit(running, openshift)):
        blocks = _blocks(route, running, openshift, limit)
        if final.listed_properties is None:
            preview.add(
                Severity.LATER_BLOCKER,
                code,
                f"{blocks} Give its catalog in `catalog_src` to see which version does not.",
            )
        else:
            preview.add(Severity.NOTICE, code, f"{blocks} {final.version} does not, so carry out this plan first.")


def _blocks(route: RouteContents, contents: Contents, openshift: str, limit: str) -> str:
    return (
        f"{route.package} {contents.version} blocks the upgrade to OpenShift {openshift}: its {MAX_OPENSHIFT} is "
        f"{limit}."
    )


def _way_out(route: RouteContents, start: Contents, openshift: str, kubernetes: str) -> str:
    graph = route.graph
    if graph is None:
        return "Give its catalog in `catalog_src` to see which version does not."
    allowing = [
        (channel not in route.channels, sort_key(bundle.version), channel != graph.default_channel, channel, bundle)
        for channel in graph.channels
        for bundle in reachable_on(kubernetes, route.olm(graph, [channel]), start.bundle)
        if not openshift_limit(Contents.in_catalog(graph.bundles[bundle.csv]), openshift)
    ]
    if not allowing:
        return "So does every version in the catalog that it can be upgraded to."
    is_elsewhere, _order, _is_other, channel, bundle = min(allowing)
    return f"The lowest version that does not is {bundle.version}{f', in channel {channel}' if is_elsewhere else ''}."


def deprecations(route: RouteContents) -> Iterator[str]:
    """Of the package, its channels, the version that runs, and each hop."""
    if route.offered:
        for channel in filter(None, map(route.offered.channels.get, route.channels)):
            for contents in filter(None, [route.running, *route.hops]):
                yield from route.offered.deprecations(channel, contents.bundle.csv)


def add_new_dependencies(preview: Preview, route: RouteContents) -> None:
    running = route.running
    packages = {package for package, _versions in running.required_packages} if running else set()
    apis = set(running.required_apis) if running else set()
    for hop in route.hops:
        for package, versions in hop.required_packages:
            if package not in packages:
                preview.add(Severity.NOTICE, Code.DEPENDENCIES, f"{hop.version} requires {package} {versions}.")
                if package not in route.neighbours:
                    preview.not_checked(Code.DEPENDENCIES, _unchecked(f"its dependency {package}"))
        for group, kind in hop.required_apis:
            if (group, kind) not in apis:
                preview.add(Severity.NOTICE, Code.DEPENDENCIES, f"{hop.version} requires the API {kind} of {group}.")
                if (group, kind) not in route.served_apis:
                    preview.not_checked(
                        Code.DEPENDENCIES, _unchecked(f"the operator that provides the API {kind} of {group}")
                    )
        packages.update(package for package, _versions in hop.required_packages)
        apis.update(hop.required_apis)


def _unchecked(dependency: str) -> str:
    return f"The CRDs and permissions of {dependency} were not checked."
