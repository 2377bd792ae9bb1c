import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from recurra import theory
from recurra.model import InputError
from recurra.theory import evaluate, integrals

FAMILIES = ["gamma", "lognormal", "inverse_gaussian"]
RATE, DEATH_RATE = "recurrent.baseline.rate", "terminal.baseline.rate"
SITES = {"sites": 1.4, "promotion": {"family": "exponential", "rate": 1}}


def weibull(rate, shape):
    return {"family": "weibull", "rate": rate, "shape": shape}


def use_general_integrator(monkeypatch):
    monkeypatch.setattr(integrals, "_as_kernel", lambda *_: None)


@pytest.fixture(params=["gmpp", "accelerated", "general"])
def kind(request, monkeypatch):
    """With a linear baseline the accelerated model is the GMPP, reached by other routes."""
    if request.param == "general":
        use_general_integrator(monkeypatch)
        return "accelerated"
    return request.param


def test_rates_match_the_reference_integrals(shared, build, kind):
    table = pd.DataFrame(json.loads((shared / "reference" / "kernel.json").read_text()))
    for family, rows in table.groupby("frailty"):
        point = {name: rows[name] for name in ("m", "alpha", "variance")}
        point |= {"t": 1, RATE: rows.mu, DEATH_RATE: rows.H}
        law = build(kind, family)
        assert_allclose(evaluate(law, "hazard(t, m)/h(t)", **point), rows.hazard_ratio, 1e-10)
        assert_allclose(
            evaluate(law, "intensity(t, m)/dmu(t)", **point), rows.intensity_ratio, 1e-10
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_three_routes_agree_across_the_ranges(build, family, monkeypatch):
    use_general_integrator(monkeypatch)
    rng = np.random.default_rng(1)
    spans = {"variance": (1e-3, 20), RATE: (1e-6, 1e3), DEATH_RATE: (1e-6, 1e3), "m": (1, 502)}
    point = {name: np.exp(rng.uniform(*np.log(span), 300)) for name, span in spans.items()}
    point |= {"m": np.floor(point["m"]) - 1, "alpha": rng.uniform(-3, 5, 300)}
    fast = evaluate(build(family=family), "hazard(1, m)", **point)
    assert_allclose(evaluate(build("accelerated", family), "hazard(1, m)", **point), fast, 1e-10)
    for i in range(3):
        one = {name: values[i] for name, values in point.items()}
        assert_allclose(
            float(theory.precise(build(family=family), "hazard(1, m)", one)), fast[i], 1e-10
        )


@pytest.mark.parametrize(
    ("text", "alpha", "expected"),
    [
        ("hazard(1, 2)/h(1)", [-1, 0.5, 1, 2], [0.8456, 1.0797, 1.1429, 1.1112]),
        ("intensity(1, 2)", [-1, 0.5, 1, 2], [1.4743, 1.2434, 1.1429, 0.9629]),
        ("count_pmf(1, 2)", 2, 0.1105),
        ("count_pmf_at_death(1, 2)", 2, 0.1915),
        ("mean_count_alive(1)", [1, -1], [0.8, 1.276]),
        ("mean_count_at_death(1)", [1, -1], [1.2, 0.907]),
        ("lifetime_count()", [-1, 0.5, 1, 1.5], [3, 1.880, 2, 2.507]),
    ],
)
def test_values_worked_out_independently(build, text, alpha, expected):
    assert_allclose(evaluate(build(), text, alpha=alpha), expected, atol=5e-4)


def test_counts_without_death_are_negative_binomial(build):
    m, mean = np.arange(200), 3 * np.exp(0.3)
    pmf = evaluate(build("mpp", terminal=None), "count_pmf(3, m)", m=m, x=1)
    assert_allclose(pmf, stats.nbinom.pmf(m, 2, 2 / (2 + mean)), 1e-11)
    variance = evaluate(build("mpp", terminal=None), "count_variance(3)", x=1)
    assert_allclose(variance, mean + mean**2 / 2)


def test_lifetime_count_is_geometric_unless_the_sites_run_out(build):
    k, marking = np.arange(6), {"ratio": 3 / 7}
    for family in FAMILIES:
        assert_allclose(
            evaluate(build("li", family, terminal=marking), "lifetime_pmf(m)", m=k), 0.3 * 0.7**k
        )
    sites = build("li-msite", recurrent=SITES, terminal=marking)
    assert_allclose(
        evaluate(sites, "lifetime_pmf(m)", m=k), 0.3 * 0.7**k * stats.nbinom.sf(k, 2, 0.5)
    )
    assert_allclose(evaluate(sites, "never_dies()"), 1.3**-2)
    assert evaluate(sites, "mean_lifetime()") == np.inf


def test_a_varying_ratio_is_the_gmpp_at_alpha_one(build):
    varying, joint = (
        build("li", terminal={"ratio": weibull(1, 2)}),
        build(terminal={"baseline": weibull(1, 2)}),
    )
    for text in ("hazard(2, 3)", "mean_count(2)", "lifetime_pmf(1)"):
        assert_allclose(evaluate(varying, text), evaluate(joint, text), 1e-11)


@pytest.mark.parametrize(
    ("text", "edge"),
    [
        ("mean_lifetime()", 2),
        ("lifetime_count()", 3),
        ("lifetime_variance()", 2),
        ("cost_rate(2)", 3),
    ],
)
def test_lifetime_moments_are_infinite_exactly_from_their_edge(build, text, edge):
    alpha = [edge - 0.01, edge, edge + 1]
    closed = evaluate(build(), text, alpha=alpha)
    assert np.isinf(closed).tolist() == [False, True, True]
    pieces = {"baseline": {"family": "piecewise", "cuts": [1], "rates": [0.5, 0.5]}}
    assert_allclose(evaluate(build(terminal=pieces), text, alpha=alpha), closed, 1e-8)


def test_time_zero(build):
    assert evaluate(build(), "hazard(0, 0)", alpha=[-2, -1, 1]) == pytest.approx([np.inf, 1, 0.5])
    assert evaluate(build(), "count_pmf(0, m) + rmst(0)", m=[0, 1]) == pytest.approx([1, 0])


def test_variance_can_be_set_to_zero_and_from_zero(build, kind):
    variance = np.array([0, 1e-310, 1e-9, 1e-5, 2])
    hazard = evaluate(build(kind, variance=0), "hazard(1, 3)", variance=variance)
    assert_allclose(hazard, 0.5 * (1 + 3 * variance) / (1 + 1.5 * variance), 1e-10)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [0.3, 2.5, [[[0.7]], [[1.0]]]])
