import dataclasses
import re

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

from recurra import events, model, sim, theory, verify
from recurra.verify.assertions.histories import covariates_of, stretches
from recurra.verify.calibration.faults import FAULTS
from recurra.verify.faults import scaling

KINDS = ["mpp", "gmpp", "msite", "li", "li-msite", "car", "model1", "transformation"]
SWITCH = {"family": "switch", "time": {"family": "exponential", "rate": 0.5}}


@pytest.fixture
def gmpp(examples):
    return model.load(examples / "gmpp.toml")


@pytest.mark.parametrize("kind", KINDS)
def test_our_own_paths_follow_their_model(examples, kind):
    found = verify.assert_follows(examples / f"{kind}.toml", sim.simulate, tolerance=0.15)
    assert {"deaths in all", "events at x > 0.5"} <= {
        re.sub(r"> 0\.[45]\d*", "> 0.5", cell["cell"]) for cell in found.details["cells"]
    }


@pytest.mark.parametrize(
    "change",
    [
        {"design": {"covariates": {"x": SWITCH}, "horizon": 4}},
        {"design": {"covariates": {"x": {"family": "normal", "mean": 0, "sd": 1}}, "horizon": 4}},
        {"design": {"horizon": 4}, "frailty": {"family": "lognormal", "variance": 0}},
        {"recurrent": {"baseline": {"family": "weibull", "rate": 1, "shape": 2}, "clock": "gap"}},
        {"recurrent": {"baseline": {"family": "piecewise", "cuts": [1, 2], "rates": [1, 0, 2]}}},
        {"alpha": -2, "frailty": {"family": "gamma", "variance": 8}},
    ],
)
def test_designs_clocks_and_hard_corners(gmpp, change):
    assert (
        verify.check_paths(gmpp.replace(**change), sim.simulate, tolerance=0.15).verdict == "holds"
    )


@pytest.mark.parametrize("kind", ["gmpp", "li", "car", "accelerated"])
def test_exposure_is_the_integral_of_the_rates(examples, kind):
    of = model.load(examples / f"{kind}.toml")
    frame = pd.DataFrame({"id": 1, "time": [0.5, 1.5, 3], "status": [1, 1, 2], "x": 1})
    table = events.read(frame)
    found = stretches(of, table, covariates_of(of, table), np.array([1.0]))
    a, b, m = np.array([(0, 0.5, 0), (0.5, 1, 1), (1, 1.5, 1), (1.5, 3, 2)]).T[:, :, None]

    def both(u):  # in the tenth root of time, which is smooth at 0
        rate = theory.evaluate(
            of, "hazard(t, m) + intensity(t, m)", t=a + (b - a) * u**10, m=m, x=1
        )
        return rate * (b - a) * 10 * u**9

    np.testing.assert_allclose(found.exposure, integrate.fixed_quad(both, 0, 1, n=40)[0], 1e-7)
    share = theory.evaluate(of, "1 / (1 + intensity(3, 2) / hazard(3, 2))", x=1)
    assert found.fatal[-1] == pytest.approx(share)
    assert found.since_event.tolist() == pytest.approx([0, 0, found.exposure[1], 0])


def test_a_table_a_frame_and_a_file_agree(gmpp, tmp_path):
    table = sim.simulate(gmpp, 5000)
    frame = table.to_frame()
    frame.to_csv(tmp_path / "paths.csv", index=False)
    found = [verify.check_paths(gmpp, x).statistic for x in (table, frame, tmp_path / "paths.csv")]
    assert found == pytest.approx([found[0]] * 3)


def test_not_rejected_is_not_confirmed(gmpp):
    wrong = scaling("terminal.baseline.rate", 1.1)(gmpp, 300, 1)
    assert verify.check_paths(gmpp, wrong).verdict == "inconclusive"
    with pytest.raises(AssertionError, match=r"inconclusive.*deaths are too few"):
        verify.assert_follows(gmpp, wrong)


def test_a_failure_can_be_replayed_from_its_message(gmpp):
    faulty = scaling("recurrent.effects.x", -1)
    with pytest.raises(AssertionError, match=r"(?s)refuted.*statistic: \d.*seed: 7") as first:
        verify.assert_follows(gmpp, faulty, seed=7)
    replay = str(first.value).split("replay: ")[1]
    with pytest.raises(AssertionError) as second:
        eval(replay, {"verify": verify, "model": gmpp, "faulty": faulty})
    assert str(second.value) == str(first.value)


