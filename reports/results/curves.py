"""Charts of estimates that are step functions of time."""

from typing import Any

import numpy as np

from ...fit.nonparametric import KaplanMeier, StepEstimate
from ...fit.nonparametric.risk import EVERYONE
from ...verify.charts import Chart, Panel, Series
from .shapes import MOST_POINTS, dots, reaching, spread

_MOST_CURVES, _MOST_BANDS, _MOST_PANELS, _MOST_MARKS = 8, 4, 12, 300


def step_chart(result: StepEstimate) -> Chart:
    """A curve for each group, and a panel for each cause."""
    groups = list(dict.fromkeys(key[0] for key in result.curves))
    causes = list(dict.fromkeys(key[1:] for key in result.curves))
    banded, top, drawn = len(groups) <= _MOST_BANDS, 1.0 * isinstance(result, KaplanMeier), {}
    lost = sum(len(x.tally.stops) - int(x.tally.events.sum()) for x in result.curves.values())
    # Spells that begin later may end at a change of covariate, which is no censoring.
    marked = isinstance(result, KaplanMeier) and 0 < lost <= _MOST_MARKS
    marked &= all(x.tally.starts is None for x in result.curves.values())
    for cause in causes[:_MOST_PANELS]:
        drawn[cause] = [
            one
            for k, group in enumerate(groups[:_MOST_CURVES])
            for one in _curve(result, (group, *cause), k, banded, marked)
        ]
        top = np.nanmax([top, *(y for one in drawn[cause] for y in (one.upper or [0])[:-1])])
    panels = [
        Panel("".join(cause), "time", result.quantity, [*series, *reaching(0, 0, top)])
        for cause, series in drawn.items()
    ]
    caption = result.title + (", with 95% pointwise intervals." if banded else ".")
    caption += " Marks are censored times." * marked
    for every, most, what in ((groups, _MOST_CURVES, "groups"), (causes, _MOST_PANELS, "causes")):
        caption += f" The first {most} of {len(every):,} {what} are drawn." * (len(every) > most)
    return Chart(caption, panels)


def _curve(
    result: StepEstimate, key: tuple[str, ...], group: int, banded: bool, marked: bool
) -> list[Series]:
    steps = result.curves[key]
    tally = steps.tally
    if not len(tally.stops):
        return []
    start = 0 if tally.starts is None else tally.starts[0]
    end = min(tally.stops[-1], steps.end)
    times = np.unique([start, *spread(tally.times[tally.times <= end], MOST_POINTS), end])
    found = result.curve_table(steps, times, 0.95)
    # A curve that reaches 0 has no limits there, but the band before it needs an end.
    low, high = [found[x].ffill(limit=1).tolist() if banded else None for x in ("lower", "upper")]
    label = "" if key[0] == EVERYONE else key[0]
    series = [Series(label, times.tolist(), found["estimate"].tolist(), "step", low, high, group)]
    if marked:
        exits, counts = np.unique(tally.stops, return_counts=True)
        lost = exits[counts > tally.events_at(exits)]
        series.append(dots("", lost, result.curve_table(steps, lost, 0.95)["estimate"], group))
    return series


def baseline_chart(caption: str, curves: dict[str, tuple[Any, Any]]) -> Chart:
    """Cumulative hazards, from the times and heights of their steps by label."""
    series = []
    for k, (label, (times, heights)) in enumerate(list(curves.items())[:_MOST_CURVES]):
        x, y = (spread(np.append(0, values), MOST_POINTS).tolist() for values in (times, heights))
        series.append(Series(label, x, y, "step", group=k))
    cut = f" The first {_MOST_CURVES} strata are drawn." * (len(curves) > _MOST_CURVES)
    return Chart(caption + cut, [Panel("", "time", "cumulative hazard", series)])
