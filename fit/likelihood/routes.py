"""Choosing the quickest route that a model's frailty integral allows."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ...events import EventTable
from ...model import Cost, Model
from ...model.errors import InputError
from ...model.frailties import power_form
from ...model.process import Process
from ...model.symbols import FRAILTY, TIME, Floats, Formula
from ...theory.kernel import FULL_DEPTH, standard_form
from ...theory.transforms import refusal
from ..problem import VARIANCE, Problem
from .costs import Costs
from .entangled import Entangled, Rows
from .extended import ExtendedMixing
from .laws import law_of
from .mixing import StandardMixing, Unmixed
from .nodes import NodeMixing
from .parts import Part
from .risk import Moments, occurrences, row_moments, spans
from .transforms import TransformMixing

_SIGN, _AMOUNT, _BEGUN, _START = (
    sp.Symbol(f"row {name}", real=True) for name in ("sign", "amount", "begun", "start")
)


def mixing_for(
    problem: Problem,
    parts: list[Part],
    entangled: Entangled | None,
    depth: float,
    gaps: bool = False,
) -> Unmixed:
    """With `gaps`, some deaths lie within intervals."""
    density = None if problem.fixed.get(VARIANCE) == 0 else problem.model.definition.density
    if density is None and not entangled:
        return Unmixed()
    alpha = sp.S.Zero + (parts[1].process.frailty_power if len(parts) > 1 else 0)
    power = sp.S.One if entangled else frailty_power(parts[0].process)
    if form := power_form(density):
        known = float(alpha) if alpha.is_number else problem.held.get(str(alpha))
        if entangled or power != 1 or known not in (0, 1):
            raise refusal(problem.model)
        return TransformMixing(form, known == 1)
    form = None if density is None else standard_form(density)
    if form and not entangled and power == 1 and not gaps:
        return StandardMixing(form, alpha, depth)
    general = NodeMixing(law_of(density), alpha, power, entangled, FULL_DEPTH if gaps else depth)
    if form and (not entangled or isinstance(entangled, Costs)):
        return ExtendedMixing(form, alpha, entangled or power, general, depth)
    return general


@lru_cache(maxsize=64)
def frailty_power(process: Process) -> Formula | None:
    """The power of w by which the frailty multiplies the rate, if that is all it does."""
    if process.time_power == 0:
        return process.frailty_power
    power = sp.expand_mul(FRAILTY * sp.diff(sp.expand_log(sp.log(process.cumulative)), FRAILTY))
    return None if power.has(FRAILTY, TIME, sp.Piecewise) else power


def entangled_events(
    table: EventTable, model: Model, part: Part, until: Floats
) -> Entangled | None:
    """The events' likelihood given w, unless a count and a cumulative sum it up."""
    _, process, covariates = part
    if isinstance(model, Cost):
        return Costs(table, process, covariates)
    if frailty_power(process) is not None:
        return None
    if process.cumulative.has(sp.Integral):
        raise InputError(
            f"kind {model.kind!r} is fitted only if recurrent.baseline has a cumulative"
        )
    if process.time_power != 0 and process.baseline.breaks:
        raise InputError(
            "an accelerated model cannot be fitted with a piecewise baseline, whose jumps the "
            "frailty moves: use a smooth one"
        )

    def rows(formula: Formula, at: Moments, more: Mapping[Formula, Any]) -> Rows:
        order = np.argsort(at.subject, kind="stable")
        columns = at.columns(covariates) | {symbol.name: x for symbol, x in more.items()}
        return Rows(formula, {name: x[order] for name, x in columns.items()}, at.subject[order])

    event, span_end, count = _formulas(process)
    moments, signs = spans(table, process, covariates, unbroken=False, until=until)
    ends = rows(span_end, moments, {_SIGN: signs})
    if table.amount is None:
        return Entangled(rows(event, occurrences(table, part.status, process), {}), ends)
    at = np.flatnonzero((table.amount > 0) & (table.stop > table.start))
    start = table.start[at]
    more = {_BEGUN: start > 0, _START: np.where(start > 0, start, table.stop[at])}
    return Entangled(rows(count, row_moments(table, at), more | {_AMOUNT: table.amount[at]}), ends)


@lru_cache(maxsize=64)
def _formulas(process: Process) -> tuple[Formula, Formula, Formula]:
    """The terms of an event, of a span's end and of a panel count."""
    mean = process.cumulative - _BEGUN * process.cumulative.xreplace({TIME: _START})
    return (
        sp.expand_log(sp.log(process.rate)),
        -_SIGN * process.cumulative,
        _AMOUNT * sp.log(mean) - sp.loggamma(_AMOUNT + 1),
    )
