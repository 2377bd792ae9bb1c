"""Checks that compare fitted joint models."""

import math
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from ... import theory
from ...events import DEATH, EVENT
from ...fit import ConvergenceWarning, MLFit, ml
from ...fit.maximum.search import nearby
from ...fit.objective import LogLikelihood
from ...fit.problem import Problem
from ...model.symbols import Floats
from ..charts import Chart, Panel, Series
from .outcome import MIN_DEATHS, MIN_EVENTS, Assumption, Data, Finding, Untestable, require
from .pictures import binned, ratio_chart, ratio_panel

_WEIBULL = {"family": "weibull", "rate": 1, "shape": 1}
_PER_PIECE, _MAX_PIECES = 25, 8
_CLEAR_FRAILTY = 2.0
"""The variance must be this many standard errors above 0 before its law has a shape to test."""
_GENERALISED_GAMMA = (
    "exp(k + a*exp(a) + (exp(k + a) - 1)*log(w) - exp(a)*w**exp(k)) / gamma(exp(a))"
)
"""A gamma variable of mean 1 and shape e**a, to the power e**-k. At k = 0 it is gamma."""
_RIVALS = ("lognormal", "inverse_gaussian")
_CHART_ROWS = 20_000


def _fit(data: Data, mapping: dict[str, Any]) -> MLFit:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return ml(data.table, mapping, data.formula)


