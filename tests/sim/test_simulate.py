"""Seeds, refusals and the invariants of the table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from recurra import model, sim
from recurra.model import InputError
from recurra.sim.limits import BLOCK
from recurra.verify import strategies

SWITCH = {"x": {"family": "switch", "time": {"family": "constant", "value": 1}}}
HUGE = {"family": "exponential", "rate": 1e4}


def assert_valid(table):
    last = np.zeros(table.n_rows, dtype=bool)
    last[table.offsets[1:] - 1] = True
    assert (np.diff(table.offsets) > 0).all() and len(table.fixed) == table.n_subjects
    assert np.isfinite(table.stop).all() and (table.stop >= table.start).all()
    assert np.isin(table.status[last], [0, 2]).all() and (table.status[~last] != 2).all()
    assert (table.stop[table.status > 0] > 0).all()


@settings(max_examples=120)
@given(strategies.models(), st.sampled_from(["auto", "inversion", "thinning"]))
def test_any_model_gives_a_valid_table(built, method):
    try:
        table = sim.simulate(built, 20, method=method, latent=True)
    except InputError as error:
        unbounded = method == "thinning" and "no bound for the gamma" in str(error)
        assert unbounded or (built.kind == "car" and "limit" in str(error))
        reject()
    assert_valid(table)
    death, end = table.latent["death_time"], table.latent["censoring_time"]
    assert np.array_equal(table.died, death <= end)
    if not built.design.visits:
        assert np.array_equal(table.exit, np.fmin(death, end))
    plain = sim.simulate(built, 20, method=method)
    pd.testing.assert_frame_equal(plain.to_frame(), table.to_frame())


@pytest.mark.parametrize("method", ["inversion", "thinning"])
@pytest.mark.parametrize("alpha", [-3, 5])
@pytest.mark.parametrize("kind", ["gmpp", "model1", "accelerated", "transformation", "cost"])
def test_extreme_frailty(example, kind, alpha, method):
    changes = {"alpha": alpha, "frailty__variance": 200 if kind == "gmpp" else 20}
    assert_valid(sim.simulate(example(kind, **changes), 20_000, method=method))


@pytest.mark.parametrize("kind", model.Model.choices)
def test_one_seed_gives_one_result(examples, kind):
    path = examples / f"{kind}.toml"
    one, three = (sim.simulate(path, 35_000, seed=11, jobs=jobs) for jobs in (1, 3))
    assert np.array_equal(one.stop, three.stop) and one.fixed.equals(three.fixed)
    assert len(np.unique(one.exit[one.died])) == one.died.sum()  # no block repeats another
    assert not np.array_equal(one.exit, sim.simulate(path, 35_000, seed=12).exit)


@pytest.mark.parametrize("design", [{"covariates": SWITCH, "horizon": 2}, {"visits": [1, 2]}])
def test_later_blocks_leave_the_first_as_it_was(example, design):
    sizes = (BLOCK, 2 * BLOCK + 5)
    one, many = (sim.simulate(example("cost", design=design), n, latent=True) for n in sizes)
    assert_valid(many)
    pd.testing.assert_frame_equal(many.to_frame()[: one.n_rows], one.to_frame())
    pd.testing.assert_frame_equal(many.latent[:BLOCK], one.latent)
    assert np.array_equal(many.died, many.latent["death_time"] <= 2)


def test_a_hazard_with_a_pole_is_thinned_up_to_it(example, averages):
    pole = {"family": "custom", "rate": "1/(3 - t)**2"}
    table = sim.simulate(example("mpp", terminal={"baseline": pole}, design={}), 20_000)
    averages(table.exit > 2.5, np.exp(1 / 3 - 2))


def test_a_simulation_survives_pickling(gmpp):
    table = sim.simulate(gmpp.to_mapping(), 10, latent=True)
    assert np.array_equal(pickle.loads(pickle.dumps(table)).unstopped.stop, table.unstopped.stop)


def test_unlisted_covariates_are_shown_at_zero(example):
    frame = sim.simulate(example("gmpp", design={}), 10).to_frame()
    assert list(frame) == ["id", "time", "status", "x"] and not frame["x"].any()


def test_a_switch_ends_a_row(example):
    table = sim.simulate(example("gmpp", design__covariates=SWITCH), 500, latent=True)
    for rows in (table, table.unstopped):
        assert np.array_equal(rows.varying["x"], rows.stop > 1)
        assert ((rows.stop == 1) & (rows.status == 0)).sum() == (rows.exit > 1).sum()


@pytest.mark.parametrize(
    ("kind", "changes", "arguments", "message"),
    [
        ("gmpp", {}, {"n": 0}, "n = 0"),
        ("gmpp", {}, {"jobs": 0}, "jobs = 0"),
        ("gmpp", {}, {"seed": -1}, "seed = -1"),
        ("gmpp", {}, {"method": "thining"}, "did you mean 'thinning'"),
        ("gmpp", {"terminal__effects": {"xx": 1}}, {}, "terminal.effects.xx.*did you mean 'x'"),
        ("gmpp", {"design__covariates": SWITCH, "design__visits": [2]}, {}, "visits.*switch"),
        ("msite", {"design__covariates": SWITCH}, {}, "switch.*sites"),
        ("msite", {"recurrent__sites": 1e20}, {}, "number of sites"),
        ("mpp", {"terminal": None, "design": {}}, {}, "for ever"),
        (
            "cost",
            {"terminal__baseline": {"family": "custom", "rate": "exp(-t)"}, "design": {}},
            {},
            "for ever",
        ),
        ("li", {"terminal__ratio": 0, "design": {}}, {}, "for ever"),
        ("cost", {"recurrent__effects": {"x": 800}}, {}, "cost overflows"),
        ("li-msite", {"design": {}}, {}, "for ever"),
        ("gmpp", {"recurrent__baseline": HUGE}, {"n": 100_000}, "100,000,000 rows"),
        ("gmpp", {}, {"n": 90_000_000}, "100,000,000 rows"),
        ("car", {"alpha": -1, "design": {}}, {}, "explode"),
        (
            "mpp",
            {"recurrent__baseline": {"family": "custom", "rate": "1/sqrt(sqrt((t - 2)**2))"}},
            {"method": "thinning"},
            "no valid bound.*t = 2",
        ),
        (
            "mpp",
            {"recurrent__baseline": {"family": "custom", "cumulative": "1 - sqrt(1 - t)"}},
            {},
            "no real value",
        ),
    ],
)
def test_refusals_name_the_cause(example, kind, changes, arguments, message):
    with pytest.raises(InputError, match=message):
        sim.simulate(example(kind, **changes), **{"n": 100} | arguments)


@pytest.mark.parametrize(
    ("kind", "changes", "latent", "message"),
    [
        ("gmpp", {}, False, "latent=True"),
        ("gmpp", {"design": {}}, True, "design.horizon"),
        ("cost", {}, True, "cost model"),
    ],
)
def test_unstopped_is_refused_where_undefined(example, kind, changes, latent, message):
    table = sim.simulate(example(kind, **changes), 10, latent=latent)
    with pytest.raises(InputError, match=message):
        _ = table.unstopped
