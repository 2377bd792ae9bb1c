"""What must hold for every model. RECURRA_EXAMPLES=20 tries twenty times as many."""

import os

import numpy as np
import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from recurra import events, fit, model, sim, theory
from recurra.verify import strategies

TIMES = np.array([0, 0.01, 0.3, 1, 1.5])
ERROR = 1e-6
"""Ten times that of the forward equations, the least accurate route."""


def examples(count):
    count *= int(os.environ.get("RECURRA_EXAMPLES", "1"))
    return settings(max_examples=count, phases=["generate"])


def value(built, text, **point):
    try:
        return theory.evaluate(built, text, **point)
    except theory.Unavailable:
        reject()


def simulated(built, n):
    try:
        return sim.simulate(built, n, seed=1)
    except model.InputError:  # events may explode
        reject()


@examples(20)
@given(strategies.models())
def test_survival_starts_at_one_and_never_rises(built):
    survival = value(built, "survival(t)", t=TIMES)
    assert survival[0] == pytest.approx(1, abs=ERROR)
    assert (np.diff(survival) <= ERROR).all() and survival[-1] >= 0


@examples(12)
@given(strategies.models())
def test_chances_of_the_counts_sum_to_one(built):
    counts, point = np.arange(60), {"t": 0.2}
    chances = value(built, "count_pmf(t, m)", m=counts, **point)
    # By Markov's inequality, what the mean still lacks bounds the chance of the higher counts.
    beyond = (value(built, "mean_count_alive(t)", **point) - counts @ chances) / len(counts)
    assert (chances >= 0).all() and beyond >= -ERROR
    assert 1 - beyond - ERROR <= chances.sum() <= 1 + ERROR


@examples(15)
@given(built=strategies.models(), suffix=st.sampled_from(["csv", "parquet"]))
def test_models_and_their_data_survive_files_in_any_row_order(tmp_path_factory, built, suffix):
    folder, table = tmp_path_factory.mktemp("files"), simulated(built, 12)
    model.save(built, folder / "model.toml")
    assert model.load(folder / "model.toml") == built
    if built.design.visits:  # reading leaves out those who made no visit
        assume(table.exit.any())
        table = events.read(table.to_frame())
    events.write(table, folder / f"events.{suffix}")
    assert events.read(folder / f"events.{suffix}").equals(table)
    assert events.read(table.to_frame().sample(frac=1, random_state=1)).equals(table)


@examples(4)
@given(
    strategies.models(["gmpp", "mpp"], ["gamma", "lognormal"], ["weibull"]),
    st.sampled_from([365.25, 0.001]),
)
def test_fits_do_not_depend_on_the_time_unit(built, unit):
    arms = {name: {"family": "bernoulli", "p": 0.5} for name in built.covariates}
    built = built.replace(design={"covariates": arms, "horizon": 2})
    frame = simulated(built, 150).to_frame()
    try:
        first = fit.ml(events.read(frame), built)
    except model.InputError:  # as when nobody died
        reject()
    second = fit.ml(events.read(frame.assign(time=frame["time"] * unit)), built)
    assert first.converged == second.converged
    if first.converged:
        jacobian = np.count_nonzero(frame["status"]) * np.log(unit)
        assert second.loglik + jacobian == pytest.approx(first.loglik, abs=1e-4)
        one, other = (x.summary().filter(regex="^(?!.*rate$)", axis=0) for x in (first, second))
        assert not (abs(one.estimate - other.estimate) > 0.01 * one.se).any()
