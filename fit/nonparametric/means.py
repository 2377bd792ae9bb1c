"""What accrues before death: the mean count of events, and the incidence of competing causes.

Both are the sum over s <= t of S(s-) dN(s) / Y(s), where S is the product limit of death.
"""

from typing import Literal

import numpy as np
import pandas as pd

from ... import events
from ...events import EventTable
from ...model.errors import InputError
from ..spells import Spells, by_row, by_subject, nothing_seen
from .influence import accrued, clusters_among, notes_on_clusters
from .risk import By, Outcome, check_choice, check_exact, grouping, split
from .steps import Interval, StepEstimate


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
    (group, labels), curves = grouping(table, by), {}
    parts = (split(spells, group, len(labels)) for spells in (counted, mortal))
    for label, own, dying in zip(labels, *parts, strict=True):
        steps = accrued(own, dying, clusters_among(table, dying), spare=1)
        if variance == "poisson":
            terms = steps.tally.events / steps.tally.at_risk**2
            steps = steps._replace(se=np.sqrt(np.append(0, terms.cumsum())))
        curves[label,] = steps
    name = "Mean count before death" if mortal.events.any() else "Mean cumulative function"
    title = f"{name}: {table.n_subjects:,} subjects, {variance} errors"
    notes = table.notes + notes_on_clusters(table) * (variance == "robust")
    return StepEstimate(title, "mean count", curves, notes)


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
    (group, labels), curves = grouping(table, by), {}
    for label, own in zip(labels, split(spells, group, len(labels)), strict=True):
        for code, name in enumerate(cause.categories):
            from_it = own._replace(events=own.events * (cause.codes[own.subject] == code))
            curves[label, name] = accrued(from_it, own, clusters_among(table, own), spare=0)
    title = f"Aalen-Johansen cumulative incidence: {table.n_subjects:,} subjects"
    return CumulativeIncidence(
        title, "cumulative incidence", curves, table.notes + notes_on_clusters(table), interval, 1
    )


def _first_of_event_and_death(table: EventTable) -> tuple[Spells, pd.Categorical]:
    spells, eventless = by_row(table, "first_event"), table.counts == 0
    if (table.start[1:] > table.stop[:-1])[table.subject[1:] == table.subject[:-1]].any():
        raise InputError("the table has gaps, in which a first event may have gone unseen")
    dies = (eventless & table.died)[spells.subject] & (spells.stop == table.exit[spells.subject])
    cause = pd.Categorical.from_codes(eventless.astype(int), pd.Index(["event", "death"]))
    return spells._replace(events=spells.events + dies), cause
