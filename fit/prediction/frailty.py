"""The law of one patient's frailty given their history: as weighted nodes, or by its transform."""

import numpy as np
import sympy as sp

from ...events import DEATH, EVENT
from ...model.errors import InputError
from ...model.frailties import power_form
from ...model.process import NO_EVENTS
from ...model.symbols import Floats, Formula, compute
from ...theory.kernel import FULL_DEPTH
from ..diagnostics.subjects import size_of
from ..gradients import Values, crossed, stacked
from ..likelihood.laws import law_of
from ..likelihood.mixing import Histories
from ..likelihood.parts import Part, parts_of
from ..likelihood.risk import Exposure, spans
from ..likelihood.routes import entangled_events, frailty_power, mixing_for
from ..problem import VARIANCE, Problem

_REACH, _SURVEY, _DEPTH = 9.0, 60, 16.0


class _Past:
    def __init__(self, patient: Problem, parts: list[Part]) -> None:
        self._exposures = {}
        for status, process, covariates in parts:
            moments, signs = spans(patient.table, process, covariates, status == DEATH)
            if len(signs) and process != NO_EVENTS and frailty_power(process) is not None:
                whose = 0 * moments.subject
                self._exposures[status] = Exposure(process, covariates, moments, signs, whose, 1)

    def logs(self, values: Values) -> list[Floats]:
        """Of mu and of H at frailty 1, each as a column."""
        size = size_of(values)
        found = {status: x.log(values, size) for status, x in self._exposures.items()}
        return [found.get(status, np.full((size, 1), -np.inf)) for status in (EVENT, DEATH)]


def _alpha(parts: list[Part]) -> Formula:
    return sp.sympify(parts[1].process.frailty_power if parts[1:] else 0)


def frailty_given(patient: Problem) -> "FrailtyGiven | TransformGiven":
    density = None if patient.fixed.get(VARIANCE) == 0 else patient.model.definition.density
    by_transform = density is not None and power_form(density)
    return TransformGiven(patient) if by_transform else FrailtyGiven(patient, density)


class TransformGiven:
    """For a law known only by its Laplace transform, where the rates are w or 1 times a curve."""

    def __init__(self, patient: Problem) -> None:
        parts = parts_of(patient)
        if any(part.process.count_factor != 1 for part in parts):
            raise InputError(
                f"a {patient.model.kind} model predicts only if the frailty has a density"
            )
        self._mixing = mixing_for(patient, parts, None, FULL_DEPTH)
        self._past = _Past(patient, parts)
        self._count = float(patient.table.counts[0]) * patient.model.definition.has_events
        self._alpha = _alpha(parts)

    def nodes(self, values: Values, count: int) -> tuple[Floats, Floats]:
        """Frailty 1 alone, at which `by_cell` takes the rates."""
        return np.zeros((size_of(values), 1)), np.ones((size_of(values), 1))

    def by_cell(self, values: Values, events: Floats, deaths: Floats) -> Floats:
        """What each cell adds to the chance of death, of a new event, and to the mean count."""
        past = np.exp(self._past.logs(values))
        mu, hazard = (np.pad(x.cumsum(axis=1), [(0, 0), (1, 0)]) for x in (events, deaths))

        def tilted(more: int, mu: Floats, hazard: Floats) -> Floats:
            count = np.full(mu.shape[1], self._count + more)
            asked = Histories(count, 0 * count, np.log(past[0] + mu), np.log(past[1] + hazard))
            return self._mixing.mix(values, asked, 0 * count).log_k

        def share(more: int, mu: Floats, hazard: Floats) -> Floats:
            return np.exp(tilted(more, mu, hazard) - tilted(0, 0 * mu[:, :1], 0 * mu[:, :1]))

        # Differences of the transform stay finite where the mean of w, its slope, does not.
        dying = -np.diff(share(0, 0 * mu, hazard))
        middle = hazard[:, :-1] + deaths / 2
        first = share(0, mu[:, :-1], middle) - share(0, mu[:, 1:], middle)
        frail = compute(self._alpha, crossed(values)) == 1
        count = np.where(frail & (deaths > 1e-9), dying / deaths, share(1, 0 * middle, middle))
        return np.stack([dying, first, np.where(events > 0, events * count, 0)])


class FrailtyGiven:
    def __init__(self, patient: Problem, density: Formula | None) -> None:
        table, parts = patient.table, parts_of(patient)
        self._law = law_of(density)
        self._entangled = None
        if table.exit[0] > 0:
            self._entangled = entangled_events(table, patient.model, parts[0], table.exit)
        self._past = _Past(patient, parts[bool(self._entangled) :])
        counted = patient.model.definition.has_events and not self._entangled
        self._count = int(table.counts[0]) * counted
        of_events = frailty_power(parts[0].process) if counted else None
        self._powers = (sp.S.Zero if of_events is None else of_events, _alpha(parts))

    def nodes(self, values: Values, count: int) -> tuple[Floats, Floats]:
        """Values of log w and their probabilities, as (batch, node)."""
        size = size_of(values)
        centre, width = self._law.frame(values, size)
        log_mu, log_h = self._past.logs(values)
        event, death = stacked(self._powers, values, size).T[..., None]

        def weighed(x: Floats) -> tuple[Floats, Floats]:
            u, logs = self._law.nodes(
                values, centre + width * np.sinh(x), width * np.cosh(x) * (x[:, 1:2] - x[:, :1])
            )
            logs += self._count * event * u - np.exp(log_mu + event * u) - np.exp(log_h + death * u)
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
