"""The numbers under the simulator: thinning bounds, cumulatives and inverses."""

import numpy as np
import pytest
from scipy import special

from recurra.model import CustomBaseline, InputError, Piecewise
from recurra.model.tabulation import Table
from recurra.sim.envelope import envelope

TIMES = np.geomspace(1e-30, 20, 20_001)


@pytest.mark.parametrize(
    "rate",
    [
        "t**-0.9 + 3*t**2",
        "(1 + cos(40*t)) / sqrt(t)",
        "sin(t)**2 / t",
        "0.1 + 100*exp(-1e8*(t - 3)**2)",
        "sqrt((t - 2)**2) + (t - 1)**4",
        "gamma(1 + t) * exp(-t**2)",
        "(1 + t)**-t + log(1 + t)",
        "1 / (1.01 + sin(t))",
    ],
)
def test_the_bound_is_never_below_the_rate(rate):
    bound = envelope(CustomBaseline(rate=rate).curve())
    times = np.concatenate([TIMES, np.linspace(2.999, 3.001, 2001), bound.edges[1:]])
    chance = bound.chance(times[times <= 20])
    assert bound.reach > 20 and chance.max() <= 1
    assert np.median(chance) > 0.5


def test_an_unbounded_rate_has_no_bound():
    with pytest.raises(InputError, match="no valid bound"):
        envelope(CustomBaseline(rate="log(1 + 1/t)").curve())


@pytest.mark.parametrize(
    ("baseline", "truth"),
    [
        (CustomBaseline(rate="1/(1 + t**2)"), np.arctan),
        (
            CustomBaseline(rate="exp(-t/9)/sqrt(t)"),
            lambda t: 3 * np.pi**0.5 * special.erf(t**0.5 / 3),
        ),
        (CustomBaseline(cumulative="2*t + sin(t)"), lambda t: 2 * t + np.sin(t)),
        (CustomBaseline(cumulative="log(1 + t)"), np.log1p),
        (CustomBaseline(cumulative="1 - exp(-t/9)"), lambda t: -np.expm1(-t / 9)),
        (Piecewise(cuts=(2,), rates=(3, 1)), lambda t: t + 2 * np.minimum(t, 2)),
    ],
)
def test_cumulative_and_inverse_keep_their_digits(baseline, truth):
    curve = baseline.curve()
    np.testing.assert_allclose(curve.cumulative(TIMES), truth(TIMES), rtol=1e-12)
    np.testing.assert_allclose(curve.inverse(truth(TIMES)), TIMES, rtol=1e-11)


@pytest.mark.parametrize(
    "baseline",
    [
        CustomBaseline(rate="1/(1 + t**2)"),
        CustomBaseline(cumulative="t / (1 + t)"),
        Piecewise(cuts=(1,), rates=(1, 0)),
    ],
)
def test_a_bounded_cumulative_never_reaches_a_higher_level(baseline):
    assert baseline.curve().inverse(2.0) == np.inf


def test_a_table_follows_a_rate_that_vanishes_fast_at_zero(example):
    """The lognormal rate is below 1e-300 at the first edges of the table."""
    varying = example(
        "li-msite",
        recurrent__promotion={"family": "lognormal", "meanlog": 0, "sdlog": 1},
        terminal__ratio={"family": "weibull", "rate": 0.3, "shape": 0.5},
    )
    hazard, times = varying.definition.death.baseline, np.array([0.1, 1, 3])
    assert hazard.inverse(hazard.cumulative(times)) == pytest.approx(times)


def test_a_table_that_ends_in_a_lull_is_not_taken_for_the_limit():
    def rate(t):
        return np.where(t < 4, 0.0, np.where(t < 5, np.nan, 1.0))

    assert Table.by_quadrature(rate, np.zeros_like, ()).total == np.inf
