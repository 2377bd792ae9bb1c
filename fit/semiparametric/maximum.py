"""The semiparametric maximum-likelihood fit of section 3."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...model import InputError, Model
from ...model.errors import shown, suggestion
from ...model.symbols import Floats
from ..coordinates import Coordinates
from ..diagnostics.pieces import parametric
from ..diagnostics.residuals import martingale
from ..gradients import Values
from ..likelihood.parts import last_alive
from ..maximum.result import MLFit
from ..objective import LogLikelihood
from ..problem import Problem
from .breslow import ProfileLikelihood
from .posterior import checked_times
from .problem import SemiProblem, outcome_number
from .process import GammaProcess


class _Profile(LogLikelihood):
    likelihood: ProfileLikelihood

    def __init__(self, problem: SemiProblem) -> None:
        self.problem, self.reference = problem, problem.reference
        self.likelihood = ProfileLikelihood(problem)
        self.coordinates = Coordinates(problem, stretched=True)


class BreslowFit(MLFit):
    """Errors come from the curvature of the profile likelihood, so they allow for the baselines.

    `loglik` counts each jump as a rate: compare it only with other nonparametric fits.
    """

    objective: _Profile
    objective_type = _Profile
    method = "Semiparametric maximum likelihood"

    @cached_property
    def model(self) -> Model:
        raise InputError("a fit with nonparametric baselines has no model file: use .cumulative")

    @cached_property
    def _baselines(self) -> list[tuple[Floats, Floats]]:
        return self.objective.likelihood.baselines(self.point)

    def plausible(self, most: int) -> Values:
        raise InputError(
            "this needs draws of the baselines, which a nonparametric fit does not give: use "
            "fit.bayes with baseline='gamma-process'"
        )

    def residuals(self) -> pd.DataFrame:
        problem, _, values = parametric(self, 1)
        return martingale(problem, values)

    def cumulative(self, times: ArrayLike, outcome: str = "events") -> Floats:
        """mu0, or for "death" H0, at covariates 0 and frailty 1: a step function."""
        jumps, levels = self._baselines[outcome_number(outcome, len(self._baselines))]
        return levels[np.searchsorted(jumps, checked_times(times), side="right")]


def nonparametric(problem: Problem, baseline: object, robust: bool) -> BreslowFit:
    if not isinstance(baseline, str) or baseline != "nonparametric":
        raise InputError(f"baseline = {shown(baseline)}: {suggestion(baseline, ['nonparametric'])}")
    if problem.table.amount_kind or (last_alive(problem) < problem.table.exit).any():
        raise InputError(
            "Breslow's baselines need the time of each event and death: use a piecewise baseline, "
            "or fit.bayes with baseline='gamma-process'"
        )
    # Breslow's estimate is the limit of a gamma process's as its precision goes to 0.
    free = GammaProcess()
    return BreslowFit(
        SemiProblem.of(problem, free, problem.model.definition.death and free), robust
    )
