"""Models whose count has no Poisson law given one frailty: model1, car and hs-msite."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, stats

from recurra import theory
from recurra.theory import evaluate

DEATH_RATE = "terminal.baseline.rate"


def model1(build, effect, shape=1, **tables):
    baseline = {"family": "weibull", "rate": 0.5, "shape": shape}
    return build("model1", terminal={"baseline": baseline, "count_effect": effect}, **tables)


@pytest.mark.parametrize(("alpha", "effect"), [(1, 0.2), (-1, -0.3)])
def test_model1_matches_the_matrix_exponential(build, alpha, effect):
    def integrand(w):
        hazards = 0.5 * w**alpha * np.exp(effect * np.arange(45))
        alive = linalg.expm(1.5 * (np.diag(-w - hazards) + w * np.eye(45, k=-1)))[:, 0]
        return np.array([alive.sum(), alive[3], alive[3] * hazards[3]]) * 4 * w * np.exp(-2 * w)

    survival, three, dying = integrate.quad_vec(integrand, 0, 20, epsrel=1e-10)[0]
    law = model1(build, effect, alpha=alpha)
    assert_allclose(evaluate(law, "survival(1.5)"), survival, 1e-8)
    assert_allclose(evaluate(law, "hazard(1.5, 3)"), dying / three, 1e-8)


@pytest.mark.parametrize(
    "text", ["hazard(t, 30)", "count_pmf_at_death(t, 2)", "count_variance(t)", "mean_count(t)"]
)
def test_model1_without_its_effect_is_the_gmpp(build, text):
    pieces = {"baseline": {"family": "piecewise", "cuts": [0.5, 1], "rates": [0, 1, 0.3]}}
    tables = {"alpha": 1.3, "recurrent": pieces, "family": "lognormal"}
    joint = build(terminal={"baseline": {"family": "weibull", "rate": 0.5, "shape": 0.7}}, **tables)
    t = [0.7, 1, 3]
    assert_allclose(
        evaluate(model1(build, 0, 0.7, **tables), text, t=t), evaluate(joint, text, t=t), 1e-8
    )


def test_model1_over_a_lifetime(build):
    text = "lifetime_count() + lifetime_pmf(2)"
    assert_allclose(evaluate(model1(build, 0), text, alpha=1.3), evaluate(build(), text, alpha=1.3))
    protective = model1(build, -0.3)
    assert evaluate(protective, "lifetime_count()") == np.inf
    expected = np.prod(1 / (1 + 0.5 * np.exp(-0.3 * np.arange(200))))
    assert_allclose(evaluate(protective, "never_dies()"), expected)
    with pytest.raises(theory.Unavailable, match="proportional baselines"):
        evaluate(model1(build, 0.2, shape=2), "lifetime_count()")


def test_car_counts_are_negative_binomial_when_death_ignores_them(build):
    car, m = build("car", alpha=0), np.arange(60)
    law = stats.nbinom(2, np.exp(-1))
    assert_allclose(evaluate(car, "count_pmf(2, m)", m=m), law.pmf(m), 1e-8)
    assert_allclose(evaluate(car, "count_variance_alive(2)"), law.var(), 1e-8)
    assert_allclose(evaluate(car, "survival(t)", t=[0, 2]), [1, np.exp(-1)], 1e-8)


def test_car_lifetimes_are_infinite_where_the_tail_says(build):
    car = build("car")
    point = {"alpha": [1, 0, 0, -0.001], DEATH_RATE: [0.5, 0.55, 0.5, 1.5]}
    assert_allclose(evaluate(car, "lifetime_count()", **point), [2, 20, np.inf, np.inf], 1e-7)
    assert_allclose(evaluate(car, "mean_lifetime()", alpha=[0, -1]), [2, np.inf], 1e-7)
    assert_allclose(evaluate(car, "never_dies()", alpha=[0, -1]), [0, 0.3136], atol=1e-4)
    total = evaluate(car, "mean_count(12)", alpha=1.5)
    assert_allclose(evaluate(car, "lifetime_count()", alpha=1.5), total, 1e-6)


def test_values_from_doubles_do_not_pass_as_precise(build):
    with pytest.raises(theory.Unavailable, match="7 digits"):
        theory.precise(build("car"), "survival(1)")
    with pytest.raises(theory.Unavailable, match="no formula"):
        theory.derive(build("car"), "survival(t)")
    value, error = theory.precise_with_error(build("car", alpha=0), "survival(2)")
    assert abs(value - np.exp(-1)) < error < 1e-6


def serial(build, family, rho):
    promotion = {"family": "piecewise", "cuts": [1], "rates": [1, 0.5]}
    sites = {"sites": 5, "promotion": promotion}
    return build("hs-msite", family, 1, correlation=rho, recurrent=sites, terminal=None)


@pytest.mark.parametrize("rho", [0, 0.6, 1])
def test_serial_gamma_matches_its_determinant(build, rho):
    linked = np.array([[1, rho**0.5], [rho**0.5, 1]])
    once, twice = (1 / np.linalg.det(np.eye(2) + k * linked * [1, 0.5]) for k in (1, 2))
    law = serial(build, "gamma", rho)
    assert_allclose(evaluate(law, "mean_count(2)"), 5 * (1 - once))
    assert_allclose(evaluate(law, "count_variance(2)"), 5 * (1 - once) + 25 * (twice - once**2))


@pytest.mark.parametrize("rho", [0, 0.95, 1])
def test_serial_lognormal_matches_a_product_rule(build, rho):
    z, weights = np.polynomial.hermite_e.hermegauss(100)
    first, second = z[:, None], rho * z[:, None] + np.sqrt(1 - rho**2) * z
    load = sum(
        r * np.exp(np.log(2) ** 0.5 * x - np.log(2) / 2) for r, x in ((1, first), (0.5, second))
    )
    waiting = weights @ np.exp(-load) @ weights / (2 * np.pi)
    assert_allclose(
        evaluate(serial(build, "lognormal", rho), "mean_count(2)"), 5 * (1 - waiting), 1e-10
    )


def test_car_lifetime_where_both_rates_grow_alike(build):
    car, n = build("car", alpha=1), np.arange(2000)
    events, death = car.recurrent.baseline.rate, car.terminal.baseline.rate
    waits = 1 / ((1 + n * car.frailty.variance) * (events + death))
    assert_allclose(evaluate(car, "mean_lifetime()"), (events / (events + death)) ** n @ waits)


def test_sites_that_share_no_frailty_are_counted_up_to_death(build):
    promotion = {"family": "piecewise", "cuts": [1], "rates": [2, 2]}
    sites = {"sites": 3, "promotion": promotion}
    serial = build("hs-msite", variance=0, correlation=0.5, recurrent=sites)
    assert_allclose(evaluate(serial, "lifetime_count_dead()"), 3 * 2 / (2 + 0.5))


@pytest.mark.parametrize("text", ["mean_count(1)", "cost_rate(1)", "lifetime_count_dead()"])
def test_a_survival_model_counts_nothing(build, text):
    assert evaluate(build("survival", alpha=None, recurrent=None), text) == 0
