"""Posterior calibration (Sailynoja et al. 2025): SBC in the region that a user's data occupy.

The truth is drawn from a fitted posterior, new subjects are simulated, and old and new are refitted
together. The old posterior is the prior of that second fit, so ranks are again uniform.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from ...events import EventTable, concat
from ...fit import Posterior
from ...fit.bayesian import MAX_DRAWS, sample_posterior
from ...fit.objective import LogPosterior
from ...fit.problem import Problem
from ...fit.semiparametric.problem import SemiProblem
from ...model import InputError, Model
from ...model.errors import shown
from ...model.priors import Prior
from ...model.scales import Reference
from ...model.symbols import Floats
from .parametric import ParametricExperiment, Sampler, draws_of, our_sampler

_POOL = 25
"""Draws in each of two chains for each replicate, so that replicates seldom share a truth."""


@dataclass(frozen=True)
class _Pool(Prior):
    """Draws from a posterior, as the prior of a second fit."""

    draws: Mapping[str, Floats] = field(default_factory=dict)

    def draw(
        self, rng: np.random.Generator, n: int, fixed: Mapping[str, float] | None = None
    ) -> dict[str, Floats]:
        rows = rng.integers(len(next(iter(self.draws.values()))), size=n)
        return {name: values[rows] for name, values in self.draws.items()}

    def describe(self, names: Collection[str] | None = None) -> dict[str, str]:
        return {x: f"its posterior under {y}" for x, y in super().describe(names).items()}


def _refit(
    reference: Reference, table: EventTable, model: Model, seed: int
) -> Mapping[str, Floats]:
    return draws_of(LogPosterior(Problem.build(table, model), reference), seed)


@dataclass(frozen=True, kw_only=True)
class PosteriorExperiment(ParametricExperiment):
    old: EventTable
    pool: _Pool

    @classmethod
    def of(
        cls,
        posterior: Posterior,
        planned: Model,
        subjects: int,
        sampler: Sampler,
        replicates: int,
        seed: int,
    ) -> Self:
        """The new subjects follow `planned`'s design. All else is the posterior's own."""
        if not isinstance(posterior, Posterior):
            raise InputError(f"posterior = {shown(posterior)}: give the result of fit.bayes")
        problem, reference = posterior.problem, posterior.prior.reference
        designs = problem.event_covariates, problem.death_covariates
        if (
            isinstance(problem, SemiProblem)
            or problem.strata
            or problem.fixed
            or any(x.per_row for x in designs)
        ):
            raise InputError(
                "posterior calibration needs parametric baselines and fixed covariates, with no "
                "strata and no fixed parameters"
            )
        if planned.kind != problem.model.kind:
            raise InputError(
                f"the posterior is of a {problem.model.kind} model, not {planned.kind}"
            )
        terms = {
            x: y for design in designs for x, y in zip(design.names, design.matrix.T, strict=True)
        }
        if lacking := [name for name in terms if name not in planned.design.covariates]:
            raise InputError(f"design.covariates must give a law for {', '.join(lacking)}")
        laws = {name: planned.design.covariates[name] for name in terms}
        model = problem.model.replace(design=dict(planned.design) | {"covariates": laws})
        covariates = pd.DataFrame(terms, pd.RangeIndex(problem.table.n_subjects))
        old = replace(problem.table, fixed=covariates, varying=None, cluster=None)
        size = min(_POOL * max(replicates, 40), MAX_DRAWS)
        values = sample_posterior(LogPosterior(problem, reference), 2, size, seed).values
        own = partial(_refit, reference) if sampler is our_sampler else sampler
        return cls(model, subjects, own, old=old, pool=_Pool(model, reference, (), values))

    @cached_property
    def _prior(self) -> Prior:
        return self.pool

    def generate(self, seed: int) -> tuple[Mapping[str, Floats], EventTable] | None:
        if (generated := super().generate(seed)) is None:
            return None
        return generated[0], concat([generated[1], self.old], renumber=True)
