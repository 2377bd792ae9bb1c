"""Competing risks and multi-state models: paths, forward equations and likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from recurra import events, fit, model, sim, theory

Z = stats.norm.isf(1e-6 / 2 / 10)
"""A false alarm in a million, over at most ten comparisons."""
KINDS = pytest.mark.parametrize("kind", ["competing", "multistate"])


def constant(rate):
    return {"baseline": {"family": "exponential", "rate": rate}}


def chain(*moves, **more):
    tables = {a + b: {"source": a, "target": b} | constant(rate) for a, b, rate in moves}
    return model.load({"kind": "multistate", "transitions": tables} | more)


def test_constant_rates_give_the_matrix_exponential():
    of = chain(("a", "b", 2), ("b", "a", 3000), ("b", "c", 40))
    generator = np.array([[-2, 2, 0], [3000, -3040, 40], [0, 0, 0]])
    times = np.array([5, 1, 1 + 1e-6, 300])
    for start in (0, 1):
        expected = linalg.expm(generator * (times - start)[:, None, None])
        found = theory.transition_probabilities(of, times, start=start)
        np.testing.assert_allclose(found, expected, 1e-7, 1e-10)


def test_incidence_with_infinite_and_jumping_hazards():
    steep = {"family": "weibull", "rate": 1, "shape": 0.1}
    causes = {"a": {"baseline": steep, "effects": {"x": np.log(3)}}, "b": {"baseline": steep}}
    times = np.array([0, 1e-9, 2])
    found = theory.state_probabilities(model.CompetingRisks(causes=causes), times, x=1)
    np.testing.assert_allclose(found["a"], -0.75 * np.expm1(-4 * times**0.1), 1e-8)
    pulse = {"baseline": {"family": "piecewise", "cuts": [5, 5.001], "rates": [0, 1000, 0]}}
    found = theory.state_probabilities(model.CompetingRisks(causes={"a": pulse}), [4, 9])
    np.testing.assert_allclose(found["alive"], [1, np.exp(-1)], 1e-8)


@KINDS
def test_paths_have_the_state_probabilities(examples, kind):
    design = {"horizon": 2.5, "covariates": {"x": {"family": "bernoulli", "p": 1}}}
    of = model.load(examples / f"{kind}.toml").replace(design=design)
    last = sim.simulate(of, 60_000).to_frame().groupby("id").tail(1)
    states = last.cause.astype(object).fillna(last.get("state", "alive"))
    chances = theory.state_probabilities(of, 2.5, x=1).iloc[0]
    gap = states.value_counts(normalize=True)[chances.index] - chances
    assert (gap.abs() < Z * np.sqrt(chances * (1 - chances) / 60_000)).all()


@KINDS
def test_fits_recover_the_model_from_a_file(examples, tmp_path, kind):
    of = model.load(examples / f"{kind}.toml")
    drawn = sim.simulate(of, 3000)
    events.write(drawn, tmp_path / "stays.csv")
    table = events.read(tmp_path / "stays.csv")
    best = fit.ml(table, of, robust=True)
    assert best.loglik == pytest.approx(fit.ml(drawn, of).loglik)
    assert best.pointwise().sum() == pytest.approx(best.loglik)
    assert np.all(np.abs(best.estimates - list(of.values.values())) < Z * best.se)
    posterior = fit.bayes(table, of, draws=500)
    assert np.all(np.abs(posterior.summary().estimate - best.estimates) < best.se)


def test_each_cause_is_a_survival_model_that_the_others_censor(examples):
    frame = sim.simulate(examples / "competing.toml", 500).to_frame()
    both = fit.ml(events.read(frame), "competing", "x")
    alone = [
        fit.ml(events.read(frame[["time", "x"]].assign(death=frame.cause == x)), "weibull", "x")
        for x in ("cancer", "other")
    ]
    np.testing.assert_allclose(both.summary(), pd.concat([x.summary() for x in alone]), 1e-3)
    assert both.loglik == pytest.approx(sum(x.loglik for x in alone))


STAYS = pd.DataFrame(
    [(1, 0, 2, 1, "a"), (1, 2, 3, 2, "b"), (2, 1, 4, 0, "a"), (3, 2, 5, 1, "b"), (3, 5, 6, 0, "a")],
    columns=["id", "start", "stop", "status", "state"],
)
RETURNING = chain(("a", "b", 1), ("b", "a", 1), ("b", "c", 1))


def test_constant_rates_are_moves_over_time_at_risk():
    best = fit.ml(events.read(STAYS), RETURNING)
    np.testing.assert_allclose(best.estimates, [1 / 6, 1 / 4, 1 / 4], 1e-5)
    assert best.loglik == pytest.approx(-np.log(6 * 4 * 4) - 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chain(("a", "a", 1)), "stays in its state"),
        (lambda: chain(("a", "b", 1), initial="b"), "no transition leaves"),
        (lambda: chain(("a", "b", 1), frailty={"family": "gamma", "variance": 1}), "no frailty"),
        (lambda: sim.simulate(chain(("a", "b", 1), ("b", "a", 1)), 2), "design.horizon"),
        (lambda: theory.evaluate(RETURNING, "survival(1)"), "state_probabilities"),
        (lambda: theory.transition_probabilities(RETURNING, 1, start=2), "no later"),
        (lambda: theory.state_probabilities(RETURNING, 1, age=2), "unknown name"),
        (lambda: fit.ml(events.read(STAYS), "competing"), "need causes"),
        (lambda: fit.ml(events.read(STAYS[:1]), RETURNING), "id 1 has an event"),
        (lambda: fit.ml(events.read(STAYS[2:]), RETURNING), "nobody moves from 'a' to 'b'"),
        (lambda: fit.ml(events.read(STAYS), chain(("a", "b", 1), ("b", "c", 1))), "id 3 moves"),
    ],
)
def test_refusals_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
