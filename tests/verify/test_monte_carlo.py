import dataclasses

import numpy as np
import pytest
from scipy import stats

from recurra import model, sim, theory
from recurra.events.table import DEATH, EVENT
from recurra.verify.claims import Mean, Statement, Trial
from recurra.verify.faults import FAULTS, check_fault, scaling
from recurra.verify.ledger.sinha.setting import LIS, MARKS, MPPS, SITES, gmpp
from recurra.verify.ledger.sinha.setting import model as build
from recurra.verify.levels import LEVELS
from recurra.verify.montecarlo import tally
from recurra.verify.montecarlo.comparison import Comparison, Window, observed_until
from recurra.verify.montecarlo.estimates import ESTIMATORS, OVER_LIFETIMES
from recurra.verify.montecarlo.paths import Paths, simulate
from recurra.verify.montecarlo.recovery import recovered_psi
from recurra.verify.montecarlo.rescaling import rescale

BOX = {"t": (0.2, 2), "m": (0, 5)}
HAZARD = "hazard(t, m) == h(t) * K(m + alpha, mu(t), H(t)) / K(m, mu(t), H(t))"
INTENSITY = "intensity(t, m) == dmu(t) * K(m + 1, mu(t), H(t)) / K(m, mu(t), H(t))"


def run(check, level="quick"):
    (evidence,) = check(Trial(LEVELS[level], 1, "test", "part", 1e-6))
    return evidence


def simulated(text, of, where=BOX, level="quick", simulator=simulate):
    return run(Statement(text, [of], where, simulator=simulator).monte_carlo, level)


@pytest.mark.parametrize("delayed", [False, True])
def test_tally_matches_direct_counting(examples, delayed):
    def simulator(of, n, seed):
        table = sim.simulate(of, n, seed)
        halfway = (table.start + table.stop) / 2
        return dataclasses.replace(table, given_start=halfway if delayed else None)

    paths = Paths(model.load(examples / "gmpp.toml"), 16_000, 1, simulator)
    (table,), times = paths.added_at(0), (0.3, 1.0, 1.001, 4.0)
    sums = tally.tally(paths, times, 3, 0).sums[0]
    m = table.earlier_events
    for i, t in enumerate(times):
        kinds = [
            (table.start <= t) & (t < table.stop),
            np.clip(t, table.start, table.stop) - table.start,
            (table.stop <= t) & (table.status == EVENT),
            (table.stop <= t) & (table.status == DEATH),
        ]
        weights = [m == 0, m == 1, m == 2, m >= 0, m]
        direct = [[np.sum(kind * weight) for kind in kinds] for weight in weights]
        np.testing.assert_allclose(sums[i, :5], direct, atol=1e-9)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimate_agrees_with_theory(name):
    of = gmpp(0.5)
    if name == "never_dies":
        of = build("li-msite", recurrent=SITES, terminal=MARKS)
    call = f"{name}({', '.join(symbol.name for symbol in theory.QUANTITIES[name].arguments)})"
    statement = theory.parse(of, f"{call} == 1", relation=True)
    comparison = Comparison(of, statement, Window((0.2, 2), range(3)), 1_000_000, seed=1)
    cells, (derived, _) = comparison.cells(2), comparison.derived(2, comparison.tested)
    critical = stats.t.isf(1e-6 / 2 / len(derived), cells.degrees)
    assert np.all(abs(cells.left - derived) < critical * cells.error + cells.bias)
    assert np.median(cells.error / derived) < 0.01
    assert (comparison.paths.model.design.horizon in (None, 1e12)) == (name in OVER_LIFETIMES)


@pytest.mark.parametrize("text", [HAZARD, "hazard(t, m) / hazard(t, 0) == 1 + m*variance"])
def test_standard_errors_are_right(text):
    of, seeds = gmpp(1), range(60)
    statement, window = theory.parse(of, text, relation=True), Window((0.5, 2), range(1, 2))
    looks = [Comparison(of, statement, window, 3_200_000, seed).cells(0) for seed in seeds]
    scores = np.array([(cells.left - cells.right)[:3] / cells.error[:3] for cells in looks])
    assert abs(scores.mean()) < stats.norm.isf(5e-7) / np.sqrt(scores.size)
    low, high = stats.chi2.ppf([5e-7, 1 - 5e-7], scores.size)
    assert low < np.sum(scores**2) < high


def test_two_percent_in_a_rate_is_refuted():
    faulty = scaling("recurrent.baseline.rate", 1.02)
    evidence = simulated(INTENSITY, MPPS[0], level="standard", simulator=faulty)
    assert evidence.verdict == "refuted"
    assert evidence.statistic > evidence.details["threshold"]


