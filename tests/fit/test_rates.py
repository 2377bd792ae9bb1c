import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from recurra import events, fit, model, sim

METHODS = {
    "negative_binomial": lambda table: fit.negative_binomial(table, "x"),
    "ghosh_lin": lambda table: fit.ghosh_lin(table, "x", censoring_strata=[]),
    "ipcw_rate": lambda table: fit.ipcw_rate(table, "x"),
    "while_alive": lambda table: fit.while_alive(table, "x", 3),
}
SCRIPT = """
for (name in c("MASS", "mets"))
  if (!suppressMessages(require(name, character.only = TRUE, quietly = TRUE))) quit(status = 77)
d <- read.csv("rows.csv")
show <- function(...) cat(format(c(...), digits = 15), "\\n")
s <- aggregate(cbind(y = status == 1, time = stop - start) ~ id + x + z, d, sum)
f <- glm.nb(y ~ x + z + offset(log(time)), s, control = glm.control(1e-12, 100))
show(coef(f)[-1], sqrt(diag(vcov(f)))[-1], 1 / f$theta, exp(coef(f)[1]))
d$status[d$status == 0 & duplicated(d$id, fromLast = TRUE)] <- 9
for (censoring in c(~1, ~strata(x))) {
  f <- recreg(Event(start, stop, status) ~ x + z + cluster(id), d, cause = 1, death.code = 2,
              cens.code = 0, cens.model = censoring)
  show(f$coef, f$se.coef)
}
"""


def rows(text, x):
    cells = [row.strip().split(",") for row in text.split("/")]
    frame = pd.DataFrame(cells, columns=["id", "start", "stop", "event", "death"])
    return events.read(frame.assign(x=frame["id"].map(x)))


@pytest.fixture(scope="module")
def trial(gmpp):
    design = gmpp.design.to_mapping()
    design["covariates"]["z"] = {"family": "normal", "mean": 3, "sd": 2}
    return sim.simulate(gmpp.replace(design=design), 300, seed=2)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_against_mass_and_mets(trial, tmp_path):
    frame = trial.to_frame().rename(columns={"time": "stop"}).assign(start=trial.start)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "fit.R").write_text(SCRIPT)
    run = subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs R's MASS and mets")
    assert run.returncode == 0, run.stderr
    counts, *means = (np.array(line.split(), float) for line in run.stdout.splitlines())
    ours = fit.negative_binomial(trial, "x + z")
    details = [ours.details["dispersion"], ours.details["rate"]]
    assert_allclose([*ours.estimates, *ours.se, *details], counts, rtol=1e-5)
    for theirs, strata in zip(means, [[], "x"], strict=True):
        ours = fit.ghosh_lin(trial, "x + z", censoring_strata=strata)
        assert_allclose([*ours.estimates, *ours.se], theirs, rtol=1e-5)


def test_while_alive_by_hand():
    """In x = 0 the event tied with A's death counts, and B's later one is halved."""
    text = "A,0,2,1,0 / A,2,5,1,1 / B,0,5.5,1,0 / B,5.5,6,0,0 / C,0,1,1,0 / C,1,6,0,0 / D,0,3,0,0"
    found = fit.while_alive(rows(text, {"A": 0, "B": 0, "C": 1, "D": 1}), "x", 6)
    assert found.details["mean count [x=0]"] == pytest.approx(1.5)
    assert found.details["rmst [x=0]"] == pytest.approx(5.5)
    assert_allclose(np.exp(found.estimates), [(0.5 / 6) / (1.5 / 5.5), 0.5 / 1.5, 6 / 5.5])


def test_while_alive_has_the_parts_that_the_curves_give(trial):
    found = fit.while_alive(trial, "x", 3).details
    counts = fit.mean_count(trial, "x").summary(3)["estimate"]
    times = fit.kaplan_meier(trial, "x").rmst(3)["estimate"]
    assert_allclose([found[f"mean count [x={x}]"] for x in (0, 1)], counts)
    assert_allclose([found[f"rmst [x={x}]"] for x in (0, 1)], times)


@pytest.mark.parametrize("name", ["ghosh_lin", "while_alive"])
def test_errors_are_the_infinitesimal_jackknife(name, gmpp):
    """Among many copies of the data, one more copy of a subject shows that subject's influence."""
    frame = sim.simulate(gmpp.with_values({"terminal.baseline.rate": 0.3}), 30, seed=3).to_frame()
    table, copies = events.read(frame.assign(time=np.ceil(4 * frame["time"]) / 4)), 100
    many, found = np.tile(np.arange(30), copies), METHODS[name](table)
    more, fewer = (
        np.array([METHODS[name](table.take(change(many, i))).estimates for i in range(30)])
        for change in (np.append, np.delete)
    )
    influence = (more - fewer) * copies / 2
    assert_allclose(found.covariance, influence.T @ influence, rtol=1e-3)


