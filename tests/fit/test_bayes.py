import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from recurra import events, fit, model, sim
from recurra.fit.sampling.chain import Kernel
from recurra.fit.sampling.mixture import Mixture
from recurra.model.seeds import stream

REFERENCE_NAMES = {
    "recurrent.effects.x": "b1",
    "terminal.effects.x": "b2",
    "alpha": "alpha",
    "recurrent.baseline.rate": "lam_r",
    "terminal.baseline.rate": "lam_d",
    "recurrent.baseline.shape": "nu_r",
    "terminal.baseline.shape": "nu_d",
}
# The 1%, 50% and 99% points for the first n subjects of gmpp_50.csv, by nutpie with the frailties
# as parameters: 4 chains of 25,000 draws, target acceptance 0.97, every tail ESS above 30,000.
QUANTILES = {
    20: {
        "recurrent.effects.x": (-1.923, -0.8025, 0.3955),
        "terminal.effects.x": (-2.399, 0.03823, 2.281),
        "alpha": (-2.201, 0.6039, 4.148),
        "frailty.variance": (0.05087, 0.4826, 2.02),
        "recurrent.baseline.rate": (0.5869, 1.208, 2.559),
        "terminal.baseline.rate": (0.003813, 0.04245, 0.239),
        "recurrent.baseline.shape": (0.6116, 0.8498, 1.136),
        "terminal.baseline.shape": (0.3841, 1.097, 2.422),
    },
    50: {
        "recurrent.effects.x": (-0.9349, -0.2825, 0.4041),
        "terminal.effects.x": (-0.8787, 0.7094, 2.492),
        "alpha": (0.09032, 2.057, 5.028),
        "frailty.variance": (0.1119, 0.4381, 1.109),
        "recurrent.baseline.rate": (0.6929, 1.148, 1.919),
        "terminal.baseline.rate": (0.006584, 0.05004, 0.1944),
        "recurrent.baseline.shape": (0.6984, 0.8729, 1.072),
        "terminal.baseline.shape": (0.6565, 1.231, 2.195),
    },
}
REFERENCE_ESS = 30_000
Z_LIMIT = stats.norm.isf(1e-6 / 100)


@pytest.fixture(scope="module")
def with_reference_priors(gmpp):
    normal = {"family": "normal", "mean": 0, "sd": 2}
    priors = dict.fromkeys(["alpha", "recurrent.effects.x", "terminal.effects.x"], normal)
    for name in gmpp.parameters.keys() - priors.keys():
        sd = {"variance": 1.5, "rate": 2.5, "shape": 0.75}[name.split(".")[-1]]
        priors[name] = {"family": "lognormal", "meanlog": 0, "sdlog": sd}
    return gmpp.replace(priors=priors)


@pytest.fixture(scope="module")
def table(gmpp):
    return sim.simulate(gmpp, 150, seed=3)


def assert_quantiles(draws, quantiles, levels, ess, reference_ess):
    levels = np.array(levels)
    below = np.array([np.mean(draws < quantile) for quantile in quantiles])
    error = np.sqrt(levels * (1 - levels) * (1 / ess + 1 / reference_ess))
    assert np.abs((below - levels) / error).max() < Z_LIMIT


def test_agrees_with_a_long_reference_run(shared, with_reference_priors):
    reference = json.loads((shared / "reference/posterior.json").read_text())["500"]["parameters"]
    data = events.read(shared / "data/gmpp_500.csv")
    posterior = fit.bayes(data, with_reference_priors, draws=10_000)
    ess = posterior.diagnostics.smallest_ess
    ours = {theirs: posterior.draws[name] for name, theirs in REFERENCE_NAMES.items()}
    for name, draws in (ours | {"eta": 1 / posterior.draws["frailty.variance"]}).items():
        known = reference[name]
        error = np.hypot(known["mcse_mean"], known["sd"] / ess**0.5)
        assert abs(draws.mean() - known["mean"]) < Z_LIMIT * error
        quantiles = known["q2.5"], known["q50"], known["q97.5"]
        assert_quantiles(draws, quantiles, (0.025, 0.5, 0.975), ess, known["ess_bulk"])


