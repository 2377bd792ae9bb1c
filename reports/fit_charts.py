"""The figures of a fit, the three of Sinha et al. (2008) among them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..events import EVENT
from ..events.encoding import level_name
from ..fit.diagnostics.subjects import Fitted
from ..fit.fitted import FitResult
from ..model.errors import InputError, shown, suggestion
from ..model.symbols import Floats
from ..verify.analysis import Analysis
from ..verify.charts import Chart, Panel, Series
from .figures import figure
from .text import counted, number

_MOST_LINES, _MOST_POINTS, _MOST_COVARIATES = 50, 1200, 6
_GREY = 7
TITLES = {"death": "Death", "new_event": "A new event", "events": "Events"}


def plot(fit: Fitted, kind: str, against: "Fitted | None") -> Figure:
    if not isinstance(kind, str) or kind not in _KINDS:
        raise InputError(f"there is no plot {shown(kind)}; {suggestion(kind, _KINDS)}")
    if not isinstance(against, FitResult | None):
        raise InputError(f"against = {shown(against)}: must be another fit to the same data")
    return figure((cpo_ratio if against else _KINDS[kind])(Analysis(fit, against)))


def _groups(analysis: Analysis) -> list[tuple[str, Any]]:
    """The subjects by the first covariate that has two or three levels."""
    for name, column in analysis.covariates.items():
        if column.dtype == "category" and len(levels := column.cat.categories.tolist()) <= 3:
            return [(setting(name, x), np.flatnonzero(column == x)) for x in levels]
    return [("", np.arange(analysis.fit.problem.table.n_subjects))]


def _spread(items: Any, most: int) -> Any:
    """At most this many, evenly from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _dots(label: str, x: Any, y: Any, group: int = 0, style: Any = "points") -> Series:
    """In a large study, the extremes of y and an even sample between them."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    order = np.argsort(y, kind="stable")
    kept = np.unique(np.concatenate([order[:50], _spread(order, _MOST_POINTS), order[-50:]]))
    return Series(label, x[kept].tolist(), y[kept].tolist(), style, group=group)


def _by_group(analysis: Analysis, x: Any, y: Any) -> list[Series]:
    x, y = np.asarray(x), np.asarray(y)
    style = "cloud" if len(x) > 100 else "points"
    return [_dots(name, x[at], y[at], k, style) for k, (name, at) in enumerate(_groups(analysis))]


def _segments(left: Any, right: Any, y: Floats) -> tuple[list[float], list[float]]:
    """Level lines as one curve with gaps."""
    return np.column_stack([left, right, y * np.nan]).ravel().tolist(), y.repeat(3).tolist()


def _level(x: Floats, y: float) -> Series:
    return Series("", [float(x.min()), float(x.max())], [y, y], "dashed", group=_GREY)


def _score(analysis: Analysis) -> str:
    return "CPO" if analysis.is_bayesian else "likelihood"


def event_chart(analysis: Analysis) -> Chart:
    table, panels, most = analysis.fit.problem.table, [], 0
    marked = table.status == EVENT if table.amount is None else table.amount > 0
    mark = "event" if table.amount is None else f"visit with a {table.amount_kind} above 0"
    for name, members in _groups(analysis):
        drawn = _spread(members[np.argsort(-table.exit[members], kind="stable")], _MOST_LINES)
        line = np.zeros(table.n_subjects)
        line[drawn], most = np.arange(1, len(drawn) + 1), max(most, len(drawn))
        rows = np.flatnonzero(line[table.subject])
        y, events = line[table.subject[rows]], marked[rows]
        xs, ys = _segments(table.start[rows], table.stop[rows], y)
        dead = drawn[table.died[drawn]]
        series = [
            Series("under observation", xs, ys, "thin", group=_GREY),
            _dots(mark * bool(marked.any()), table.stop[rows][events], y[events]),
            _dots("death" * bool(table.died.any()), table.exit[dead], line[dead], 1),
        ]
        some = f"{len(drawn)} of " * (len(drawn) < len(members))
        title = ": ".join(filter(None, [name, some + counted(len(members), "subject")]))
        panels.append(Panel(title, "time", "subject", series, x_range=(0, table.exit.max())))
    caption = "The event chart: a line for each subject, in order of follow-up."
    return Chart(caption, panels, height=max(1.4, 0.05 * most))


def estimates(analysis: Analysis) -> Chart:
    fits = [x for x in analysis.fits if x.converged] or [analysis.fit]
    summaries = [x.summary() for x in fits]
    every = list(dict.fromkeys(name for summary in summaries for name in summary.index))
    names = [x for x in every if not re.search(r"^\w+(\.baseline\.|\.promotion\.|\()", x)] or every
    series = [Series("", [0, 0], [-0.5, len(names) - 0.5], "dashed", group=_GREY)]
    for k, summary in enumerate(summaries):
        found = summary.reindex(names[::-1])
        y = np.arange(len(names)) + 0.3 * ((len(fits) - 1) / 2 - k)
        series.append(Series("", *_segments(found["lower"], found["upper"], y), group=k))
        series.append(_dots(analysis.names[k] if fits[1:] else "", found["estimate"], y, k))
    panel = Panel("", "estimate", "", series, y_names=names[::-1])
    return Chart("Estimates with their 95% intervals.", [panel], height=0.3 + 0.19 * len(names))


def cpo(analysis: Analysis) -> Chart:
    table, surprise = analysis.fit.problem.table, -analysis.scores.to_numpy()
    label, panels = f"\N{MINUS SIGN}log {_score(analysis)}", []
    covariates = list(analysis.covariates.items())[:_MOST_COVARIATES]
    across = [("time of death or censoring", pd.Series(table.exit))]
    across += [("number of events", pd.Series(table.counts))] * bool(table.counts.any())
    for name, column in across + covariates:
        x, names = column, []
        if column.dtype == "category":
            names = [level_name(level) for level in column.cat.categories.tolist()]
            x = column.cat.codes + 0.5 * (np.arange(len(column)) * 0.618034 % 1 - 0.5)
        panels.append(Panel("", str(name), label, _by_group(analysis, x, surprise), x_names=names))
    return Chart(
        "How surprising each subject's record is. "
        f"The {_score(analysis)} is a density, which depends on the unit of time: "
        "compare subjects whose records hold as many times.",
        panels,
    )


def cpo_ratio(analysis: Analysis) -> Chart:
    ratios, exits = np.exp(analysis.log_ratios.to_numpy()), analysis.fit.problem.table.exit
    series = [_level(exits, 1), *_by_group(analysis, exits, ratios)]
    own, other = analysis.names
    label = f"{_score(analysis)} ratio"
    return Chart(
        f"Each subject's {_score(analysis)} under {other} over that under {own}. The "
        f"{np.sum(ratios > 1):,} of {len(ratios):,} above 1 favour {other}.",
        [Panel("", "time of death or censoring", label, series, log_y=True)],
        height=1.7,
    )


def influence(analysis: Analysis) -> Chart:
    counts, divergence = analysis.fit.problem.table.counts, analysis.influence["divergence"]
    panel = Panel("", "number of events", "divergence", _by_group(analysis, counts, divergence))
    caption = "How far the fit moves when a subject is left out, as a Kullback-Leibler divergence."
    return Chart(caption, [panel])


def residuals(analysis: Analysis) -> Chart:
    exits, panels = analysis.fit.problem.table.exit, []
    for name, column in analysis.residuals.items():
        series = [_level(exits, 0), *_by_group(analysis, exits, column)]
        panels.append(Panel(TITLES[str(name)], "time of death or censoring", "residual", series))
    return Chart(
        "Martingale residuals: observed less expected, given the subject's whole record. They "
        "should average 0 in each group. Against time they slope even under a true model.",
        panels,
    )


def _curve(label: str, rows: pd.DataFrame, x: str, group: int) -> Series:
    columns = [rows[name].tolist() for name in (x, "estimate", "lower", "upper")]
    band = columns[2:] if any(rows["lower"].notna()) else [None, None]
    return Series(label, columns[0], columns[1], "line", band[0], band[1], group)


def _with_bands(rows: pd.DataFrame) -> str:
    return ", with 95% intervals." if any(rows["lower"].notna()) else "."


def setting(name: Any, value: Any) -> str:
    return name and f"{name} = {number(value) if isinstance(value, float) else value}"


def expected(analysis: Analysis) -> Chart:
    panels, group = [], 0
    what = "cost" if analysis.fit.problem.table.amount_kind == "cost" else "events"
    for name, rows in analysis.expected.groupby("covariate", sort=False):
        series = []
        for value, own in rows.groupby("value", sort=False):
            series.append(_curve(setting(name, value), own, "horizon", group))
            group += 1
        panels.append(Panel(f"By {name}" if name else "", "time", f"expected {what}", series))
    return Chart(f"Expected {what} before death, by time{_with_bands(analysis.expected)}", panels)


def risks(analysis: Analysis) -> Chart:
    panels = []
    for name, rows in analysis.risks.query("quantity != 'events'").groupby("quantity", sort=False):
        series = [
            _curve(counted(int(str(count)), "earlier event") * analysis.has_events, own, "time", k)
            for k, (count, own) in enumerate(rows.groupby("earlier"))
        ]
        panels.append(Panel(TITLES[str(name)], "time", "probability", series))
    now = number(analysis.horizon / 4)
    return Chart(
        f"Risks for a patient who is alive at time {now}{_with_bands(analysis.risks)}", panels
    )


_KINDS: dict[str, Callable[[Analysis], Chart]] = {
    "estimates": estimates,
    "events": event_chart,
    "cpo": cpo,
    "residuals": residuals,
    "influence": influence,
    "expected": expected,
    "risks": risks,
    "checks": lambda analysis: analysis.checks.chart,
}
