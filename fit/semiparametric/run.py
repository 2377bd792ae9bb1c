"""Run the chains of either sampler, and work harder if they did not mix."""

from copy import deepcopy

import numpy as np

from ...model import InputError
from ...model.priors import Prior
from ...model.scales import Reference
from ...model.seeds import stream
from ...model.symbols import Floats
from ..posterior import Posterior
from ..problem import Problem
from ..sampling.diagnostics import RHAT_LIMIT, Diagnostics
from ..threads import in_threads
from .chain import Chain, Draws
from .layout import Layout
from .posterior import CURVES, ProcessPosterior, cumulative, prior_of
from .problem import SemiProblem

MAX_KEPT = 1_500_000_000
"""Frailties and increments over all draws, at four bytes each."""
_BURN_IN = 20
_MAX_EFFORT = 16


def sample_process(
    problem: SemiProblem,
    reference: Reference | None,
    kind: type[Chain],
    chains: int,
    draws: int,
    seed: int,
    jobs: int = 1,
    enough: float | None = None,
) -> Posterior:
    """Thinning rises until each effective size is `enough`: by default, an eighth of all."""
    layout, total = Layout(problem, reference), chains * draws
    if not len(layout.parameters.free):
        raise InputError("every parameter is fixed, so there is nothing to estimate")
    if (size := total * sum(x.size for x in Draws.empty(layout, 1))) > MAX_KEPT:
        raise InputError(
            f"these draws would hold {size:,} frailties and increments, and the limit is "
            f"{MAX_KEPT:,}: ask for fewer draws, or use GammaProcess(pieces=50)"
        )
    first, kept, effort = kind(layout), Draws.empty(layout, total), 1
    first.warm_up(stream(seed, "warm-up"))
    every = [first, *(deepcopy(first, {id(layout): layout}) for _ in range(chains - 1))]

    def run(number: int) -> None:
        chain, rng = every[number], stream(seed, "chain", effort, number)
        if effort == 1:
            chain.disperse(rng)
        chain.pilot(_BURN_IN * effort, rng)
        chain.run(kept.rows(slice(number * draws, (number + 1) * draws)), rng, effort)

    while True:
        in_threads(jobs, run, range(chains))
        drawn = {x: y.reshape(chains, draws) for x, y in _reported(layout, kept, seed).items()}
        diagnostics = Diagnostics.of(np.array(list(drawn.values())))
        lack = (enough or total / 8) / max(diagnostics.smallest_ess, 1)
        agree = enough or diagnostics.rhat.max() <= max(RHAT_LIMIT, 1 + 20 / total)
        if effort == _MAX_EFFORT or (lack <= 1 and agree):
            break
        effort = min(int(effort * max(2, 1.5 * lack)), _MAX_EFFORT)
        for chain in every:
            chain.tune(kept.theta, diagnostics.ess_bulk.mean() / total)
    if any(problem.processes):
        return ProcessPosterior(drawn, diagnostics, problem, prior_of(layout), seed, layout, kept)
    designs = problem.event_covariates, problem.death_covariates
    plain = Problem(problem.table, problem.model, *designs, problem.fixed)
    return Posterior(drawn, diagnostics, plain, Prior(problem.model, layout.reference), seed)


def _reported(layout: Layout, kept: Draws, seed: int) -> dict[str, Floats]:
    """The parameters, and each process where a quarter and three quarters of it were seen."""
    found = layout.parameters.natural(kept.theta)
    for number, (cells, seen) in enumerate(zip(layout.cells, layout.seen, strict=True)):
        if cells:
            when = np.append(seen.exact.time, seen.within.time[seen.amounts > 0])
            when = when if len(when) else cells.knots[-1:]
            times = np.unique(np.quantile(when, [0.25, 0.75], method="inverted_cdf"))
            columns = cumulative(layout, kept, number, times, seed).T
            found |= {f"{CURVES[number]}({x:.4g})": y for x, y in zip(times, columns, strict=True)}
    return found
