"""The L-I model's consequences (Theorem 2.1), in a form that censoring leaves alone.

In that model each point of a history is fatal with a chance that depends on the covariates alone.
So the points seen are independent trials, and logistic regression tests them.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ...events import CENSORED, DEATH
from ...model.symbols import Floats
from ..charts import Chart
from .outcome import MIN_DEATHS, MIN_EVENTS, Assumption, Data, Finding, Untestable, require
from .pictures import binned, ratio_chart, ratio_panel


def _logistic(x: Floats, fatal: Floats) -> tuple[float, Floats, Floats]:
    """The highest log-likelihood, the chances and the estimates; their limits under separation."""

    def loglik(effects: Floats) -> float:
        return float(fatal @ (x @ effects) - np.logaddexp(0, x @ effects).sum())

    effects = np.zeros(x.shape[1])
    for _ in range(100):
        chance = expit(x @ effects)
        slope = x.T @ (fatal - chance)
        step = np.linalg.lstsq((x.T * (chance * (1 - chance))) @ x, slope)[0]
        if slope @ step < 1e-9:
            break
        effects += max((step / 2**k for k in range(6)), key=lambda move: loglik(effects + move))
    return loglik(effects), expit(x @ effects), effects


def _fatal_share(data: Data, x: Floats, term: Callable[[Floats], Floats], label: str) -> Finding:
    """Whether the chance that a point is fatal moves with a term in x, which is given by row."""
    table = data.table
    require(int(table.died.sum()), MIN_DEATHS, "deaths")
    require(int(table.counts.sum()), MIN_EVENTS, "events")
    points = table.status != CENSORED
    fatal, x = 1.0 * (table.status[points] == DEATH), x[points]
    if np.ptp(x) == 0:
        raise Untestable(f"every event and death has the same {label}")
    terms = np.column_stack([data.design.by_row(table)[points], term(x)])
    spread = terms.std(axis=0)
    terms = (terms - terms.mean(axis=0)) / np.where(spread > 0, spread, 1)
    terms = np.column_stack([np.ones(len(x)), terms])
    (reduced, chance, _), (full, _, effects) = (
        _logistic(terms[:, :-1], fatal),
        _logistic(terms, fatal),
    )

    def chart() -> Chart:
        panel = ratio_panel("Fatal points", label, binned("deaths", x, fatal, chance))
        return ratio_chart("Deaths among all events and deaths, against a constant share.", panel)

    reading = f"The share of points that are fatal {'rises' if effects[-1] > 0 else 'falls'}"
    return Finding(max(2 * (full - reduced), 0.0), 1, f"{reading} with {label}.", chart)


def _geometric_count(data: Data) -> Finding:
    return _fatal_share(data, 1.0 * data.table.earlier_events, np.log1p, "earlier events")


def _proportional_risks(data: Data) -> Finding:
    typical = data.table.exit.mean()
    return _fatal_share(data, data.table.stop, lambda t: t / (t + typical), "time")


_LI, _ADVICE = ("the L-I model (li)",), "give death its own baseline and alpha (--model gmpp)."
GEOMETRIC_COUNT = Assumption(
    "geometric-count",
    "Is the number of events before death geometric?",
    "Logistic regression of whether each point is fatal, with and without log(1 + earlier events).",
    _LI,
    _ADVICE,
    _geometric_count,
)
PROPORTIONAL_RISKS = Assumption(
    "proportional-risks",
    "Are the rates of death and of events proportional over time?",
    "Logistic regression of whether each point is fatal, with and without a term in time.",
    _LI,
    _ADVICE,
    _proportional_risks,
)