def test_rare_cells_are_reported_untested():
    evidence = simulated(HAZARD, gmpp(1))
    assert evidence.verdict == "holds"
    assert "t from 0.2 to 0.435, m = 3" in evidence.details["untested"]
    assert all(abs(x["gap"]) + x["half_width"] < 0.1 for x in evidence.details["cells"])
    assert simulated(HAZARD, gmpp(1), BOX | {"m": (25, 30)}).verdict == "inconclusive"


def test_sides_that_cancel_confirm_nothing():
    assert simulated("hazard(t, m) == hazard(t, 0)", gmpp(1), BOX | {"m": 0}).verdict != "holds"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("hazard(t, 0) > h(t)", "inconclusive"),
        ("hazard(t, 0) >= h(t)", "holds"),
        ("hazard(t, 0) <= 0.8 * h(t)", "refuted"),
        ("hazard(t, 0) > 0.8 * h(t)", "holds"),
        ("survival(t + 1) / survival(t) == exp(H(t) - H(t + 1))", "holds"),
        ("hazard(1, 0) == 1.5 * h(1)", "refuted"),
    ],
)
def test_relations(text, verdict):
    assert simulated(text, gmpp(0)).verdict == verdict


def test_time_rescaling_sees_what_counts_and_times_hide():
    """Evenly spaced events from a random start have the Poisson process's mean rate."""
    steady = {"baseline": {"family": "exponential", "rate": 3}}
    poisson = build("mpp", variance=0, recurrent=steady)

    def regular(of, n, seed):
        times = (np.random.default_rng(seed).random((n, 1)) + np.arange(9)) / 3
        times[:, -1] = 3
        status = np.tile(np.int8([1] * 8 + [0]), n)
        rows = {"offsets": np.arange(n + 1) * 9, "stop": times.ravel(), "status": status}
        return dataclasses.replace(simulate(of, n, seed), **rows)

    statement = theory.parse(poisson, "intensity(t, m) == 3", relation=True)
    found = [
        rescale(
            Comparison(poisson, statement, Window((0.2, 2.0), range(20)), 256_000, 1, each),
            "",
            "",
            1e-6,
        )
        for each in (simulate, regular)
    ]
    assert [item.verdict for item in found] == ["inconclusive", "refuted"]


def test_psi_is_recovered_closely_enough_to_tell_laws_apart():
    """The sample is large enough to hold a subject with two events in the first instants."""
    u = np.array([0.5, 1, 3])
    gamma, _, truth = (theory.evaluate(of, "psi(t)", t=u) for of in LIS)
    cells = recovered_psi(Paths(observed_until(LIS[2], 2, {}), 4_500_000, 1), 2, u, truth)
    width = stats.t.isf(1e-6 / 6, cells.degrees) * cells.error + cells.bias
    assert np.all(abs(cells.left - truth) < width)
    assert np.all(abs(cells.left - gamma) > width)


def test_infinite_variance_is_never_averaged():
    assert simulated("mean_lifetime() == 3", gmpp(1.5), {}).verdict == "inconclusive"
    heavy = Mean("", lambda n, seed: np.random.default_rng(seed).pareto(1.5, n), 2)
    assert run(heavy).verdict == "inconclusive"


@pytest.mark.parametrize(("claimed", "verdict"), [([0.5, 0.25], "holds"), ([0.5, 0.27], "refuted")])
def test_conditional_means(claimed, verdict):
    def sampler(n, seed):
        u = np.random.default_rng(seed).random(n)
        return [u < 0.5, np.where(u < 0.5, u, np.nan)]

    assert run(Mean("", sampler, claimed, ["share", "mean"]), "standard").verdict == verdict


def test_simulator_must_return_the_subjects_asked_for():
    with pytest.raises(model.InputError, match="EventTable"):
        simulated(HAZARD, LIS[0], simulator=lambda of, n, seed: simulate(of, 10, seed))


@pytest.mark.parametrize("fault", [f for f in FAULTS if f.gross], ids=lambda fault: fault.id)
def test_gross_faults_are_caught_at_the_quick_level(fault):
    assert check_fault(fault, LEVELS["quick"], 1).verdict == "refuted"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("hazard(t, m) == 1/2", "refuted"),
        ("exp(-t) >= survival(t)", "refuted"),
        ("marginal_hazard(t) <= 1/2", "holds"),
        ("hazard(t, m) == 1e-6", "inconclusive"),
    ],
)
def test_deaths_that_never_come_count_as_evidence(text, verdict):
    assert simulated(text, MPPS[0]).verdict == verdict
