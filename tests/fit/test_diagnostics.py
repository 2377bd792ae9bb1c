"""CPO against refits and closed forms; influence against refits; residuals against scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from recurra import events, fit, model, sim
from recurra.fit.diagnostics import subjects
from recurra.fit.likelihood import Likelihood
from recurra.fit.problem import Problem
from recurra.model import InputError

Z = stats.norm.isf(1e-6 / 2)


@pytest.fixture(scope="module")
def table(gmpp):
    return sim.simulate(gmpp, n=120)


@pytest.fixture(scope="module")
def posterior(gmpp, table):
    return fit.bayes(table, gmpp)


def error_of_log_mean(logs, effective):
    ratios = np.exp(logs - special.logsumexp(logs)) * len(logs)
    return ratios.std() / effective**0.5


def test_cpo_and_influence_match_true_refits(gmpp, table, posterior):
    loo, everyone = posterior.loo(refits=0), np.arange(table.n_subjects)
    full, effective = posterior.summary(), posterior.diagnostics.smallest_ess
    for at in np.argsort(-loo.influence["divergence"].to_numpy())[[1, 3, 10, 60]]:
        others = table.take(everyone != at)
        refit = fit.bayes(others, gmpp, reference=posterior.prior.reference, seed=2)
        logs = Likelihood(Problem.build(table, gmpp)).pointwise(refit.values)[:, at]
        error = np.hypot(
            error_of_log_mean(logs, refit.diagnostics.smallest_ess),
            error_of_log_mean(-posterior.pointwise()[:, at], effective),
        )
        exact = special.logsumexp(logs) - np.log(len(logs))
        assert abs(loo.pointwise["log_cpo"].iloc[at] - exact) < Z * error
        shift = (full["estimate"] - refit.summary()["estimate"]) / full["se"]
        assert abs(loo.influence.iloc[at, 1:] - shift).max() < Z * (2 / effective) ** 0.5


@pytest.mark.parametrize("outlier", [25, 80])
def test_a_refit_repairs_the_cpo_of_an_outlier_or_says_that_it_could_not(outlier):
    """Poisson counts with a gamma prior, whose CPO is known, and one count far too large."""
    counts = np.array([1, 0, 2, 1, 1, 0, 1, 2, outlier])
    rows = [(i, (k + 1) / 100, 1) for i, m in enumerate(counts) for k in range(m)]
    rows += [(i, 1.0, 0) for i in range(len(counts))]
    poisson = {
        "kind": "mpp",
        "recurrent": {"baseline": {"family": "exponential", "rate": 1}},
        "priors": {"recurrent.baseline.rate": {"family": "gamma", "shape": 2, "rate": 1}},
    }
    table = events.read(pd.DataFrame(rows, columns=["id", "time", "status"]))
    found = fit.bayes(table, poisson, fixed={"frailty.variance": 0}, draws=4000)
    shape, rate = 2 + counts.sum() - counts, len(counts)
    exact = special.gammaln(shape + counts) - special.gammaln(shape)
    exact += shape * np.log(rate) - (shape + counts) * np.log(rate + 1)

    plain, repaired = found.loo(refits=0), found.loo()
    assert plain.pointwise["reliable"].tolist() == [True] * 8 + [False]
    assert "id 8 is not reliable" in plain.warnings[0]
    assert repaired.pointwise["refit"].tolist() == [False] * 8 + [True]
    errors = [abs(x.pointwise["log_cpo"] - exact) for x in (plain, repaired)]
    assert errors[1].iloc[-1] < errors[0].iloc[-1]
    # With 80 events the two posteriors do not meet, so nothing ties their constants together.
    assert repaired.pointwise["reliable"].all() == (outlier == 25)
    assert errors[1][repaired.pointwise["reliable"]].max() < Z * 0.25


def test_a_gamma_process_has_the_cpo_of_its_closed_form():
    """Averaging over the jumps themselves would overstate it some fifty times for each event."""
    poisson = {"kind": "mpp", "recurrent": {"baseline": {"family": "exponential", "rate": 0.5}}}
    design = {"dropout": {"family": "uniform", "low": 1, "high": 3}}
    table = sim.simulate(poisson | {"design": design}, n=15)
    c, slope = 0.2, 0.01
    prior = fit.GammaProcess(precision=c, mean=model.Exponential(rate=slope))
    found = fit.bayes(table, poisson, fixed={"frailty.variance": 0}, baseline=prior)
    times, whose = (x[table.status == events.EVENT] for x in (table.stop, table.subject))
    knots = np.unique([0, *table.exit])
    exact = []
    for i, end in enumerate(table.exit):
        atoms, spans = (c + (table.exit >= x[:, None]).sum(axis=1) for x in (times, knots[1:]))
        own = np.log(c * slope / atoms[whose == i]).sum()
        missed = np.log1p(-1 / atoms[(whose != i) & (times <= end)]).sum()
        within = knots[1:] <= end
        exact.append(
            own + missed + c * slope * np.diff(knots)[within] @ np.log1p(-1 / spans[within])
        )
    errors = [
        error_of_log_mean(-x, found.diagnostics.smallest_ess) for x in found.pointwise_for_cpo().T
    ]
    assert (abs(found.loo().pointwise["log_cpo"] - exact) < Z * np.array(errors)).all()
    assert max(errors) < 0.1


def test_blocks_of_subjects_change_nothing(posterior, monkeypatch):
    whole = posterior.loo(refits=0).pointwise, posterior.residuals()
    monkeypatch.setattr(subjects, "_CELLS", 10_000)
    assert max(block.size for block in posterior.cpo_blocks()) <= 10_000
    pd.testing.assert_frame_equal(posterior.loo(refits=0).pointwise, whole[0], atol=1e-4)
    pd.testing.assert_frame_equal(posterior.residuals(), whole[1], atol=1e-4)


def test_one_step_influence_matches_refits(gmpp):
    table = sim.simulate(gmpp, n=1500)
    result = fit.ml(table, gmpp)
    found = result.influence()
    at = np.argsort(found["divergence"].to_numpy())[-20]
    refit = fit.ml(table.take(np.arange(1500) != at), gmpp)
    shift = (result.estimates - refit.estimates) / result.se
    # The step is right to first order in the subject's leverage.
    np.testing.assert_allclose(found.iloc[at, 1:], shift, atol=0.1 * abs(shift).max())


def test_residuals_have_their_closed_form_at_alpha_1(gmpp, table):
    result = fit.ml(table, gmpp, fixed={"alpha": 1})
    v, x = result.values, table.fixed["x"].to_numpy()
    mu, hazard = (
        v[f"{k}.baseline.rate"]
        * table.exit ** v[f"{k}.baseline.shape"]
        * np.exp(v[f"{k}.effects.x"] * x)
        for k in ("recurrent", "terminal")
    )
    eta = 1 / v["frailty.variance"]
    frailty = (eta + table.counts + table.died) / (eta + mu + hazard)
    exact = np.column_stack([table.counts - frailty * mu, table.died - frailty * hazard])
    np.testing.assert_allclose(result.residuals(), exact, atol=1e-5)


def test_residuals_of_panel_data_sum_to_zero_at_the_maximum(gmpp):
    design = gmpp.to_mapping()["design"] | {"visits": [1, 2, 3, 4]}
    found = fit.ml(sim.simulate(gmpp.replace(design=design), n=200), gmpp).residuals()
    assert (found.std() > 0.3).all()
    np.testing.assert_allclose(found.sum(), [0, 0], atol=1e-3)


@pytest.mark.parametrize("method", [fit.ml, fit.bayes])
def test_comparison_finds_the_true_model(gmpp, method):
    table = sim.simulate(gmpp, n=1000)
    found = fit.compare({x: method(table, x, "x") for x in ("mpp", "gmpp")})
    assert list(found.index) == ["gmpp", "mpp"]
    assert found["difference"].iloc[1] < -2 * found["difference_se"].iloc[1] < 0


def test_unlike_fits_are_not_compared(gmpp, table, posterior):
    result = fit.ml(table, gmpp)
    alone = model.load({"kind": "mpp", "recurrent": gmpp.to_mapping()["recurrent"]})
    for other, message in [
        (posterior, "all Bayesian or all"),
        (fit.ml(table.take(range(100)), gmpp), "same subjects"),
        (fit.ml(table, alone), "same outcomes"),
    ]:
        with pytest.raises(InputError, match=message):
            fit.compare({"a": result, "b": other})


def test_arviz_gets_draws_and_log_likelihoods(posterior):
    pytest.importorskip("xarray")
    tree = posterior.to_arviz()
    np.testing.assert_array_equal(tree["posterior"]["alpha"], posterior.draws["alpha"])
    cells = tree["log_likelihood"]["history"]
    assert cells.dims == ("chain", "draw", "id")
    np.testing.assert_allclose(cells[1, 0], posterior.pointwise()[1000])


def test_html_keeps_users_text_as_text(gmpp, table):
    frame = table.to_frame().assign(x=lambda x: np.where(x["x"], "z<script>", "a"))
    frame.loc[len(frame)] = ["<img src=x>", 0.0, 1, "a"]
    page = fit.ml(events.read(frame), "gmpp", "x")._repr_html_()
    assert "z&lt;script&gt;" in page
    assert "&lt;img src=x&gt;" in page
    assert "<script" not in page
    assert "<img" not in page


def test_fits_to_different_times_or_periods_are_not_compared(gmpp, examples):
    table = sim.simulate(gmpp, 80)
    moved = replace(table, stop=np.where(table.status == 1, 0.9 * table.stop, table.stop))
    with pytest.raises(model.InputError, match="same subjects and histories"):
        fit.compare({"a": fit.ml(table, "gmpp"), "b": fit.ml(moved, "gmpp")})
    lives = sim.simulate(examples / "survival.toml", 80)
    lives = replace(lives, stop=np.ceil(lives.stop))
    discrete = fit.ml(lives, model.Survival.named("weibull", period=1))
    with pytest.raises(model.InputError, match="same period"):
        fit.compare({"a": fit.ml(lives, "weibull"), "b": discrete})


def test_fits_of_competing_risks_are_compared_with_their_own_kind(examples):
    table = sim.simulate(examples / "competing.toml", 200)
    fits = {"x": fit.ml(table, "competing", "x"), "none": fit.ml(table, "competing")}
    gap = abs(fits["x"].aic - fits["none"].aic) / 2
    assert fit.compare(fits)["difference"].tolist() == pytest.approx([0, -gap])
    with pytest.raises(model.InputError, match="same outcomes"):
        fit.compare(fits | {"any cause": fit.ml(table, "weibull")})
