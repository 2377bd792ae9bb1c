from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from recurra import events, fit, model, sim
from recurra.fit.semiparametric import pointwise

Z = stats.norm.isf(1e-6 / 100)
"""Each test compares at most 50 quantities."""
VISITS = [1, 2, 3, 4, 5]
pytestmark = pytest.mark.filterwarnings("ignore::recurra.fit.ConvergenceWarning")


def assert_agree(one, other, names=None):
    """The ranks' centre and spread agree within Monte Carlo error."""
    for name in names or one.draws:
        first, second = one.draws[name].ravel(), other.draws[name].ravel()
        sizes = [min(x.summary().loc[name, ["ess_bulk", "ess_tail"]]) for x in (one, other)]
        assert min(sizes) > 100
        ranks = stats.rankdata(np.append(first, second)) / (len(first) + len(second))
        for scores in (ranks, np.abs(ranks - 0.5)):
            error = scores.std() * np.sqrt(1 / sizes[0] + 1 / sizes[1])
            gap = scores[: len(first)].mean() - scores[len(first) :].mean()
            assert abs(gap) < Z * error, name


def with_design(gmpp, **changes):
    return gmpp.replace(design=dict(gmpp.design) | changes)


def test_without_frailty_the_posterior_is_that_of_equation_3_6():
    rows = {"id": [1, 1, 1, 2, 2], "time": [1, 2, 4, 2, 3], "status": [1, 1, 0, 1, 0]}
    table = events.read(pd.DataFrame(rows))
    prior = fit.GammaProcess(precision=2, mean=model.Exponential(rate=0.5))
    posterior = fit.bayes(table, "mpp", fixed={"frailty.variance": 0}, baseline=prior, draws=2000)
    # Shapes c dg + dN over rates c + R: 2 are at risk until t = 3, then 1, and after t = 4 none.
    exact = {0.5: 0.5 / 4, 2: 5 / 4, 2.5: 5.5 / 4, 4: 6 / 4 + 1 / 3, 6: 6 / 4 + 1 / 3 + 2 / 2}
    drawn = posterior.cumulative(list(exact)).reshape(4000, -1)
    assert np.all(abs(drawn.mean(0) - list(exact.values())) < Z * drawn.std(0) / 4000**0.5)
    assert stats.kstest(drawn[:, 1], stats.gamma(5, scale=1 / 4).cdf).pvalue > 1e-6
    assert (np.diff(drawn) >= 0).all()


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({}, {}),
        ({}, {"baseline": "gamma-process"}),
        ({}, {"baseline": {"mean": {"family": "exponential", "rate": 1}, "precision": 3}}),
        ({}, {"baseline": fit.GammaProcess(pieces=4), "death_baseline": "gamma-process"}),
        ({"visits": VISITS}, {"baseline": "gamma-process", "death_baseline": "gamma-process"}),
    ],
)
def test_the_papers_sampler_agrees_with_ours(gmpp, design, options):
    table = sim.simulate(with_design(gmpp, **design), 60, seed=3)
    ours = fit.bayes(table, gmpp, **options)
    papers = fit.bayes(table, gmpp, sampler="gibbs", **options)
    assert list(ours.draws) == list(papers.draws)
    assert_agree(ours, papers)


def awkward(gmpp, examples):
    """Model 1 on the gap clock, with a covariate that changes and late entry for a third."""
    model1 = model.load(examples / "model1.toml")
    model1 = with_design(
        model1, covariates={"x": {"family": "switch", "time": gmpp.design.dropout}}
    )
    model1 = model1.replace(recurrent=dict(model1.recurrent) | {"clock": "gap"})
    table = sim.simulate(model1, 60, seed=2)
    start, firsts = table.start.copy(), table.offsets[:-1:3]
    start[firsts] = table.stop[firsts] / 2
    return model1, replace(table, given_start=start)


def test_one_piece_is_an_exponential_baseline_with_a_gamma_prior(gmpp, examples):
    model1, table = awkward(gmpp, examples)
    prior = fit.GammaProcess(precision=0.3, mean=model.Exponential(rate=2), grid=[5])
    exponential = model1.replace(
        recurrent=dict(model1.recurrent) | {"baseline": model.Exponential(rate=1)},
        priors={"recurrent.baseline.rate": model.Gamma(shape=0.3 * 10, rate=0.3 * 5)},
    )
    ours = fit.bayes(table, model1, baseline=prior)
    assert_agree(ours, fit.bayes(table, exponential), ours.problem.names)


