"""A study's figures: a panel for each method, along one axis of the grid."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from scipy import stats

from ...verify.charts import Chart, Panel, Series
from ...verify.study import Performance, StudyResult
from ...verify.study.scenarios import described
from ..results.shapes import GREY
from .wording import by_term, own_rows

_CURVES = 6
_Z = 1.96

Drawer = Callable[[str, list[float], Sequence[Performance]], Iterator[Series]]


def charts(result: StudyResult) -> dict[str, Chart]:
    """By name, those of the four figures that have anything to show."""
    axis, level = _axis(result), 100 * result.level

    def estimates(name: str, x: list[float], rows: Sequence[Performance]) -> Iterator[Series]:
        yield _points(name or "mean estimate", x, rows, "mean")
        yield _line("truth", x, [row.truth for row in rows], "line")
        yield _line("large-sample limit", x, [row.limit for row in rows], "dashed")

    def coverage(name: str, x: list[float], rows: Sequence[Performance]) -> Iterator[Series]:
        yield _shares(name or "coverage", x, [(row.coverage, row.intervals) for row in rows])
        yield replace(_line(f"{level:g}%", x, [level] * len(x), "dashed"), group=GREY)

    def errors(name: str, x: list[float], rows: Sequence[Performance]) -> Iterator[Series]:
        yield _points(name or "empirical standard error", x, rows, "empirical_se")
        yield _line("model standard error", x, [row.model_se for row in rows], "line")

    def power(name: str, x: list[float], rows: Sequence[Performance]) -> Iterator[Series]:
        yield _shares(name or "rejections", x, [(row.power, row.replicates) for row in rows])
        yield _line("", x, [100 * row.power for row in rows], "line")
        aim = 100 * result.sample_sizes[0].power if result.sample_sizes else 100 - level
        yield replace(_line(f"{aim:g}%", x, [aim] * len(x), "dashed"), group=GREY)

    caption = "Mean estimates, beside the truth of each method's own estimand and its limit."
    drawn = {"estimates": _chart(result, axis, "estimate", estimates, caption)}
    caption = "How often the interval holds the truth of the method's own estimand."
    drawn["coverage"] = _chart(result, axis, "coverage, %", coverage, caption)
    caption = "The spread of the estimates, beside the standard error that the method reports."
    drawn["errors"] = _chart(result, axis, "standard error", errors, caption)
    sizes = {scenario.point["n"] for scenario in result.scenarios}
    caption = "Power: how often the test finds an effect. A failed fit finds none."
    drawn["power"] = _chart(result, "n" if len(sizes) > 1 else axis, "rejected, %", power, caption)
    return {name: chart for name, chart in drawn.items() if chart.panels}


def _axis(result: StudyResult) -> str:
    """The numeric key of the grid that has the most values."""
    numeric = [key for key, value in result.point(1).items() if not isinstance(value, str)]
    counts = {key: len({x.point[key] for x in result.scenarios}) for key in reversed(numeric)}
    return max(counts, key=lambda key: counts[key] + 0.5 * (key != "n" and counts[key] > 1))


def _chart(result: StudyResult, axis: str, y_label: str, draw: Drawer, caption: str) -> Chart:
    first = result.point(1)
    others = [
        k for k in first if k != axis and any(x.point[k] != first[k] for x in result.scenarios)
    ]
    curves: dict[tuple[object, ...], list[int]] = {}
    for scenario in result.scenarios:
        curves.setdefault(tuple(scenario.point[k] for k in others), []).append(scenario.number)
    panels = []
    for title, rows in by_term(own_rows(result)).items():
        series = []
        for group, (values, numbers) in zip(range(_CURVES), curves.items(), strict=False):
            ordered = sorted(numbers, key=lambda number: result.point(number)[axis])
            x = [result.point(number)[axis] for number in ordered]
            name = described(dict(zip(others, values, strict=True)))
            drawn = draw(name, x, [rows[number - 1] for number in ordered])
            series += [_placed(one, group) for one in drawn if _has_values(one)]
        if any(one.style == "points" for one in series):
            panels.append(Panel(title, axis, y_label, series))
    cut = f" Only the first {_CURVES} of {len(curves)} curves are drawn." * (len(curves) > _CURVES)
    names = {method.name for method in result.methods}
    scale = _common_scale([panel for panel in panels if panel.title in names])
    panels = [replace(x, series=[*x.series, *scale]) if x.title in names else x for x in panels]
    return Chart(f"{caption} Bars are 95% Monte Carlo intervals.{cut}", panels)


def _placed(series: Series, group: int) -> Series:
    """In its curve's colour, and with its bars beside those of the other curves."""
    shift = group * (max(series.x) - min(series.x)) / 100 * (series.style == "points")
    return replace(series, x=[x + shift for x in series.x], group=series.group or group)


def _common_scale(panels: Sequence[Panel]) -> list[Series]:
    """Lines of one point draw nothing but stretch an axis, so that methods compare by eye."""
    reached = [
        (y, series.x[0])
        for panel in panels
        for series in panel.series
        for values in (series.y, series.lower, series.upper)
        for y in values or ()
        if math.isfinite(y)
    ]
    return [Series("", [x], [y]) for y, x in (min(reached), max(reached))] if reached else []


def _has_values(series: Series) -> bool:
    return any(math.isfinite(y) for y in series.y or ())


def _points(name: str, x: list[float], rows: Sequence[Performance], field: str) -> Series:
    y = [getattr(row, field) for row in rows]
    halves = [_Z * getattr(row, f"{field}_mcse") for row in rows]
    lower, upper = ([a + sign * b for a, b in zip(y, halves, strict=True)] for sign in (-1, 1))
    return Series(name, x, y, "points", lower, upper)


def _shares(name: str, x: list[float], shares: Sequence[tuple[float, int]]) -> Series:
    """Percentages with Wilson's intervals, which keep a width at 0 and at 100."""
    ends = [
        stats.binomtest(round(share * n), n).proportion_ci(method="wilson")
        if n and math.isfinite(share)
        else (math.nan, math.nan)
        for share, n in shares
    ]
    lower, upper = ([100 * end for end in side] for side in zip(*ends, strict=True))
    return Series(name, x, [100 * share for share, _ in shares], "points", lower, upper)


def _line(name: str, x: list[float], y: list[float], style: str) -> Series:
    if len(x) == 1:  # one scenario gets a short level stroke
        half = max(abs(x[0]) // 50, 1)
        x, y = [x[0] - half, x[0] + half], y * 2
    return Series(name, x, y, "dashed" if style == "dashed" else "line")
