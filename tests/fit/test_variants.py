"""Each further kind of model and of data, against a direct integral over the frailty."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from scipy import integrate, stats

from recurra import events, fit, model, sim
from recurra.fit.likelihood import Likelihood
from recurra.fit.likelihood.laws import law_of
from recurra.fit.likelihood.mixing import Histories
from recurra.fit.likelihood.nodes import NodeMixing
from recurra.fit.likelihood.routes import frailty_power
from recurra.fit.objective import LogLikelihood, LogPosterior
from recurra.fit.problem import Problem
from recurra.model.seeds import stream
from recurra.model.symbols import FRAILTY

WEIBULL = {"family": "weibull", "rate": 1.5, "shape": 0.9}
LOGARITHM = {"family": "custom", "cumulative": "a*log(1+b*t)", "parameters": {"a": 4, "b": 0.7}}
SEASONAL = {"family": "custom", "rate": "exp(b*sin(3*t))*t**c", "parameters": {"b": 0.7, "c": -0.6}}
HEAVY = {"family": "custom", "density": "k*w**(k-1)/(1+w**k)**2", "parameters": {"k": 1.5}}
VISITS = [0.5, 1, 2, 4]
VARIANTS = {
    "heavy-tailed frailty": {"frailty": HEAVY},
    "rate only": {"baseline": SEASONAL},
    "accelerated power": {"kind": "accelerated"},
    "accelerated": {"kind": "accelerated", "baseline": LOGARITHM},
    "panel": {"visits": VISITS},
    "panel, any frailty": {"visits": VISITS, "frailty": HEAVY},
    "accelerated panel": {"kind": "accelerated", "baseline": LOGARITHM, "visits": VISITS},
    "cost": {"kind": "cost"},
    "cost, rate only": {"kind": "cost", "baseline": SEASONAL},
    "cost, any frailty": {"kind": "cost", "visits": VISITS, "frailty": HEAVY},
    "cost at visits": {"kind": "cost", "visits": VISITS},
}


def variant(gmpp, kind="gmpp", baseline=WEIBULL, frailty=None, visits=None):
    mapping = gmpp.to_mapping() | {"kind": kind}
    mapping["recurrent"] |= {"baseline": baseline} | ({"precision": 3} if kind == "cost" else {})
    mapping["design"] |= {"visits": visits} if visits else {}
    return model.load(mapping | ({"frailty": frailty} if frailty else {}))


def batch(values, size=1):
    return {name: np.full(size, value) for name, value in values.items()}


def log_joint(of, rows, u):
    """The log density of one subject's rows together with u = log w."""
    w, x, curve = np.exp(u), rows.x.iloc[0], of.recurrent.baseline.curve()
    speed, level = (w, 1) if of.kind == "accelerated" else (1, w)
    law = stats.gamma(2, scale=0.5) if of.frailty.family == "gamma" else stats.fisk(1.5)
    total, start, last = law.logpdf(w) + u, 0.0, rows.iloc[-1]
    for row in rows.to_dict("records"):
        ends = [curve.cumulative(speed * t) if t else 0 for t in (start, row["time"])]
        mean, start = level * np.exp(-0.4 * x) * (ends[1] - ends[0]), row["time"]
        if "count" in row:
            total += 0 if np.isnan(row["count"]) else stats.poisson.logpmf(row["count"], mean)
        elif "cost" in row:
            total += (
                0 if np.isnan(row["cost"]) else stats.gamma.logpdf(row["cost"], 3 * mean, 0, 1 / 3)
            )
        else:
            rate = w * np.exp(-0.4 * x) * curve.rate(speed * row["time"])
            total += (row["status"] == 1) * np.log(rate) - mean
    death = stats.weibull_min(1.2, scale=(0.15 * w**1.3 * np.exp(-0.3 * x)) ** (-1 / 1.2))
    if last.status != 2:
        return total + death.logsf(last.time)
    if "death_after" not in last:
        return total + death.logpdf(last.time)
    before = death.logsf(last.death_after)
    return total + before + np.log(-np.expm1(death.logsf(last.time) - before))


GRID = np.linspace(-25, 20, 4501)


@pytest.mark.parametrize("name", VARIANTS)
def test_each_subject_matches_a_direct_integral(gmpp, name):
    of = variant(gmpp, **VARIANTS[name])
    table = sim.simulate(of, 12, seed=3)
    assert 0 < table.died.sum() < 12
    subjects = [rows for _, rows in table.to_frame().groupby("id", sort=False)]
    expected = [np.log(integrate.trapezoid(np.exp(log_joint(of, x, GRID)), GRID)) for x in subjects]
    objective = LogLikelihood(Problem.build(table, of))
    values = batch(of.values)
    np.testing.assert_allclose(objective.likelihood.pointwise(values)[0], expected, atol=1e-8)
    assert objective.likelihood(values)[0] == pytest.approx(sum(expected), abs=1e-8)

    z = objective.coordinates.standardised(values)
    steps = 1e-5 * np.eye(z.size)
    differences = (objective(z + steps) - objective(z - steps)) / 2e-5
    np.testing.assert_allclose(objective.with_gradient(z)[1][0], differences, atol=1e-6)