def test_days_and_years_and_shifted_covariates_give_one_answer(gmpp):
    table = sim.simulate(gmpp, 60, seed=4)
    days = replace(table, stop=table.stop * 365.25, fixed=table.fixed + 3)
    options = {"baseline": "gamma-process", "death_baseline": "gamma-process"}
    one, other = fit.bayes(table, gmpp, **options), fit.bayes(days, gmpp, **options)
    assert_agree(one, other, one.problem.names)
    at_three = np.exp(3 * other.draws["recurrent.effects.x"]) * other.cumulative(730.5)[..., 0]
    first = one.cumulative(2)
    assert (
        abs(at_three.mean() - first.mean()) < Z * first.std() * (2 / min(one.ess.values())) ** 0.5
    )


@pytest.mark.parametrize("case", ["panel", "uneven", "awkward"])
def test_on_a_grid_the_likelihood_is_that_of_piecewise_rates(gmpp, examples, case):
    structure, table = gmpp, sim.simulate(with_design(gmpp, visits=VISITS), 40, seed=5)
    if case == "awkward":
        structure, table = awkward(gmpp, examples)
    options = {"baseline": fit.GammaProcess(precision=3, grid=[0.6, 2.5])}
    if case == "panel":
        options = dict.fromkeys(["baseline", "death_baseline"], fit.GammaProcess(precision=3))
    posterior = fit.bayes(table, structure, draws=100, **options)
    expected = pointwise.as_piecewise(posterior.layout, posterior.kept)
    assert posterior.pointwise() == pytest.approx(expected, abs=1e-4)


def predictive_density(posterior, table, subject, prior):
    """For each draw of a fit without the subject, theirs with every increment integrated out."""
    values, rest = posterior.values, posterior.problem.table
    scores = np.exp(np.outer(values["recurrent.effects.x"], rest.fixed["x"]))
    knots = np.unique(table.stop[table.stop <= table.exit[subject]])
    rates = (posterior.frailties().reshape(scores.shape) * scores) @ (rest.exit[:, None] >= knots)
    rates = (rates + prior.precision)[:, None]
    others, own = (
        (some.stop[some.status == 1][:, None] == knots).sum(axis=0)
        for some in (rest, table.take([subject]))
    )
    shapes = prior.precision * prior.mean.rate * np.diff(knots, prepend=0) + others
    u, step = np.linspace(-14, 4, 70, retstep=True)
    alpha, eta, x = (
        values["alpha"][:, None],
        1 / values["frailty.variance"][:, None],
        table.fixed["x"][subject],
    )
    risk = np.exp(u + values["recurrent.effects.x"][:, None] * x)[..., None]
    log = -np.log1p(risk / rates) @ shapes + np.log(risk / (rates + risk)) @ own
    new = np.where(others > 0, others, prior.precision * prior.mean.rate)
    log += np.log(new) @ own  # nobody has two events at one time
    rate, shape = values["terminal.baseline.rate"], values["terminal.baseline.shape"]
    level = np.log(rate) + shape * np.log(knots[-1]) + values["terminal.effects.x"] * x
    hazard = np.minimum(level[:, None] + alpha * u, 50)
    log += table.died[subject] * (hazard + np.log(shape / knots[-1])[:, None]) - np.exp(hazard)
    return np.exp(log + eta * (np.log(eta) + u - np.exp(u)) - special.gammaln(eta)).sum(1) * step


