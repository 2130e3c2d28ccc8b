"""Chooses the channels and versions to mirror."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ..._base.errors import BringupError, Problems, Reason
from ..._base.kinds import CLUSTER_CATALOG
from ..._base.versions import without_v
from ..catalogs.file_catalog import PackageGraph
from ..catalogs.packages import Bundle, guess_bundle
from ..options import V1, OperatorOptions
from ..resolver.graphs import V0Graph, V1Graph
from ..resolver.requirements import Requirement, Test, keys_of, requirements_of
from ..resolver.routes import FollowedChannels, pinned_bundle
from .catalogs import MirroredCatalog, source_of
from .channel import Destination, MirroredChannel
from .manifests import in_one_channel


class Selection:
    def __init__(
        self, sources: Sequence[MirroredCatalog], installed: Mapping[str, Sequence[str]], *, upgrades: bool
    ) -> None:
        """`installed` has the versions that clusters run, by package. Without `upgrades`, they run no others."""
        self._sources, self._installed, self._upgrades = sources, installed, upgrades
        self._channels: dict[tuple[str, str, str], MirroredChannel] = {}
        self._positions: dict[tuple[str, str, str], int] = {}
        self._grown: set[tuple[str, str, str]] = set()  # The channels that may have bundles with unmet requirements.
        self.warnings: list[str] = []

    @property
    def channels(self) -> list[MirroredChannel]:
        return list(self._channels.values())

    def add_all(self, operators: Sequence[OperatorOptions]) -> None:
        problems = Problems()
        for operator in operators:
            with problems.catch():
                self._add_operator(operator)
        problems.raise_any()
        self._add_dependencies(problems)
        problems.add_all(problem for channel in self.channels for problem in channel.problems())
        problems.raise_any()

    def _add_operator(self, operator: OperatorOptions) -> None:
        source = source_of(operator, self._sources)
        graph = _graph(source, operator.name)
        if operator.manifest and operator.olm_api == V1:
            operator = in_one_channel(operator, graph)
        package = graph.as_catalog_package(CLUSTER_CATALOG.ref(source.name))
        offered = package.channel(operator.channel)
        is_named = operator.version or operator.starting_csv
        named = pinned_bundle(operator, None, package, FollowedChannels(offered)) if is_named else offered.head
        olm = V1Graph if operator.olm_api == V1 else V0Graph
        target = Destination(named if operator.is_pinned else offered.head, not operator.is_pinned, olm)
        installed = self._starts(graph, target.bundle)
        channel = self._channel(source, graph, offered.name)
        if not operator.is_pinned:
            channel.add(target, [*installed, named])
        else:
            channel.add(target, None if self._upgrades and operator.name not in self._installed else installed)

    def _starts(self, graph: PackageGraph, target: Bundle) -> list[Bundle]:
        """A catalog may have dropped an installed version, and still have an edge from it."""
        known = {bundle.version: bundle.bundle for bundle in graph.bundles.values()}
        versions = map(without_v, self._installed.get(graph.name, ()))
        return [known.get(version) or guess_bundle(target, version, "") for version in versions]

    def _channel(self, source: MirroredCatalog, graph: PackageGraph, name: str) -> MirroredChannel:
        """For a caller that adds to it."""
        key = source.image, graph.name, name
        self._positions.setdefault(key, len(self._positions))
        self._grown.add(key)
        return self._channels.setdefault(key, MirroredChannel(source, graph, name))

    def _add_dependencies(self, problems: Problems) -> None:
        """oc-mirror v2 adds none. Each hop needs its own, and so does each bundle that this adds."""
        done: set[tuple[str, str]] = set()
        while self._grown:
            grown = [self._channels[key] for key in sorted(self._grown, key=self._positions.__getitem__)]
            self._grown.clear()
            todo = [
                (channel, bundle)
                for channel in grown
                for bundle in channel.bundles[::-1]
                if (channel.source.image, bundle.csv) not in done
            ]
            for channel, bundle in todo:
                done.add((channel.source.image, bundle.csv))
                for requirement in requirements_of(channel.graph.bundles[bundle.csv]):
                    with problems.catch():
                        self._meet(requirement, channel, bundle)

    def _meet(self, requirement: Requirement, channel: MirroredChannel, bundle: Bundle) -> None:
        needs, test = f"{bundle.csv} needs {requirement.what}", requirement.is_met_by
        if test is None:
            self.warnings.append(f"{needs}. Add the operator that meets it to `bringup_operators`.")
        elif self._is_mirrored(test, requirement.keys):
            return
        elif found := next(self._providers(test, requirement.keys, channel.source), None):
            source, graph, name, provider = found
            providing = self._channel(source, graph, name)
            providing.add(Destination(provider), self._starts(graph, provider))
            providing.needed_by.append(channel.graph.name)
        elif any(target.bundle == bundle for target in channel.targets):
            message = f"{needs}, which no catalog in `bringup_catalog_src` has. Add the catalog that has it."
            raise BringupError(Reason.MISSING_DEPENDENCY, message)
        else:
            self.warnings.append(f"{needs}, which no catalog in `bringup_catalog_src` has. No upgrade can pass it.")

    def _is_mirrored(self, test: Test, keys: frozenset[str]) -> bool:
        for number, source in enumerate(self._sources):
            for package in self._packages_with(keys, number):
                for name in _graph(source, package).channels:
                    channel = self._channels.get((source.image, package, name))
                    if channel and any(test(channel.graph.bundles[kept.csv]) for kept in channel.bundles):
                        return True
        return False

    def _packages_with(self, keys: frozenset[str], source_number: int) -> list[str]:
        return sorted({package for key in keys for package in self._index[source_number].get(key, ())})

    @cached_property
    def _index(self) -> list[dict[str, set[str]]]:
        """For each source, its packages by the keys of their bundles."""
        index: list[dict[str, set[str]]] = [defaultdict(set) for _source in self._sources]
        for source, packages in zip(self._sources, index):
            for package in source.content.names:
                for key in (key for bundle in _graph(source, package).bundles.values() for key in keys_of(bundle)):
                    packages[key].add(package)
        return index

    def _providers(
        self, test: Test, keys: frozenset[str], own: MirroredCatalog
    ) -> Iterator[tuple[MirroredCatalog, PackageGraph, str, Bundle]]:
        """As OLM prefers them: the same catalog, a channel that is subscribed, the default one, nearest the head."""
        for number, source in sorted(enumerate(self._sources), key=lambda numbered: numbered[1] != own):
            for package in self._packages_with(keys, number):
                graph = _graph(source, package)
                chosen = [name for name in graph.channels if (source.image, package, name) in self._channels]
                for name in dict.fromkeys([*chosen, graph.default_channel, *sorted(graph.channels)]):
                    bundles = (graph.bundles[entry.name] for entry in V0Graph(graph, [name]).preferred_first)
                    yield from ((source, graph, name, bundle.bundle) for bundle in bundles if test(bundle))


def _graph(source: MirroredCatalog, package: str) -> PackageGraph:
    return source.content.package(package) or PackageGraph()
