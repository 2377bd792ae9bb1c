"""A patient who is alive at some time, as a problem of one subject in the terms of a fit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...events import CENSORED, EVENT, Covariates, EventTable, groups
from ...events.matrix import EARLIER_EVENTS
from ...model import Cost
from ...model.errors import InputError, shown, suggestion
from ...model.symbols import Floats
from ..diagnostics.subjects import only
from ..problem import Problem


def times_of(name: str, given: ArrayLike) -> Floats:
    try:
        times = np.array(given, float, ndmin=1)
    except (TypeError, ValueError):
        times = np.array([np.nan])
    if times.ndim > 1 or not (np.isfinite(times) & (times >= 0)).all():
        raise InputError(f"{name} = {shown(given)}: times must be finite numbers, 0 or more")
    return times


def described(
    problem: Problem, covariates: Mapping[str, Any], events: ArrayLike, alive_at: float | None
) -> Problem:
    """One with these covariates and times of events, by default last seen at the last of them."""
    if not isinstance(covariates, Mapping) or any(np.ndim(x) for x in covariates.values()):
        raise InputError(f"{shown(covariates)}: give one value each, such as {{'age': 60}}")
    known = [*problem.table.covariate_names, *["cluster"] * (problem.table.cluster is not None)]
    for name in covariates.keys() - set(known):
        raise InputError(f"there is no covariate {shown(name)}; {suggestion(name, known)}")
    times = np.sort(times_of("events", events))
    last = times.max(initial=0)
    end = times_of("alive_at", last if alive_at is None else alive_at)
    if end.size != 1 or end[0] < last or (times == 0).any():
        raise InputError("events must lie after time 0, and no later than the one time alive_at")
    if isinstance(problem.model, Cost) and end[0] > 0:
        raise InputError("a history of costs is given as `history`: an id, or a table")
    status = np.array([EVENT] * len(times) + [CENSORED], np.int8)
    fixed = pd.DataFrame({name: [value] for name, value in covariates.items()}, pd.RangeIndex(1))
    return _encoded(
        problem, EventTable(np.array([0, len(status)]), np.append(times, end), status, fixed)
    )


def recorded(problem: Problem, history: str | int | EventTable) -> Problem:
    """A subject of the fitted data, by id, or a table of one subject."""
    if not isinstance(history, EventTable):
        position = np.flatnonzero(problem.table.ids == str(history))
        if not len(position):
            raise InputError(f"no subject has the id {shown(history)}")
        history = only(problem, position).table
    if history.n_subjects != 1:
        raise InputError(f"a history is of one subject, and this has {history.n_subjects:,}")
    if history.died[0]:
        raise InputError(f"id {history.ids[0]} has died, so there is no future to predict")
    if isinstance(problem.model, Cost) != (history.amount_kind == "cost"):
        raise InputError("a history has costs if the model is of kind 'cost', and not otherwise")
    return _encoded(problem, history)


def stratum_columns(problem: Problem) -> list[str]:
    """The covariates that define the strata, in the order of their labels."""
    label = f", {problem.strata[0]}" if problem.strata else ""
    places = {x: label.find(f", {x}=") for x in [*problem.table.covariate_names, "cluster"]}
    return sorted((x for x in places if places[x] >= 0), key=places.__getitem__)


def _encoded(problem: Problem, table: EventTable) -> Problem:
    rows = table.row_covariates()
    if EARLIER_EVENTS not in rows:
        rows[EARLIER_EVENTS] = table.earlier_events

    def encoded(design: Covariates) -> Covariates:
        matrix = design.encode(rows)
        changes = bool((matrix != matrix[0]).any())
        return replace(design, matrix=matrix if changes else matrix[:1], per_row=changes)

    stratum = None
    if problem.strata:
        codes, labels = groups(table, stratum_columns(problem))
        for label in set(labels) - set(problem.strata):
            raise InputError(f"no stratum {shown(label)}; {suggestion(label, problem.strata)}")
        stratum = np.array([problem.strata.index(label) for label in labels])[codes]
    return replace(
        problem,
        table=table,
        event_covariates=encoded(problem.event_covariates),
        death_covariates=encoded(problem.death_covariates),
        stratum=stratum,
    )
