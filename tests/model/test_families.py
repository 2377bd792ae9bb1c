"""`sim` and `theory` share these formulas, so each is held against scipy.stats."""

import numpy as np
import pytest
from scipy import integrate, stats

from recurra import model
from recurra.model.seeds import stream
from recurra.model.symbols import FRAILTY, compute

TIMES = np.array([1e-6, 0.3, 1.0, 2.5, 7.0])
S = np.log(1.7)
FRAILTIES = [
    (model.GammaFrailty(variance=0.7), stats.gamma(1 / 0.7, scale=0.7)),
    (model.LognormalFrailty(variance=0.7), stats.lognorm(S**0.5, scale=np.exp(-S / 2))),
    (model.InverseGaussianFrailty(variance=0.7), stats.invgauss(0.7, scale=1 / 0.7)),
]
DISTRIBUTIONS = [
    (model.Normal(mean=1, sd=2), stats.norm(1, 2)),
    (model.HalfNormal(sd=2), stats.halfnorm(0, 2)),
    (model.Lognormal(meanlog=0.2, sdlog=0.6), stats.lognorm(0.6, scale=np.exp(0.2))),
    (model.Gamma(shape=2, rate=3), stats.gamma(2, scale=1 / 3)),
    (model.ExponentialTime(rate=3), stats.expon(scale=1 / 3)),
    (model.Uniform(low=0, high=8), stats.uniform(0, 8)),
]


@pytest.mark.parametrize(
    ("baseline", "law"),
    [
        (model.Exponential(rate=2), stats.expon(scale=0.5)),
        (model.Weibull(rate=2, shape=0.7), stats.weibull_min(0.7, scale=2 ** (-1 / 0.7))),
        (model.CustomBaseline(cumulative="log(1 + t**b)", parameters={"b": 2}), stats.fisk(2)),
        (model.CustomBaseline(rate="0.3*exp(t)"), stats.gompertz(0.3)),
        (model.CustomBaseline(cumulative="t - log(1 + t)"), stats.gamma(2)),
    ],
)
def test_baselines_are_the_cumulative_hazards_of_scipy_laws(baseline, law):
    curve, times = baseline.curve(), TIMES[1:]
    np.testing.assert_allclose(curve.cumulative(times), -law.logsf(times), rtol=1e-10)
    np.testing.assert_allclose(curve.rate(times), law.pdf(times) / law.sf(times), rtol=1e-10)
    np.testing.assert_allclose(curve.inverse(-law.logsf(times)), times, rtol=1e-10)


def test_piecewise_baseline_by_hand():
    curve = model.Piecewise(cuts=(1, 2), rates=(1, 0, 3)).curve()
    np.testing.assert_array_equal(curve.rate([0.5, 1, 1.5, 2, 3]), [1, 1, 0, 0, 3])
    np.testing.assert_allclose(curve.cumulative([0.5, 1.5, 3]), [0.5, 1, 4])
    np.testing.assert_allclose(curve.inverse([0.5, 1, 4]), [0.5, 1, 3])


def test_a_rate_with_no_closed_form_is_integrated_numerically():
    curve = model.CustomBaseline(rate="exp(sin(t))").curve()
    expected = [integrate.quad(lambda s: np.exp(np.sin(s)), 0, t)[0] for t in TIMES]
    assert curve.cumulative_formula is None
    np.testing.assert_allclose(curve.cumulative(TIMES), expected, rtol=1e-10)


def test_a_bounded_baseline_never_reaches_a_level_above_its_limit():
    curve = model.CustomBaseline(cumulative="2*(1 - exp(-t**0.5))").curve()
    np.testing.assert_allclose(curve.inverse([1, 3]), [np.log(2) ** 2, np.inf])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cumulative": "1 + t"}, "must be 0 at t = 0"),
        ({"rate": "t**b", "parameters": {"b": -2}}, "must be 0 at t = 0"),
        ({"rate": "sin(t)"}, "negative at t = 3.1"),
        ({"rate": "a*t"}, "unknown name 'a'"),
        ({}, "give one of"),
    ],
)
def test_a_formula_that_is_no_baseline_is_refused(given, message):
    with pytest.raises(model.InputError, match=message):
        model.CustomBaseline(**given)


@pytest.mark.parametrize(("frailty", "law"), FRAILTIES)
def test_frailty_densities_and_draws_match_scipy(frailty, law):
    assert law.stats() == pytest.approx((1, 0.7))
    density = compute(frailty.symbolic().pdf(FRAILTY), {"variance": 0.7, "w": TIMES})
    np.testing.assert_allclose(density, law.pdf(TIMES), rtol=1e-11)
    assert stats.kstest(frailty.draw(stream(1), 100_000), law.cdf).pvalue > 1e-6


def test_a_custom_density_must_have_mass_one():
    assert not model.CustomFrailty(density="2*w*exp(-w**2)").degenerate
    with pytest.raises(model.InputError, match=r"not to 0\.5"):
        model.CustomFrailty(density="w*exp(-w**2)")


@pytest.mark.parametrize(("distribution", "law"), DISTRIBUTIONS)
def test_distributions_match_scipy(distribution, law):
    log_pdf = compute(distribution.log_pdf(FRAILTY), {"w": TIMES})
    np.testing.assert_allclose(log_pdf, law.logpdf(TIMES), rtol=1e-12)
    assert distribution.moments == pytest.approx((law.mean(), law.std()))
    assert stats.kstest(distribution.draw(stream(1), 100_000), law.cdf).pvalue > 1e-6
