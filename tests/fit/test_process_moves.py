"""The parts of the collapsed sampler, each against a route of its own."""

import numpy as np
import pytest
from scipy import integrate, stats

from recurra import fit, sim
from recurra.fit.problem import Problem
from recurra.fit.sampling.diagnostics import Diagnostics
from recurra.fit.semiparametric import arrays as a
from recurra.fit.semiparametric.chain import Chain
from recurra.fit.semiparametric.layout import Layout
from recurra.fit.semiparametric.loops.steps import settle
from recurra.fit.semiparametric.problem import SemiProblem
from recurra.model.seeds import stream

Z = stats.norm.isf(1e-6 / 100)
GRID = fit.GammaProcess(pieces=3)


def warm_chain(model, n, processes=(GRID, None)):
    problem = Problem.build(sim.simulate(model, n, seed=1), model)
    chain = Chain(Layout(SemiProblem.of(problem, *processes)))
    chain.warm_up(stream(1))
    return chain


def test_leaps_about_a_wrong_law_keep_the_posterior_that_slices_find(gmpp):
    slices, leaps = warm_chain(gmpp, 40), warm_chain(gmpp, 40)
    slices.law.slopes *= 0
    leaps.slices = 0.0
    leaps.law.slopes *= -1
    leaps.law.mean += 0.3 * np.sqrt(leaps.law.covariance.diagonal())
    leaps.law.covariance *= 2
    first, second = (
        x.pilot(8000, stream(2, k))[:, x.free].T for k, x in enumerate([slices, leaps])
    )
    ranks = stats.rankdata(np.hstack([first, second]), axis=1).reshape(-1, 2, 8000) / 16000
    for scores in (ranks, np.abs(ranks - 0.5)):
        sizes = np.array([Diagnostics.of(scores[:, k : k + 1]).ess_bulk for k in (0, 1)])
        assert sizes.min() > 200
        error = scores.std(axis=(1, 2)) * np.sqrt((1 / sizes).sum(axis=0))
        assert (np.abs(np.diff(scores.mean(axis=2))[:, 0]) < Z * error).all()


@pytest.mark.parametrize("number", [0, 1])
def test_the_law_follows_the_steps_as_the_gradient_does(gmpp, number):
    chain = warm_chain(gmpp, 40, (GRID, GRID))
    conditional, z, changed = chain.conditional, chain.law.mean, chain.outcomes[number]

    def reading():
        steps = np.concatenate([o.cells[a.STEP] for o in chain.outcomes])
        return steps, conditional.with_gradient(z[None])[1][0]

    slopes, before = conditional.by_steps(z), reading()
    changed.cells[a.LOG_STEP, 0] += 1e-3
    settle(changed, chain.state.theta, False)
    steps, gradient = (x - y for x, y in zip(reading(), before, strict=True))
    assert steps @ slopes == pytest.approx(gradient, abs=0.01 * np.abs(gradient).max())


@pytest.mark.filterwarnings("ignore::recurra.fit.ConvergenceWarning")
@pytest.mark.parametrize("is_plateau", [False, True])
def test_frailties_follow_their_conditional_laws_in_every_block(gmpp, is_plateau):
    table = sim.simulate(gmpp, a.BLOCK + 30, seed=1)
    if is_plateau:  # for those who died without events, the mode is then 1.7 SDs from the mean
        changes = {"alpha": -0.5, "frailty.variance": 1.99, "terminal.baseline.rate": 1e-12}
        gmpp = gmpp.with_values(changes)
    held = {x: y for x, y in gmpp.values.items() if not x.startswith("recurrent.baseline")}
    # So strong a prior holds the baseline at its mean.
    prior = fit.GammaProcess(precision=1e12, mean=gmpp.recurrent.baseline)
    posterior = fit.bayes(table, gmpp, baseline=prior, fixed=held, draws=150)
    drawn, u = np.log(np.vstack(posterior.frailties())), np.linspace(-70, 4, 4000)
    eta, alpha, x = 1 / gmpp.frailty.variance, gmpp.alpha, table.fixed["x"].to_numpy()
    mu, hazard = (
        (o.baseline.curve().cumulative(table.exit) * np.exp(o.effects["x"] * x))[:, None]
        for o in (gmpp.recurrent, gmpp.terminal)
    )
    logs = (eta + table.counts + alpha * table.died)[:, None] * u
    logs -= (eta + mu) * np.exp(u) + hazard * np.exp(alpha * u)
    laws = integrate.cumulative_trapezoid(np.exp(logs), initial=0)
    uniform = [np.interp(own, u, law / law[-1]) for own, law in zip(drawn.T, laws, strict=True)]
    assert stats.kstest(np.ravel(uniform), "uniform").pvalue > 1e-6
    assert stats.kstest(uniform, "uniform", axis=1).pvalue.min() > 1e-6 / len(uniform)
