"""Maximum likelihood: reference fits, closed forms, and every way of having no maximum."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from recurra import events, fit, model, sim, verify
from recurra.fit.objective import LogPosterior
from recurra.fit.optimise import climb
from recurra.fit.problem import Problem
from recurra.fit.sampling.adapt import Warmup
from recurra.model.priors import Prior
from recurra.model.scales import Reference
from recurra.model.seeds import child_seed, stream

EXAMPLES = Path(__file__).parents[2] / "examples"
VARIANCE, RATE = "frailty.variance", "recurrent.baseline.rate"
POISSON = {"kind": "mpp", "recurrent": {"baseline": {"family": "exponential", "rate": 1}}}


@pytest.fixture(scope="module")
def table(gmpp):
    return sim.simulate(gmpp, 300)


def counted(counts, **columns):
    """Subjects followed for one unit of time, with these numbers of events."""
    rows = [(i, (j + 1) / (n + 1), int(j < n)) for i, n in enumerate(counts) for j in range(n + 1)]
    frame = pd.DataFrame(rows, columns=["id", "time", "status"])
    return events.read(frame.assign(**{k: np.array(v)[frame.id] for k, v in columns.items()}))


def from_prior(structure, n, seed):
    """The truth and the data that benchmarks/wide_priors.py draws first."""
    draws = Prior(structure, Reference.of_design(structure)).draw(stream(seed, "truth", 0), 1)
    truth = {name: float(values[0]) for name, values in draws.items()}
    return truth, sim.simulate(structure.with_values(truth), n, seed=child_seed(seed, "data", 0))


def readmission(shared):
    frame = pd.read_csv(shared / "data/readmission.csv")
    frame["sex"] = pd.Categorical(frame.sex, ["Male", "Female"])
    return events.read(frame, {"start": "t.start", "stop": "t.stop"}), "chemo + sex + dukes"


def bladder1(shared):
    frame = pd.read_csv(shared / "data/bladder1.csv").query("stop > start")
    codes = {"censored": 0, "event": 1, "death": [2, 3]}
    return events.read(frame, codes=codes), "treatment + number + size"


@pytest.mark.parametrize("data", [readmission, bladder1])
def test_matches_an_independent_likelihood(shared, data):
    cases = json.loads((shared / "reference/fits.json").read_text())
    expected = cases.get("cases", cases)[f"joint_{data.__name__}_exact"]["results"]
    table, formula = data(shared)
    result = fit.ml(table, "gmpp", formula)
    summary = result.summary()
    found = {"theta": summary.loc[VARIANCE], "alpha": summary.loc["alpha"]}
    for key, short in [("recurrent", "rec"), ("terminal", "death")]:
        pair = [f"{key}.baseline.rate", f"{key}.baseline.shape"]
        rate, shape = summary.estimate[pair]
        scale = rate ** (-1 / shape)
        slope = scale * np.array([-1 / (shape * rate), math.log(rate) / shape**2])
        se = math.sqrt(slope @ result.covariance.loc[pair, pair] @ slope)
        found[f"scale_{short}"] = {"estimate": scale, "se": se}
        found[f"shape_{short}"] = summary.loc[pair[1]]
        found[f"b_{short}"] = summary.filter(like=f"{key}.effects", axis=0)
    assert result.converged
    assert result.loglik == pytest.approx(expected["loglik"], abs=1e-6)
    for column in ("estimate", "se"):
        for name, value in expected[column].items():
            wanted = list(value.values()) if isinstance(value, dict) else value
            np.testing.assert_allclose(found[name][column], wanted, rtol=1e-3, err_msg=name)


def test_a_poisson_rate_has_its_closed_forms():
    counts = np.array([0, 1, 2, 7, 5])
    table, fixed = counted(counts), {VARIANCE: 0}
    result = fit.ml(table, POISSON, fixed=fixed)
    assert (result.estimates[0], result.se[0]) == pytest.approx((3, (3 / 5) ** 0.5), 1e-5)
    assert result.aic == pytest.approx(2 - 2 * (15 * math.log(3) - 15))

    def deviance(rate):
        return 2 * (15 * math.log(3 / rate) - 15 + 5 * rate)

    cut = stats.chi2.ppf(0.9, 1)
    ends = [optimize.brentq(lambda x: deviance(x) - cut, 3, far) for far in (0.1, 30)]
    np.testing.assert_allclose(result.profile(level=0.9).iloc[0, 1:], ends, rtol=1e-4)
    statistics = {
        "likelihood_ratio": deviance(2),
        "wald": 15 * math.log(1.5) ** 2,
        "score": (counts - 2).sum() ** 2 / ((counts - 2) ** 2).sum(),
    }
    for method, statistic in statistics.items():
        test = result.test({RATE: 2}, method)
        assert test[1:4] == pytest.approx((statistic, 1, stats.chi2.sf(statistic, 1)), 1e-4)
    assert fit.ml(table, POISSON, fixed=fixed, robust=True).se[0] == pytest.approx(
        34**0.5 / 5, 1e-5
    )
    clustered = fit.ml(counted(counts, cluster=[1, 1, 2, 2, 3]), POISSON, fixed=fixed, robust=True)
    assert clustered.se[0] == pytest.approx((25 + 9 + 4) ** 0.5 / 5, 1e-5)
    with pytest.raises(model.InputError, match="cannot be robust"):
        clustered.test({RATE: 2})


def test_zero_variance_is_tested_against_the_mixture():
    counts = np.array([0, 0, 1, 2, 7, 5, 0, 9])
    result, excess = fit.ml(counted(counts), POISSON), counts - 3.0
    eta = 1 / result.values[VARIANCE]
    gain = stats.nbinom.logpmf(counts, eta, eta / (eta + 3)) - stats.poisson.logpmf(counts, 3)
    scores = excess**2 - counts  # those of the variance, which are orthogonal to the rate's
    expected = {"likelihood_ratio": 2 * gain.sum(), "score": scores.sum() ** 2 / (scores**2).sum()}
    for method, statistic in expected.items():
        test = result.test({VARIANCE: 0}, method)
        assert test.statistic == pytest.approx(statistic, 2e-3)
        assert test.p_value == pytest.approx(stats.chi2.sf(test.statistic, 1) / 2)
    even = fit.ml(counted([2, 3, 2, 3, 2]), POISSON)
    for method in ("likelihood_ratio", "wald", "score"):
        assert even.test({VARIANCE: 0}, method).p_value == 1


def underdispersed():
    """Everyone has two events, and deaths are more regular than a frailty can make them."""
    exits = np.linspace(1, 2, 40)
    rows = [(i, t * k / 3, 1 + k // 3) for i, t in enumerate(exits) for k in (1, 2, 3)]
    flat = {"baseline": {"family": "exponential", "rate": 1}}
    structure = {"kind": "gmpp", "alpha": 1, "recurrent": flat, "terminal": flat}
    return fit.ml(events.read(pd.DataFrame(rows, columns=["id", "time", "status"])), structure)


def test_at_variance_zero_alpha_is_unidentified():
    result = underdispersed()
    summary = result.summary()
    assert result.converged
    assert summary.note["alpha"] == "unidentified"
    assert summary.loc["alpha"].iloc[:5].isna().all()
    assert summary.estimate[VARIANCE] == result.model.frailty.variance == 0
    assert summary.loc[VARIANCE].iloc[1:5].isna().all()
    assert summary.loc[RATE].iloc[:2].tolist() == pytest.approx([80 / 60, 80**0.5 / 60], 1e-4)
    assert "alpha is unidentified" in repr(result)
    intervals = result.profile(["alpha", VARIANCE])
    assert intervals.lower.tolist() == [-np.inf, 0]
    assert intervals.upper["alpha"] == np.inf > intervals.upper[VARIANCE] > 0
    for null in ({VARIANCE: 0}, {"alpha": 0}):
        with pytest.raises(model.InputError, match="bootstrap_test"):
            result.test(null)


def test_no_events_in_one_arm_has_no_finite_estimate():
    result = fit.ml(counted([1, 1, 0, 0], x=[0, 0, 1, 1]), POISSON, "x")
    effect = result.summary().loc["recurrent.effects.x"]
    assert not result.converged
    assert effect.iloc[:5].isna().all()
    assert effect.note == "no finite estimate"
    assert np.isnan(result.aic)
    assert result.summary().estimate[RATE] == pytest.approx(1, 1e-4)
    assert result.profile("recurrent.effects.x").lower.item() == -np.inf
    assert result.test({"recurrent.effects.x": 0}).statistic == pytest.approx(4 * math.log(2), 1e-4)
    with pytest.raises(model.InputError, match="No finite estimate"):
        _ = result.model
    with pytest.raises(model.InputError, match="no Wald test"):
        result.test({"recurrent.effects.x": 0}, "wald")


def test_a_piece_without_events_has_rate_zero():
    baseline = {"family": "piecewise", "cuts": [0.8], "rates": [1, 1]}
    structure = {"kind": "mpp", "recurrent": {"baseline": baseline}}
    result = fit.ml(counted([1, 2, 1]), structure, fixed={VARIANCE: 0})
    assert result.model.recurrent.baseline.rates == pytest.approx((4 / 2.4, 0), abs=1e-4)
    assert result.fixing({f"{RATE}s[1]": 0}).loglik == pytest.approx(result.loglik)


def test_nothing_to_estimate_names_both_causes():
    table = counted([1, 2, 0], x=[0, 1, 1], y=[0, 1, 1])
    with pytest.raises(model.InputError, match=r"(?s)no deaths.*y is collinear with x"):
        fit.ml(table, "gmpp", "x + y")


@pytest.mark.parametrize(("days", "units"), [(365.25, 1), (0.001, 1e6)])
def test_units_and_row_order_change_nothing(table, days, units):
    frame = table.to_frame().sample(frac=1, random_state=1)
    other = events.read(frame.assign(time=frame.time * days, x=frame.x * units))
    first, second = (fit.ml(x, "gmpp", "x").summary().iloc[:, :2] for x in (table, other))
    second[second.index.str.contains("effects")] *= units
    kept = ~first.index.str.endswith("rate")
    np.testing.assert_allclose(second[kept], first[kept], rtol=1e-5)


def test_a_converged_fit_is_never_below_the_truth_or_a_fit_with_alpha_fixed(gmpp):
    draws, outcomes = Prior(gmpp, Reference.of_design(gmpp)).draw(stream(1), 16), set()
    for k in range(16):
        truth = {name: float(values[k]) for name, values in draws.items()}
        table = sim.simulate(gmpp.with_values(truth), 30, seed=k)
        if not (table.died.any() and table.counts.any()):
            continue
        result = fit.ml(table, gmpp)
        outcomes.add(result.converged)
        if result.converged:
            for fixed in (truth, {"alpha": -8}, {"alpha": 8}):
                assert result.loglik > fit.ml(table, gmpp, fixed=fixed).loglik - 1e-4
        else:
            assert np.isnan(result.estimates).any()
            assert "NOT CONVERGED" in repr(result)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"alpah": 1}}, "did you mean 'alpha'"),
        ({"fixed": {VARIANCE: -1}}, ">= 0"),
        ({"fixed": ["alpha"]}, "give values by name"),
        ({"strata": "centre"}, "centre"),
        ({"model": POISSON, "death_formula": "x"}, r"no \[terminal\]"),
    ],
)
def test_bad_arguments_are_named(table, options, message):
    with pytest.raises(model.InputError, match=message):
        fit.ml(table, **options)


def test_the_bootstrap_finds_the_chi_square_law_where_that_applies(table):
    null = {"terminal.effects.x": 0}
    result = fit.ml(table, "gmpp", "x", fixed={"alpha": 1})
    test = verify.bootstrap_test(result, null, replicates=100)
    assert (test.statistic, test.failed) == (pytest.approx(result.test(null).statistic), 0)
    assert stats.kstest(test.statistics, stats.chi2(1).cdf).pvalue > 1e-6


def test_the_bootstrap_tests_zero_variance_with_alpha_free(table):
    test = verify.bootstrap_test(fit.ml(table, "gmpp", strata="x"), {VARIANCE: 0}, replicates=4)
    assert test.p_value == pytest.approx(1 / 5)
    assert verify.bootstrap_test(underdispersed(), {VARIANCE: 0}, replicates=2).p_value == 1
    late = events.read(pd.DataFrame({"start": [1, 0], "stop": [2, 3], "event": [1, 1]}))
    with pytest.raises(model.InputError, match="late entry"):
        verify.bootstrap_test(fit.ml(late, POISSON), {VARIANCE: 0})


def test_a_sharp_peak_is_not_trusted_where_the_count_vies_with_the_frailty(shared):
    table = events.read(shared / "data/readmission.csv", {"start": "t.start", "stop": "t.stop"})
    arguments = {"formula": "charlson + earlier_events", "strata": "sex"}
    far_off = fit.ml(table, "gmpp", **arguments, fixed={"alpha": 20})
    assert fit.ml(table, "gmpp", **arguments).loglik > far_off.loglik


@pytest.mark.parametrize(
    ("changes", "seed", "n"),
    [
        ({}, (77, 639), 557),
        ({"kind": "transformation"}, (77, 696), 293),
        ({"frailty": {"family": "two_point", "share": 0.5, "log_ratio": 1}}, (2, 133), 148),
    ],
)
def test_a_sharp_lesser_peak_is_not_taken_for_the_best(gmpp, changes, seed, n):
    """The first climb ends some 50 below the truth."""
    structure = model.load(gmpp.to_mapping() | changes)
    truth, table = from_prior(structure, n, child_seed(*seed))
    result = fit.ml(table, structure)
    first = climb(result.objective, result.objective.coordinates.start(), 1e-6)
    assert result.converged
    assert result.loglik > fit.ml(table, structure, fixed=truth).loglik > first.value + 10


@pytest.fixture(scope="module")
def cure():
    lifetime = {"family": "weibull", "rate": 0.5, "shape": 0.5}
    mapping = model.load(EXAMPLES / "survival.toml").to_mapping()
    mapping["terminal"]["baseline"] = {"family": "cure", "cured": 0.5, "lifetime": lifetime}
    return model.load(mapping)


def test_a_level_ridge_beside_a_steep_hazard_leaves_no_estimate(cure):
    """Both deaths are in one arm and nearly tied, so the other arm's lifetimes are unknown."""
    rows = {"time": [0.555, 0.568, *np.linspace(1, 5, 18)], "status": [2, 2] + [0] * 18}
    table = events.read(pd.DataFrame(rows | {"id": range(20), "x": [1] * 10 + [0] * 10}))
    result = fit.ml(table, cure)
    assert not result.converged
    assert np.isnan(result.summary().estimate["terminal.effects.x"])


