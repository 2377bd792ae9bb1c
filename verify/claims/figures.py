"""Charts of a statement: theory over Monte Carlo, and maps of an approximation's error."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import stdtrit

from ... import theory
from ...model import Model
from ...model.expressions import Call
from ..charts import Chart, ErrorMap, Panel, Series
from ..formulas import sides_of, text_of
from ..montecarlo.comparison import Comparison, observables
from ..montecarlo.tally import BATCHES, jackknife
from .shorthand import Shorthand

COVERAGE = 0.999
_CURVES, _POINTS, _FEWEST, _LABEL = 3, 10, 200, 40


def observed_side(statement: Call) -> int:
    return 0 if observables(sides_of(statement)[0]) else 1


def side_name(statement: Call, side: int) -> str:
    name = text_of(sides_of(statement)[side])
    return name if len(name) <= _LABEL else ("left side", "right side")[side]


def comparison_panel(comparison: Comparison, look: int, title: str) -> Panel | None:
    """The side that is observed, with its derived value, and the other side as it is stated."""
    seen, grid = observed_side(comparison.statement), comparison.grid(look)
    counts, times = list(range(comparison.m.size)), comparison.time_bins(_POINTS)
    over_time = len(times) > 1
    if over_time:
        curves = [[(span, [m]) for span in times] for m in counts[:_CURVES]]
    else:
        curves = [[(times[0], [m]) for m in counts]]
    critical = -stdtrit(BATCHES - 1, (1 - COVERAGE) / (2 * sum(map(len, curves))))
    axis = np.broadcast_to(comparison.t if over_time else comparison.m, grid.weight.shape)
    series = []
    for group, curve in enumerate(curves):
        cells = dict(comparison.cell(*place) for place in curve)
        estimate, error = jackknife(comparison.average(grid.sides[:, seen], look, cells))
        kept = comparison.cells(look, cells).support >= _FEWEST
        if kept.sum() < 2:
            continue
        x = comparison.average(axis, look, cells)[kept].tolist()
        derived = comparison.derived(look, cells)[:, kept]
        of = f", m = {comparison.m[0, group]}" if over_time and "m" in comparison.uses else ""
        y, lower, upper = ((estimate + k * critical * error)[kept].tolist() for k in (0, -1, 1))
        series += [
            Series(f"simulated{of}", x, y, "points", lower, upper, group),
            Series("derived", x, derived[seen].tolist(), "line", group=group),
        ]
        if not np.allclose(*derived, rtol=1e-6, atol=0):
            stated = derived[1 - seen].tolist()
            series.append(Series("other side, as stated", x, stated, "dashed", group=group))
    if not series:
        return None
    heights = [y for each in series for y in each.lower or each.y or ()]
    spread_out = 0 < 30 * min(heights) < max(heights)
    return Panel(title, "t" if over_time else "m", "", series, log_y=spread_out)


def comparison_chart(part: str, panels: Sequence[Panel]) -> Chart:
    dashed = any(series.style == "dashed" for panel in panels for series in panel.series)
    return Chart(
        f"{part.capitalize()}. Points are estimates from simulated paths, with bars that cover "
        f"a whole panel with probability {COVERAGE:.1%}. Solid lines are derived from the model"
        + (", and dashed lines are the other side of the statement." if dashed else "."),
        panels,
    )


def error_map(
    title: str,
    model: Model,
    exact: str,
    approximation: str,
    axes: Mapping[str, Sequence[float]],
    let: Mapping[str, str] | None = None,
    **fixed: float,
) -> ErrorMap:
    """approximation / exact - 1 over two axes, of which the first runs across."""
    (x_name, x), (y_name, y) = axes.items()
    point = {x_name: np.array(x)[None, :], y_name: np.array(y)[:, None], **fixed}
    shorthand = Shorthand(model, let or {})
    error = shorthand.parse(f"({approximation}) / ({exact}) - 1", relation=False)
    errors = theory.evaluate(model, shorthand.expand(error), **point)
    return ErrorMap(title, x_name, y_name, list(x), list(y), errors.tolist())
