import json

import mpmath
import numpy as np
import pytest
from scipy import special

from recurra import model, theory
from recurra.model.symbols import FRAILTY, compute
from recurra.theory.kernel import log_integrals, log_kernel, standard_form

FAMILIES = ["gamma", "lognormal", "inverse_gaussian"]


def form_of(family, **table):
    frailty = model.Frailty.from_mapping({"family": family} | (table or {"variance": 1}))
    return standard_form(frailty.symbolic().pdf(FRAILTY))


def test_matches_the_30_digit_reference(shared):
    for row in json.loads((shared / "reference/kernel.json").read_text()):
        powers = row["m"] + np.array([0, row["alpha"], 1])
        logs = log_kernel(form_of(row["frailty"]), row, powers, row["mu"], row["H"], row["alpha"])
        ratios = np.log([row["hazard_ratio"], row["intensity_ratio"]])
        assert logs[0] == pytest.approx(row["log_kernel"], abs=1e-11, rel=0), row
        np.testing.assert_allclose(logs[1:] - logs[0], ratios, atol=1e-11, rtol=0)


def test_matches_the_gamma_integral_at_alpha_one():
    rng = np.random.default_rng(1)
    variance, mu, H = np.exp(rng.uniform([-7, -14, -14], [3, 7, 7], (2000, 3))).T
    m, eta = rng.integers(0, 500, 2000) // rng.integers(1, 200, 2000), 1 / variance
    exact = special.gammaln(m + eta) - special.gammaln(eta) - m * np.log(eta + mu + H)
    exact -= eta * np.log1p((mu + H) / eta)
    found = log_kernel(form_of("gamma"), {"variance": variance}, m, mu, H, 1)
    np.testing.assert_allclose(found, exact, atol=2e-11, rtol=0)


def test_a_mode_too_far_left_for_exp_still_meets_the_wall_on_the_right():
    # The mode is near u = -800 and the integrand is wider than that.
    alpha, H, eta = 1e-4, 541.6, mpmath.mpf(1) / 20

    def integrand(u):
        return mpmath.exp(eta * u - eta * mpmath.exp(u) - H * mpmath.expm1(alpha * u))

    cuts = [*range(-8000, 0, 250), -60, -15, -4, 0, 2, 4, 6, 9]
    exact = mpmath.log(mpmath.quad(integrand, cuts) * eta**eta / mpmath.gamma(eta)) - H
    found = log_kernel(form_of("gamma"), {"variance": 20}, 0, 0, H, alpha)
    assert found == pytest.approx(float(exact), abs=1e-11, rel=0)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variance", [0, 1e-300, 1e-20, 1e-12])
def test_no_frailty_is_the_limit_of_small_variance(family, variance):
    found = log_kernel(form_of(family), {"variance": variance}, 2, 0.5, 1, [-2, 0, 3])
    np.testing.assert_allclose(found, -1.5, atol=1e-10)


def test_a_divergent_moment_is_infinite():
    found = log_kernel(form_of("gamma"), {"variance": 0.5}, [-1, -2, -2], 0, [0, 0, 1], -2)
    assert found[0] == pytest.approx(np.log(2))
    assert found[1] == np.inf
    assert np.isfinite(found[2])


def test_only_densities_of_the_standard_form_are_recognised():
    assert form_of("custom", density="2*w*exp(-w**2)") is None
    assert tuple(form_of("custom", density="exp(-1/w)/w**3")) == (-1, 0, 1, 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_coarser_rule_keeps_its_stated_error_when_unlike_subjects_share_nodes(family):
    rng = np.random.default_rng(2)
    values = {"variance": np.exp(rng.uniform(-7, 3, 60))}
    laws = np.stack(np.broadcast_arrays(*(compute(x, values) for x in form_of(family))), axis=1)
    alphas, shape = rng.uniform(-3, 5, 60), (60, 40)
    power = rng.geometric(0.1, shape) - 1 + alphas[:, None] * (rng.random(shape) < 0.4)
    subjects = power, *rng.uniform(-14, 7, (2, *shape))
    coarse, fine = (log_integrals(laws, alphas, *subjects, depth) for depth in (20, 80))
    np.testing.assert_allclose(coarse, fine, atol=3e-8, rtol=0)


def test_derivatives_match_differences():
    point = np.array([0.3, -0.5, 2.0, 1.3, 1.5, 0.4, 0.7])  # log mu, log H, p, alpha, b, c, d
    points = np.vstack([point, point + 1e-5 * np.eye(7), point - 1e-5 * np.eye(7)])
    laws = np.column_stack([np.zeros(15), points[:, 4:]])
    subjects = points[:, 2:3], points[:, :1], points[:, 1:2]
    out = log_integrals(laws, points[:, 3], *subjects, derivatives=True)[..., 0]
    np.testing.assert_allclose(out[1:, 0], (out[0, 1:8] - out[0, 8:]) / 2e-5, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("alpha", [-1, 1.3])
def test_an_extreme_subject_leaves_its_neighbours_alone(family, alpha):
    form, values, mu = form_of(family), {"variance": 0.5}, np.array([0.5, 1e80, 2, 1e12])
    together = log_kernel(form, values, 1, mu, 0.3, alpha)
    alone = [log_kernel(form, values, 1, x, 0.3, alpha) for x in mu]
    np.testing.assert_allclose(together, alone, rtol=1e-13, equal_nan=False)


def test_a_peak_narrower_than_rounding_has_its_height():
    # Against exp(-mu w - H / w), whose top is at -2 sqrt(mu H), the law hardly counts.
    found = log_kernel(form_of("lognormal"), {"variance": 0.5}, 1, 1e80, 4, -1)
    assert found == pytest.approx(-4e40, rel=1e-12)


def sharp_wall(variance, log_h, alpha):
    """log E[exp(-H W^alpha)] for a gamma frailty, to a relative error of about 1 / alpha^2."""
    wall = np.exp(-(log_h + np.euler_gamma) / alpha)
    below = special.gammainc(1 / variance, wall / variance)
    return np.log(below if alpha > 0 else 1 - below)


def test_a_wide_subject_keeps_its_tail_beside_a_very_narrow_one():
    form, values, alpha = form_of("gamma"), {"variance": 0.01}, 5e4
    found = log_kernel(form, values, [0, alpha], 0, np.exp([40.0, -300.0]), alpha)
    assert found[0] == pytest.approx(sharp_wall(0.01, 40, alpha), abs=1e-6)


@pytest.mark.parametrize("alpha", [2000, -2000])
@pytest.mark.parametrize("shape", [550, 1000])
@pytest.mark.parametrize("t", [0.3, 3])
def test_a_hazard_beyond_the_range_of_exp_still_counts(gmpp, alpha, shape, t):
    steep = gmpp.with_values({"alpha": alpha, "terminal.baseline.shape": shape})
    expected = sharp_wall(0.5, np.log(0.15) + shape * np.log(t), alpha)
    found = theory.evaluate(steep, "survival(t)", t=t)
    assert np.log(found) == pytest.approx(expected, abs=1e-5)
