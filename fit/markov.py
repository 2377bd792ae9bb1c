"""Fitting competing risks and Markov multi-state models: the stays that a table records."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..events import DEATH, EVENT, EventTable, Terms, covariates
from ..events.problems import listed
from ..model import CompetingRisks, MarkovModel, MultiState, load
from ..model.errors import InputError, shown, suggestion
from ..model.kinds.markov import ALIVE, STATE
from .problem import USUAL_BASELINE, Problem

_DEAD = "dead"


def stays(table: EventTable, kind: str, absorbing: tuple[str, ...]) -> pd.DataFrame:
    """For each row, the state over it (`source`) and any state that it ends in (`target`)."""
    if table.amount_kind or table.death_after is not None:
        raise InputError(f"a {kind} model needs the exact time of each move")
    source = np.full(table.n_rows, ALIVE, object)
    target = np.full(table.n_rows, None, object)
    if kind == "multistate":
        source = _states(table)
        moved = (source[1:] != source[:-1]) & (table.start[1:] == table.stop[:-1])
        moved = np.flatnonzero(moved & (table.subject[1:] == table.subject[:-1]))
        target[moved] = source[moved + 1]
        if (lost := (table.status == EVENT) & pd.isna(target)).any():
            raise InputError(
                f"id {_whose(table, lost)} has an event that no row in a new {STATE} follows"
            )
    if table.cause is not None:
        target[table.status == DEATH] = np.asarray(table.cause, object)[table.died]
    elif table.died.any():
        if len(absorbing) > 1 or kind == "competing":
            raise InputError("the deaths need causes: read the data with columns={'cause': ...}")
        target[table.status == DEATH] = (*absorbing, _DEAD)[0]
    return pd.DataFrame({"source": source, "target": target}, dtype="category")


def _states(table: EventTable) -> Any:
    if STATE not in table.covariate_names:
        raise InputError(f"a multistate model needs a column {STATE!r}: the state over each row")
    codes, labels = pd.factorize(table.row_covariates()[STATE])
    if (codes < 0).any():
        raise InputError(f"id {_whose(table, codes < 0)} has a row with no {STATE}")
    names = [f"{x:.15g}" if isinstance(x, float) else str(x) for x in labels]
    return np.array(names, object)[codes]


def _whose(table: EventTable, rows: Any) -> str:
    return listed(table.ids[np.unique(table.subject[rows])])


def usual_model(table: EventTable, kind: str) -> MarkovModel:
    """A Weibull baseline for each move that the data hold."""
    seen = stays(table, kind, ())
    moves = sorted(seen.dropna().drop_duplicates().itertuples(index=False, name=None))
    if not moves:
        raise InputError(f"there are no moves, so a {kind} model cannot be estimated")
    if kind == "competing":
        return CompetingRisks.from_mapping(
            {"causes": {b: {"baseline": USUAL_BASELINE} for _, b in moves}}
        )
    tables = {
        f"{a}_to_{b}": {"source": a, "target": b, "baseline": USUAL_BASELINE} for a, b in moves
    }
    first = seen.source.iloc[table.offsets[:-1]]
    initial = first[first.isin([a for a, _ in moves])].mode()
    return MultiState.from_mapping({"transitions": tables, "initial": next(iter(initial), None)})


@dataclass(frozen=True, eq=False)
class MarkovProblem(Problem):
    """`death_covariates` holds the terms of every move."""

    model: MarkovModel

    @cached_property
    def stays(self) -> pd.DataFrame:
        return stays(self.table, self.model.kind, self.model.absorbing)

    def rows_of(self, source: str, target: str) -> tuple[Any, Any]:
        """Whether each row is at risk of this move, and whether it ends in it."""
        at_risk = (self.stays.source == source).to_numpy()
        return at_risk, at_risk & (self.stays.target == target).to_numpy()

    @cached_property
    def held(self) -> dict[str, float]:
        return dict(self.fixed)

    @property
    def notes(self) -> list[str]:
        events = self.table.counts.sum() * isinstance(self.model, CompetingRisks)
        return self.table.notes + [f"{events:,} events that are not fatal are left out"] * bool(
            events
        )


def markov_problem(
    table: EventTable,
    given: MarkovModel,
    formula: Terms,
    fixed: Mapping[str, float],
    needs_outcomes: bool,
    check_terms: bool,
) -> Problem:
    """Every move takes the terms of `formula`, or else keeps its own effects."""
    mapping = given.to_mapping() | {"design": {}}
    key = "causes" if isinstance(given, CompetingRisks) else "transitions"
    every = list(dict.fromkeys(x for move in given.moves for x in move.table.effects))
    design = covariates(table, (every if formula is None else formula) or None, check=check_terms)
    for name, _, _, own in given.moves:
        terms = (
            design
            if formula is not None
            else covariates(table, list(own.effects) or None, check=False)
        )
        mapping[key][name]["effects"] = dict.fromkeys(terms.names, 0)
    model = load(mapping)
    assert isinstance(model, MarkovModel)
    problem = MarkovProblem(table, model, covariates(table, None), design, {}).fixing(fixed)

    left = problem.stays.target.notna().to_numpy().copy()
    for name, source, target, _ in model.moves:
        made = problem.rows_of(source, target)[1]
        left &= ~made
        free = any(problem.parameters[x].path[1] == name for x in problem.names)
        if needs_outcomes and free and not made.any():
            raise InputError(
                f"nobody moves from {source!r} to {target!r}, so {key}.{name} cannot be estimated"
            )
    for state in set(problem.stays.source.cat.categories) - set(model.states):
        raise InputError(
            f"the model has no state {shown(state)}; {suggestion(state, model.states)}"
        )
    if left.any():
        source, target = problem.stays[left].iloc[0]
        rows = problem.rows_of(source, target)[1]
        raise InputError(
            f"id {_whose(table, rows)} moves from {source!r} to {target!r}, which the model does "
            f"not allow; its states are {', '.join(model.states)}"
        )
    return problem
