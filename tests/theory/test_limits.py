import math
import tomllib

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from recurra import fit, model, sim, theory

Z = stats.norm.isf(1e-6 / 2)
ARMS = {"x": {"family": "bernoulli", "p": 0.3}}


@pytest.fixture(scope="module")
def heart_failure(examples):
    return model.load(tomllib.loads((examples / "heart-failure.toml").read_text())["model"])


def test_the_heart_failure_figures(heart_failure):
    control = [
        theory.evaluate(heart_failure, f"{x}(3)") for x in ("survival", "mean_count", "rmst")
    ]
    assert np.round(control, 4).tolist() == [0.6897, 1.0345, 2.4771]
    assert theory.estimand(heart_failure, "mean-count-ratio") == pytest.approx(
        math.log(1.45 / 1.675)
    )
    assert theory.estimand(heart_failure, "difference(survival(t))", tau=1) == pytest.approx(
        1 / 1.225 - 1 / 1.15
    )

    def score(t, ratio):
        """With unit exponential frailty, S = 1/(1 + ht) and events come at the rate S**2 / 2."""
        s0, s1 = 1 / (1 + 0.15 * t), 1 / (1 + 0.225 * t)
        return s1**2 - (s0**2 + s1**2) * ratio * s1 / (s0 + ratio * s1)

    ratio = optimize.brentq(lambda x: integrate.quad(score, 0, 3, args=(x,))[0], 0.5, 2)
    assert theory.limit(heart_failure, "lwyy") == pytest.approx(math.log(ratio), abs=1e-8)


@pytest.mark.parametrize(
    "design",
    [
        {"dropout": {"family": "uniform", "low": 0.2, "high": 4}, "horizon": 3},
        {"dropout": {"family": "gamma", "shape": 0.8, "rate": 0.8}},
    ],
)
def test_limits_against_one_huge_trial(heart_failure, design):
    terminal = {"baseline": {"family": "weibull", "rate": 0.4, "shape": 0.7}}
    made = heart_failure.replace(
        terminal=terminal | {"effects": {"x": 1.2, "z": 0.5}},
        design=design | {"covariates": ARMS | {"z": {"family": "bernoulli", "p": 0.6}}},
    )
    table = sim.simulate(made, 150_000)
    fits = {
        "cox-first-event": fit.cox(table, "x", outcome="first_event", robust=True),
        "cox-death": fit.cox(table, "x", robust=True),
        "lwyy": fit.cox(table, "x", outcome="event", robust=True),
        "ghosh-lin": fit.ghosh_lin(table, "x"),
        "negative-binomial": fit.negative_binomial(table, "x", robust=True),
    }
    for name, found in fits.items():
        assert abs(found.estimates[0] - theory.limit(made, name)) < Z * found.se[0], name


def test_the_rate_had_nobody_died(examples):
    """Under (2.17) the count is a birth process, with mean (exp(variance * mu) - 1) / variance."""
    car = model.load(examples / "car.toml")
    means = theory.evaluate(car, "exp(variance * mu(2)) - 1", x=[0, 1])
    found = theory.estimand(car, "marginal-rate-ratio", tau=2)
    assert found == pytest.approx(math.log(means[1] / means[0]), abs=1e-6)


def test_a_mean_over_a_covariate_is_exact_or_refused(heart_failure):
    def with_z(law):
        recurrent = heart_failure.recurrent.to_mapping() | {"effects": {"x": 0.5, "z": 0.4}}
        return heart_failure.replace(recurrent=recurrent, design={"covariates": ARMS | {"z": law}})

    normal = with_z({"family": "normal", "mean": 1, "sd": 2})
    expected = 0.5 * math.expm1(0.5) * math.exp(0.4 + 0.32)
    assert theory.estimand(normal, "difference(mu(1))") == pytest.approx(expected)
    with pytest.raises(theory.Unavailable):
        theory.estimand(
            with_z({"family": "lognormal", "meanlog": 0, "sdlog": 1}), "difference(mu(1))"
        )


def test_what_a_design_or_a_regression_does_not_define_is_refused(heart_failure, build):
    stopped = heart_failure.replace(design={"covariates": ARMS, "failures": 100})
    with pytest.raises(theory.Unavailable, match="failures"):
        theory.limit(stopped, "lwyy")
    terminal = heart_failure.terminal.to_mapping() | {"regression": "accelerated"}
    stretched = build("survival", alpha=None, recurrent=None, terminal=terminal)
    with pytest.raises(theory.Unavailable, match="ratios of times"):
        theory.estimand(stretched, "death-hazard-ratio")
