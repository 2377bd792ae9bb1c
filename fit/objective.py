"""The log-likelihood or log posterior as a function of the coordinates."""

from typing import Protocol

import numpy as np
import sympy as sp

from ..model.priors import log_prior
from ..model.scales import Reference
from ..model.symbols import Floats, Formula, compute
from .coordinates import Coordinates
from .gradients import Gradient, pull_back
from .likelihood import Likelihood
from .problem import Problem

_SCORE_STEP = 1e-5


class Objective(Protocol):
    """A log density over the rows of z. Where it cannot be computed it is -inf."""

    def __call__(self, z: Floats) -> Floats: ...

    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]: ...


class _LogDensity:
    problem: Problem
    reference: Reference
    likelihood: Likelihood
    coordinates: Coordinates
    jacobian = 0.0
    _prior: Formula = sp.S.Zero

    def __call__(self, z: Floats) -> Floats:
        return self._evaluate(z, differentiate=False)[0]

    def with_gradient(self, z: Floats) -> tuple[Floats, Floats]:
        return self._evaluate(z, differentiate=True)

    def _evaluate(self, z: Floats, differentiate: bool) -> tuple[Floats, Floats]:
        values, log_jacobian = self.coordinates.natural(z)
        given = self.reference.values | values
        gradient: Gradient = {
            name: np.zeros(len(z)) for name in self.problem.names if differentiate
        }
        with np.errstate(all="ignore"):
            total = self.likelihood(values, gradient or None) + compute(self._prior, given)
            total += self.jacobian * log_jacobian
            slope = z[:, :0]
            if differentiate:
                pull_back((self._prior,), given, [1.0], gradient)
                slope = self.coordinates.pull_back(z, gradient, self.jacobian)
        return np.where(np.isfinite(total), total, -np.inf), slope


class LogPosterior(_LogDensity):
    """With `reference` None, the default priors are stated against the data's own."""

    jacobian = 1.0

    def __init__(self, problem: Problem, reference: Reference | None = None) -> None:
        limits = {name: prior.support for name, prior in problem.model.priors.items()}
        self.problem, self.reference = problem, reference or problem.reference
        self.likelihood = Likelihood(problem)
        self.coordinates = Coordinates(problem, limits, prior_time=self.reference.time)
        self._prior = log_prior(problem.model, problem.names, problem.strata)


class LogLikelihood(_LogDensity):
    """Accurate enough to be differenced twice."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.reference = problem, problem.reference
        self.likelihood = Likelihood(problem, depth=28)
        self.coordinates = Coordinates(problem, stretched=True)

    def scores(self, z: Floats) -> Floats:
        """Each subject's gradient at one point, as (subject, coordinate)."""
        steps = _SCORE_STEP * np.eye(len(z))
        above, below = (
            self.likelihood.pointwise(self.coordinates.natural(z + step)[0])
            for step in (steps, -steps)
        )
        return (above - below).T / (2 * _SCORE_STEP)
