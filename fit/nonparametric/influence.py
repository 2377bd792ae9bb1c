"""Errors from each independent unit's influence, which allow for clusters and for recurrence."""

import numpy as np
import pandas as pd

from ...events import EventTable
from ...model.symbols import Floats
from ..spells import Ints, Spells
from .risk import Tally
from .steps import Steps

_FEW_CLUSTERS = 20


def clusters_among(table: EventTable, spells: Spells) -> Ints | None:
    """Each subject's cluster. None if these spells share one, in which subjects are independent."""
    if table.cluster is None:
        return None
    codes = pd.factorize(table.cluster)[0]
    return codes if len(spells.subject) and np.ptp(codes[spells.subject]) else None


def notes_on_clusters(table: EventTable) -> list[str]:
    count = 0 if table.cluster is None else len(pd.unique(table.cluster))
    rough = ", which are too few for them to be accurate" * (count < _FEW_CLUSTERS)
    return [f"errors and tests allow for {count:,} clusters{rough}"] * (count > 1)


def residuals(spells: Spells, tally: Tally, weights: Floats) -> Floats:
    """For each spell, its events less those expected, each weighted by its time in the tally."""
    first = 0 if spells.start is None else tally.times.searchsorted(spells.start, "right")
    after = tally.times.searchsorted(spells.stop, "right")
    expected = np.append(0, np.cumsum(weights * tally.events / tally.at_risk))
    return spells.events * np.append(0, weights)[after] - expected[after] + expected[first]


def accrued(counted: Spells, mortal: Spells, cluster: Ints | None, spare: int) -> Steps:
    """The curve, with the sum of the units' squared influences as its variance.

    A death's influence is over the survivors of its time, plus `spare`: 0 gives the exact
    jackknife, and 1 gives Ghosh and Lin's formula where no deaths are tied.
    """
    own, deaths = Tally.of(counted), Tally.of(mortal)
    times = np.union1d(own.times, deaths.times)
    at_risk, living = (np.maximum(x.at_risk_at(times), 1) for x in (own, deaths))
    rate, hazard = own.events_at(times) / at_risk, deaths.events_at(times) / living
    survival = np.cumprod(np.append(1, 1 - hazard))
    mean = np.cumsum(survival[:-1] * rate)
    per_event = survival[:-1] / at_risk
    per_death = 1 / np.maximum(living - deaths.events_at(times) + spare, 1)

    # A unit's influence at t is k . basis(t), where k changes only at the unit's own moments.
    expected = [per_event * rate, per_death * hazard * mean, per_death * hazard]
    by_events, by_lost, by_deaths = (np.append(0, x.cumsum()) for x in expected)
    basis = [np.ones(len(times)), -mean, -by_events[1:], mean * by_deaths[1:] - by_lost[1:]]
    nothing, ones = np.zeros(len(by_events)), np.ones(len(by_events))
    moments = [
        *_moments(
            counted, times, [per_event, *[0 * mean] * 3], [by_events, nothing, ones, nothing]
        ),
        *_moments(
            mortal,
            times,
            [per_death * mean, per_death, *[0 * mean] * 2],
            [by_lost, by_deaths, nothing, ones],
        ),
    ]
    subject, at, change = (np.concatenate(x, axis=-1) for x in zip(*moments, strict=True))
    se = np.sqrt(
        _sum_of_squares(subject if cluster is None else cluster[subject], at, change, basis)
    )
    kept = times.searchsorted(own.times)
    mean[times > deaths.collapse], se[times > deaths.collapse] = np.nan, np.nan
    return Steps(
        own, np.append(0, mean[kept]), np.append(0, se[kept]), survival[-1] == 0, deaths.collapse
    )


def _moments(
    spells: Spells, times: Floats, jumps: list[Floats], on_entry: list[Floats]
) -> list[tuple[Ints, Ints, Floats]]:
    """Whose k changes, from which time on, and by how much: at entries, events and exits."""
    start = np.zeros(len(spells.stop)) if spells.start is None else spells.start
    first, after = (times.searchsorted(x, "right") for x in (start, spells.stop))
    seen, entry = np.flatnonzero(spells.events), np.array(on_entry)
    jump = np.array(jumps)[:, after[seen] - 1] * spells.events[seen]
    return [
        (spells.subject, first, entry[:, first]),
        (spells.subject[seen], after[seen] - 1, jump),
        (spells.subject, after, -entry[:, after]),
    ]


def _sum_of_squares(unit: Ints, at: Ints, change: Floats, basis: list[Floats]) -> Floats:
    """At every time, the sum over units of (k . basis)**2, in one pass over the changes of k."""
    size = len(basis[0])
    order = np.argsort(unit * (size + 1) + at)
    unit, at, change = unit[order], at[order], change[:, order]
    after = pd.DataFrame(change.T).groupby(unit, sort=False).cumsum().to_numpy().T
    before, total = after - change, np.zeros(size)
    for i, j in zip(*np.triu_indices(len(basis)), strict=True):
        products = np.bincount(at, after[i] * after[j] - before[i] * before[j], size + 1)
        total += (1 + (i != j)) * basis[i] * basis[j] * products[:size].cumsum()
    return np.maximum(total, 0)
