"""The figures of a fit, the three of Sinha et al. (2008) among them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..events.encoding import level_name
from ..verify.analysis import Analysis
from ..verify.charts import Chart, Panel, Series
from .results import histories
from .results.shapes import dots, forest, groups_of, level, setting
from .text import counted, number

_MOST_COVARIATES = 6
TITLES = {"death": "Death", "new_event": "A new event", "events": "Events"}


def _by_group(analysis: Analysis, x: Any, y: Any) -> list[Series]:
    x, y, groups = np.asarray(x), np.asarray(y), groups_of(analysis.covariates)
    style = "cloud" if len(x) > 100 else "points"
    return [dots(name, x[at], y[at], k, style) for k, (name, at) in enumerate(groups)]


def _score(analysis: Analysis) -> str:
    return "CPO" if analysis.is_bayesian else "likelihood"


def event_chart(analysis: Analysis) -> Chart:
    table = analysis.fit.problem.table
    return histories.event_chart(table, groups_of(analysis.covariates), analysis.noun)


def estimates(analysis: Analysis) -> Chart:
    """Baselines are left out, unless there is nothing else."""
    named = dict(zip(analysis.names, analysis.fits, strict=True))
    fits = {name: x for name, x in named.items() if x.converged} or {"": analysis.fit}
    summaries = {name * (len(fits) > 1): x.summary() for name, x in fits.items()}
    baseline = re.compile(r"^\w+\(|^[^[]*\.(baseline|promotion)\.")
    kept = {k: x.loc[[not baseline.search(name) for name in x.index]] for k, x in summaries.items()}
    caption = "Estimates with their 95% intervals."
    if not any(x.converged for x in fits.values()):
        caption = "The fit has not converged: do not use these numbers."
    return forest(caption, "estimate", kept if any(map(len, kept.values())) else summaries)


def cpo(analysis: Analysis) -> Chart:
    table, surprise = analysis.fit.problem.table, -analysis.scores.to_numpy()
    label, panels = f"\N{MINUS SIGN}log {_score(analysis)}", []
    covariates = list(analysis.covariates.items())[:_MOST_COVARIATES]
    across = [("time of death or censoring", pd.Series(table.exit))]
    across += [(f"number of {analysis.noun}s", pd.Series(table.counts))] * bool(table.counts.any())
    for name, column in across + covariates:
        x, names = column, []
        if column.dtype == "category":
            names = [level_name(x) for x in column.cat.categories.tolist()]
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
    series = [level(exits, 1), *_by_group(analysis, exits, ratios)]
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
        series = [level(exits, 0), *_by_group(analysis, exits, column)]
        panels.append(Panel(TITLES[str(name)], "time of death or censoring", "residual", series))
    return Chart(
        "Martingale residuals: observed less expected, given the subject's whole record. They "
        "should average 0 in each group. Against time they slope even under a true model.",
        panels,
    )


def _curve(label: str, rows: pd.DataFrame, x: str, group: int) -> Series:
    low, high = (rows[y].tolist() if _has_bands(rows) else None for y in ("lower", "upper"))
    return Series(label, rows[x].tolist(), rows["estimate"].tolist(), "line", low, high, group)


def _has_bands(rows: pd.DataFrame) -> bool:
    return "lower" in rows and any(rows["lower"].notna())


def _with_bands(rows: pd.DataFrame) -> str:
    return ", with 95% intervals." if _has_bands(rows) else "."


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


def states(analysis: Analysis) -> Chart:
    frame, panels = analysis.states, []
    settings = [setting(x, y) for x, y in zip(frame["covariate"], frame["value"], strict=True)]
    frame = frame.assign(setting=settings, group=pd.factorize(pd.Series(settings))[0])
    for name, rows in frame.groupby("covariate", sort=False):
        for state, some in rows.groupby("state", sort=False):
            curves = some.groupby("setting", sort=False)
            series = [_curve(str(x), own, "time", int(own["group"].iloc[0])) for x, own in curves]
            title = f"{state}, by {name}" if name else str(state)
            panels.append(Panel(title, "time", "probability", series))
    what = "each state" if len(set(frame["state"])) > 1 else "having died"
    ending = _with_bands(frame) if _has_bands(frame) else ", at the estimates."
    return Chart(f"The chance of {what}, by time{ending}", panels)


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


KINDS: dict[str, Callable[[Analysis], Chart]] = {
    "estimates": estimates,
    "events": event_chart,
    "cpo": cpo,
    "residuals": residuals,
    "influence": influence,
    "expected": expected,
    "risks": risks,
    "states": states,
    "checks": lambda analysis: analysis.checks.chart,
}
