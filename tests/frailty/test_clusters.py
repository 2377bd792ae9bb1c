"""Shared and correlated frailty: the joint law, the likelihood, and fits against R."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from recurra import events, fit, model, sim, theory
from recurra.fit.likelihood import Likelihood
from recurra.fit.objective import LogLikelihood
from recurra.fit.problem import Problem
from recurra.model.seeds import stream
from recurra.verify.ledger.review.s3_5_correlated import _LAWS, _at_equal_tau

Z = stats.norm.isf(1e-6 / 2 / 10)
"""A false alarm in a million, over at most ten comparisons."""
GAMMA = {"family": "gamma", "variance": 2}
DEATH = {"baseline": {"family": "weibull", "rate": 0.5, "shape": 1.3}, "effects": {"x": 0.7}}
DESIGN = {"covariates": {"x": {"family": "normal", "mean": 0, "sd": 1}}, "horizon": 3}
CASES = {
    "gamma": {"kind": "shared", "frailty": GAMMA},
    "stable": {"kind": "shared", "frailty": {"family": "positive_stable", "tau": 0.4}},
    "poisson": {
        "kind": "shared",
        "frailty": {"family": "compound_poisson", "variance": 1.5, "power": 1.5},
    },
    "points": {"kind": "shared", "frailty": {"family": "two_point", "share": 0.4, "log_ratio": 2}},
    "correlated": {"kind": "correlated", "frailty": GAMMA, "correlation": 0.6},
}


def pairs(case, **changes):
    return model.load(CASES[case] | {"terminal": DEATH} | changes)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < Z * values.std() / len(values) ** 0.5


@pytest.mark.parametrize("case", CASES)
def test_pairs_follow_their_joint_law(case):
    of = pairs(case, design={"horizon": 1})
    first, second = sim.simulate(of, 120_000, latent=True).latent.death_time.values.reshape(-1, 2).T
    assert_mean((first > 0.5) & (second > 2), theory.evaluate(of, "joint_survival(0.5, 2)"))
    order = [1.0 * (x[::2] > x[1::2]) - (x[::2] < x[1::2]) for x in (first, second)]
    assert_mean(order[0] * order[1], theory.evaluate(of, "kendall_tau()"))

    step = 1e-4 * np.array([-1, 1])
    near = theory.evaluate(
        of, "joint_survival(t, m*2e-4 + 1.9999)", t=0.5 + step[:, None], m=[0, 1]
    )
    (a, b), (c, d) = near
    ratio = near.mean() * (a - b - c + d) * 4 / ((a + b - c - d) * (a - b + c - d))
    assert theory.evaluate(of, "cross_ratio(0.5, 2)") == pytest.approx(ratio, 1e-5)


def test_tau_and_cross_ratio_in_closed_form():
    v = np.array([0, 1e-4, 0.5, 20])
    for of, more in [(pairs("gamma"), {}), (pairs("correlated"), {"correlation": 1})]:
        tau = theory.evaluate(of, "kendall_tau()", variance=v, **more)
        np.testing.assert_allclose(tau, v / (v + 2), 1e-7, 1e-10)
    # For variance 1 and correlation 1/2 the double integral is a zeta value.
    half = theory.evaluate(pairs("correlated"), "kendall_tau()", variance=1, correlation=0.5)
    assert half == pytest.approx(np.pi**2 / 6 - 1.5, 1e-9)
    assert theory.evaluate(pairs("stable"), "kendall_tau()") == pytest.approx(0.4, 1e-9)
    assert float(theory.precise(pairs("gamma"), "kendall_tau()", digits=10)) == pytest.approx(0.5)
    assert theory.prove(pairs("gamma"), "cross_ratio(2*t, t) == 1 + variance")
    with pytest.raises(theory.Unavailable, match="needs clusters"):
        theory.evaluate(pairs("gamma", kind="survival"), "kendall_tau()")


def test_clusters_stay_whole_across_blocks():
    table = sim.simulate(pairs("gamma", cluster_size=7, design=DESIGN), 40_000, latent=True)
    frailties = table.latent.frailty.groupby(table.cluster)
    assert (frailties.nunique() == 1).all() and set(frailties.size()) == {7, 2}


SMALL = pd.DataFrame(
    {"cluster": list("abcab"), "start": [0, 0.5, 0, 0.3, 0], "stop": [1, 2, 1.5, 0.7, 3]}
    | {"death": [1, 1, 1, 1, 0], "x": [0, 1, 0.5, -1, 0]}
)


def test_shared_likelihood_against_quadrature():
    def chance(rows, end, died):
        risk = 0.5 * np.exp(0.7 * rows.x.values)
        hazard, total = risk * 1.3 * rows.stop.values**0.3, risk @ end.values**1.3
        given = lambda w: np.prod((w * hazard) ** died) * np.exp(-w * total)  # noqa: E731
        return integrate.quad(lambda w: given(w) * stats.gamma.pdf(w, 2, scale=0.5), 0, np.inf)[0]

    expected = [
        np.log(chance(rows, rows.stop, rows.death.values) / chance(rows, rows.start, 0))
        for _, rows in SMALL.groupby("cluster")
    ]
    for of in (pairs("gamma"), pairs("correlated", correlation=1)):
        values = {k: np.array([v]) for k, v in (of.values | {"frailty.variance": 0.5}).items()}
        likelihood = Likelihood(Problem.build(events.read(SMALL), of))
        np.testing.assert_allclose(likelihood.pointwise(values)[0], expected, 1e-6)
        assert likelihood(values)[0] == pytest.approx(sum(expected))


@pytest.mark.parametrize("case", CASES)
def test_gradients_with_late_entry(case):
    objective = LogLikelihood(Problem.build(events.read(SMALL), pairs(case)))
    z = objective.coordinates.start() + 0.3
    steps = 1e-5 * np.eye(len(z))
    slope = (objective(z + steps) - objective(z - steps)) / 2e-5
    np.testing.assert_allclose(objective.with_gradient(z[None])[1][0], slope, 1e-5, 1e-7)


@pytest.mark.parametrize("case", CASES)
def test_fits_recover_the_model_and_the_frailties(case):
    of = pairs(case, design=DESIGN)
    table = sim.simulate(of, 6000, latent=True)
    result = fit.ml(table, of, robust=True)
    assert np.all(np.abs(result.estimates - [of.values[x] for x in result.names]) < Z * result.se)
    truth = {name: np.array([value]) for name, value in of.values.items()}
    drawn = result.objective.likelihood.draw_frailties(truth, np.arange(6000), stream(1))[0]
    drawn, real = (np.exp(-w).reshape(-1, 2) for w in (drawn, table.latent.frailty.values))
    assert_mean(drawn.prod(axis=1) - real.prod(axis=1), 0)
    assert_mean((drawn - real)[:, 0] * table.died[1::2], 0)


@pytest.mark.parametrize("case", ["stable", "correlated"])
def test_the_posterior_is_near_the_maximum(case):
    table = sim.simulate(of := pairs(case, design=DESIGN), 1500)
    best, posterior = fit.ml(table, of), fit.bayes(table, of, draws=500)
    assert np.all(np.abs(posterior.summary().estimate - best.estimates) < best.se)
    assert posterior.frailties(["1", "2"]).shape == (2, 500, 2)
    for by_subject in (posterior.loo, posterior.influence, best.influence):
        with pytest.raises(ValueError, match="no likelihood apart"):
            by_subject()


def test_data_that_do_not_suit_are_refused():
    with pytest.raises(ValueError, match="needs clusters"):
        fit.ml(events.read(SMALL.drop(columns="cluster")), "shared")
    with pytest.raises(ValueError, match="for pairs, but cluster a"):
        fit.ml(events.read(SMALL.assign(cluster="a")), "correlated")
    with pytest.raises(ValueError, match="entry at time 0"):
        fit.cox_frailty(events.read(SMALL))
    with pytest.raises(ValueError, match=r"frailty\.family"):
        pairs("correlated", frailty=CASES["stable"]["frailty"])


def test_with_no_frailty_the_profile_is_the_partial_likelihood():
    frame = sim.simulate(pairs("gamma", design=DESIGN), 300).to_frame()
    table = events.read(frame.assign(time=np.ceil(frame.time * 5)))
    for ties in ("efron", "breslow"):
        plain = fit.cox(table, "x", ties=ties)
        held = fit.cox_frailty(table, "x", ties=ties).fixing({"frailty.variance": 0})
        assert held.loglik == pytest.approx(plain.loglik, abs=1e-8)
        np.testing.assert_allclose(held.summary().iloc[:, :2], plain.summary().iloc[:, :2], 1e-5)
    # Breslow's first jump is the deaths over the sum of the risks.
    first = (table.died & (table.exit == 1)).sum() / np.exp(
        held.estimates * table.fixed.x.values
    ).sum()
    assert held.baseline().iloc[0] == pytest.approx(first)


FAMILIES = {"gamma": "gamma", "ingau": "inverse_gaussian", "possta": "positive_stable"}
FAMILIES |= {"invgauss": "inverse_gaussian", "stable": "positive_stable"}


def reference(shared, case, data):
    results = json.loads((shared / "reference/fits.json").read_text())["cases"][case]["results"]
    frame = pd.read_csv(shared / f"data/{data}.csv")
    if data == "kidney":
        frame = frame.rename(columns={"id": "litter"}).assign(female=frame.sex - 1)
    else:
        frame = frame.assign(time=frame.time / 100)
    table = events.read(frame, columns={"cluster": "litter", "death": "status"})
    return results, table, "age + female" if data == "kidney" else "rx"


@pytest.mark.parametrize("law", ["gamma", "ingau", "possta"])
@pytest.mark.parametrize("data", ["kidney", "rats"])
def test_parametric_fits_match_parfm(shared, data, law):
    known, table, formula = reference(shared, f"parfm_{data}_weibull_{law}", data)
    result = fit.ml(table, model.Shared.named("weibull", FAMILIES[law]), formula)
    names = {"variance": "theta", "tau": "nu", "shape": "rho", "rate": "lambda"}
    theirs = [names.get(x, x) for x in (name.split(".")[-1] for name in result.names)]
    np.testing.assert_allclose(result.estimates, [known["estimate"][x] for x in theirs], 1e-3)
    assert result.loglik == pytest.approx(known["loglik"], abs=1e-6)
    if data == "rats":  # parfm's Hessian steps by 0.001, too far for the kidney rate of 0.013
        np.testing.assert_allclose(result.se, [known["se"][x] for x in theirs], 1e-3)


@pytest.mark.parametrize("law", ["gamma", "invgauss", "stable"])
@pytest.mark.parametrize("data", ["kidney", "rats"])
def test_free_baselines_match_frailty_em(shared, data, law):
    known, table, formula = reference(shared, f"frailtyEM_{data}_{law}", data)
    result = fit.cox_frailty(table, formula, FAMILIES[law], ties="breslow")
    assert result.loglik == pytest.approx(known["loglik"], abs=1e-5)
    if (data, law) == ("kidney", "stable"):
        assert result.notes == {"frailty.tau": "at the boundary"}
        return
    spread = 1 - known["stable_index"] if law == "stable" else known["frailty_variance"]
    np.testing.assert_allclose(result.estimates, [spread, *known["coef"].values()], 1e-3)
    np.testing.assert_allclose(result.fixing({result.names[0]: spread}).se, known["se"], 1e-3)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("data", ["kidney", "rats"])
def test_free_baselines_match_coxph(shared, data, ties):
    known, table, formula = reference(shared, f"coxfrailty_{data}_{ties}", data)
    result = fit.cox_frailty(table, formula, ties=ties)
    np.testing.assert_allclose(result.estimates, [known["theta"], *known["coef"].values()], 1e-3)
    assert result.loglik == pytest.approx(known["marginal_loglik"], abs=1e-5)
    held = result.fixing({"frailty.variance": known["theta"]})
    np.testing.assert_allclose(held.se, known["se"], 1e-3)


def test_estimates_and_intervals_keep_to_their_domains():
    of = pairs("correlated", design=DESIGN)
    # Identical twins are more alike than any frailty makes them.
    frame = sim.simulate(of, 200).to_frame()
    twins = events.read(pd.concat([frame, frame]).assign(cluster=lambda x: x.id).drop(columns="id"))
    edge = fit.ml(twins, of, fixed={"frailty.variance": 1})
    assert edge.converged and edge.model.correlation == 1
    with pytest.raises(ValueError, match="correlation = 1 the likelihood is irregular"):
        edge.test({"correlation": 1})

    result = fit.ml(sim.simulate(of := pairs("poisson", design=DESIGN), 600), of)
    for intervals in (result.summary(), result.profile("frailty.power")):
        power = intervals.loc["frailty.power"]
        assert 1 <= power.lower < power.estimate < power.upper <= 2
    with pytest.raises(ValueError, match=r"frailty\.power is unidentified"):
        result.test({"frailty.variance": 0})


@pytest.mark.parametrize("law", _LAWS, ids=lambda law: law[0]["family"])
def test_the_compared_laws_have_one_tau(law):
    assert theory.evaluate(_at_equal_tau(*law), "kendall_tau()") == pytest.approx(0.25, abs=5e-4)
