"""From estimates to a verdict: simultaneous intervals on a fixed schedule of looks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ...model.symbols import Floats
from ..evidence import Evidence, Verdict

LOOKS = (1 / 32, 1 / 4, 1.0)
"""The shares of the largest sample at which the evidence is judged."""
MIN_SUPPORT = 5000
"""With this many occurrences, skewness less than doubles a normal tail area at 6.5 errors."""
MIN_RARE_SUPPORT = 300
"""From here up to that, intervals are doubled in width, which more than covers the skewness."""
ROUNDING = 1e-8
STRICT = ("<", ">")


@dataclass(frozen=True)
class Cells:
    """Estimates of the two sides of a statement, each over some part of its range."""

    labels: Sequence[str]
    left: Floats
    right: Floats
    error: Floats
    """The standard error of left - right."""
    support: Floats
    """The number of occurrences behind the scarcest estimate."""
    size: int
    degrees: float
    """Of freedom, in `error`."""
    bias: Floats | float = 0.0
    """A bound on what grouping times and rounding can add to left - right."""

    def relative(self, difference: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return difference / np.maximum(abs(self.left), abs(self.right))


@dataclass(frozen=True)
class Judgement:
    """One look at the cells. Gaps and widths are relative to the larger side."""

    cells: Cells
    relation: str
    tolerance: float
    false_alarm: float
    share: float

    @property
    def critical(self) -> float:
        # One 2 is for the two tails, the other for skewness.
        tail = self.false_alarm / (2 * 2 * len(LOOKS) * len(self.cells.labels))
        return -float(stdtrit(self.cells.degrees, tail))

    @property
    def gap(self) -> Floats:
        return self.cells.relative(self.cells.left - self.cells.right)

    @property
    def width(self) -> Floats:
        """Half of each interval; NaN for a cell too rare to have one."""
        cells = self.cells
        enough = [cells.support >= MIN_SUPPORT, cells.support >= MIN_RARE_SUPPORT]
        sampling = np.select(enough, [1, 2], np.nan) * self.critical * cells.error
        return cells.relative(sampling + cells.bias) + ROUNDING

    @property
    def excess(self) -> Floats:
        return violation(self.relation, self.gap)

    @property
    def refuted(self) -> NDArray[np.bool_]:
        return self.excess > self.width

    @property
    def confirmed(self) -> NDArray[np.bool_]:
        return (self.excess + self.width < self._limit) & self._informative

    @property
    def _limit(self) -> float:
        return 0 if self.relation in STRICT else self.tolerance

    @property
    def _informative(self) -> NDArray[np.bool_]:
        """Sides that cancel path by path, as a ratio to m = 0 does at m = 0, confirm nothing."""
        return self.cells.relative(self.cells.error) > ROUNDING

    @property
    def headroom(self) -> Floats:
        """Above 1 where the largest sample is sure to either refute or confirm the cell."""
        cells = self.cells
        eventual = cells.relative(self.critical * cells.error + cells.bias) * np.sqrt(self.share)
        room = self._limit - (0 if self.relation == "==" else self.excess)
        usable = self._informative & (cells.support >= MIN_SUPPORT * self.share)
        return np.divide(room, 2 * eventual, out=np.zeros(len(usable)), where=usable)

    @property
    def final(self) -> bool:
        waiting = (self.headroom > 1) & ~self.confirmed
        return bool(self.refuted.any() or (self.confirmed.any() and not waiting.any()))

    @property
    def verdict(self) -> Verdict:
        if self.refuted.any():
            return Verdict.REFUTED
        return Verdict.HOLDS if self.confirmed.any() else Verdict.INCONCLUSIVE

    def evidence(self, part: str, setting: str, seed: int) -> Evidence:
        """The statistic is the largest violation, in standard errors."""
        cells, verdict, settled = self.cells, self.verdict, self.refuted | self.confirmed
        with np.errstate(all="ignore"):
            scores = self.excess / self.width * self.critical
        worst = int(np.argmax(np.where(np.isnan(scores), -np.inf, scores)))
        if verdict == Verdict.REFUTED:
            summary = (
                f"{cells.size:,} simulated subjects ({setting}) give {_short(cells.left[worst])} "
                f"against {_short(cells.right[worst])} for {cells.labels[worst]}, a gap of "
                f"{abs(self.gap[worst]):.1%} ± {max(self.width[worst], 0.001):.1%}."
            )
        elif verdict == Verdict.HOLDS:
            within = f" within {self.tolerance:.0%}" if self._limit else ""
            total, confirmed = len(settled), self.confirmed.sum()
            extent = f" in all {total} cells" * (total > 1)
            if confirmed < total:
                extent = f" in {confirmed} of {total} cells and refuted in none"
            summary = f"Holds{within}{extent}, on {cells.size:,} simulated subjects ({setting})."
        else:
            summary = f"{cells.size:,} simulated subjects ({setting}) do not settle it."
        rows = [
            {"cell": cells.labels[i], "left": float(cells.left[i]), "right": float(cells.right[i])}
            | {"gap": float(self.gap[i]), "half_width": float(self.width[i])}
            for i in np.flatnonzero(settled).tolist()
        ]
        details = {
            "setting": setting,
            "seed": seed,
            "subjects": cells.size,
            "tolerance": self.tolerance,
            "false_alarm": self.false_alarm,
            "threshold": self.critical,
            "headroom": float(np.nan_to_num(self.headroom).max()),
            "cells": rows,
            "untested": [cells.labels[i] for i in np.flatnonzero(~settled).tolist()],
        }
        statistic = float(scores[worst]) if np.isfinite(scores[worst]) else 0.0
        return Evidence("monte-carlo", verdict, part, summary, statistic, details=details)


def _short(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def violation(relation: str, gap: Floats) -> Floats:
    """How far left - right lies on the wrong side of the relation; negative on the right side."""
    return abs(gap) if relation == "==" else gap if relation in ("<", "<=") else -gap


def judge(
    look: Callable[[int], Cells], relation: str, tolerance: float, false_alarm: float
) -> Judgement:
    """Take the looks in turn until one is final. `look(i)` has the share `LOOKS[i]` of the data."""
    index = 0
    while True:
        judgement = Judgement(look(index), relation, tolerance, false_alarm, LOOKS[index])
        index += 1
        if index == len(LOOKS) or judgement.final:
            return judgement