def _pieces(times: Floats) -> dict[str, Any]:
    count = int(np.clip(len(times) // _PER_PIECE, 2, _MAX_PIECES))
    cuts = np.unique(np.quantile(times, np.arange(1, count) / count))
    cuts = cuts[cuts < times.max()].tolist()
    return {"family": "piecewise", "cuts": cuts, "rates": [1] * (len(cuts) + 1)}


@lru_cache(maxsize=1)
def _gamma_fit(data: Data) -> tuple[dict[str, Any], MLFit]:
    """The gamma model whose baselines, Weibull or piecewise, have the best BIC.

    A baseline of the wrong shape would otherwise be mistaken for the effects under test.
    """
    table = data.table
    require(int(table.counts.sum()), MIN_EVENTS, "events")
    outcomes = {"recurrent": EVENT}
    mapping: dict[str, Any] = {"kind": "mpp", "frailty": {"family": "gamma", "variance": 1}}
    if table.died.sum() >= MIN_DEATHS:
        outcomes["terminal"], mapping = DEATH, mapping | {"kind": "gmpp", "alpha": 1}
    mapping |= {name: {"baseline": _WEIBULL} for name in outcomes}
    best = _fit(data, mapping)
    for name, status in outcomes.items():
        times = table.stop[table.status == status]
        other = mapping | {name: {"baseline": _pieces(times)}}
        found = _fit(data, other)
        penalty = (len(found.names) - len(best.names)) * math.log(len(times)) / 2
        if found.converged and (not best.converged or found.loglik - penalty > best.loglik):
            mapping, best = other, found
    if not best.converged:
        raise Untestable(f"the gamma-frailty model has no maximum on these data. {best.message}")
    return mapping, best


def _baselines(mapping: dict[str, Any]) -> dict[str, str]:
    names = [name for name in ("recurrent", "terminal") if name in mapping]
    return {f"{name}.baseline": mapping[name]["baseline"]["family"] for name in names}


def _require_frailty(fitted: MLFit, consequence: str) -> float:
    variance, se = fitted.summary().loc["frailty.variance", ["estimate", "se"]]
    if not variance > _CLEAR_FRAILTY * se:
        raise Untestable(
            f"the frailty variance, {variance:.2g}, is not clearly above 0, so {consequence}"
        )
    return float(variance)


def _expected(data: Data, fitted: MLFit, quantity: str) -> tuple[Any, Floats]:
    """Rows with time at risk, and a rate given the count integrated over each."""
    table = data.table
    rows = np.flatnonzero((table.stop > table.start)[:_CHART_ROWS])
    nodes, weights = np.polynomial.legendre.leggauss(4)
    length = (table.stop - table.start)[rows]
    t = table.start[rows] + length * (nodes[:, None] + 1) / 2
    given = dict(zip(data.design.names, data.design.by_row(table)[rows].T, strict=True))
    rate = theory.evaluate(fitted.model, quantity, t=t, m=table.earlier_events[rows], **given)
    return rows, weights @ rate * length / 2


def _seen(data: Data, rows: Any, status: int) -> Floats:
    """Occurrences by row, with those on rows of no length given to the row before."""
    table = data.table
    owner = np.cumsum(table.stop > table.start) - 1
    return np.bincount(np.maximum(owner, 0), table.status == status)[: len(rows)] * 1.0


def _frailty_law(data: Data) -> Finding:
    mapping, gamma = _gamma_fit(data)
    variance = _require_frailty(gamma, "its law has no shape to test")
    start = {"a": -math.log(min(max(variance, 0.02), 10)), "k": 0.0}
    family = {"family": "custom", "density": _GENERALISED_GAMMA, "parameters": start}
    wider = LogLikelihood(Problem.build(data.table, mapping | {"frailty": family}, data.formula))
    guess = dict(gamma.values) | {f"frailty.parameters.{x}": value for x, value in start.items()}
    height, _ = nearby(wider, {name: np.array([value]) for name, value in guess.items()})
    rivals = {x: _fit(data, mapping | {"frailty": {"family": x, "variance": 1}}) for x in _RIVALS}
    # The lognormal law is the family's limit, which a search can only approach.
    highest = np.nanmax([height, rivals["lognormal"].loglik])
    if not highest > gamma.loglik - 1e-4:
        raise Untestable("the generalised gamma family could not be fitted")
    fits = {"gamma": gamma} | {name: found for name, found in rivals.items() if found.converged}
    best = max(fits, key=lambda name: fits[name].loglik)
    reading = f"Of the built-in laws, {best} fits best"
    reading += (
        "."
        if best == "gamma"
        else f", by {fits[best].loglik - gamma.loglik:.1f} in log-likelihood."
    )
    details = _baselines(mapping) | {"loglik": {name: x.loglik for name, x in fits.items()}}
    statistic = max(2 * float(highest - gamma.loglik), 0.0)
    return Finding(statistic, 1, reading, lambda: _law_chart(data, fits), details)


def _law_chart(data: Data, fits: dict[str, MLFit]) -> Chart:
    """The ratio of (2.6) over time, and the same idea over all counts."""
    table = data.table
    expected = {name: _expected(data, found, "intensity(t, m)") for name, found in fits.items()}
    rows = expected["gamma"][0]
    seen, count = _seen(data, rows, EVENT), 1.0 * table.earlier_events[rows]
    by_count = [
        binned(name, count, seen, rate, group)
        for group, (name, (_, rate)) in enumerate(expected.items())
    ]
    t, curves = np.linspace(0.02, 1, 40) * np.quantile(table.exit, 0.95), []
    typical = dict(zip(data.design.names, data.design.matrix.mean(axis=0), strict=True))
    for group, (name, found) in enumerate(fits.items()):
        ratio = theory.evaluate(found.model, "intensity(t, 1) / intensity(t, 0)", t=t, **typical)
        curves.append(Series(name, t.tolist(), ratio.tolist(), group=group))
    zeta = Panel("Rate after one event over rate after none", "time", "fitted ratio", curves)
    caption = "Events against each fitted law, and the ratio by which the laws differ."
    return ratio_chart(caption, ratio_panel("Events", "earlier events", *by_count), zeta)


def _direct_count_effect(data: Data) -> Finding:
    require(int(data.table.died.sum()), MIN_DEATHS, "deaths")
    mapping, gmpp = _gamma_fit(data)
    _require_frailty(gmpp, "alpha is not identified")
    direct = _fit(
        data, mapping | {"kind": "model1", "terminal": mapping["terminal"] | {"count_effect": 0}}
    )
    if not direct.loglik > gmpp.loglik - 1e-4:
        raise Untestable(f"Model 1 could not be fitted. {direct.message}")
    effect = float(direct.summary().loc["terminal.count_effect", "estimate"])

    def chart() -> Chart:
        rows, expected = _expected(data, gmpp, "hazard(t, m)")
        count = 1.0 * data.table.earlier_events[rows]
        series = binned("deaths", count, _seen(data, rows, DEATH), expected)
        return ratio_chart(
            "Deaths against the GMPP.", ratio_panel("Deaths", "earlier events", series)
        )

    reading = f"Given the frailty, an event multiplies the hazard of death by {np.exp(effect):.2f}."
    # As in a regression, few deaths for each parameter inflate the statistic: Bartlett's factor.
    fitted = sum(name.startswith(("terminal.", "alpha")) for name in direct.names)
    statistic = max(2 * (direct.loglik - gmpp.loglik), 0.0) / (1 + fitted / data.table.died.sum())
    return Finding(statistic, 1, reading if np.isfinite(effect) else "", chart, _baselines(mapping))


FRAILTY_LAW = Assumption(
    "frailty-law",
    "Is the frailty's law gamma?",
    "The gamma law against the generalised gamma family, which holds the Weibull law and tends to "
    "the lognormal.",
    ("gamma frailty",),
    "refit with the law that fits best, and see whether the effects move.",
    _frailty_law,
)
DIRECT_COUNT_EFFECT = Assumption(
    "direct-count-effect",
    "Does the frailty explain all that events tell of death?",
    "The GMPP against Model 1, in which each event multiplies the hazard of death. Both have "
    "gamma frailty.",
    ("the L-I model (li)", "the GMPP (gmpp)"),
    "let events act on death directly (--model model1).",
    _direct_count_effect,
)
