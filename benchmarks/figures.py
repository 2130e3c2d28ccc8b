"""Measured figures with their spread, and the targets that they are held against."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

ENOUGH_RUNS = 3  # To show a spread.
USUAL_NOISE = 1.2  # The factor by which a figure of fewer runs is taken to be off.
LEAST_DIFFERENCE = 0.01


@dataclass(frozen=True)
class Figure:
    """More runs would probably put the median between `likely_from` and `likely_to`."""

    lowest: float
    likely_from: float
    median: float
    likely_to: float
    highest: float

    @classmethod
    def of(cls, values: Sequence[float], *, exact: bool = False) -> Figure:
        """`exact` is for counts, which one run tells."""
        ordered, outer = sorted(values), (len(values) - 1) // 4
        noise = 1 if exact or len(values) >= ENOUGH_RUNS else USUAL_NOISE
        middle = ordered[outer] / noise, statistics.median(values), ordered[-1 - outer] * noise
        return cls(ordered[0], *middle, ordered[-1])

    def __add__(self, other: Figure) -> Figure:
        return Figure(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: Figure) -> Figure:
        """Stays above zero whatever the noise, so that it can divide."""
        return Figure(*(max(a - b, LEAST_DIFFERENCE) for a, b in self._against(other)))

    def __truediv__(self, other: Figure | float) -> Figure:
        divisor = other if isinstance(other, Figure) else Figure.of([other], exact=True)
        return Figure(*(a / b for a, b in self._against(divisor)))

    def __format__(self, spec: str) -> str:
        median, lowest, highest = (format(value, spec) for value in (self.median, self.lowest, self.highest))
        return median if lowest == highest else f"{median} ({lowest} to {highest})"

    def _against(self, other: Figure) -> list[tuple[float, float]]:
        """Pairs each end with the other's opposite end, which gives the least and the most favourable result."""
        return list(zip(astuple(self), reversed(astuple(other)), strict=True))


class Target(NamedTuple):
    work: str
    goal: str
    measured: Figure
    met: bool
    is_clear: bool

    @property
    def verdict(self) -> str:
        return ("yes" if self.met else "no") + ("" if self.is_clear else ", but too few runs to tell")


def at_least(work: str, goal: str, measured: Figure, limit: float) -> Target:
    is_clear = (measured.likely_from >= limit) == (measured.likely_to >= limit)
    return Target(work, f"{goal}: at least {limit:g}", measured, measured.median >= limit, is_clear)


def at_most(work: str, goal: str, measured: Figure, limit: float) -> Target:
    is_clear = (measured.likely_from <= limit) == (measured.likely_to <= limit)
    return Target(work, f"{goal}: at most {limit:g}", measured, measured.median <= limit, is_clear)
