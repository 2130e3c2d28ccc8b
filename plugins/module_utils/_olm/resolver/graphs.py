"""A catalog's upgrade edges, as each OLM walks them. The two differ only in the successor that they choose."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ..._base.constraints import satisfies
from ..catalogs.file_catalog import ChannelEntry, PackageGraph
from ..catalogs.packages import Bundle


class UpgradeGraph(ABC):
    """`within` is a range of versions that confines OLM's choice. Only OLM v1 has those."""

    def __init__(self, package: PackageGraph, channels: Sequence[str]) -> None:
        self.package, self.channels = package, channels

    @abstractmethod
    def successors(self, current: Bundle) -> list[Bundle]:
        """The bundles that OLM can be made to install next, the one that it prefers first."""

    @abstractmethod
    def choice(self, current: Bundle | None, within: str = "") -> Bundle | None:
        """What OLM installs by itself after `current`, or at first if that is None."""

    def automatic_path(self, start: Bundle, within: str = "") -> list[Bundle]:
        """The hops that OLM takes by itself. They end where a skipRange that covers a later version leads back."""
        path = [start]
        while (following := self.choice(path[-1], within)) and following not in path:
            path.append(following)
        return path[1:]

    def path_to(self, start: Bundle, target: Bundle) -> list[Bundle] | None:
        """The fewest hops that lead to the target, which is the last of them. None if OLM cannot get there."""
        if start.csv == target.csv:
            return []
        return next((path for path in self._paths(start) if path[-1].csv == target.csv), None)

    def reachable(self, start: Bundle) -> list[Bundle]:
        """Every bundle that upgrades can lead to, the nearest first."""
        return [path[-1] for path in self._paths(start)]

    def _paths(self, start: Bundle) -> Iterator[list[Bundle]]:
        seen, queue = {start.csv}, deque([[start]])
        while queue:
            path = queue.popleft()
            for following in self.successors(path[-1]):
                if following.csv not in seen:
                    seen.add(following.csv)
                    queue.append([*path, following])
                    yield [*path[1:], following]


class V0Graph(UpgradeGraph):
    """OLM v0 follows one channel, and offers only the edge that ends nearest its head. Versions play no part."""

    def successors(self, current: Bundle) -> list[Bundle]:
        following = self.choice(current)
        return [following] if following else []

    def choice(self, current: Bundle | None, within: str = "") -> Bundle | None:
        fitting = (entry for entry in self.preferred_first if current is None or entry.follows(current))
        return next((self.package.bundles[entry.name].bundle for entry in fitting), None)

    @cached_property
    def preferred_first(self) -> list[ChannelEntry]:
        """The chain of `replaces` from the head, without the entries that another one skips.

        Empty if the channel has no single head, or a cycle: OLM resolves nothing in such a channel.
        """
        listed = self.package.channels.get(self.channels[0], ())
        entries = {entry.name: entry for entry in listed if entry.name in self.package.bundles}
        skipped = {name for entry in entries.values() for name in entry.skips}
        heads = set(entries) - skipped - {entry.replaces for entry in entries.values()}
        if len(heads) != 1:
            return []
        chain: dict[str, ChannelEntry] = {}
        name = heads.pop()
        while name in entries:
            if name in chain:
                return []
            chain[name] = entries[name]
            name = entries[name].replaces
        return [entry for entry in chain.values() if entry.name not in skipped and not self._is_prohibited(entry)]

    def _is_prohibited(self, entry: ChannelEntry) -> bool:
        """The property that `opm index deprecatetruncate` sets. A notice in `olm.deprecations` prohibits nothing."""
        return bool(self.package.bundles[entry.name].properties("olm.deprecated"))


class V1Graph(UpgradeGraph):
    """OLM v1 takes any edge that a pin names. It prefers a bundle that is not deprecated, and then the highest."""

    def successors(self, current: Bundle) -> list[Bundle]:
        return self._preferred_first(self.package.successors(current, self.channels))

    def choice(self, current: Bundle | None, within: str = "") -> Bundle | None:
        candidates = [bundle for channel in self.channels for bundle in self.package.bundles_in(channel)]
        if current:  # It stays, if it prefers what runs.
            candidates = [*(each for each in candidates if each == current), *self.successors(current)]
        best = next((each for each in self._preferred_first(candidates) if satisfies(each.version, within)), None)
        return None if best == current else best

    def _preferred_first(self, bundles: Iterable[Bundle]) -> list[Bundle]:
        deprecations = self.package.deprecations
        return sorted(
            bundles,
            key=lambda bundle: (("olm.bundle", bundle.csv) not in deprecations, self.package.order(bundle)),
            reverse=True,
        )
