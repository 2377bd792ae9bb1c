from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from recurra import fit, model, sim
from recurra.fit.semiparametric import breslow


@pytest.fixture(scope="module")
def table(gmpp):
    drawn = sim.simulate(gmpp, 80, seed=1)
    return replace(drawn, stop=np.ceil(drawn.stop))  # five times, so few jumps and many ties


def written_out(table, z):
    """(3.3) on a plain grid. z is log variance, alpha, the effects, then each log jump."""
    eta, alpha, x, times = np.exp(-z[0]), z[1], table.fixed["x"].to_numpy(), np.arange(1, 6)
    u, step = np.linspace(-25, 5, 150, retstep=True)
    log = eta * (np.log(eta) + u - np.exp(u)) - special.gammaln(eta)
    for status, power, effect, jumps in ((1, 1, z[2], z[4:9]), (2, alpha, z[3], z[9:])):
        seen = (table.stop[:, None] == times) & (table.status[:, None] == status)
        seen = np.add.reduceat(seen * 1, table.offsets[:-1])
        rate = effect * x[:, None] + power * u
        reached = (table.exit[:, None] >= times) @ np.exp(jumps)
        log = log + (seen @ jumps)[:, None] + seen.sum(1)[:, None] * rate
        log -= reached[:, None] * np.exp(rate)
    return special.logsumexp(log, axis=1).sum() + len(x) * np.log(step)


def test_it_is_the_maximum_over_every_jump_with_the_full_informations_errors(table):
    result = fit.ml(table, "gmpp", "x", baseline="nonparametric")
    jumps = [np.log(np.diff(result.cumulative(range(6), x))) for x in ("events", "death")]
    z = np.concatenate([np.log(result.estimates[:1]), result.estimates[1:], *jumps])
    assert written_out(table, z) == pytest.approx(result.loglik, abs=1e-7)
    steps = 1e-4 * np.eye(len(z))

    def slope(at):
        return np.array([written_out(table, at + x) - written_out(table, at - x) for x in steps])

    assert np.abs(slope(z)).max() / 2e-4 < 1e-4
    hessian = np.array([slope(z + x) - slope(z - x) for x in steps]) / 4e-8
    errors = np.sqrt(np.linalg.inv(-hessian).diagonal()[:4]) * [result.estimates[0], 1, 1, 1]
    assert result.se == pytest.approx(errors, rel=1e-4)
    assert result.test({"alpha": 0}).statistic == pytest.approx(
        2 * (result.loglik - result.fixing({"alpha": 0}).loglik)
    )


def test_without_frailty_it_is_two_cox_models(table):
    fixed = {"frailty.variance": 0}
    result = fit.ml(table, "gmpp", "x", baseline="nonparametric", fixed=fixed, robust=True)
    for name, outcome in (("recurrent", "event"), ("terminal", "death")):
        cox = fit.cox(table, "x", outcome=outcome, ties="breslow", robust=True).summary()
        ours = result.summary().loc[f"{name}.effects.x", ["estimate", "se"]]
        assert list(ours) == pytest.approx(list(cox.loc["x", ["estimate", "se"]]), rel=1e-5)


def test_a_covariate_that_separates_the_deaths_has_no_estimate(table):
    marked = replace(table, fixed=table.fixed.assign(x=table.died * 1.0))
    result = fit.ml(marked, "gmpp", "x", baseline="nonparametric", fixed={"alpha": 1})
    assert not result.converged
    assert np.isnan(result.summary().loc["terminal.effects.x", "estimate"])
    assert "NOT CONVERGED" in repr(result)
    with pytest.raises(model.InputError):
        result.cumulative([1])


def test_an_em_that_is_cut_short_gives_no_fit(table, monkeypatch):
    monkeypatch.setattr(breslow, "_MAX_STEPS", 3)
    with pytest.raises(model.InputError, match="cannot be computed"):
        fit.ml(table, "gmpp", "x", baseline="nonparametric")


def test_what_needs_more_than_steps_is_refused(table, gmpp):
    result = fit.ml(table, "gmpp", "x", baseline="nonparametric")
    assert len(result.residuals()) == table.n_subjects
    with pytest.raises(model.InputError, match="draws of the baselines"):
        result.plausible(10)
    with pytest.raises(model.InputError, match="no model file"):
        _ = result.model
    panel = sim.simulate(gmpp.replace(design={"visits": [1, 2]}), 30)
    with pytest.raises(model.InputError, match="time of each event"):
        fit.ml(panel, baseline="nonparametric")
