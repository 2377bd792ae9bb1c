"""The product limit, with its quantiles and restricted mean, and the cumulative hazard."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ... import events
from ...events import EventTable
from ...model.errors import InputError, shown
from ...model.symbols import Floats
from ..spells import Ints, Spells
from .influence import accrued, clusters_among, notes_on_clusters, residuals
from .risk import By, Outcome, Tally, grouping, spells_of, split
from .steps import Interval, StepEstimate, Steps, check_times, limits

_ROUNDING = 1e-10


class KaplanMeier(StepEstimate):
    """The chance of being free of the outcome, with Greenwood's errors, or robust for clusters."""

    def quantiles(self, p: ArrayLike = (0.25, 0.5, 0.75), level: float = 0.95) -> pd.DataFrame:
        """The times by which these shares have failed; NaN for one that is not reached.

        The limits are where the curve's own limits cross the share (Brookmeyer and Crowley).
        """
        shares = check_times("p", p)
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError(f"p = {shown(p)}: must be between 0 and 1")
        frames = []
        for tally, estimate, se, *_ in self.curves.values():
            lower, upper = limits(estimate[1:], se[1:], level, self.interval)  # pyright: ignore[reportArgumentType]
            curves = {"estimate": estimate[1:], "lower": lower, "upper": upper}
            found = {name: _crossings(tally, x, 1 - shares) for name, x in curves.items()}
            frames.append(pd.DataFrame(found, pd.Index(shares, name="p")))
        return self._joined(frames)

    def rmst(self, times: ArrayLike, level: float = 0.95) -> pd.DataFrame:
        """The area under the curve up to each time, E[min(T, t)], with a plain interval."""
        ends, frames = check_times("times", times), []
        for steps in self.curves.values():
            estimate, se = np.array([_area(steps, end) for end in ends]).T
            lower, upper = limits(estimate, se, level, "plain", np.inf)
            found = {"estimate": estimate, "se": se, "lower": lower, "upper": upper}
            frames.append(pd.DataFrame(found, pd.Index(ends, name="time")))
        return self._joined(frames)

    def _overview(self) -> list[pd.DataFrame]:
        medians = self.quantiles(0.5).rename(columns={"estimate": "median"})
        medians.index = pd.Index([key[0] for key in self.curves], name="group")
        medians.insert(0, "events", [int(x.tally.events.sum()) for x in self.curves.values()])
        return [*super()._overview(), medians]


def _crossings(tally: Tally, curve: Floats, heights: Floats) -> Floats:
    """Where a curve first falls to each height; the middle, if it stays there for a while."""
    fallen = -np.fmin.accumulate(np.nan_to_num(curve, nan=1.0))
    reached, passed = (fallen.searchsorted(-heights + x) for x in (-_ROUNDING, _ROUNDING))
    return (
        np.append(tally.times, np.nan)[reached] + np.append(tally.times, tally.stops[-1])[passed]
    ) / 2


def _greenwood(tally: Tally) -> Floats:
    """The terms of the variance of log survival; 0 where everyone dies."""
    left = tally.at_risk - tally.events
    return np.divide(tally.events, tally.at_risk * left, out=np.zeros(len(left)), where=left > 0)


def _area(steps: Steps, end: float) -> tuple[float, float]:
    if end > steps.end:
        return np.nan, np.nan
    widths = np.diff(np.minimum(steps.tally.times, end), prepend=0, append=end)
    beyond = np.where(widths > 0, steps.estimate * widths, 0)[::-1].cumsum()[::-1]
    tally, terms = steps.tally, _greenwood(steps.tally)
    if steps.clustered is None:
        return beyond[0], float(terms @ beyond[1:] ** 2) ** 0.5
    spells, cluster = steps.clustered
    own = residuals(spells, tally, beyond[1:] * terms * tally.at_risk / tally.events)
    return beyond[0], float(np.linalg.norm(np.bincount(cluster[spells.subject], own)))


def _product_limit(spells: Spells, cluster: Ints | None) -> Steps:
    tally = Tally.of(spells)
    survival = np.append(1, tally.survival)
    # One early entrant's death would otherwise put the curve at 0 for all who come later.
    survival[1 + tally.times.searchsorted(collapse := tally.collapse) :] = np.nan
    if cluster is None:
        se, clustered = survival * np.sqrt(np.append(0, _greenwood(tally).cumsum())), None
    else:
        se, clustered = accrued(spells, spells, cluster, spare=0).se, (spells, cluster)
    # A curve that has reached 0 says nothing of its own error.
    se = np.where(survival > 0, se, np.nan)
    return Steps(tally, survival, se, survival[-1] == 0, collapse, clustered)


def _cumulative_hazard(spells: Spells, cluster: Ints | None) -> Steps:
    if cluster is not None:
        return accrued(spells, spells._replace(events=0 * spells.events), cluster, spare=0)
    tally = Tally.of(spells)
    total, variance = (np.append(0, np.cumsum(tally.events / tally.at_risk**k)) for k in (1, 2))
    return Steps(tally, total, np.sqrt(variance))


def _by_group(
    table: EventTable, by: By, outcome: Outcome, curve: Callable[[Spells, Ints | None], Steps]
) -> tuple[dict[tuple[str, ...], Steps], list[str]]:
    """Each group's curve, and the notes on them."""
    (spells, notes), (group, labels) = spells_of(table, outcome), grouping(table, by)
    parts = zip(labels, split(spells, group, len(labels)), strict=True)
    curves: dict[tuple[str, ...], Steps]
    curves = {(label,): curve(own, clusters_among(table, own)) for label, own in parts}
    return curves, notes + notes_on_clusters(table)


def _title(name: str, table: EventTable, outcome: str) -> str:
    return f"{name} ({outcome.replace('_', ' ')}): {table.n_subjects:,} subjects"


def kaplan_meier(
    table: EventTable, by: By = None, *, outcome: Outcome = "death", interval: Interval = "log-log"
) -> KaplanMeier:
    """The product-limit estimate of P(T > t), in each group that the covariates `by` make."""
    table = events.read(table)
    curves, notes = _by_group(table, by, outcome, _product_limit)
    return KaplanMeier(
        _title("Kaplan-Meier survival", table, outcome), "survival", curves, notes, interval, 1
    )


def empirical_survival(
    table: EventTable, by: By = None, *, outcome: Outcome = "death", interval: Interval = "log-log"
) -> KaplanMeier:
    """The share who outlive t. It is refused if anyone enters late, or is censored too early."""
    result = kaplan_meier(table, by, outcome=outcome, interval=interval)
    for tally, *_ in result.curves.values():
        unlost = len(tally.stops) - tally.events.cumsum() + tally.events
        if (tally.at_risk != unlost).any() or (tally.starts is not None and tally.starts.any()):
            raise InputError(
                "the empirical survivor function needs everyone followed from time 0 until the "
                "last failure: use fit.kaplan_meier"
            )
    result.title = result.title.replace("Kaplan-Meier", "Empirical")
    return result


def nelson_aalen(table: EventTable, by: By = None, *, outcome: Outcome = "death") -> StepEstimate:
    """The cumulative hazard, the sum of d/n, with Aalen's variance, the sum of d/n**2."""
    table = events.read(table)
    curves, notes = _by_group(table, by, outcome, _cumulative_hazard)
    return StepEstimate(
        _title("Nelson-Aalen cumulative hazard", table, outcome), "cumulative hazard", curves, notes
    )
