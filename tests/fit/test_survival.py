import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from recurra import events, fit, model, sim, theory
from recurra.model import InputError

WEIBULL = {"family": "weibull", "rate": 0.5, "shape": 2}
BASELINES = {
    "gamma": {"rate": 1, "shape": 2.2},
    "linear": {"intercept": 0.2, "slope": 0.1},
    "pareto": {"scale": 1, "shape": 0.8},
    "gompertz": {"rate": 0.2, "growth": 0.3},
    "generalised_gamma": {"mu": 0.5, "sigma": 0.8, "q": -0.5},
    "generalised_f": {"mu": 0.5, "sigma": 0.4, "q": 0.3, "p": 3},
    "cure": {"cured": 0.3, "lifetime": WEIBULL},
    "mixture": {
        "shares": [0.4],
        "components": [WEIBULL | {"rate": 9}, {"family": "lognormal", "meanlog": 1, "sdlog": 0.3}],
    },
    "change_point": {
        "cuts": [1],
        "pieces": [WEIBULL, {"family": "gompertz", "rate": 0.2, "growth": 0.4}],
    },
}
X = {"x": {"family": "normal", "mean": 1, "sd": 1}}


def lifetime(baseline=WEIBULL, design=None, frailty=None, **terminal):
    tables = {"terminal": {"baseline": baseline, "effects": {"x": 0.4}, **terminal}}
    tables["design"] = {"covariates": X, **({"horizon": 6} if design is None else design)}
    return model.load({"kind": "survival", **tables, **({"frailty": frailty} if frailty else {})})


def assert_recovered(truth, result):
    assert result.converged, result.message
    assert result.test(truth.values).p_value > 1e-6


@pytest.mark.parametrize("data", ["lung", "bcdeter"])
@pytest.mark.parametrize("family", ["exponential", "weibull", "lognormal", "loglogistic"])
def test_survreg_reference(shared, data, family):
    expected = json.loads((shared / "reference/fits.json").read_text())["cases"]
    expected = expected[f"survreg_{data}_{family}"]["results"]
    codes, formula = (
        ({"censored": 1, "death": 2}, "age + sex") if data == "lung" else (None, "C(treat)")
    )
    result = fit.ml(events.read(shared / f"data/{data}.csv", codes=codes), f"{family}-aft", formula)
    own = {name.rpartition(".")[2]: value for name, value in result.values.items()}
    scale = own.get("sdlog", 1 / own.get("shape", 1))
    location = (
        -scale * np.log(own["rate"])
        if "rate" in own
        else own.get("meanlog") or np.log(own["scale"])
    )
    effects = result.summary().filter(like="effects", axis=0)
    assert_allclose([location, *effects["estimate"]], list(expected["coef"].values()), rtol=1e-6)
    assert_allclose(effects["se"], list(expected["se"].values())[1 : 1 + len(effects)], rtol=1e-6)
    assert_allclose([scale, result.loglik], [expected["scale"], expected["loglik"]], rtol=1e-6)


@pytest.mark.parametrize("family", BASELINES)
def test_each_family_is_recovered_in_any_unit_of_time(family):
    regression = "proportional" if family in ("change_point", "pareto") else "accelerated"
    truth = lifetime({"family": family, **BASELINES[family]}, regression=regression)
    table = sim.simulate(truth, 500)
    assert_recovered(truth, years := fit.ml(table, truth))
    if family != "change_point":
        frame = table.to_frame()
        days = fit.ml(events.read(frame.assign(time=frame.time * 365.25)), truth)
        assert days.loglik + table.died.sum() * np.log(365.25) == pytest.approx(years.loglik)
        assert_allclose(days.peak.z, years.peak.z, atol=1e-4)


def test_a_family_serves_the_recurrent_models(gmpp):
    lognormal = {"family": "lognormal", "meanlog": -0.5, "sdlog": 0.6}
    truth = gmpp.replace(
        recurrent={"baseline": lognormal},
        terminal={"baseline": {"family": "gamma", "rate": 0.5, "shape": 2}},
    )
    assert_recovered(truth, fit.ml(sim.simulate(truth, 400), truth))


@pytest.mark.parametrize(
    "changes",
    [
        {"design": {"failures": 300}},
        {"design": {"visits": [0.5, 1, 2], "dropout": {"family": "exponential", "rate": 0.3}}},
        {"design": {"first_look": {"family": "uniform", "low": 0.5, "high": 2}, "horizon": 1.5}},
        {"period": 0.3, "design": {"dropout": {"family": "exponential", "rate": 0.3}}},
        {"frailty": {"family": "gamma", "variance": 0.8}},
    ],
)
def test_each_way_of_observing_is_recovered(changes):
    truth = lifetime(**changes)
    table = sim.simulate(truth, 2000)
    assert table.n_rows == 2000 and table.amount is None
    assert_recovered(truth, fit.ml(table, truth))