def test_ipcw_is_cox_regression_on_rows_split_at_each_death(gmpp):
    table = sim.simulate(gmpp, 60, seed=4)
    cuts = np.unique(table.stop)
    row, cut = np.nonzero((table.start[:, None] < cuts) & (cuts <= table.stop[:, None]))
    start, stop, who = np.append(0, cuts)[cut], cuts[cut], table.subject[row]
    status = table.status[row] * (stop == table.stop[row])
    x = np.column_stack([table.fixed["x"].to_numpy()[who], np.log1p(table.earlier_events[row])])

    def survival(x):
        death = fit.cox_arrays(x, stop, status == 2, start=start, ties="breslow")
        risk = np.exp(x @ death.estimates)
        steps = pd.Series(risk * (np.bincount(cut, status == 2) / np.bincount(cut, risk))[cut])
        return np.exp(steps - steps.groupby(who).cumsum())

    options = {"start": start, "ties": "breslow", "robust": True, "cluster": who}
    weights = survival(x[:, :1]) / survival(x)
    expected = fit.cox_arrays(x[:, 0], stop, status == 1, weights=weights, **options)
    found = fit.ipcw_rate(table, "x")
    assert_allclose([found.estimates, found.se], [expected.estimates, expected.se], rtol=1e-6)


def test_counts_that_vary_too_little_are_poisson():
    text = "A,0,1,1,0 / A,1,2,0,0 / B,0,1,1,0 / B,1,2,0,0 / C,0,1,1,0 / C,1,4,0,0"
    found = fit.negative_binomial(rows(text, {"A": 0, "B": 0, "C": 1}), "x")
    assert found.details == pytest.approx({"rate": 0.5, "dispersion": 0})
    assert_allclose([found.estimates[0], found.se[0]], [np.log(0.5), 1.5**0.5])


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("empty", [0, 1])
def test_no_events_in_one_arm(name, empty):
    text = "A,0,1,1,0 / A,1,3,0,0 / B,0,2,1,0 / B,2,3,0,0 / C,0,3,0,0 / D,0,3,0,0"
    table = rows(text, {"A": 1 - empty, "B": 1 - empty, "C": empty, "D": empty})
    with pytest.warns(fit.ConvergenceWarning, match="No finite estimate"):
        found = METHODS[name](table)
    assert not found.converged
    assert found.summary().isna().all(axis=None)


@pytest.mark.parametrize("name", ["negative_binomial", "ghosh_lin", "ipcw_rate"])
def test_units_change_nothing(name, trial):
    frame = trial.to_frame()
    other = events.read(frame.assign(time=frame["time"] * 365.25, z=frame["z"] * 1e6 + 1e9))
    first, second = (getattr(fit, name)(table, "x + z") for table in (trial, other))
    assert_allclose(second.estimates * [1, 1e6], first.estimates, rtol=1e-6)
    assert_allclose(second.se * [1, 1e6], first.se, rtol=1e-6)


@pytest.mark.parametrize("name", ["ghosh_lin", "ipcw_rate", "while_alive"])
def test_gaps_are_refused(name):
    table = rows("A,0,2,1,0 / A,3,5,0,1 / B,0,2.5,1,0 / B,2.5,5,0,0", {"A": 0, "B": 1})
    with pytest.raises(model.InputError, match="no gaps, unlike id A"):
        METHODS[name](table)


def test_tau_beyond_follow_up_is_refused(trial):
    with pytest.raises(model.InputError, match="followed to tau = 50"):
        fit.while_alive(trial, "x", 50)


def test_ghosh_lin_finds_no_effect_where_only_dropout_differs(gmpp):
    def arm(x, rate):
        design = {"horizon": 5, "dropout": {"family": "exponential", "rate": rate}}
        same = gmpp.with_values({"recurrent.effects.x": 0, "terminal.effects.x": 0})
        table = sim.simulate(same.replace(design=gmpp.design.to_mapping() | design), 20_000, x)
        return replace(table, fixed=table.fixed.assign(x=x))

    table = events.concat([arm(0, 0.05), arm(1, 0.4)])
    usual, pooled = fit.ghosh_lin(table, "x"), fit.ghosh_lin(table, "x", censoring_strata=[])
    assert abs(usual.estimates[0]) < 4 * usual.se[0] < abs(pooled.estimates[0])
    assert "censoring by x" in repr(usual)


def test_negative_binomial_errors_allow_for_clusters(trial):
    paired = replace(trial, cluster=(np.arange(trial.n_subjects) // 2).astype(object))
    usual, robust = (fit.negative_binomial(paired, "x", **x) for x in ({}, {"robust": True}))
    assert usual.se == robust.se != fit.negative_binomial(trial, "x").se