def test_an_outcome_that_never_comes_or_cannot_come(examples):
    mortal = model.load(examples / "mpp.toml")
    immortal = mortal.replace(terminal=None)
    assert verify.check_paths(immortal, sim.simulate, tolerance=0.15).verdict == "holds"
    assert verify.check_paths(mortal, sim.simulate(immortal, 500)).verdict == "refuted"
    assert "has a death" in verify.check_paths(immortal, sim.simulate(mortal, 20)).summary
    idle = pd.DataFrame({"id": range(100), "time": 3.0, "status": 0, "x": 0})
    assert verify.check_paths(mortal, idle).verdict == "refuted"


def test_models_without_rates_are_refused_by_name(examples, gmpp):
    pieces = {"baseline": {"family": "piecewise", "cuts": [1], "rates": [1, 2]}}
    for of, name in [
        (examples / "cost.toml", "cost"),
        (examples / "hs-msite.toml", "hs-msite"),
        (gmpp.replace(design={"visits": [1, 2]}), "visits"),
        (model.load(examples / "accelerated.toml").replace(recurrent=pieces), "accelerated"),
    ]:
        with pytest.raises(model.InputError, match=name):
            verify.assert_follows(of, sim.simulate)


def late(of, n, seed):
    table = sim.simulate(of, n, seed)
    return dataclasses.replace(table, given_start=(table.start + table.stop) / 2)


@pytest.mark.parametrize(
    ("simulator", "options", "message"),
    [
        (lambda of, n, seed: sim.simulate(of, n), {}, "must use its seed"),
        (lambda of, n, seed: sim.simulate(of, 5, seed), {}, "gave 5"),
        (lambda of, n, seed: None, {}, "EventTable or a DataFrame"),
        (lambda of, n, seed: sim.simulate(of, n).to_frame().drop(columns="x"), {"n": 9}, "'x'"),
        (lambda of, n, seed: sim.simulate(of, n).to_frame().assign(x="a"), {"n": 9}, "a number"),
        (late, {}, "delayed entry"),
        (sim.simulate, {"tolerance": 5}, "tolerance"),
        (sim.simulate, {"false_alarm": 0}, "false_alarm"),
        (pd.DataFrame(), {"n": 9}, "n is for a simulator"),
    ],
)
def test_bad_input_names_its_cause(gmpp, simulator, options, message):
    with pytest.raises(model.InputError, match=message):
        verify.assert_follows(gmpp, simulator, **options)


POISSON = {
    "kind": "mpp",
    "recurrent": {"baseline": {"family": "exponential", "rate": 1}},
    "design": {"horizon": 1},
    "priors": {
        "recurrent.baseline.rate": {"family": "gamma", "shape": 2, "rate": 2},
        "frailty.variance": {"family": "uniform", "low": 1e-5, "high": 2e-5},
    },
}


def conjugate(table, of, seed):
    shape, rate = 2 + table.counts.sum(), 2 + table.exit.sum()
    rng = np.random.default_rng(seed)
    unseen = rng.uniform(1e-5, 2e-5, 99)  # so small a variance leaves no trace in the data
    return {"recurrent.baseline.rate": rng.gamma(shape, 1 / rate, 99), "frailty.variance": unseen}


def test_a_conjugate_sampler_is_calibrated():
    assert "shifted" in verify.assert_calibrated(POISSON, conjugate, 250, n=20).detectable


def test_a_short_run_passes_only_for_the_tolerance_that_it_can_meet():
    with pytest.raises(AssertionError, match=r"inconclusive.*run 250 or more"):
        verify.assert_calibrated(POISSON, conjugate, 40, n=20)
    assert (
        "1.5 posterior SD"
        in verify.assert_calibrated(POISSON, conjugate, 40, n=20, tolerance=1.5).summary
    )


@pytest.mark.parametrize(
    ("sampler", "message"),
    [(FAULTS[0].sampler, "refuted"), (lambda *given: 1 / 0, "inconclusive.*ZeroDivisionError")],
)
def test_a_wrong_sampler_fails_with_its_replay(sampler, message):
    with pytest.raises(AssertionError, match=f"(?s){message}.*p-value.*seed: 3.*replay: verify"):
        verify.assert_calibrated(POISSON, sampler, 40, n=50, seed=3)
