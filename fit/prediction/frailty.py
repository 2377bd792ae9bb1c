"""The law of one patient's frailty given their history, as weighted nodes."""

import numpy as np
import sympy as sp

from ...events import DEATH
from ...model.symbols import Floats
from ..diagnostics.subjects import size_of
from ..gradients import Values, stacked
from ..likelihood import Likelihood
from ..likelihood.laws import law_of
from ..likelihood.parts import parts_of
from ..likelihood.routes import entangled_events, frailty_power
from ..problem import VARIANCE, Problem

_REACH, _SURVEY, _DEPTH = 9.0, 60, 16.0


class _Past(Likelihood):
    def cumulatives(self, values: Values) -> tuple[Floats, Floats]:
        """The logs of mu and H at frailty 1, each as a column."""
        with np.errstate(all="ignore"):
            whole = self._histories(values, size_of(values))
        return whole.log_mu[:, :1], whole.log_h[:, :1]


class FrailtyGiven:
    def __init__(self, patient: Problem) -> None:
        table, parts = patient.table, parts_of(patient)
        certain = patient.fixed.get(VARIANCE) == 0
        self._law = law_of(None if certain else patient.model.definition.density)
        self._past = _Past(patient) if table.exit[0] > 0 else None
        self._entangled = self._past and entangled_events(
            table, patient.model, parts[0], table.exit
        )
        counted = patient.model.definition.has_events and not self._entangled
        self._count = int(table.counts[0]) * counted
        powers = [((counted or x.status == DEATH) and frailty_power(x.process)) or 0 for x in parts]
        self._powers = tuple(map(sp.sympify, [*powers, 0][:2]))

    def nodes(self, values: Values, count: int) -> tuple[Floats, Floats]:
        """Values of log w and their probabilities, as (batch, node)."""
        size = size_of(values)
        centre, width = self._law.frame(values, size)
        past = self._past and self._past.cumulatives(values)

        def weighed(x: Floats) -> tuple[Floats, Floats]:
            u, logs = self._law.nodes(
                values, centre + width * np.sinh(x), width * np.cosh(x) * (x[:, 1:2] - x[:, :1])
            )
            if past:
                event, death = stacked(self._powers, values, size).T[..., None]
                logs += self._count * event * u
                logs -= np.exp(past[0] + event * u) + np.exp(past[1] + death * u)
            if self._entangled:
                logs += self._entangled.log(values, np.array([0]), u)[:, 0]
            return u, logs - logs.max(axis=1, keepdims=True)

        x = np.zeros((size, 0))
        if self._law.log_density is not None:
            low, high = np.full(size, -_REACH), np.full(size, _REACH)
            for _ in range(2):  # each survey closes in on where the mass of w, and its mean, lie
                x = np.linspace(low, high, _SURVEY, axis=1)
                u, logs = (y[:, :_SURVEY] for y in weighed(x))
                logs = logs + np.clip(u, 0, 30)
                matters = ~(logs < logs.max(axis=1, keepdims=True) - _DEPTH)
                step = x[:, 1] - x[:, 0]
                low = x.min(axis=1, where=matters, initial=np.inf) - step
                high = x.max(axis=1, where=matters, initial=-np.inf) + step
            x = np.linspace(low, high, count, axis=1)
        u, logs = weighed(x)
        weights = np.exp(logs)
        return u, weights / weights.sum(axis=1, keepdims=True)
