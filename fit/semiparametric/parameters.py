"""Where each parameter lies in theta, and its prior there."""

import math
from functools import lru_cache

import numpy as np
import sympy as sp

from ...model import Exponential, InputError, Weibull
from ...model.distributions import Continuous
from ...model.priors import check_names
from ...model.scales import Reference
from ...model.symbols import Floats
from ..gradients import Values
from . import arrays as a
from .problem import TABLES, SemiProblem

COUNT_EFFECT = "terminal.count_effect"


@lru_cache(maxsize=256)
def _coefficients(prior: Continuous) -> list[float]:
    x, log_x = sp.symbols("x log_x", positive=True)
    density = sp.expand(sp.expand_log(prior.log_pdf(x), force=True).subs(sp.log(x), log_x))
    terms = sp.Poly(density, x, log_x)
    return [float(terms.coeff_monomial(basis)) for basis in (log_x, log_x**2, x, x**2)]


def effect_names(problem: SemiProblem, number: int) -> list[str]:
    design = problem.death_covariates if number else problem.event_covariates
    names = [f"{TABLES[number]}.effects.{name}" for name in design.names]
    return names + [COUNT_EFFECT] * (number and COUNT_EFFECT in problem.parameters)


class Parameters:
    """Theta is standardised as the default priors are, so those are independent normals on it."""

    def __init__(self, problem: SemiProblem, reference: Reference) -> None:
        check_names(problem.model)
        self.slots = ["alpha", "frailty.variance", "recurrent.precision"]
        self.firsts: list[int] = []
        self.frames: list[tuple[float, Floats, Floats]] = []
        """For each outcome: the time, and the covariates' centres and SDs, that are standard."""
        designs = problem.event_covariates, problem.death_covariates
        for number, (key, design) in enumerate(zip(TABLES, designs, strict=True)):
            names = effect_names(problem, number)
            moments = [reference.covariates[name] for name in design.names]
            moments += [(0.0, 1.0)] * (COUNT_EFFECT in names)
            centre, sd = np.reshape(moments, (-1, 2)).T
            movable = f"{key}.baseline.rate" not in problem.held
            self.frames.append((reference.time if movable else 1.0, centre * movable, sd))
            self.firsts.append(len(self.slots))
            self.slots += [f"{key}.baseline.rate", f"{key}.baseline.shape", *names]

        size = len(self.slots)
        table, offsets = np.zeros((size, a.WIDTH + 1)), np.zeros((size, size))
        table[:, [a.FACTOR, a.DEFAULT_SD, a.LOW, a.HIGH]] = 1, np.inf, -np.inf, np.inf
        self.priors, self._shapes = a.Priors(table, offsets), np.add(self.firsts, a.LOG_SHAPE)
        levels = []
        for key, process, first, (time, centre, sd) in zip(
            TABLES, problem.processes, self.firsts, self.frames, strict=True
        ):
            effects = slice(first + a.EFFECTS, first + a.EFFECTS + len(sd))
            table[effects, a.FACTOR], table[first, a.IS_LOG] = sd, 1
            offsets[first, effects] = centre / sd * (process is None or process.mean is not None)
            if process:
                levels.append(first)
            elif outcome := getattr(problem.model, key):
                if not isinstance(outcome.baseline, Weibull | Exponential):
                    raise InputError(
                        f"{key}.baseline must be weibull or exponential here, or else a gamma "
                        "process, which on a grid is piecewise"
                    )
                offsets[first, first + a.LOG_SHAPE] = math.log(time)

        self._problem, start = problem, np.zeros(size)
        for name, (_, domain, _) in problem.parameters.items():
            at, own = self.slots.index(name), problem.model.priors.get(name)
            row = table[at]
            row[a.IS_LOG], row[a.WIDTH] = domain.low == 0, domain.spread
            if name in problem.held:
                value = problem.held[name]
                start[at] = math.log(max(value, 1e-24)) if row[a.IS_LOG] else value
            elif own is None:
                row[a.DEFAULT_SD] = domain.spread
            else:
                mean, sd = own.moments
                row[a.IS_OWN], row[[a.LOW, a.HIGH]] = 1, own.support
                row[a.BY_LOG : a.BY_X2 + 1] = _coefficients(own)
                row[a.BY_LOG] += row[a.IS_LOG]  # the Jacobian
                if row[a.IS_LOG]:
                    sd = math.log1p(min(sd / mean, 1e3) ** 2) ** 0.5
                    mean = max(math.log(mean) - sd**2 / 2, math.log(own.support[0] + 1e-300))
                start[at] = row[a.CENTRE] = mean
                row[a.WIDTH] = sd * row[a.FACTOR]
        given = (table[:, a.IS_OWN] > 0) | np.isin(self.slots, list(problem.held))
        self.start = np.where(given, self._standardised(start), 0)
        self.free = np.array(sorted([*map(self.slots.index, problem.names), *levels]), np.int64)

    def _offsets(self, theta: Floats) -> Floats:
        unlogged = theta.copy()
        unlogged[..., self._shapes] = np.exp(theta[..., self._shapes])
        return unlogged @ self.priors.offsets.T

    def _standardised(self, unbounded: Floats) -> Floats:
        theta = unbounded * self.priors.table[:, a.FACTOR]
        return theta + self._offsets(theta)

    def natural(self, theta: Floats) -> dict[str, Floats]:
        """The estimated parameters by name, from theta along the last axis."""
        table, values = self.priors.table, {}
        unbounded = theta / table[:, a.FACTOR] - self._offsets(theta)
        for name in self._problem.names:
            value = unbounded[..., at := self.slots.index(name)]
            values[name] = np.exp(value) if table[at, a.IS_LOG] else value
        return values

    def theta(self, values: Values) -> Floats:
        """The inverse of `natural`, as (batch, slot). A gamma process's level is left to be set."""
        names = self._problem.names
        unbounded = self.start / self.priors.table[:, a.FACTOR] - self._offsets(self.start)
        unbounded = np.tile(unbounded, (len(next(iter(values.values()))), 1))
        for at, name in zip(map(self.slots.index, names), names, strict=True):
            is_log = self.priors.table[at, a.IS_LOG]
            unbounded[:, at] = np.log(values[name]) if is_log else values[name]
        return self._standardised(unbounded)

    def shift(self, outcome: int, theta: Floats) -> Floats:
        """The log of a baseline at the covariates' centres, less its log at covariates 0."""
        _, centre, sd = self.frames[outcome]
        return theta[..., self.firsts[outcome] + a.EFFECTS :][..., : len(sd)] @ (centre / sd)
