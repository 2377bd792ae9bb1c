"""Bayesian fits of parametric models."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np

from ..events import EventTable, Terms
from ..model.errors import InputError, shown, suggestion, whole_number
from ..model.priors import Prior
from ..model.scales import Reference
from ..model.seeds import DEFAULT_SEED
from ..model.symbols import Floats
from .objective import LogPosterior
from .posterior import Posterior
from .problem import Problem, Structure
from .sampling.diagnostics import ConvergenceWarning
from .sampling.run import sample
from .semiparametric.chain import Chain
from .semiparametric.gibbs import Gibbs
from .semiparametric.problem import Choice, SemiProblem, process_of
from .semiparametric.run import sample_process

Sampler = Literal["collapsed", "gibbs"]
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
    baseline: Choice = None,
    death_baseline: Choice = None,
    sampler: Sampler = "collapsed",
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

    `baseline` (of events) and `death_baseline` take "gamma-process" or a `GammaProcess`, in place
    of the model's own. `sampler="gibbs"` is the paper's scheme, a slow but independent check.
    """
    problem = Problem.build(table, model, formula, event_formula, death_formula, fixed, strata)
    processes = process_of("baseline", baseline), process_of("death_baseline", death_baseline)
    if sampler not in get_args(Sampler):
        raise InputError(f"sampler = {shown(sampler)}: {suggestion(sampler, get_args(Sampler))}")
    if any(processes) or sampler == "gibbs":
        semi, kind = SemiProblem.of(problem, *processes), Gibbs if sampler == "gibbs" else Chain
        chains, draws, jobs = _checked(chains, draws, jobs)
        posterior = sample_process(semi, reference, kind, chains, draws, seed, jobs)
    else:
        posterior = sample_posterior(LogPosterior(problem, reference), chains, draws, seed, jobs)
    if not posterior.converged:
        warnings.warn("\n".join(posterior.warnings), ConvergenceWarning, stacklevel=2)
    return posterior


def _checked(chains: int, draws: int, jobs: int) -> tuple[int, int, int]:
    chains = whole_number("chains", chains, 1, MAX_CHAINS)
    return chains, whole_number("draws", draws, 8, MAX_DRAWS), whole_number("jobs", jobs, 1)


def _hubs(names: Sequence[str]) -> list[int]:
    """The coordinates along which the posterior bends, the most telling first."""
    hubs = [names.index(x) for x in ("alpha", "frailty.variance") if x in names]
    # Many sites that are slowly promoted pass for few that are quick, along a long bent ridge.
    promotion = [at for at, name in enumerate(names) if name.startswith("recurrent.promotion.")]
    return hubs[:1] + promotion[:1] + hubs[1:]


def sample_posterior(
    density: LogPosterior, chains: int, draws: int, seed: int, jobs: int = 1
) -> Posterior:
    chains, draws, jobs = _checked(chains, draws, jobs)
    problem, coordinates = density.problem, density.coordinates
    if not problem.names:
        raise InputError("every parameter is fixed, so there is nothing to estimate")

    def parameters(z: Floats) -> Floats:
        values, _ = coordinates.natural(z)
        return np.column_stack([values[name] for name in problem.names])

    drawn, diagnostics = sample(
        density, coordinates.start(), _hubs(problem.names), parameters, chains, draws, seed, jobs
    )
    by_name = dict(zip(problem.names, drawn, strict=True))
    prior = Prior(problem.model, density.reference, problem.strata)
    return Posterior(by_name, diagnostics, problem, prior, seed)
