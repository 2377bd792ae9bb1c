"""The picture that most checks share: observed over expected occurrences, by group."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ...model.symbols import Floats
from ..charts import Chart, Panel, Series

_GREY, _BINS = 7, 6
_BARS = "Bars are 95% Poisson intervals, one by one; they are a guide, and not the test."


def ratio_series(
    label: str, x: ArrayLike, seen: Floats, expected: Floats, group: int = 0
) -> Series:
    """Groups that expect under one occurrence are left out."""
    kept = expected >= 1
    seen, expected = seen[kept], expected[kept]
    lower = np.where(seen > 0, stats.gamma.ppf(0.025, np.maximum(seen, 1)), 0) / expected
    upper = stats.gamma.ppf(0.975, seen + 1) / expected
    at, ratio = np.asarray(x, dtype=float)[kept].tolist(), (seen / expected).tolist()
    return Series(label, at, ratio, "points", lower.tolist(), upper.tolist(), group)


def binned(
    label: str,
    x: Floats,
    seen: Floats,
    expected: Floats,
    group: int = 0,
    cuts: Floats | None = None,
) -> Series:
    """Rows pooled by x between the cuts, by default into bins that expect about equally many."""
    if cuts is None:
        order = np.argsort(x, kind="stable")
        shares = np.cumsum(expected[order]) / expected.sum()
        cuts = x[order][np.searchsorted(shares, np.arange(1, _BINS) / _BINS)]
    cell = np.searchsorted(np.unique(cuts), x)
    totals, counts = (np.bincount(cell, y).astype(float) for y in (expected, seen))
    centres = np.bincount(cell, x * expected) / np.maximum(totals, 1e-300)
    return ratio_series(label, centres, counts, totals, group)


def ratio_panel(title: str, x_label: str, *series: Series) -> Panel:
    xs = [x for one in series for x in one.x] or [0, 1]
    flat = Series("if the assumption holds", [min(xs), max(xs)], [1, 1], "dashed", group=_GREY)
    step = (max(xs) - min(xs)) / 80  # so that bars at one x do not hide each other
    apart = [replace(one, x=[x + k * step for x in one.x]) for k, one in enumerate(series)]
    return Panel(title, x_label, "observed / expected", [*apart, flat])


def ratio_chart(caption: str, *panels: Panel) -> Chart:
    return Chart(f"{caption} {_BARS}", panels)


def expected_in_risk_sets(start: Floats, stop: Floats, events: Floats, risk: Floats) -> Floats:
    """Each row's expected events, when those at each time are shared in proportion to `risk`."""
    times, at = np.unique(stop[events > 0], return_inverse=True)
    first, last = (np.searchsorted(times, x, side="right") for x in (start, stop))
    changes = np.bincount(first, risk, len(times) + 1) - np.bincount(last, risk, len(times) + 1)
    steps = np.bincount(at, events[events > 0]) / np.cumsum(changes)[:-1]
    cumulative = np.append(0, np.cumsum(steps))
    return risk * (cumulative[last] - cumulative[first])
