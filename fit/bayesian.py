"""Bayesian fits of parametric models."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from ..events import EventTable, Terms
from ..model.errors import InputError, whole_number
from ..model.priors import Prior
from ..model.scales import Reference
from ..model.seeds import DEFAULT_SEED
from ..model.symbols import Floats
from .objective import LogPosterior
from .posterior import Posterior
from .problem import Problem, Structure
from .sampling.diagnostics import ConvergenceWarning
from .sampling.run import sample

MAX_CHAINS = 64
MAX_DRAWS = 1_000_000


def bayes(
    table: EventTable,
    model: Structure = "gmpp",
    formula: Terms = None,
    *,
    event_formula: Terms = None,
    death_formula: Terms = None,
    strata: str | Sequence[str] | None = None,
    fixed: Mapping[str, float] | None = None,
    chains: int = 2,
    draws: int = 1000,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
    reference: Reference | None = None,
) -> Posterior:
    """Sample the posterior, with the frailties integrated out.

    `model` gives the structure and the priors, never values; a kind's name means gamma frailty and
    Weibull baselines. Default priors are stated against `reference`, else against the data's own
    time and covariate scales. Warns if the chains have not converged.
    """
    problem = Problem.build(table, model, formula, event_formula, death_formula, fixed, strata)
    posterior = sample_posterior(LogPosterior(problem, reference), chains, draws, seed, jobs)
    if not posterior.converged:
        warnings.warn("\n".join(posterior.warnings), ConvergenceWarning, stacklevel=2)
    return posterior


def sample_posterior(
    density: LogPosterior, chains: int, draws: int, seed: int, jobs: int = 1
) -> Posterior:
    chains = whole_number("chains", chains, 1, MAX_CHAINS)
    draws, jobs = whole_number("draws", draws, 8, MAX_DRAWS), whole_number("jobs", jobs, 1)
    problem, coordinates = density.problem, density.coordinates
    if not problem.names:
        raise InputError("every parameter is fixed, so there is nothing to estimate")

    def parameters(z: Floats) -> Floats:
        values, _ = coordinates.natural(z)
        return np.column_stack([values[name] for name in problem.names])

    hubs = [problem.names.index(x) for x in ("alpha", "frailty.variance") if x in problem.names]
    drawn, diagnostics = sample(
        density, coordinates.start(), hubs, parameters, chains, draws, seed, jobs
    )
    by_name = dict(zip(problem.names, drawn, strict=True))
    prior = Prior(problem.model, density.reference, problem.strata)
    return Posterior(by_name, diagnostics, problem, prior, seed)