def test_accelerated_power_laws_agree_with_the_general_integrator(
    build, family, shape, monkeypatch
):
    law = build("accelerated", family, variance=2, alpha=-0.4)
    point = {"t": [[1e-4], [1], [30]], "m": [0, 1, 60], "recurrent.baseline.shape": shape}
    with monkeypatch.context() as patch:
        patch.setattr(integrals, "_general", None)
        fast = evaluate(law, "hazard(t, m) * intensity(t, m)", **point)
    use_general_integrator(monkeypatch)
    assert_allclose(fast, evaluate(law, "hazard(t, m) * intensity(t, m)", **point), 1e-10)


def test_nothing_underflows_between_quantities(build):
    assert_allclose(evaluate(build(), "K(500, 1e5, 1)/K(499, 1e5, 1)"), 501 / 100_003, 1e-11)
    assert_allclose(evaluate(build(), "gamma(401)/gamma(400) + log(exp(-5000))"), -4600)


def test_a_ratio_that_has_lost_its_digits_is_refused(build):
    with pytest.raises(theory.Unavailable, match="too unlikely"):
        evaluate(build(), "hazard(1e12, 2)", alpha=0)


def test_a_users_frailty_matches_scipy(build):
    frailty = {"family": "custom", "density": "k*w**(k-1)*exp(-w**k)", "parameters": {"k": 2.5}}
    custom, law = build(frailty=frailty, alpha=0.6), stats.weibull_min(2.5)
    assert_allclose(evaluate(custom, "survival(2)"), law.expect(lambda w: np.exp(-(w**0.6))), 1e-8)
    variances = evaluate(custom, "variance", **{"frailty.parameters.k": [2.5, 1]})
    assert_allclose(variances, [law.var(), 1], 1e-10)
    with pytest.raises(InputError, match="density"):
        evaluate(custom, "variance", **{"frailty.parameters.k": -1})


def test_a_heavy_tail_has_only_some_moments(build):
    lomax = build(frailty={"family": "custom", "density": "3/(1+w)**4"})
    moments = evaluate(lomax, "K(x, 0, 0)", x=[-1, 1, 2, 3])
    assert_allclose(moments, [np.inf, 0.5, 1, np.inf], 1e-10)


@pytest.mark.parametrize(
    ("kind", "baseline", "intensity"),
    [
        ("transformation", weibull(1, 2), lambda t, w: w * 2 * t / (1 + t**2)),
        ("accelerated", weibull(1, 2), lambda t, w: 2 * w**2 * t),
        ("gmpp", {"family": "custom", "rate": "1/(1+t**2)"}, lambda t, w: w / (1 + t**2)),
    ],
)
def test_mean_count_matches_a_double_integral(build, kind, baseline, intensity):
    def integrand(t, w):
        return intensity(t, w) * np.exp(-t * w**2 / 2) * 4 * w * np.exp(-2 * w)

    expected = integrate.dblquad(integrand, 0, 20, 0, 3, epsabs=1e-11)[0]
    law = build(kind, alpha=2, recurrent={"baseline": baseline})
    assert_allclose(evaluate(law, "mean_count(3)"), expected, 1e-9)


