"""Stable, power variance and two-point laws: samplers, theory and likelihood against each other."""

import numpy as np
import pytest
from scipy import stats

from recurra import fit, model, sim, theory
from recurra.fit.objective import LogLikelihood
from recurra.fit.problem import Problem
from recurra.model.seeds import stream

Z = stats.norm.isf(1e-6 / 2 / 10)
"""A false alarm in a million, over at most ten comparisons."""
STABLE = {"family": "positive_stable", "tau": 0.3}
POISSON = {"family": "compound_poisson", "variance": 0.8, "power": 1.4}
TEMPERED = {"family": "power_variance", "variance": 0.8, "power": 4}
POINTS = {"family": "two_point", "share": 0.3, "log_ratio": 1.5}
LAWS = pytest.mark.parametrize(
    "law", [STABLE, POISSON, TEMPERED, POINTS], ids=lambda x: x["family"]
)
EVENTS = {"baseline": {"family": "weibull", "rate": 1.5, "shape": 0.9}}
DEATH = {"baseline": {"family": "weibull", "rate": 0.4, "shape": 1.2}}


def joint(law, kind="gmpp", **changes):
    tables = {"alpha": 1, "recurrent": EVENTS, "terminal": DEATH, "design": {"horizon": 2}}
    return model.load({"kind": kind, "frailty": law} | tables | changes)


def power(variance, power):
    return {"family": "power_variance", "variance": variance, "power": power}


def assert_mean(values, expected):
    error = values.std(axis=-1) / np.sqrt(values.shape[-1])
    assert np.all(np.abs(values.mean(axis=-1) - expected) < Z * error)


@pytest.mark.parametrize(
    "law",
    [STABLE, STABLE | {"tau": 0.9}, POINTS]
    + [power(v, p) for v in (1e-6, 0.5, 20) for p in (1.1, 2 - 1e-9, 2, 2 + 1e-9, 2.2, 5, 200)],
)
def test_draws_have_the_laplace_transform(law):
    of, u = joint(law), np.array([0.1, 1, 4])
    drawn = of.frailty.draw(stream(1), 100_000)
    assert_mean(np.exp(-u[:, None] * drawn), theory.evaluate(of, "psi(t)", t=u))


@pytest.mark.parametrize(
    ("law", "known"),
    [(power(v, 3), stats.invgauss(v, scale=1 / v)) for v in (1e-12, 0.05, 0.6, 5)]
    + [
        (STABLE | {"tau": 0.5}, stats.levy(scale=0.5)),
        (power(2, 2 + 1e-8), stats.gamma(0.5, 0, 2)),
    ],
)
def test_draws_match_scipy_where_it_has_the_law(law, known):
    assert stats.kstest(joint(law).frailty.draw(stream(2), 100_000), known.cdf).pvalue > 1e-6


@pytest.mark.parametrize(("family", "p"), [("gamma", 2), ("inverse_gaussian", 3)])
def test_power_variance_holds_two_densities_up_to_large_counts(family, p):
    point = {"t": [[0.01], [50]], "m": [0, 1, 7, 1500], "variance": 0.7}
    plain = joint({"family": family, "variance": 1})
    for text in ("hazard(t, m)", "log(count_pmf(t, m))"):
        expected = theory.evaluate(plain, text, **point)
        np.testing.assert_allclose(
            theory.evaluate(joint(power(1, p)), text, **point), expected, 1e-8
        )


@LAWS
def test_three_routes_and_the_paths_agree(law):
    of = joint(law)
    for text in ("hazard(1.5, 3)", "marginal_hazard(1.5)"):
        value = theory.evaluate(of, text)
        assert float(theory.derive(of, text)) == pytest.approx(value, 1e-11)
        assert float(theory.precise(of, text, digits=15)) == pytest.approx(value, 1e-11)
    table = sim.simulate(of, 50_000)
    assert_mean(table.counts, theory.evaluate(of, "mean_count(2)"))
    assert_mean(
        ~table.died & (table.counts == 2), theory.evaluate(of, "survival(2)*count_pmf(2, 2)")
    )
    assert theory.derivation(of, "survival(t)", alpha=1)


def test_what_is_infinite_or_degenerate():
    assert theory.evaluate(joint(STABLE), "variance") == np.inf
    assert theory.evaluate(joint(POISSON), "never_dies()") == pytest.approx(np.exp(-1 / 0.48))
    assert theory.evaluate(joint(POISSON), "mean_lifetime()") == np.inf
    for law in (STABLE | {"tau": 0}, power(0, 1.5), POINTS | {"log_ratio": 0}):
        assert theory.evaluate(joint(law), "hazard(1, 3)") == pytest.approx(0.48)
        np.testing.assert_allclose(joint(law).frailty.draw(stream(1), 5), 1)


@pytest.mark.parametrize("kind", ["gmpp", "model1", "accelerated"])
def test_two_points_serve_any_kind_and_alpha(kind):
    of = joint(
        POINTS, kind, alpha=-0.7, terminal=DEATH | {"count_effect": 0.2} if "1" in kind else DEATH
    )
    assert_mean(sim.simulate(of, 50_000).counts, theory.evaluate(of, "mean_count(2)"))


def test_a_law_is_refused_by_name():
    table = sim.simulate(joint(STABLE, alpha=0.9), 50)
    for call in (theory.evaluate, theory.derive, theory.precise):
        for of in (joint(STABLE, alpha=0.5), joint(STABLE, "accelerated")):
            with pytest.raises(theory.Unavailable, match="positive_stable"):
                call(of, "hazard(1, 1)")
    with pytest.raises(ValueError, match=r"positive_stable.*alpha fixed"):
        fit.ml(table, joint(STABLE))
    with pytest.raises(ValueError, match=r"compound_poisson.*negative alpha"):
        joint(POISSON, alpha=-1)


@LAWS
def test_fits_recover_the_law_and_its_frailties(law):
    of = joint(law)
    table = sim.simulate(of, 3000, seed=3, latent=True)
    result = fit.ml(table, of, fixed={"alpha": 1})
    assert np.all(np.abs(result.estimates - [of.values[x] for x in result.names]) < Z * result.se)
    # A draw given the history has the same joint law with that history as the true frailty.
    truth = {name: np.array([value]) for name, value in of.values.items()}
    drawn = result.objective.likelihood.draw_frailties(truth, np.arange(3000), stream(1))[0]
    gap = np.exp(-drawn) - np.exp(-table.latent.frailty.to_numpy())
    assert_mean(gap * [gap * 0 + 1, table.counts == 0, table.counts > 2], 0)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("law", [STABLE, TEMPERED], ids=lambda x: x["family"])
def test_gradients_match_differences(law, alpha):
    table = sim.simulate(joint(TEMPERED), 40)
    objective = LogLikelihood(Problem.build(table, joint(law), fixed={"alpha": alpha}))
    for z in (start := objective.coordinates.start(), start + 0.4, start - 0.7):
        steps = 1e-5 * np.eye(len(z))
        slope = (objective(z + steps) - objective(z - steps)) / 2e-5
        np.testing.assert_allclose(objective.with_gradient(z[None])[1][0], slope, 1e-6, 1e-6)
