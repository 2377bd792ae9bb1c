"""Cox regression on an event table."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ... import events
from ...events import EventTable, Terms
from ...events.problems import listed
from ...model.errors import InputError, shown, suggestion
from ...model.symbols import Floats
from ..sampling.diagnostics import ConvergenceWarning
from ..spells import by_row, by_subject, nothing_seen
from .from_arrays import check_weights, estimate
from .likelihood import Ties
from .result import CoxFit, Source

OUTCOMES = ("death", "event", "first_event")


def cox(
    table: EventTable,
    formula: Terms = None,
    *,
    outcome: Literal["death", "event", "first_event"] = "death",
    ties: Ties = "efron",
    strata: str | Sequence[str] | None = None,
    robust: bool = False,
    weights: str | ArrayLike | None = None,
    offset: str | None = None,
) -> CoxFit:
    """Proportional hazards of death, of every event (Andersen-Gill) or of the first event.

    `strata` names covariates. `weights` is a covariate, or a value for each subject, and `offset`
    a term with coefficient 1. Robust errors group by the table's cluster, or else by subject.
    Warns if there is no finite estimate.
    """
    table = events.read(table)
    if outcome not in OUTCOMES:
        raise InputError(f"outcome = {shown(outcome)}: {suggestion(outcome, OUTCOMES)}")
    _check_form(table, outcome, ties)
    if outcome == "death":
        table = _with_gaps_filled(table)
    design = events.covariates(table, formula, check=False)
    terms = {"offset": offset, "weights": weights if isinstance(weights, str) else None}
    extras = {role: _one_term(table, role, x) for role, x in terms.items() if x is not None}
    stratum, labels = (None, []) if strata is None else events.groups(table, strata)
    changing = any(each.per_row for each in [design, *extras.values()])
    if stratum is not None:
        changing |= (stratum != stratum[table.offsets[:-1]][table.subject]).any()
    spells = by_subject(table) if outcome == "death" and not changing else by_row(table, outcome)

    def by_spell(values: events.Covariates) -> Floats:
        if not values.per_row and len(spells.subject) == table.n_subjects:
            return values.matrix
        return values.matrix[spells.row if values.per_row else spells.subject]

    numbers = {role: by_spell(values)[:, 0] for role, values in extras.items()}
    if "weights" in numbers and (negative := numbers["weights"] < 0).any():
        ids = table.ids[np.unique(spells.subject[negative])]
        raise InputError(f"the weight {weights} is negative for id {listed(ids)}")
    if weights is not None and not isinstance(weights, str):
        numbers["weights"] = check_weights(weights, table.n_subjects)[spells.subject]
    cluster = spells.subject
    if table.cluster is not None and robust:
        cluster = np.unique(table.cluster.astype(str), return_inverse=True)[1][cluster]
    stratum = None if stratum is None else stratum[spells.row]
    result = estimate(
        design.names,
        by_spell(design),
        spells.start,
        spells.events,
        Source(spells.stop, stratum, tuple(labels), cluster, spells.subject, table, design),
        numbers.get("weights"),
        numbers.get("offset"),
        ties,
        robust,
        no_events="" if spells.events.any() and weights is None else nothing_seen(table, outcome),
    )
    if not result.converged:
        warnings.warn(result.message, ConvergenceWarning, stacklevel=2)
    return result


def _one_term(table: EventTable, role: str, term: Any) -> events.Covariates:
    values = events.covariates(table, term, check=False) if isinstance(term, str) else None
    if values is None or len(values.names) != 1 or values.encoder.levels:
        raise InputError(f"{role} = {shown(term)}: must name one numeric term, such as 'log(x)'")
    return values


def _check_form(table: EventTable, outcome: str, ties: str) -> None:
    if outcome != "death" and table.amount_kind == "count":
        raise InputError("Cox regression needs the times of events, which panel counts lack")
    if outcome == "death" and table.death_after is not None:
        times, grouped = np.unique(table.exit[table.died]), ~np.isnan(table.death_after)
        following = times[times.searchsorted(table.death_after[grouped], "right")]
        if ties != "exact" or (following != table.exit[grouped]).any():
            raise InputError(
                "deaths are interval-censored: Cox regression needs intervals that are the same "
                "or disjoint, and ties='exact'"
            )


def _with_gaps_filled(table: EventTable) -> EventTable:
    """Death threatens in a gap too, under the covariates last seen."""
    if table.given_start is None:
        return table
    before_gap = np.append(table.start[1:] > table.stop[:-1], False)
    before_gap[table.offsets[1:] - 1] = False
    if not before_gap.any():
        return table
    rows = np.arange(table.n_rows).repeat(1 + before_gap)
    gap = np.append(False, rows[1:] == rows[:-1])
    start, stop, status = table.start[rows], table.stop[rows], table.status[rows]
    start[gap], stop[gap], status[gap] = stop[gap], table.start[rows[gap] + 1], events.CENSORED
    return replace(
        table,
        offsets=rows.searchsorted(table.offsets),
        given_start=start,
        stop=stop,
        status=status,
        varying=None if table.varying is None else table.varying.take(rows),
        amount=None if table.amount is None else np.where(gap, np.nan, table.amount[rows]),
    )