@pytest.mark.parametrize("n", [20, 50])
def test_tails_are_right_in_small_samples(shared, with_reference_priors, n):
    data = events.read(shared / "data/gmpp_50.csv").take(np.arange(n))
    posterior = fit.bayes(data, with_reference_priors, draws=25_000)
    ess = posterior.diagnostics.smallest_ess
    for name, quantiles in QUANTILES[n].items():
        assert_quantiles(posterior.draws[name], quantiles, (0.01, 0.5, 0.99), ess, REFERENCE_ESS)


def test_draws_depend_on_the_seed_and_not_on_jobs_or_the_models_values(gmpp, table):
    first = fit.bayes(table, gmpp, seed=4)
    other_values = gmpp.with_values({"alpha": -2, "frailty.variance": 0})
    again = fit.bayes(table, other_values, seed=4, jobs=2)
    assert first.draws["alpha"].shape == (2, 1000)
    assert first.converged
    np.testing.assert_array_equal(first.draws["alpha"], again.draws["alpha"])
    assert not np.array_equal(first.draws["alpha"], fit.bayes(table, gmpp, seed=5).draws["alpha"])


def test_default_priors_do_not_depend_on_units(table):
    rescaled = replace(table, stop=table.stop * 365.25, fixed=table.fixed * 1e6 + 3e6)
    years, days = (fit.bayes(data, "gmpp", "x").summary().estimate for data in (table, rescaled))
    same = ["alpha", "frailty.variance", "terminal.baseline.shape"]
    np.testing.assert_allclose(days[same], years[same], rtol=1e-3)
    assert days["recurrent.effects.x"] * 1e6 == pytest.approx(years["recurrent.effects.x"], 1e-3)


def test_a_run_that_has_not_converged_says_so(gmpp, table):
    with pytest.warns(fit.ConvergenceWarning, match="not converged"):
        posterior = fit.bayes(table, gmpp, draws=20)
    assert not posterior.converged
    assert "not converged" in repr(posterior)
    assert {"rhat", "ess_bulk", "ess_tail"} <= set(posterior.summary())


def test_a_bounded_prior_bounds_the_draws(gmpp, table):
    bounded = gmpp.replace(priors={"alpha": {"family": "uniform", "low": 0, "high": 0.5}})
    draws = fit.bayes(table, bounded).draws["alpha"]
    assert 0 < draws.min() < draws.max() < 0.5


def test_frailties_rise_with_the_count(gmpp, table):
    frailties = fit.bayes(table, gmpp, draws=500).frailties()
    assert frailties.shape == (2, 500, 150)
    assert stats.spearmanr(frailties.mean(axis=(0, 1)), table.counts).statistic > 0.4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "gmp"}, "did you mean 'gmpp'"),
        ({"draws": 0}, "draws = 0"),
        ({"seed": -1}, "seed = -1"),
        ({"fixed": {"alfa": 1}}, "did you mean 'alpha'"),
    ],
)
def test_bad_arguments_are_named(table, arguments, message):
    with pytest.raises(model.InputError, match=message):
        fit.bayes(table, **arguments)


class StandardNormal:
    def __call__(self, z):
        return -(z**2).sum(axis=1) / 2

    def with_gradient(self, z):
        return self(z), -z


def test_one_step_keeps_the_target_even_where_the_proposal_is_far_too_narrow():
    covariances = np.array([[[0.05]], [[0.4]]])
    narrow = Mixture.guarded(np.array([0.5, 0.5]), np.array([[-0.3], [0.5]]), covariances)
    kernel, rng = Kernel(narrow, narrow, thinning=1, sticky=1.0), stream(1)
    before = rng.standard_normal((4000, 1))
    after = np.array([kernel.run(StandardNormal(), z, 1, rng)[0] for z in before])
    assert np.mean((after != before)[np.abs(before) > 2]) > 0.5
    assert stats.kstest(after.ravel(), "norm").pvalue > 1e-6
    assert stats.ttest_rel(after.ravel() ** 2, before.ravel() ** 2).pvalue > 1e-6