@pytest.mark.parametrize("name", ["heavy-tailed frailty", "panel", "cost"])
def test_frailties_are_drawn_from_their_law_given_the_history(gmpp, name):
    of = variant(gmpp, **VARIANTS[name])
    table = sim.simulate(of, 12, seed=3)
    dead = int(np.argmax(table.died))
    rows = table.take([dead]).to_frame()
    cdf = integrate.cumulative_trapezoid(np.exp(log_joint(of, rows, GRID)), GRID, initial=0)
    likelihood = Likelihood(Problem.build(table, of))
    drawn = likelihood.draw_frailties(batch(of.values, 4000), [dead], stream(1))[:, 0]
    assert stats.kstest(np.log(drawn), lambda u: np.interp(u, GRID, cdf / cdf[-1])).pvalue > 1e-6


@pytest.mark.parametrize("family", ["gamma", "lognormal", "inverse_gaussian"])
def test_the_general_route_agrees_with_the_compiled_one_over_wide_ranges(gmpp, family):
    plain = gmpp.replace(frailty={"family": family, "variance": 1})
    table, rng = sim.simulate(plain, 40), stream(2)
    values = batch(plain.values, 60) | {
        "recurrent.baseline.shape": np.exp(rng.normal(0, 0.7, 60)),
        "alpha": rng.normal(0, 3, 60),
        "frailty.variance": np.exp(rng.uniform(-20, 4, 60)),
        "terminal.baseline.rate": np.exp(rng.normal(-2, 3, 60)),
    }
    for kind in ("gmpp", "accelerated"):
        problem = Problem.build(table, plain.to_mapping() | {"kind": kind})
        compiled, general = Likelihood(problem, 28), Likelihood(problem, 28)
        power = frailty_power(problem.model.definition.events)
        law = law_of(problem.model.definition.density)
        general._mixing = NodeMixing(law, sp.Symbol("alpha"), power, None, 28)
        found, expected = general.pointwise(values), compiled.pointwise(values)
        np.testing.assert_allclose(found, expected, atol=1e-8, equal_nan=False)


def test_a_discrete_law_is_a_finite_sum():
    p, a, alpha = sp.symbols("p a alpha", positive=True)
    density = p * sp.DiracDelta(FRAILTY - a) + (1 - p) * sp.DiracDelta(FRAILTY - 2)
    mixing = NodeMixing(law_of(density), alpha, sp.S.One, None, 28)
    histories = Histories(np.array([3.0]), np.array([1.0]), np.log([[2.0]]), np.log([[0.5]]))
    terms = (x * w ** (3 + alpha) * sp.exp(-2 * w - w**alpha / 2) for x, w in [(p, a), (1 - p, 2)])
    exact, at = sp.log(sum(terms)), {p: 0.3, a: 0.4, alpha: 1.3}
    gradient = {x.name: np.zeros(1) for x in at}
    mixed = mixing.mix(batch({x.name: y for x, y in at.items()}), histories, np.ones(1), gradient)
    assert mixed.log_k[0, 0] == pytest.approx(float(exact.subs(at)), abs=1e-12)
    for x in at:
        assert gradient[x.name][0] == pytest.approx(float(exact.diff(x).subs(at)), abs=1e-12)


def test_deaths_in_intervals_with_late_entry_match_the_weibull_law(gmpp):
    frame = pd.DataFrame({"start": [0, 0, 1, 0], "lower": [0, 1, 2, 3], "upper": [2, 3, 4, np.inf]})
    of = model.load(
        {"kind": "mpp", "recurrent": {"baseline": WEIBULL}} | {"terminal": {"baseline": WEIBULL}}
    )
    likelihood = Likelihood(Problem.build(events.read(frame), of, fixed={"frailty.variance": 0}))
    sf = stats.weibull_min(0.9, scale=1.5 ** (-1 / 0.9)).sf
    deaths = np.log((sf(frame.lower) - sf(frame.upper)) / sf(frame.start))
    no_events = np.log(sf(frame.lower) / sf(frame.start))
    np.testing.assert_allclose(likelihood.pointwise(batch(of.values))[0], deaths + no_events)


