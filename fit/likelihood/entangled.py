"""Events whose likelihood is no power of the frailty times an exponential: costs, and fast time."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from ...events import EventTable
from ...model import Cost, Model
from ...model.errors import InputError
from ...model.process import Process
from ...model.symbols import FRAILTY, TIME, Floats, Formula, compute
from ..gradients import Gradient, Values, derivatives
from .parts import Part
from .risk import Moments, Positions, occurrences, row_moments, spans

_SIGN, _COST, _BEGUN, _START, _NIL = (
    sp.Symbol(f"row {name}", positive=True) for name in ("sign", "cost", "begun", "start", "nil")
)
_SMALLEST = float(np.finfo(float).smallest_subnormal)


class _Rows(NamedTuple):
    formula: Formula
    columns: Mapping[str, Any]
    subject: Positions
    """In rising order."""


class Entangled:
    """The log-likelihood of a subject's events given w, as a sum of formulas over their rows."""

    def __init__(self, *sets: _Rows) -> None:
        self._sets = sets

    def log(self, values: Values, subjects: Any, u: Floats) -> Floats:
        """As (batch, subject, node). Subject -1 has no rows."""
        total = np.zeros((len(u), len(subjects), u.shape[1]))
        for formula, given, lengths in self._gathered(values, subjects, u):
            firsts = (lengths.cumsum() - lengths)[lengths > 0]
            total[:, lengths > 0] += np.add.reduceat(compute(formula, given), firsts, axis=1)
        return np.where(total < np.inf, np.maximum(total, -1e300), -1e300)  # overflow, far out

    def pull_back(
        self, values: Values, subjects: Any, u: Floats, mass: Floats, gradient: Gradient
    ) -> Floats:
        """Add the gradient of the sum of `mass` times `log`, and return its slope by u."""
        by_u = np.zeros_like(u)
        for formula, given, lengths in self._gathered(values, subjects, u):
            weights = mass.repeat(lengths, axis=1)
            slopes = derivatives((formula,), given, [weights], [*gradient, FRAILTY.name])
            for name, slope in slopes.items():
                by_node = slope.sum(axis=1, where=np.abs(weights) > 1e-30)
                if name == FRAILTY.name:
                    by_u += by_node * np.exp(u)
                else:
                    gradient[name] += by_node.sum(axis=1)
        return by_u

    def _gathered(
        self, values: Values, subjects: Positions, u: Floats
    ) -> Iterator[tuple[Formula, dict[str, Floats], Positions]]:
        batch = {name: value[:, None, None] for name, value in values.items()}
        batch[FRAILTY.name] = np.exp(u)[:, None]
        for formula, columns, owner in self._sets:
            first = owner.searchsorted(subjects)
            lengths = owner.searchsorted(subjects, "right") - first
            rows = np.repeat(first - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
            if len(rows):
                yield formula, batch | {k: x[rows, None] for k, x in columns.items()}, lengths


@lru_cache(maxsize=64)
def frailty_power(process: Process) -> Formula | None:
    """The power of w by which the frailty multiplies the rate, if that is all it does."""
    if process.time_power == 0:
        return process.frailty_power
    power = FRAILTY * sp.diff(sp.expand_log(sp.log(process.cumulative)), FRAILTY)
    power = sp.expand_mul(power)
    return None if power.has(FRAILTY, TIME, sp.Piecewise) else power


def entangled_events(
    table: EventTable, model: Model, part: Part, until: Floats
) -> Entangled | None:
    _, process, covariates = part
    if not isinstance(model, Cost) and frailty_power(process) is not None:
        return None
    if process.cumulative.has(sp.Integral):
        raise InputError(f"fitting a {model.kind} model needs the cumulative of recurrent.baseline")
    if process.time_power != 0 and process.baseline.breaks:
        raise InputError(
            "an accelerated model cannot be fitted with a piecewise baseline, whose jumps the "
            "frailty moves: use a smooth one"
        )

    def rows(formula: Formula, at: Moments, more: Mapping[Formula, Any]) -> _Rows:
        order = np.argsort(at.subject, kind="stable")
        columns = at.columns(covariates) | {symbol.name: x for symbol, x in more.items()}
        return _Rows(formula, {name: x[order] for name, x in columns.items()}, at.subject[order])

    formulas = _formulas(process, isinstance(model, Cost) and model.symbolic().recurrent.precision)
    if table.amount is None:
        moments, signs = spans(table, process, covariates, unbroken=False, until=until)
        events = occurrences(table, part.status, process)
        return Entangled(rows(formulas[0], events, {}), rows(formulas[1], moments, {_SIGN: signs}))
    seen = np.flatnonzero(~np.isnan(table.amount) & (table.stop > table.start))
    amount, start = table.amount[seen], table.start[seen]
    more = {_BEGUN: start > 0, _START: np.where(start > 0, start, table.stop[seen])}
    more |= {_COST: np.maximum(amount, _SMALLEST), _NIL: amount == 0}
    return Entangled(rows(formulas[2], row_moments(table, seen), more))


@lru_cache(maxsize=64)
def _formulas(process: Process, precision: Formula) -> tuple[Formula, Formula, Formula]:
    """The log-likelihoods of an event, of one end of a span at risk, and of a row's amount."""
    mean = process.cumulative - _BEGUN * process.cumulative.xreplace({TIME: _START})
    if precision:
        # A cost of 0 has underflowed, so it contributes its probability in place of a density.
        shape = precision * FRAILTY * mean.xreplace({FRAILTY: sp.S.One})
        amount = shape * (sp.log(precision) + sp.log(_COST)) - sp.loggamma(shape + _NIL)
        amount -= (1 - _NIL) * sp.log(_COST) + precision * _COST
    else:
        amount = sp.Piecewise((0, sp.Eq(_NIL, 1)), (_COST * sp.log(mean), True))
        amount -= mean + sp.loggamma(_COST + 1)
    return sp.expand_log(sp.log(process.rate)), -_SIGN * process.cumulative, amount
