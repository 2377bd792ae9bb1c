"""Predictive checks: the data against studies simulated from the fit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from ..events import EVENT, EventTable
from ..fit.diagnostics.pieces import parametric
from ..fit.diagnostics.subjects import Fitted, size_of
from ..fit.fitted import FitResult
from ..model.display import Content, Displayed
from ..model.errors import InputError, shown, whole_number
from ..model.seeds import DEFAULT_SEED, child_seed, stream
from ..model.symbols import Floats
from .charts import Chart, Panel, Series
from .replicas import censoring_times, cohorts_of, obstacles, simulated

REPLICATES = 200
_TIMES, _TOP_COUNT = 60, 8
_BAND = (0.025, 0.975)


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Displayed):
    statistics: pd.DataFrame
    """By statistic: observed; the replicates' median and 95% range; the share `above` it."""
    chart: Chart
    replicates: int
    failed: int
    """Replicates that passed a limit of the simulator, and are left out."""

    def _content(self) -> Content:
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        return [f"Predictive check with {self.replicates:,} replicates{failed}", self.statistics]


class _Summary(NamedTuple):
    statistics: dict[str, float]
    events: Floats
    deaths: Floats
    counts: Floats


def predictive_check(
    fit: FitResult, replicates: int = REPLICATES, seed: int = DEFAULT_SEED
) -> PredictiveCheck:
    """Simulate the same subjects with new frailties, once for each draw of the parameters."""
    if not isinstance(fit, FitResult):
        raise InputError(f"a predictive check needs a result of fit.ml or fit.bayes: {shown(fit)}")
    replicates, problem = whole_number("replicates", replicates, 20, 100_000), fit.problem
    if found := obstacles(problem):
        raise InputError(f"a predictive check cannot repeat a study with {found}")
    table, mortal = problem.table, problem.model.definition.death is not None
    times = np.linspace(0, table.exit.max(), _TIMES)
    problem, _, values = parametric(cast(Fitted, fit), replicates)
    rng, drawn, size = stream(seed, "predictive"), [], size_of(values)
    for k in range(replicates):
        ends = censoring_times(table, rng) if mortal else table.exit
        with suppress(InputError):
            cohorts = cohorts_of(problem, {x: float(y[k % size]) for x, y in values.items()}, ends)
            drawn.append(_summary(simulated(cohorts, child_seed(seed, k)), times, mortal))
    if len(drawn) < 0.9 * replicates:
        raise InputError("over a tenth of the replicates pass the limits of the simulator")
    seen = _summary([table], times, mortal)
    chart, statistics = _chart(seen, drawn, times, mortal), _table(seen, drawn)
    if not problem.model.definition.has_events:
        chart = replace(chart, panels=chart.panels[1:2])
        statistics = statistics.loc[["deaths", "mean time of a death"]]
    return PredictiveCheck(statistics, chart, replicates, replicates - len(drawn))


def _summary(tables: Sequence[EventTable], times: Floats, mortal: bool) -> _Summary:
    parts = [(x.counts, x.exit, x.died, x.stop[x.status == EVENT]) for x in tables]
    counts, exits, died, events = map(np.concatenate, zip(*parts, strict=True))

    def ratio(above: float, below: float) -> float:
        return float(above / below) if below else np.nan

    statistics = {
        "events": len(events),
        "subjects with no event": np.sum(counts == 0),
        "largest count": counts.max(),
        "variance of counts over their mean": ratio(counts.var(), counts.mean()),
        "mean time of an event": ratio(events.sum(), len(events)),
    }
    if mortal:
        rates = [ratio(counts[who].sum(), exits[who].sum()) for who in (died, ~died)]
        statistics |= {
            "deaths": died.sum(),
            "mean time of a death": ratio(exits[died].sum(), died.sum()),
            "event rate of the dead over that of the others": ratio(*rates),
        }
    curves = [np.sort(x).searchsorted(times, "right") for x in (events, exits[died])]
    curves.append(np.bincount(np.minimum(counts, _TOP_COUNT), minlength=_TOP_COUNT + 1))
    return _Summary(statistics, *(x.astype(float) for x in curves))


def _table(seen: _Summary, drawn: list[_Summary]) -> pd.DataFrame:
    observed, replicated = pd.Series(seen.statistics), pd.DataFrame([x.statistics for x in drawn])
    # A tie counts as half, which keeps the share of a count centred.
    above = replicated.gt(observed).sum() + replicated.eq(observed).sum() / 2
    columns = {
        "observed": observed,
        "median": replicated.median(),
        "lower": replicated.quantile(_BAND[0], interpolation="lower"),
        "upper": replicated.quantile(_BAND[1], interpolation="higher"),
        "above": (above / replicated.count()).where(observed.notna()),
    }
    return pd.DataFrame(columns).rename_axis("statistic")


def _chart(seen: _Summary, drawn: list[_Summary], times: Floats, mortal: bool) -> Chart:
    def panel(field: str, title: str, x_label: str, x: Floats) -> Panel:
        low, high = np.quantile([getattr(each, field) for each in drawn], _BAND, axis=0).tolist()
        band = Series("95% of the replicates", x.tolist(), None, "line", low, high)
        style = "points" if field == "counts" else "line"
        own = Series(
            "observed" * (style == "line"),
            x.tolist(),
            getattr(seen, field).tolist(),
            style,
            group=1,
        )
        return Panel(title, x_label, "number", [band, own])

    panels = [panel("events", "Events so far", "time", times)]
    panels += [panel("deaths", "Deaths so far", "time", times)] * mortal
    count = f"events ({_TOP_COUNT}: that or more)"
    panels.append(panel("counts", "Subjects by count", count, np.arange(_TOP_COUNT + 1.0)))
    return Chart(f"The data against {len(drawn):,} studies simulated from the fit.", panels)