def test_each_kind_of_censoring_has_its_likelihood():
    rows = {"start": [0, 0, 0, 0, 0.5], "lower": [1, 0, 1, 2, 1], "upper": [1, 2, 3, np.nan, 2]}
    result = fit.ml(
        events.read(pd.DataFrame(rows)), "exponential", fixed={"terminal.baseline.rate": 1}
    )
    s = stats.expon.sf
    assert np.exp(result.loglik) == pytest.approx(
        s(1) * (1 - s(2)) * (s(1) - s(3)) * s(2) * (s(0.5) - s(1.5))
    )


def test_type_two_stops_everyone_at_that_death(gmpp):
    whole = sim.simulate(gmpp, 300)
    cut = sim.simulate(gmpp.replace(design=dict(gmpp.design) | {"failures": 20}), 300, latent=True)
    end = np.sort(whole.exit[whole.died])[19]
    assert cut.died.sum() == 20 and np.array_equal(cut.exit, np.minimum(whole.exit, end))
    assert np.array_equal(
        cut.stop[cut.status == 1], whole.stop[(whole.status == 1) & (whole.stop <= end)]
    )
    assert cut.latent["censoring_time"].max() == end and events.read(cut.to_frame()).equals(cut)


def test_a_discretised_lifetime_has_the_masses_of_its_periods():
    truth = lifetime(period=0.1, design={"horizon": 0.3}, effects={})
    survival = np.exp(-0.5 * np.array([0, 0.2, 0.3, 1]) ** 2)
    assert_allclose(theory.evaluate(truth, "survival(t)", t=[0.05, 0.29, 0.3, 1]), survival)
    table = sim.simulate(truth, 40_000, latent=True)
    assert set(table.exit.round(9)) == {0.1, 0.2, 0.3}
    for alive, p in zip(
        [~table.died, table.latent["death_time"] > 1.01], survival[2:], strict=True
    ):
        assert stats.binomtest(int(alive.sum()), 40_000, p).pvalue > 1e-6
    with pytest.raises(theory.Unavailable, match="no density"):
        theory.evaluate(truth, "hazard(1, 0)")
    with pytest.raises(InputError, match="did not die at a multiple"):
        fit.ml(table, model.Survival.named("weibull", period=0.25))


def test_simulation_and_theory_follow_scipy(examples):
    truth, peer = model.load(examples / "survival.toml"), stats.lognorm(0.9, scale=np.exp(1.2))
    table = sim.simulate(truth, 4000, latent=True)
    assert stats.kstest(table.latent["death_time"][table.fixed["x"] == 1], peer.cdf).pvalue > 1e-6
    t = np.array([0, 1, 30])
    assert_allclose(theory.evaluate(truth, "hazard(t, 0)", t=t, x=1), peer.pdf(t) / peer.sf(t))
    assert theory.evaluate(truth, "mean_lifetime()", x=1) == pytest.approx(peer.mean())
    assert theory.evaluate(truth, "rmst(2)", x=1) == pytest.approx(peer.expect(lambda u: min(u, 2)))
    for value in (
        theory.derive(truth, "survival(2)", x=1),
        theory.precise(truth, "survival(2)", {"x": 1}),
    ):
        assert float(value) == pytest.approx(peer.sf(2))


def test_the_posterior_is_the_conjugate_one():
    prior = {"terminal.baseline.rate": {"family": "gamma", "shape": 2, "rate": 1}}
    table = events.read(pd.DataFrame({"time": [1, 2, 3], "death": [1, 0, 1]}))
    posterior = fit.bayes(
        table, model.Survival.named("exponential").replace(priors=prior), draws=4000
    )
    draws = posterior.draws["terminal.baseline.rate"]
    assert stats.kstest(draws[:, ::8].ravel(), stats.gamma(4, scale=1 / 7).cdf).pvalue > 1e-6


def test_default_priors_have_no_unit():
    frame = sim.simulate(lifetime(), 40).to_frame()
    years, days = (
        fit.bayes(events.read(frame.assign(time=frame.time * k)), "lognormal-aft", "x").summary()
        for k in (1, 365.25)
    )
    assert_allclose(days.iloc[:, 0] - years.iloc[:, 0], [0, np.log(365.25), 0], atol=1e-5)


def test_what_cannot_be_fitted_is_named():
    rows = {"id": 1, "start": [0, 1], "stop": [1, 2], "status": [0, 2], "x": [0, 1]}
    with pytest.raises(InputError, match="fixed in time"):
        fit.ml(events.read(pd.DataFrame(rows)), "weibull-aft", "x")
    with pytest.raises(InputError, match="if status 1 means death"):
        fit.ml(events.read(pd.DataFrame({"time": [1, 2], "status": [1, 0]})), "survival")
