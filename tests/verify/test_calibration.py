import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from recurra import model, sim, verify
from recurra.verify.calibration import uniformity
from recurra.verify.calibration.faults import FAULTS
from recurra.verify.calibration.parametric import ParametricExperiment

POISSON = {
    "kind": "mpp",
    "frailty": {"family": "gamma", "variance": 1},
    "recurrent": {"baseline": {"family": "exponential", "rate": 1}},
    "design": {"horizon": 2},
    "priors": {
        "recurrent.baseline.rate": {"family": "gamma", "shape": 3, "rate": 2},
        "frailty.variance": {"family": "uniform", "low": 1e-9, "high": 2e-9},
    },
}


def conjugate(table, _model, seed, narrowing=1, draws=99):
    """With next to no frailty, the posterior of a Poisson rate is gamma."""
    rng = np.random.default_rng(seed)
    rate = rng.gamma(3 + table.counts.sum(), 1 / (2 + table.exit.sum()), draws)
    return {
        "recurrent.baseline.rate": rate.mean() + narrowing * (rate - rate.mean()),
        "frailty.variance": rng.uniform(1e-9, 2e-9, draws),
    }


def test_p_values_are_exact_by_enumeration():
    every = [uniformity.p_value(ranks, 3) for ranks in itertools.product(range(4), repeat=4)]
    for p in set(every):
        assert np.mean(np.array(every) <= p + 1e-12) == pytest.approx(p)


def test_uniform_ranks_leave_the_band_at_its_stated_rate():
    counts = np.random.default_rng(1).multinomial(200, [0.01] * 100, 40_000).cumsum(axis=1)[:, :-1]
    lower, upper = uniformity.band(0.05, 200, 99)
    left = ((counts < lower) | (counts > upper)).any(axis=1).sum()
    size = uniformity.power(0.05, 200, 99)
    assert 0.045 < size <= 0.05
    assert stats.binomtest(left, 40_000, size).pvalue > 1e-6


def test_power_matches_simulated_normal_posteriors():
    rng = np.random.default_rng(2)
    ranks = rng.binomial(99, stats.norm.cdf(rng.normal(size=(5000, 200)) / 0.8))
    counts = np.array([uniformity.ecdf_counts(some, 99) for some in ranks])
    lower, upper = uniformity.band(0.05, 200, 99)
    caught = ((counts < lower) | (counts > upper)).any(axis=1).sum()
    assert stats.binomtest(caught, 5000, uniformity.power(0.05, 200, 99, width=0.8)).pvalue > 1e-6


def test_a_users_exact_sampler_holds_and_a_narrow_one_is_refuted():
    right = verify.calibrate(POISSON, 300, n=20, sampler=conjugate, false_alarm=1e-6)
    wrong = verify.calibrate(POISSON, 150, n=20, sampler=lambda *x: conjugate(*x, narrowing=0.3))
    assert (right.verdict, wrong.verdict) == ("holds", "refuted")
    assert right.contraction["recurrent.baseline.rate"] > 0.9
    assert abs(right.contraction["frailty.variance"]) < 0.5


def test_too_few_replicates_confirm_nothing():
    result = verify.calibrate(POISSON, 40, n=20, sampler=conjugate)
    assert result.verdict == "inconclusive"
    assert "could miss a shift of 0.5 posterior SD: run 200 or more" in result.summary
    assert uniformity.power(result.threshold, 150, 99, 0.5) < 0.9
    assert uniformity.power(result.threshold, 200, 99, 0.5) > 0.9
    assert verify.calibrate(POISSON, 40, n=20, sampler=conjugate, tolerance=1.5).passed
    with pytest.raises(model.InputError, match="tolerance = 0"):
        verify.calibrate(POISSON, tolerance=0)


def test_a_model_without_frailty_needs_no_draws_of_a_variance():
    rate = "recurrent.baseline.rate"
    plain = {key: POISSON[key] for key in ("kind", "recurrent", "design")}
    plain["priors"] = {rate: POISSON["priors"][rate]}
    result = verify.calibrate(
        plain, 40, n=20, sampler=lambda *x: {rate: conjugate(*x)[rate]}, tolerance=1.5
    )
    assert (result.verdict, list(result.priors)) == ("holds", [rate])
    assert "no frailty" in result.title
    assert not verify.calibrate(plain, 2, n=20).failures
    assert "frailty.variance" in verify.calibrate(plain | {"priors": POISSON["priors"]}, 1).ranks


def test_only_the_data_decide_whether_they_are_drawn_again():
    """Everyone dies at once, but a billion points would follow before censoring."""
    priors = {"recurrent.baseline.rate": {"family": "uniform", "low": 1e9, "high": 2e9}}
    priors["terminal.ratio"] = {"family": "uniform", "low": 1, "high": 2}
    li = model.load(POISSON | {"kind": "li", "terminal": {"ratio": 1}, "priors": priors})
    with pytest.raises(sim.SizeError):
        sim.simulate(li.with_values({"recurrent.baseline.rate": 1e9}), 20, latent=True)
    assert ParametricExperiment(li, 20).usable_data(1)[0] == 0


@pytest.mark.parametrize("example", ["survival", "shared", "competing", "multistate"])
def test_other_kinds_are_calibrated(example):
    file = Path(__file__).parents[2] / f"examples/{example}.toml"
    result = verify.calibrate(file, 25, n=40, false_alarm=1e-6, tolerance=2)
    assert result.passed, result.summary


def test_subjects_who_make_no_visit_do_not_turn_their_data_down(gmpp):
    design = gmpp.to_mapping()["design"] | {"visits": [3, 5]}
    _, (_, table) = ParametricExperiment(gmpp.replace(design=design), 100).usable_data(1)
    assert (table.exit == 0).any()


def test_broken_fits_are_all_accounted_for():
    calls = itertools.count()

    def unreliable(*arguments):
        if (call := next(calls)) == 1:
            raise ZeroDivisionError("no luck")
        return conjugate(*arguments, draws=40 if call == 4 else 99)

    result = verify.calibrate(POISSON, 6, n=20, sampler=unreliable)
    assert result.verdict == "inconclusive"
    assert {len(ranks) for ranks in result.ranks.values()} == {4}
    assert [failure["replicate"] for failure in result.failures] == [1, 4]
    assert "no luck" in result.failures[0]["error"]
    assert "40 draws in place of 99" in result.failures[1]["error"]
    assert result.failures[0]["seed"] != result.failures[1]["seed"]


def test_ranks_do_not_depend_on_the_workers():
    one, two = (verify.calibrate(POISSON, 4, n=20, seed=11, jobs=jobs) for jobs in (1, 2))
    assert one.ranks == two.ranks
    assert len(one.ranks["log-likelihood"]) == 4


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian"])
def test_our_sampler_passes_a_small_calibration(gmpp, family):
    changed = gmpp.replace(frailty={"family": family, "variance": 1})
    result = verify.calibrate(changed, 25, n=30, false_alarm=1e-6, tolerance=2)
    assert result.verdict == "holds", result.summary


def test_returning_the_prior_is_caught_only_by_quantities_that_use_the_data(gmpp):
    result = verify.calibrate(gmpp, 40, sampler=FAULTS[0].sampler)
    assert result.verdict == "refuted"
    assert result.p_values["log-likelihood"] < result.threshold
    assert min(result.p_values[name] for name in gmpp.parameters) > 1e-6


def test_a_design_that_fixes_no_scale_is_refused(gmpp):
    with pytest.raises(model.InputError, match="needs a horizon"):
        verify.calibrate(gmpp.replace(design={}), 5)
