"""The two processes of a problem, each with the columns that its formulas need."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from ...events import DEATH, EVENT, Covariates
from ...events.problems import listed
from ...model import Model
from ...model.curves import Curve
from ...model.errors import InputError
from ...model.process import Process
from ...model.scales import Strata, stratum_symbols
from ...model.symbols import COUNT, Floats, Formula, covariate
from ..problem import Problem

_STRATUM = covariate("stratum number")


class Part(NamedTuple):
    status: int
    process: Process
    covariates: Covariates


def parts_of(problem: Problem) -> list[Part]:
    """The events and, if the model has it, death."""
    definition = problem.model.definition
    parts = [Part(EVENT, definition.events, problem.event_covariates)]
    if definition.death:  # a discretised death comes as the interval that holds it
        parts.append(Part(DEATH, replace(definition.death, period=None), problem.death_covariates))
    if parts[-1].process.regression == "accelerated" and parts[-1].covariates.per_row:
        raise InputError("accelerated regression needs covariates that are fixed in time")
    if definition.has_events:
        _refuse_unseen_history(problem, [part.process for part in parts])
    return [_stratified(problem, part) for part in parts]


def _stratified(problem: Problem, part: Part) -> Part:
    table, stratum, design = problem.table, problem.stratum, part.covariates
    if stratum is None:
        return part
    first = stratum[table.offsets[:-1]]
    per_row = design.per_row or not np.array_equal(first[table.subject], stratum)
    columns = [design.by_row(table), stratum] if per_row else [design.matrix, first]
    names = (*design.names, _STRATUM.name)
    design = replace(design, names=names, matrix=np.column_stack(columns), per_row=per_row)
    baseline = _by_stratum(part.process.baseline, problem.model, problem.strata)
    return Part(part.status, replace(part.process, baseline=baseline), design)


@lru_cache(maxsize=64)
def _by_stratum(curve: Curve, model: Model, strata: Strata) -> Curve:
    def chosen(formula: Formula) -> Formula:
        copies = [formula.xreplace(stratum_symbols(model, stratum)) for stratum in strata]
        tests = [*(sp.Eq(_STRATUM, k) for k in range(len(strata) - 1)), True]
        return sp.Piecewise(*zip(copies, tests, strict=True))

    return Curve(chosen(curve.rate_formula), chosen(curve.integral), curve.breaks)


def last_alive(problem: Problem) -> Floats:
    """The last time at which each subject is known to have been alive."""
    table = problem.table
    return table.exit if table.death_after is None else np.fmin(table.death_after, table.exit)


def _refuse_unseen_history(problem: Problem, processes: list[Process]) -> None:
    table, kind = problem.table, problem.model.kind
    by_count = [process.count_factor.has(COUNT) for process in processes]
    if table.amount_kind and (any(by_count) or processes[0].clock == "gap"):
        cause = f"a {kind} model" if any(by_count) else "the gap clock"
        raise InputError(f"{cause} needs the time of each event, which panel counts do not give")
    if table.death_after is None:
        return
    if any(by_count[1:]):
        raise InputError(
            f"a {kind} model needs exact times of death: its hazard depends on events that are "
            "not seen within the interval"
        )
    recorded = table.status == EVENT if table.amount is None else ~np.isnan(table.amount)
    if (late := recorded & (table.stop > last_alive(problem)[table.subject])).any():
        advice = "move death_after to the last event"
        if table.amount_kind:
            advice = f"leave the {table.amount_kind} empty in the interval that holds the death"
        raise InputError(
            f"id {listed(table.ids[np.unique(table.subject[late])])} has events recorded after "
            f"death_after, over a time at risk that is not known: {advice}"
        )