def test_a_long_wait_is_not_taken_for_a_cure(cure):
    """At the first peak an accelerating effect has the wrong sign, and stands in for the cured."""
    truth, table = from_prior(cure, 242, child_seed(2027, 2287))
    result = fit.ml(table, cure)
    first = climb(result.objective, result.objective.coordinates.start(), 1e-6)
    assert result.loglik > fit.ml(table, cure, fixed=truth).loglik > first.value + 1


def test_a_bent_ridge_that_levels_out_is_no_peak(gmpp):
    """Only the frailer group dies, so alpha has no limit."""
    two = gmpp.replace(frailty={"family": "two_point", "share": 0.6, "log_ratio": 2.3})
    table = sim.simulate(two.with_values({"alpha": 12, "terminal.baseline.rate": 0.003}), 160)
    result = fit.ml(table, two)
    assert not result.converged
    assert np.isnan(result.summary().estimate["alpha"])


def test_curvature_that_is_only_rounding_is_no_peak():
    """A Weibull shape runs to 0, where differences of its cumulative lose their digits."""
    states, seed = model.load(EXAMPLES / "multistate.toml"), child_seed(3, 353)
    assert not fit.ml(from_prior(states, 237, seed)[1], states).converged


def test_the_sampler_too_starts_from_the_highest_mode():
    """With one event in all, the first climb takes alpha to the wrong side and stays there."""
    structure = model.load(EXAMPLES / "transformation.toml")
    truth, table = from_prior(structure, 909, child_seed(20270105, 190))
    density = LogPosterior(Problem.build(table, structure))
    batch = {name: np.array([value]) for name, value in truth.items()}
    start, at_truth = density.coordinates.start(), density(density.coordinates.standardised(batch))
    peak = Warmup.begin(density, start, [density.problem.names.index("alpha")], stream(1)).peak
    assert peak.value > at_truth[0] > climb(density, start, 0.05).value + 10


def test_a_level_ridge_is_not_taken_for_a_peak_because_it_bends(gmpp):
    """The hardier group has no events, so only alpha times the log ratio is determined."""
    two = gmpp.replace(frailty={"family": "two_point", "share": 0.5, "log_ratio": 1})
    result = fit.ml(from_prior(two, 790, child_seed(20270105, 564))[1], two)
    assert result.notes["frailty.log_ratio"] == "no finite estimate"
