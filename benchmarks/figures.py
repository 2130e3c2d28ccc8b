"""Measured figures with their spread, and the targets that they are held against."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Figure:
    median: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Figure:
        return cls(statistics.median(values), min(values), max(values))

    def __add__(self, other: Figure) -> Figure:
        return Figure(self.median + other.median, self.lowest + other.lowest, self.highest + other.highest)

    def __truediv__(self, other: Figure) -> Figure:
        """The spread is that of the most and the least favourable pair of runs."""
        return Figure(self.median / other.median, self.lowest / other.highest, self.highest / other.lowest)

    def __format__(self, spec: str) -> str:
        median, lowest, highest = (format(value, spec) for value in (self.median, self.lowest, self.highest))
        return median if lowest == highest else f"{median} ({lowest} to {highest})"


class Target(NamedTuple):
    work: str
    goal: str
    measured: Figure
    met: bool


def at_least(work: str, goal: str, measured: Figure, limit: float) -> Target:
    return Target(work, f"{goal}: at least {limit:g}", measured, measured.median >= limit)


def at_most(work: str, goal: str, measured: Figure, limit: float) -> Target:
    return Target(work, f"{goal}: at most {limit:g}", measured, measured.median <= limit)
