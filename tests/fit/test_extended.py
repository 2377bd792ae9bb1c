"""Costs and deaths in intervals, far from the truth, against a direct integral on a fine grid."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from recurra import events, fit, model, sim
from recurra.fit.likelihood import Likelihood
from recurra.fit.problem import Problem
from recurra.model.seeds import stream

U = np.linspace(-70, 8, 15_601)
LAWS = {
    "gamma": lambda v: stats.gamma(1 / v, scale=v),
    "lognormal": lambda v: stats.lognorm(np.log1p(v) ** 0.5, scale=(1 + v) ** -0.5),
}


def cost_model(gmpp, family="gamma", visits=(0.5, 1, 2, 4)):
    mapping = gmpp.to_mapping() | {"kind": "cost", "frailty": {"family": family, "variance": 0.5}}
    mapping["recurrent"]["precision"] = 3
    mapping["design"] |= {"visits": visits} if visits else {}
    return model.load(mapping)


def rounded_down(table, unit):
    frame = table.to_frame()
    return events.read(frame.assign(cost=np.floor(frame.cost / unit) * unit))


def log_joint(rows, family, values, limit=None):
    """The log density of one subject's rows together with U."""

    def cumulative(table, t):
        rate, shape = (values[f"{table}.baseline.{x}"] for x in ("rate", "shape"))
        return rate * t**shape * np.exp(values[f"{table}.effects.x"] * rows.x.iloc[0])

    w, rho, last = np.exp(U), values["recurrent.precision"], rows.iloc[-1]
    total = LAWS[family](values["frailty.variance"]).logpdf(w) + U
    means = np.diff(cumulative("recurrent", np.append(0, rows.time)))
    for mean, cost in zip(means, rows.cost, strict=True):
        if cost > 0:
            total += stats.gamma.logpdf(cost, rho * mean * w, scale=1 / rho)
        elif cost == 0:
            total += np.log(special.gammainc(rho * mean * w, rho * limit) + 1e-320)
    frail, hazard = w ** values["alpha"], cumulative("terminal", last.time)
    if last.status != 2:
        return total - frail * hazard
    before = cumulative("terminal", last.death_after)
    return total - frail * before + np.log(-np.expm1(-frail * (hazard - before)))


def direct(table, family, values, limit=None):
    subjects = [rows for _, rows in table.to_frame().groupby("id", sort=False)]
    logs = [log_joint(rows, family, values, limit) for rows in subjects]
    return special.logsumexp(logs, axis=1) + np.log(U[1] - U[0])


def check(table, of, members, limit=None):
    likelihood = Likelihood(Problem.build(table, of), 28)
    values = {name: np.array([x[name] for x in members], float) for name in of.values}
    expected = [direct(table, of.frailty.family, x, limit) for x in members]
    np.testing.assert_allclose(likelihood.pointwise(values), expected, atol=1e-9, rtol=1e-12)
    gradient = {name: np.zeros(len(members)) for name in values}
    likelihood(values, gradient)
    for name, x in values.items():
        above, below = (likelihood(values | {name: x * (1 + step)}) for step in (1e-5, -1e-5))
        np.testing.assert_allclose(gradient[name] * x, (above - below) / 2e-5, atol=1e-5, rtol=1e-6)


@pytest.mark.parametrize("family", LAWS)
@pytest.mark.parametrize("unit", [None, 0.25])
def test_costs_at_visits_match_over_wide_ranges(gmpp, family, unit):
    of, rng = cost_model(gmpp, family), stream(1)
    table = sim.simulate(of, 10, seed=3)
    table = rounded_down(table, unit) if unit else table
    assert table.died.any()
    assert (table.amount == 0).any() == bool(unit)
    members = [
        {name: x * np.exp(rng.normal(0, 0.6)) for name, x in of.values.items()}
        | {"alpha": alpha, "frailty.variance": variance, "recurrent.precision": precision}
        for alpha, variance, precision in [(-3, 0.3, 1), (0.5, 1, 40), (6, 0.8, 0.3), (2, 0.02, 9)]
    ]
    check(table, of, members, unit)


def test_an_all_but_impossible_death_in_an_interval_keeps_its_digits(gmpp):
    of = cost_model(gmpp)
    check(sim.simulate(of, 10, seed=3), of, [of.values | {"terminal.baseline.rate": 1e-18}])


def test_a_frailty_with_two_modes_is_integrated_over_both(gmpp):
    # The law holds w near 1, and the cost wants it near 3,000.
    of = cost_model(gmpp, "lognormal", visits=None)
    frame = pd.DataFrame({"id": [1, 2], "time": 1.0, "status": 0, "cost": [3.0, 1e-3], "x": [0, 1]})
    values = of.values | {"frailty.variance": 0.01, "terminal.baseline.rate": 1e-9}
    values |= {"recurrent.baseline.rate": 1e-3, "recurrent.precision": 1100}
    logs = log_joint(frame[:1], "lognormal", values)
    assert np.sum((logs[1:-1] > logs[2:]) & (logs[1:-1] > logs[:-2])) == 2
    check(events.read(frame), of, [values, of.values])


def test_costs_too_small_to_record_do_not_bias_the_fit(gmpp):
    of = cost_model(gmpp)
    whole = sim.simulate(of, 400, seed=1)
    frame = whole.to_frame()
    table = events.read(frame.assign(cost=frame.cost.mask(frame.cost < 0.05, 0)))
    assert np.mean(table.amount == 0) > 0.05
    exact, result = fit.ml(whole, of), fit.ml(table, of)
    assert (abs(result.estimates - exact.estimates) < exact.se).all()
    assert "count as under 0.05" in repr(result)


def test_a_zero_among_unrounded_costs_has_underflowed(gmpp):
    frame = pd.DataFrame({"time": 1.0, "status": 0, "cost": [2, 1e-200, 0], "x": [0, 1, 1]})
    assert "under 4.94e-324" in Problem.build(events.read(frame), cost_model(gmpp)).notes[-1]
