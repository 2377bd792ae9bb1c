"""What accrues before death: the mean count of events, and the incidence of competing causes.

Both are the sum over s <= t of S(s-) dN(s) / Y(s), where S is the product limit of death.
"""

from typing import Literal

import numpy as np
import pandas as pd

from ... import events
from ...events import EventTable
from ...model.errors import InputError
from ...model.symbols import Floats
from ..spells import Ints, Spells, by_row, by_subject, nothing_seen
from .risk import By, Outcome, Tally, check_choice, check_exact, grouping, split
from .steps import Interval, StepEstimate, Steps


class CumulativeIncidence(StepEstimate):
    """The chance of having failed from each cause."""

    levels = ("group", "cause")


def mean_count(
    table: EventTable,
    by: By = None,
    *,
    deaths: Literal["stop", "censor"] = "stop",
    variance: Literal["robust", "poisson"] = "robust",
) -> StepEstimate:
    """The mean cumulative function.

    Where deaths "stop" the count it is E[N(min(t, T))] (Ghosh and Lin). Where they "censor" it, it
    is the cumulated rate among the living (Nelson). Robust errors allow for clusters.
    """
    table = events.read(table)
    check_choice("deaths", deaths, ("stop", "censor"))
    check_choice("variance", variance, ("robust", "poisson"))
    check_exact(table, "event")
    counted, mortal = by_row(table, "event"), by_subject(table)
    if not counted.events.any():
        raise InputError(nothing_seen(table, "event").partition(";")[0])
    if deaths == "censor":
        mortal = mortal._replace(events=0 * mortal.events)
    elif table.died.any():
        check_exact(table, "death")
        if variance == "poisson":
            raise InputError("the Poisson variance ignores deaths, so it needs deaths='censor'")
    (group, labels), unit, curves = grouping(table, by), _units(table), {}
    parts = (split(spells, group, len(labels)) for spells in (counted, mortal))
    for label, own, dying in zip(labels, *parts, strict=True):
        steps = _accrued(own, dying, unit, spare=1)
        if variance == "poisson":
            terms = steps.tally.events / steps.tally.at_risk**2
            steps = steps._replace(se=np.sqrt(np.append(0, terms.cumsum())))
        curves[label,] = steps
    name = "Mean count before death" if mortal.events.any() else "Mean cumulative function"
    title = f"{name}: {table.n_subjects:,} subjects, {variance} errors"
    return StepEstimate(title, "mean count", curves, table.notes)


def aalen_johansen(
    table: EventTable, by: By = None, *, outcome: Outcome = "death", interval: Interval = "log-log"
) -> CumulativeIncidence:
    """The chance of death from each of the table's causes, with infinitesimal-jackknife errors.

    With `outcome="first_event"`, the causes are a first "event" and "death" before any event.
    """
    table = events.read(table)
    check_choice("outcome", outcome, ("death", "first_event"))
    check_exact(table, outcome)
    check_exact(table, "death")
    if outcome == "first_event":
        spells, cause = _first_of_event_and_death(table)
    elif table.cause is None or not table.died.any():
        raise InputError(
            "competing risks need deaths with a cause column; for a first event against death, "
            "use outcome='first_event'"
        )
    else:
        spells, cause = by_subject(table), table.cause
    (group, labels), unit, curves = grouping(table, by), _units(table), {}
    for label, own in zip(labels, split(spells, group, len(labels)), strict=True):
        for code, name in enumerate(cause.categories):
            from_it = own._replace(events=own.events * (cause.codes[own.subject] == code))
            curves[label, name] = _accrued(from_it, own, unit, spare=0)
    title = f"Aalen-Johansen cumulative incidence: {table.n_subjects:,} subjects"
    return CumulativeIncidence(title, "cumulative incidence", curves, table.notes, interval, 1)


def _first_of_event_and_death(table: EventTable) -> tuple[Spells, pd.Categorical]:
    spells, eventless = by_row(table, "first_event"), table.counts == 0
    if (table.start[1:] > table.stop[:-1])[table.subject[1:] == table.subject[:-1]].any():
        raise InputError("the table has gaps, in which a first event may have gone unseen")
    dies = (eventless & table.died)[spells.subject] & (spells.stop == table.exit[spells.subject])
    cause = pd.Categorical.from_codes(eventless.astype(int), pd.Index(["event", "death"]))
    return spells._replace(events=spells.events + dies), cause


def _units(table: EventTable) -> Ints:
    """For each subject, the independent unit that it belongs to."""
    return np.arange(table.n_subjects) if table.cluster is None else pd.factorize(table.cluster)[0]


def _accrued(counted: Spells, mortal: Spells, unit: Ints, spare: int) -> Steps:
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
    se = np.sqrt(_sum_of_squares(unit[subject], at, change, basis))
    kept = times.searchsorted(own.times)
    return Steps(own, np.append(0, mean[kept]), np.append(0, se[kept]), survival[-1] == 0)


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
