import numpy as np
import pytest
from scipy import stats

from recurra import fit, model, sim, verify
from recurra.sim.time_change import Path, simulate_on
from recurra.verify.calibration import catalogue
from recurra.verify.calibration.judge import run_experiment


def run(entry, replicates):
    return run_experiment(entry.build(), entry.id, entry.title, "", replicates, 1, 1e-6)


@pytest.mark.parametrize("entry", catalogue.CALIBRATIONS[:-1], ids=lambda entry: entry.id)
def test_a_small_calibration_finds_nothing(entry):
    result = run(entry, 10)
    assert not result.failures
    assert min(result.p_values.values()) > result.threshold


@pytest.mark.parametrize("entry", catalogue.FAULTS, ids=lambda entry: entry.id)
def test_a_planted_fault_is_caught(entry):
    assert run(entry, entry.replicates // 4).verdict == "refuted"


def test_calibration_about_a_users_posterior(gmpp):
    posterior = fit.bayes(sim.simulate(gmpp, 60), "gmpp", "x")
    result = verify.calibrate(gmpp, 20, n=30, posterior=posterior, false_alarm=1e-6, tolerance=2)
    assert result.verdict == "holds", result.summary
    with pytest.raises(model.InputError, match="a law for x"):
        verify.calibrate(gmpp.replace(design={"horizon": 5}), 20, posterior=posterior)


def test_an_exact_path_has_independent_gamma_increments_and_ties_its_events(gmpp):
    rng, mean = np.random.default_rng(1), model.Weibull(rate=1, shape=0.5).curve()
    paths = [Path.of_gamma_process(mean, 2, [9], True, rng) for _ in range(500)]
    first, second = np.diff([path.cumulative(np.array([0, 1, 9])) for path in paths]).T
    assert stats.kstest(first, stats.gamma(2, scale=0.5).cdf).pvalue > 1e-6
    assert stats.kstest(second, stats.gamma(4, scale=0.5).cdf).pvalue > 1e-6
    assert stats.spearmanr(first, second).pvalue > 1e-6
    table, _ = simulate_on(gmpp, 500, paths[0], None, rng)
    times = table.stop[table.status == 1]
    assert set(times) <= set(paths[0].times)
    assert len(set(times)) < len(times) / 5