def test_strata_without_shared_parameters_are_separate_fits(gmpp):
    table, fixed = sim.simulate(gmpp, 300), {"alpha": 1.3, "frailty.variance": 0.5}
    together = fit.ml(table, "gmpp", strata="x", fixed=fixed)
    apart = [fit.ml(table.take(table.fixed.x == x), "gmpp", fixed=fixed) for x in (0, 1)]
    assert together.loglik == pytest.approx(sum(x.loglik for x in apart), abs=1e-7)
    assert together.models["x=1"].values == pytest.approx(apart[1].model.values, rel=1e-4)
    name = "recurrent.baseline.rate"
    assert together.summary().se[f"{name}[x=0]"] == pytest.approx(apart[0].summary().se[name], 1e-4)
    posterior = fit.bayes(table, "gmpp", strata="x", fixed=fixed)
    gaps = (posterior.summary().estimate - together.estimates) / together.se
    assert gaps.abs().max() < 1
    with pytest.raises(model.InputError, match="within strata, x is constant"):
        fit.ml(table, "gmpp", "x", strata="x")


def test_strata_may_change_within_a_subject(gmpp):
    frame = pd.DataFrame(
        {"id": [1, 1, 1, 2, 2], "time": [1, 2, 5, 3, 4], "status": [1, 1, 0, 1, 0]}
    )
    table = events.read(frame.assign(phase=list("abbab")))
    structure = {"kind": "mpp", "recurrent": {"baseline": {"family": "exponential", "rate": 1}}}
    result = fit.ml(table, structure, strata="phase", fixed={"frailty.variance": 0})
    np.testing.assert_allclose(result.estimates, [2 / 4, 1 / 5], rtol=1e-4)


@pytest.mark.parametrize(
    ("data", "structure", "message"),
    [
        ({}, "cost", "needs a cost column"),
        ({"kind": "cost"}, "gmpp", "need kind 'cost'"),
        ({}, "hs-msite", "hs-msite model cannot be fitted"),
        ({"visits": VISITS}, "car", "car model needs the time of each event"),
    ],
)
@pytest.mark.parametrize("method", [fit.ml, fit.bayes])
def test_a_model_that_does_not_suit_the_data_is_refused(gmpp, method, data, structure, message):
    with pytest.raises(model.InputError, match=message):
        method(sim.simulate(variant(gmpp, **data), 30), structure)


def test_a_count_over_an_unknown_time_at_risk_is_refused(gmpp):
    frame = sim.simulate(variant(gmpp, visits=VISITS), 30).to_frame().fillna({"count": 0})
    with pytest.raises(model.InputError, match="leave the count empty"):
        fit.ml(events.read(frame))


def test_ignored_deaths_are_stated(gmpp):
    result = fit.ml(sim.simulate(gmpp, 50), {"kind": "mpp", "recurrent": {"baseline": WEIBULL}})
    assert "deaths count as censoring" in repr(result)


def test_the_unit_of_cost_changes_neither_likelihood_nor_default_prior(gmpp):
    frame, densities = sim.simulate(variant(gmpp, "cost"), 20).to_frame(), []
    z = stream(1).normal(0, 0.3, (3, 9))
    for unit in (1, 1e4):
        problem = Problem.build(events.read(frame.assign(cost=frame.cost * unit)), "cost", "x")
        densities.append(LogPosterior(problem)(z) + 20 * np.log(unit))
    np.testing.assert_allclose(*densities, equal_nan=False)


@pytest.mark.parametrize(
    "shapes",
    [{"q": 0.5}, {"q": -3}, {"q": 0}, {"q": 0.5, "p": 1}, {"q": -1, "p": 12}, {"q": 1, "p": 1e-3}],
    ids=str,
)
def test_lifetimes_read_from_a_series_match_those_computed_row_by_row(shapes):
    family = "generalised_f" if "p" in shapes else "generalised_gamma"
    baseline = {"family": family, "mu": 0.8, "sigma": 0.9} | shapes
    terminal = {"baseline": baseline, "effects": {"x": 0.4}, "regression": "accelerated"}
    of, rng = model.load({"kind": "survival", "terminal": terminal}), stream(3)
    frame = pd.DataFrame({"time": rng.lognormal(size=700), "x": rng.normal(size=700)})
    table = events.read(frame.assign(death=rng.integers(0, 2, 700)))

    def evaluated(part):
        values = batch(of.values, 3) | {"terminal.baseline.mu": np.array([0.8, -1, 0.8])}
        values["terminal.baseline.q"][2] += 0.2
        gradient = batch(dict.fromkeys(values, 0.0), 3)
        value = Likelihood(Problem.build(part, of))(values, gradient)
        return np.concatenate([value, *gradient.values()])

    # Fifty rows are too few for a series.
    by_rows = sum(evaluated(table.take(x)) for x in np.arange(700).reshape(-1, 50))
    whole = evaluated(table)
    assert whole[:3] == pytest.approx(by_rows[:3], rel=1e-12)
    np.testing.assert_allclose(whole, by_rows, rtol=1e-7, equal_nan=False)
