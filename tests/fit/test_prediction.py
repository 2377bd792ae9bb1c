"""Predictions against simulation, which shares no code with them, and against theory."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from recurra import events, fit, model, sim, theory
from recurra.model import InputError

Z = stats.norm.isf(1e-6 / 2)
NOW, LATER, N = 1.0, 2.5, 150_000
DESIGN = {"covariates": {"x": {"family": "constant", "value": 1}}, "horizon": LATER}
NO_POWER = {
    "family": "custom",
    "cumulative": "a*(exp(t/20) - 1) + a*log(1 + t)",
    "parameters": {"a": 1},
}


def known(truth):
    """A fit in which every parameter is held at the truth."""
    table = sim.simulate(truth.replace(design={"horizon": 3} | _varied(truth)), n=30)
    return fit.ml(table, truth, fixed=truth.values)


def _varied(truth):
    visits = {"visits": [1, 2, 3]} if truth.kind == "cost" else {}
    return {"covariates": {"x": {"family": "bernoulli", "p": 0.5}}} | visits


def variant(examples, name):
    gmpp = model.load(examples / "gmpp.toml")
    recurrent = gmpp.to_mapping()["recurrent"]
    made = {
        "gap": lambda: gmpp.replace(
            recurrent=recurrent
            | {"clock": "gap", "baseline": {"family": "weibull", "rate": 1, "shape": 0.6}}
        ),
        "lognormal": lambda: gmpp.replace(
            frailty={"family": "lognormal", "variance": 2}, alpha=-1.5
        ),
        "two-point": lambda: gmpp.replace(
            frailty={"family": "two_point", "share": 0.3, "log_ratio": 2}
        ),
        "stable": lambda: gmpp.replace(frailty={"family": "positive_stable", "tau": 0.3}, alpha=1),
        "immune": lambda: gmpp.replace(
            frailty={"family": "compound_poisson", "variance": 1, "power": 1.5}, alpha=0
        ),
        "entangled": lambda: model.load(
            gmpp.to_mapping()
            | {"kind": "accelerated", "recurrent": recurrent | {"baseline": NO_POWER}}
        ),
    }
    return made[name]() if name in made else model.load(examples / f"{name}.toml")


@pytest.mark.parametrize(
    "name",
    [
        "gmpp",
        "model1",
        "car",
        "li",
        "msite",
        "transformation",
        "gap",
        "lognormal",
        "entangled",
        "two-point",
        "stable",
        "immune",
    ],
)
def test_risks_given_a_history_match_simulation(examples, name):
    truth = variant(examples, name)
    table = sim.simulate(truth.replace(design=DESIGN), n=N)
    early = (table.status == events.EVENT) & (table.stop <= NOW)
    count = np.bincount(table.subject, early)
    when = np.bincount(table.subject, early * table.stop)
    result = known(truth)
    for history in ([], [0.6]):
        like = (table.exit > NOW) & (count == len(history)) & (abs(when - sum(history)) < 0.08)
        further = (table.counts - count)[like]
        seen = {"death": table.died[like], "new_event": further > 0, "events": further}
        found = result.predict(LATER, {"x": 1}, events=history, alive_at=NOW)["estimate"]
        assert len(found) == 3 - (name == "gap") - (truth.terminal is None)
        for (quantity, _), value in found.items():
            sample = seen[quantity]
            assert abs(sample.mean() - value) < Z * stats.sem(sample), (quantity, history)


@pytest.mark.parametrize("name", ["gmpp", "car", "cost"])
def test_expected_events_match_theory(examples, name):
    truth = variant(examples, name)
    found = known(truth).expected_events([0.5, 3], {"x": [0, 1]})
    exact = theory.evaluate(truth, "mean_count(t)", t=found["horizon"], x=found["x"])
    np.testing.assert_allclose(found["estimate"], exact, rtol=1e-4)


def test_a_history_of_costs_gives_the_gamma_frailty_s_conditional_mean(examples):
    cost = model.load(examples / "cost.toml").with_values({"alpha": 0, "recurrent.precision": 1e6})
    table = events.read(pd.DataFrame({"id": [1], "time": [1.0], "cost": [2.0], "x": [0]}))
    found = known(cost).predict(2, history=table).loc["events", "estimate"].item()
    # Costs this precise reveal the frailty.
    frailty = 2 / theory.evaluate(cost, "mu(1)")
    alone = theory.evaluate(cost, "(mean_cost(2) - mean_cost(1)) / survival(1)")
    assert found == pytest.approx(frailty * alone, rel=1e-3)


@pytest.fixture(scope="module")
def table(gmpp):
    return sim.simulate(gmpp, n=600)


def test_intervals_of_both_methods_agree_and_hold_the_truth(gmpp, table):
    asked = {"times": [2, 4], "covariates": {"x": 1}, "events": [0.2, 0.7], "alive_at": 1}
    truth = known(gmpp).predict(**asked)["estimate"]
    ml, bayes = (x(table, gmpp).predict(**asked) for x in (fit.ml, fit.bayes))
    sd = (bayes["upper"] - bayes["lower"]) / 3.92
    assert (abs(bayes["estimate"] - truth) < Z * sd).all()
    # A 2.5% quantile of 1,000 draws has an error of 0.085 SD.
    assert (abs(ml - bayes).max(axis=1) < Z * 0.085 * 2**0.5 * sd).all()


def test_a_gamma_process_predicts_as_the_true_family_does(gmpp, table):
    asked = {"times": [2, 4], "covariates": {"x": 1}, "events": [0.2, 0.7], "alive_at": 1}
    posterior = fit.bayes(table, gmpp, baseline="gamma-process")
    found, truth = posterior.predict(**asked), known(gmpp).predict(**asked)["estimate"]
    assert (abs(found["estimate"] - truth) < Z * (found["upper"] - found["lower"]) / 3.92).all()
    with pytest.raises(InputError, match="known only until time 5"):
        posterior.predict(6, {"x": 1})
    with pytest.raises(InputError, match="give a horizon"):
        posterior.expected_events(None, {"x": 1})


def test_breslow_s_baselines_give_the_closed_form_and_no_interval(gmpp, table):
    result = fit.ml(table, gmpp, fixed={"alpha": 1}, baseline="nonparametric")
    found = result.predict(3, {"x": 0}, events=[0.5], alive_at=1).loc["death"].iloc[0]
    eta, mu = 1 / result.values["frailty.variance"], result.cumulative(1).item()
    now, later = eta + mu + result.cumulative([1, 3], "death")
    assert found["estimate"] == pytest.approx(1 - (now / later) ** (eta + 1), rel=1e-4)
    assert found[["lower", "upper"]].isna().all()


def test_with_the_variance_at_zero_a_history_says_nothing():
    rows = [(i, t, 1) for i in range(40) for t in (0.3 + i / 200, 0.7)]
    rows += [(i, 1 + i / 40, 2 * (i % 2)) for i in range(40)]
    table = events.read(pd.DataFrame(rows, columns=["id", "time", "status"]))
    result = fit.ml(table, "gmpp", fixed={"alpha": 1})
    assert result.values["frailty.variance"] == 0
    none, many = (result.predict(2, events=x, alive_at=1) for x in ([], [0.1, 0.2, 0.3]))
    np.testing.assert_allclose(none, many, rtol=1e-3)
    assert (none["lower"] < none["upper"]).all()


def test_an_id_stands_for_its_history_and_strata_have_their_own_baselines(gmpp, table):
    result = fit.ml(table, gmpp, formula="", strata="x")
    at = np.flatnonzero(~table.died & (table.counts == 2) & (table.exit < 4))[0]
    one, x = table.take([at]), table.fixed["x"][at]
    described = result.predict(5, {"x": x}, events=one.stop[:2], alive_at=one.exit[0])
    np.testing.assert_allclose(result.predict(5, history=table.ids[at]), described)
    for horizon, text in [(2, "mean_count(2)"), (None, "lifetime_count()")]:
        found = result.expected_events(horizon, {"x": [0, 1]})["estimate"]
        exact = [theory.evaluate(each, text) for each in result.models.values()]
        np.testing.assert_allclose(found, exact, rtol=1e-4)


def test_an_infinite_lifetime_count_is_never_averaged(gmpp, table):
    # E[N(T)] is infinite from alpha = (eta + 1) nu / b = 4.
    beyond = known(gmpp.with_values({"alpha": 4.1})).expected_events(None, {"x": 0})
    assert (beyond["estimate"].item(), beyond["p_infinite"].item()) == (np.inf, 1)
    stable = gmpp.replace(frailty={"family": "positive_stable", "tau": 0.3}, alpha=0)
    assert known(stable).expected_events(1, {"x": 0})["estimate"].item() == np.inf
    posterior = fit.bayes(table.take(range(25)), gmpp)
    draws = posterior.plausible(1000)
    edge = draws["terminal.baseline.shape"] / draws["recurrent.baseline.shape"]
    share = np.mean(draws["alpha"] >= (1 / draws["frailty.variance"] + 1) * edge)
    found = posterior.expected_events(None, {"x": 0}, level=1 - share).iloc[0]
    assert found["p_infinite"] == share > 0
    assert found["estimate"] < found["upper"] == np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"times": 2}, "needs a value of x"),
        ({"times": 2, "covariates": {"y": 1}}, "no covariate 'y'"),
        ({"times": 2, "covariates": {"x": [0, 1]}}, "one value each"),
        ({"times": 2, "covariates": {"x": 1}, "events": [3]}, "times after 3"),
        ({"times": 9, "covariates": {"x": 1}, "events": [3], "alive_at": 2}, "no later than"),
        ({"times": "soon", "covariates": {"x": 1}}, "finite numbers"),
        ({"times": 9, "history": "nobody"}, "no subject has the id"),
        ({"times": 9, "history": "1", "alive_at": 2}, "give it alone"),
    ],
)
def test_bad_requests_are_named(gmpp, arguments, message):
    with pytest.raises(InputError, match=message):
        known(gmpp).predict(**arguments)