def test_cpo_matches_refits_where_the_plain_harmonic_mean_fails(gmpp):
    table = sim.simulate(gmpp, 14, seed=6)
    table = replace(table, stop=np.ceil(table.stop * 200) / 200)  # a few events then tie
    priors = {name: model.Normal(mean=0, sd=0.4) for name in gmpp.parameters if "effects" in name}
    priors |= {x: model.Lognormal(meanlog=-1, sdlog=0.3) for x in gmpp.parameters if "ance" in x}
    priors |= {"terminal.baseline.rate": model.Lognormal(meanlog=-2, sdlog=0.4)}
    priors |= {"alpha": model.Normal(mean=1, sd=0.3)}
    narrow = gmpp.replace(priors=priors)
    prior = fit.GammaProcess(precision=0.2, mean=model.Exponential(rate=1))
    posterior = fit.bayes(table, narrow, baseline=prior, draws=6000)
    weights, plain = np.exp(-posterior.pointwise_for_cpo()), np.exp(-posterior.pointwise())
    for subject in np.flatnonzero((table.counts > 0) & (table.counts < 4))[:3]:
        refit = fit.bayes(table.take(np.arange(14) != subject), narrow, baseline=prior)
        true = predictive_density(refit, table, subject, prior)
        spreads = [stats.variation(x) ** 2 / (len(x) / 4) for x in (true, weights[:, subject])]
        assert (error := sum(spreads) ** 0.5) < 0.05
        assert abs(np.log(true.mean() * weights[:, subject].mean())) < Z * error
        assert abs(np.log(true.mean() * plain[:, subject].mean())) > Z * error


def test_on_a_grid_the_own_cell_correction_keeps_the_harmonic_mean(gmpp):
    table = sim.simulate(with_design(gmpp, visits=VISITS), 80, seed=7)
    prior = fit.GammaProcess(precision=10, grid=VISITS)
    posterior = fit.bayes(table, gmpp, baseline=prior, death_baseline=prior)
    one, other = np.exp(-posterior.pointwise_for_cpo()), np.exp(-posterior.pointwise())
    steady = stats.variation(other) < 0.7
    gap = (one - other)[:, steady & (table.counts + table.died > 0)]
    assert gap.shape[1] > 30
    assert np.all(abs(gap.mean(0)) < Z * gap.std(0) / (len(gap) / 4) ** 0.5)


@pytest.mark.parametrize("least_recorded", [0, 1])
def test_costs_agree_with_the_parametric_sampler(examples, least_recorded):
    cost = with_design(model.load(examples / "cost.toml"), visits=[2, 4])
    table = sim.simulate(cost, 20, seed=8)
    table.amount[table.amount < least_recorded] = 0
    exponential = cost.replace(
        recurrent=dict(cost.recurrent) | {"baseline": model.Exponential(rate=1)},
        priors={"recurrent.baseline.rate": model.Gamma(shape=2, rate=2)},
    )
    prior = fit.GammaProcess(precision=0.5, mean=model.Exponential(rate=1), grid=[4])
    fixed = {name: value for name, value in cost.values.items() if name.startswith("terminal")}
    ours = fit.bayes(table, cost, baseline=prior, fixed=fixed, draws=500)
    assert_agree(ours, fit.bayes(table, exponential, fixed=fixed, draws=300), ours.problem.names)
    assert np.isfinite(pointwise.log_likelihoods(ours.layout, ours.kept.rows(slice(5)))).all()


def test_the_papers_own_prior_does_not_underflow_and_workers_change_nothing(gmpp):
    table = sim.simulate(gmpp, 21, seed=9)
    prior = fit.GammaProcess(precision=0.2, mean=model.Weibull(rate=0.01, shape=0.5))
    one, two = (fit.bayes(table, gmpp, baseline=prior, draws=200, jobs=jobs) for jobs in (1, 2))
    assert one.kept.log_events.min() < -1000
    assert np.isfinite(one.pointwise_for_cpo()).all()
    assert one.summary().equals(two.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "gamma"}, "gamma-process"),
        ({"baseline": {"precision": 0}}, "precision"),
        ({"baseline": {"grid": [2, 1]}}, "must increase"),
        ({"baseline": {"grid": [1], "pieces": 2}}, "one of"),
        ({"sampler": "gibs"}, "gibbs"),
        ({"baseline": "gamma-process", "model": "car"}, "parametric baselines"),
        ({"baseline": "gamma-process", "strata": "x", "formula": []}, "strata"),
        ({"baseline": "gamma-process", "fixed": {"recurrent.baseline.rate": 1}}, "no parameter"),
        ({"baseline": "gamma-process", "draws": 10**6, "chains": 64}, "fewer draws"),
        ({"sampler": "gibbs", "model": "model1"}, "default sampler"),
    ],
)
def test_bad_input_is_refused_by_name(gmpp, options, message):
    with pytest.raises(model.InputError, match=message):
        fit.bayes(sim.simulate(gmpp, 30), **options)