def test_a_cost_has_moments_but_no_count(build):
    cost = build("cost", variance=0, recurrent={"baseline": weibull(1, 1), "precision": 4})
    # T is exponential with mean 2, and given T the cost has mean T and variance T/4.
    assert_allclose(evaluate(cost, "lifetime_cost()"), 2)
    assert_allclose(evaluate(cost, "lifetime_variance()"), 4 + 2 / 4)
    assert_allclose(evaluate(cost, "cost_rate(1)"), 1 + 2 * np.exp(-0.5))
    with pytest.raises(theory.Unavailable, match="hazard: a cost"):
        evaluate(cost, "hazard(1, 0)")


def test_the_gap_clock_gives_only_what_is_exact(build):
    gap, calendar = (
        build(recurrent={"baseline": weibull(1, 2), "clock": c}) for c in ("gap", "calendar")
    )
    assert evaluate(gap, "hazard(1, 0) + rmst(2)") == evaluate(calendar, "hazard(1, 0) + rmst(2)")
    for text in ("hazard(1, 1)", "mean_count(1)", "mean_count_alive(1)"):
        with pytest.raises(theory.Unavailable, match="gap clock"):
            evaluate(gap, text)
    memoryless = build(recurrent={"baseline": {"family": "exponential", "rate": 1}, "clock": "gap"})
    assert_allclose(evaluate(memoryless, "hazard(1, 2)"), 2 / 3.5)


def test_arguments_broadcast_and_may_be_formulas(build):
    t, m = np.array([[1.0], [2.0]]), np.arange(3)
    assert_allclose(evaluate(build(), "hazard(2*t, m + 1)", t=t, m=m), (3 + m) / (4 + 6 * t))
    assert evaluate(build(), "alpha", t=t, m=m).shape == (2, 3)
    assert evaluate(build(), "rmst(t)", t=[]).shape == (0,)


def test_a_covariate_may_share_a_functions_name(build):
    law = build(recurrent={"baseline": weibull(1, 1), "effects": {"h": 1, "s": 1, "text": 1}})
    assert_allclose(evaluate(law, "h * h(1) * mean_count(1e9)", h=2, s=-1, text=-1), 2)


@pytest.mark.parametrize(
    ("text", "point", "message"),
    [
        ("survival(t)", {"t": [1, -1]}, "t = -1"),
        ("survival(t - 2)", {"t": 1}, "survival: t = -1"),
        ("survival(t)", {"t": np.nan}, "t = nan"),
        ("survival(t)", {"t": "1"}, "must be a number"),
        ("survival(t)", {}, "uses t"),
        ("hazard(1, m/2)", {"m": 1}, "m = 0.5"),
        ("hazard(t, m)", {"t": [1, 2], "m": [1, 2, 3]}, "broadcast"),
        ("alpha", {"varience": 1}, "unknown name"),
        ("alpha", {"variance": -1}, "variance = -1"),
        ("alpha", {"variance": 1, "frailty.variance": 1}, "give it once"),
        ("hazrd(1, 0)", {}, "did you mean 'hazard'"),
        ("K(1, -1, 0)", {}, "K: a = -1"),
    ],
)
def test_bad_arguments_are_named(build, text, point, message):
    with pytest.raises(InputError, match=message):
        evaluate(build(), text, **point)


def test_a_hazard_with_no_closed_integral_starts_at_zero(build):
    early = {"family": "loglogistic", "scale": 3, "shape": 0.5}
    late = {"family": "generalised_gamma", "mu": 0.7, "sigma": 0.7, "q": 0.3}
    sites = {
        "sites": 3,
        "promotion": {"family": "change_point", "cuts": [2], "pieces": [early, late]},
    }
    odds = {"ratio": {"family": "exponential", "rate": 0.2}}
    assert theory.evaluate(build("li-msite", recurrent=sites, terminal=odds), "survival(0)") == 1


@pytest.mark.parametrize("family", ["inverse_gaussian", "lognormal"])
@pytest.mark.parametrize("waves", [3, 6, 7])
def test_a_wave_in_the_tail_is_not_taken_for_divergence(build, family, waves):
    seasons = {"baseline": {"family": "custom", "rate": f"1 + sin({waves}*t)"}}
    marked = build("li", family, 0.25, recurrent=seasons, terminal={"ratio": 1})
    assert_allclose(evaluate(marked, "lifetime_pmf(1)"), 1 / 4, 1e-8)


def test_a_transformed_constant_rate_depends_on_its_clock(build):
    renewing = {"baseline": {"family": "exponential", "rate": 1.5}, "clock": "gap"}
    with pytest.raises(theory.Unavailable, match="gap clock"):
        evaluate(build("transformation", recurrent=renewing), "count_pmf(1, 1)")


def test_a_rate_of_zero_outweighs_an_infinite_mean(build):
    late = {"baseline": {"family": "piecewise", "cuts": [0.5], "rates": [0, 3]}}
    stable = {"family": "positive_stable", "tau": 0.2}
    marked = build("li", frailty=stable, recurrent=late, terminal={"ratio": 1})
    assert_allclose(evaluate(marked, "lifetime_pmf(1)"), 1 / 4, 1e-7)
