"""Time rescaling: a second test of a rate, which sees dependence on the time since an event.

On the clock of the claimed rate's integral, restarted at each event, occurrences come at rate 1.
For O occurrences in time E on any stretch of that clock, r**O * exp((1 - r) * E) has mean 1. An
average of such terms exceeds 1/p with probability at most p, whatever the size of the sample.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import cumulative_simpson
from scipy.special import logsumexp

from ... import theory
from ...events.table import DEATH, EVENT
from ...model.compiled import compiled
from ...model.expressions import Call, Node
from ...model.symbols import Floats
from ..evidence import Evidence, Verdict
from ..formulas import sides_of
from .comparison import Comparison, observables

_STATUS = {"hazard": DEATH, "intensity": EVENT}
CLOCK = np.array([0, 0.03, 0.1, 0.3, 1, np.inf])
_RATIOS = np.exp(np.outer([-1, 1], np.geomspace(0.01, 3, 9))).ravel()
_NODES = 513


def claimed_rate(statement: Call) -> tuple[int, Node] | None:
    """For `hazard(t, m) == formula` or the like, the status that it counts and the formula."""
    for rate, formula in (sides_of(statement), sides_of(statement)[::-1]):
        for name, status in _STATUS.items():
            if statement.name == "==" and rate == Call(name, ("t", "m")):
                return None if observables(formula) else (status, formula)
    return None


def log_e_value(observed: Floats, expected: Floats) -> tuple[float, int]:
    """The evidence against several expected counts, and the position of the worst of them."""
    terms = np.outer(np.log(_RATIOS), observed) + np.outer(1 - _RATIOS, expected)
    return float(logsumexp(terms)) - math.log(terms.size), int(terms.max(axis=0).argmax())  # pyright: ignore[reportArgumentType]


def rescale(comparison: Comparison, part: str, setting: str, false_alarm: float) -> Evidence | None:
    """None if the test does not apply. Not being rejected confirms nothing, so it never holds."""
    claimed, window, model = claimed_rate(comparison.statement), comparison.window, comparison.model
    if claimed is None or comparison.t.size == 1 or not comparison.resolved:
        return None
    t, m = np.linspace(*window.times, _NODES), comparison.m.T
    rate = theory.evaluate(model, claimed[1], t=t, m=m, **window.covariates) + 0 * t * m
    if not np.all(np.isfinite(rate) & (rate >= 0)):
        return None
    clock = cumulative_simpson(rate, x=t, initial=0)
    sums = np.zeros((2, len(CLOCK) - 1))
    for table in comparison.paths.added_at(0):
        rows = table.offsets, table.start, table.stop, table.status
        _add_rescaled(*rows, claimed[0], window.times, window.counts[0], clock, sums)
    observed, expected = sums
    (statistic, worst), threshold = log_e_value(observed, expected), -math.log(false_alarm)
    if statistic < threshold:
        return Evidence("monte-carlo", Verdict.INCONCLUSIVE, part, "Time rescaling agrees.")
    summary = (
        f"Time rescaling ({setting}) finds {observed[worst]:,.0f} occurrences where the claimed "
        f"rate expects {expected[worst]:,.0f}, from {CLOCK[worst]:g} to {CLOCK[worst + 1]:g} "
        "rescaled units after the last event."
    )
    details = {"test": "time rescaling", "seed": comparison.paths.seed, "threshold": threshold}
    return Evidence("monte-carlo", Verdict.REFUTED, part, summary, statistic, details=details)


@compiled()
def _add_rescaled(
    offsets: NDArray[np.int64],
    starts: Floats,
    stops: Floats,
    status: NDArray[np.int8],
    counted: int,
    times: tuple[float, float],
    first_count: int,
    clock: Floats,
    sums: Floats,
) -> None:
    low, high = times
    scale = (_NODES - 1) / (high - low)
    for subject in range(len(offsets) - 1):
        count, since = -first_count, 0.0
        for row in range(offsets[subject], offsets[subject + 1]):
            if 0 <= count < len(clock) and stops[row] > low and starts[row] < high:
                until = since
                for sign, time in ((1.0, min(stops[row], high)), (-1.0, max(starts[row], low))):
                    place = (time - low) * scale
                    i = min(int(place), _NODES - 2)
                    until += sign * (
                        clock[count, i] + (place - i) * (clock[count, i + 1] - clock[count, i])
                    )
                for j in range(len(CLOCK) - 1):
                    sums[1, j] += max(min(until, CLOCK[j + 1]) - max(since, CLOCK[j]), 0.0)
                    ends_here = CLOCK[j] <= until < CLOCK[j + 1] and stops[row] <= high
                    sums[0, j] += ends_here and status[row] == counted
                since = until
            if status[row] == EVENT:
                count, since = count + 1, 0.0
