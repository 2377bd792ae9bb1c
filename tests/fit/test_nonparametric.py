import io
import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from recurra import events, fit, sim, theory
from recurra.model import InputError


@pytest.fixture(scope="module")
def reference(shared):
    cases = json.loads((shared / "reference/fits.json").read_text())["cases"]
    return {name: case["results"] for name, case in cases.items()}


@pytest.fixture(scope="module")
def lung(shared):
    return events.read(shared / "data/lung.csv", codes={"censored": 1, "death": 2})


def table_of(text, header="time,death"):
    return events.read(pd.read_csv(io.StringIO(f"{header}\n" + text.replace(" ", "\n"))))


def assert_columns(found, expected, /, **names):
    for ours, theirs in names.items():
        assert_allclose(found[ours], expected[theirs], rtol=1e-9, err_msg=ours)


@pytest.mark.parametrize("interval", ["log", "log-log", "plain"])
def test_kaplan_meier_reference(reference, lung, interval):
    expected = reference[f"km_lung_{interval.replace('-', '')}"]
    result = fit.kaplan_meier(lung, interval=interval)
    found = result.summary(expected["time"])
    assert_columns(
        found,
        expected,
        at_risk="n_risk",
        estimate="surv",
        se="se_surv",
        lower="lower",
        upper="upper",
    )
    assert_columns(
        result.quantiles(),
        expected,
        estimate="quantile",
        lower="quantile_lower",
        upper="quantile_upper",
    )
    assert_columns(result.rmst(1000), expected["rmean_1000"], estimate="rmean", se="se(rmean)")


def test_nelson_aalen_reference(reference, lung):
    expected = reference["nelson_aalen_lung"]
    found = fit.nelson_aalen(lung).summary(expected["time"])
    assert_columns(found, expected, estimate="cumhaz", se="se_cumhaz")


@pytest.mark.parametrize("case", ["logrank_lung", "peto_lung", "logrank_veteran"])
def test_rank_test_reference(reference, shared, lung, case):
    table, by, expected = lung, "sex", reference[case]
    if "veteran" in case:
        table, by = events.read(shared / "data/veteran.csv", {"death": "status"}), "celltype"
    result, order = (
        fit.log_rank(table, by, weights="peto" if "peto" in case else "equal"),
        expected["groups"],
    )
    assert_columns(vars(result), expected, statistic="chisq", df="df", p_value="p")
    assert_columns(result.summary().loc[order], expected, observed="obs", expected="exp")
    assert_allclose(result.covariance.loc[order, order], expected["var"], rtol=1e-9)


def test_aalen_johansen_reference(reference, shared):
    data, expected = pd.read_csv(shared / "data/mgus2.csv"), reference["aalen_johansen_mgus2"]
    cause = np.select([data.pstat == 1, data.death == 1], ["pcm", "death"], "censored")
    table = events.read(
        pd.DataFrame({"time": data.ptime.where(data.pstat == 1, data.futime), "cause": cause})
    )
    found = fit.aalen_johansen(table).summary(expected["time"])
    for name in ("pcm", "death"):
        assert_columns(found.loc[name], expected, estimate=f"cif_{name}", se=f"se_{name}")


@pytest.mark.parametrize(
    ("variance", "case"), [("robust", "LawlessNadeau"), ("poisson", "Poisson")]
)
def test_mean_cumulative_function_reference(reference, shared, variance, case):
    table, expected = events.read(shared / "data/valveSeat.csv"), reference[f"mcf_valveSeat_{case}"]
    found = fit.mean_count(table, variance=variance).summary(expected["time"])
    assert_columns(found, expected, estimate="mcf", se="se")


def test_mean_count_with_death_reference(reference, shared):
    table = events.read(shared / "data/readmission.csv", {"start": "t.start", "stop": "t.stop"})
    expected = reference["marginal_mean_readmission_direct"]
    assert_columns(fit.mean_count(table).summary(expected["time"]), expected, estimate="mean")
    table = events.read(shared / "data/hfactioncpx12.csv", {"start": "entry", "stop": "time"})
    expected = reference["marginal_mean_hfaction_mets"]
    assert_columns(
        fit.mean_count(table).summary(expected["time"]), expected, estimate="mean", se="se"
    )


SCRIPT = """
if (!suppressWarnings(require(survival, quietly = TRUE))) quit(status = 77)
d <- read.csv("data.csv")
km <- survfit(Surv(start, stop, cause > 0) ~ g, d, conf.type = "log-log")
s <- summary(km, times = c(6, 11, 17))
aj <- survfit(Surv(start, stop, factor(cause)) ~ g, d, id = id)
aj <- summary(aj, times = c(6, 11, 17))
test <- function(rho) survdiff(Surv(stop, cause > 0) ~ g + strata(s), d, rho = rho)$chisq
score <- coxph(Surv(start, stop + id / 1000, cause > 0) ~ factor(g), d, iter.max = 0)$score
# Between two exits, summary() gives the number at risk at the later one, entrants included.
at_risk <- t(sapply(c(6, 11, 17), function(x) tapply(d$start < x & x <= d$stop, d$g, sum)))
for (v in list(at_risk, s$surv, s$std.err, s$lower, s$upper, s$cumhaz, s$std.chaz,
               t(quantile(km, c(0.2, 0.5))$upper), aj$pstate[, 3], aj$std.err[, 3],
               c(test(0), test(1), score)))
  cat(format(as.vector(v), digits = 15), "\\n")
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_groups_ties_and_late_entry_against_r(tmp_path):
    rng, n, times = np.random.default_rng(1), 150, [6, 11, 17]
    start = rng.integers(0, 8, n) * (rng.random(n) < 0.5)
    frame = pd.DataFrame({"id": range(n), "start": start, "stop": start + rng.integers(1, 25, n)})
    frame = frame.assign(cause=rng.integers(3, size=n), g=rng.integers(3, size=n), s=frame.id % 2)
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "run.R").write_text(SCRIPT)
    run = subprocess.run(
        ["Rscript", "run.R"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    if run.returncode == 77:
        pytest.skip("needs R's survival package")
    assert run.returncode == 0, run.stderr
    table, from_zero = events.read(frame), events.read(frame.assign(start=0))
    untied = events.read(frame.assign(stop=frame.stop + frame.id / 1000))
    survival = fit.kaplan_meier(table, "g")
    incidence = fit.aalen_johansen(table, "g").summary(times).xs("2", level="cause")
    tests = [fit.log_rank(from_zero, "g", strata="s", weights=x) for x in ("equal", "peto")]
    ours = [
        *survival.summary(times).drop(columns="events").to_numpy().T,
        *fit.nelson_aalen(table, "g").summary(times)[["estimate", "se"]].to_numpy().T,
        survival.quantiles([0.2, 0.5])["upper"],
        *incidence[["estimate", "se"]].to_numpy().T,
        [test.statistic for test in [*tests, fit.log_rank(untied, "g")]],
    ]
    for found, line in zip(ours, run.stdout.replace("NA", "nan").splitlines(), strict=True):
        assert_allclose(found, np.array(line.split(), float), rtol=1e-9)


def test_small_cases_by_hand():
    table = table_of("1,1,1 2,1,0 3,1,1 4,1,0", "time,death,x")
    assert fit.log_rank(table, "x").statistic == pytest.approx(8 / 13)
    assert fit.log_rank(table, "x", weights="gehan").statistic == pytest.approx(4 / 7)
    result = fit.empirical_survival(table)
    assert result.summary([0, 2.5, 9])["estimate"].tolist() == pytest.approx([1, 0.5, 0])
    assert result.quantiles([0.5, 0.6])["estimate"].tolist() == [2.5, 3]
    assert result.rmst(9)["estimate"].item() == pytest.approx(2.5)
    censored = fit.kaplan_meier(table_of("1,1 2,0 3,0"))
    assert np.isnan([censored.summary(4)["estimate"], censored.quantiles(0.5)["estimate"]]).all()


def test_an_event_tied_with_death_comes_first():
    table = table_of("A,0,2,1,0 A,2,5,1,1 B,0,6,0,0 C,0,1,0,1", "id,start,stop,event,death")
    assert fit.mean_count(table).summary(6)["estimate"].item() == pytest.approx(2 / 3)
    assert fit.mean_count(table, deaths="censor").summary(6)["estimate"].item() == 1
    first = fit.aalen_johansen(table, outcome="first_event").summary(6)["estimate"]
    assert first.tolist() == pytest.approx([1 / 3, 1 / 3])


def test_life_tables_by_hand():
    table = table_of(
        " ".join(["0.5,1"] * 10 + ["0.7,0"] * 20 + ["1,0"] * 10 + ["2,1"] * 15 + ["3,0"] * 45)
    )
    actuarial, reduced = (fit.life_table(table, [1, 2], method=x) for x in ("actuarial", "reduced"))
    assert actuarial["effective"].tolist() == [90, 60]
    assert actuarial["estimate"].tolist() == pytest.approx([8 / 9, 2 / 3])
    assert actuarial["se"][2.0] == pytest.approx(2 / 3 * (10 / 7200 + 15 / 2700) ** 0.5)
    assert reduced["estimate"].tolist() == pytest.approx([70 / 80, 45 / 70])
    late = table_of("0,0.5,1 0,2,0 0.2,2,1 0.4,2,0 1,2,0", "start,stop,death")
    assert fit.life_table(late, [1, 2])["effective"].tolist() == [3, 4]


def test_a_cluster_of_copies_adds_no_information(gmpp):
    frame = sim.simulate(gmpp, 60).to_frame().assign(cluster=lambda x: x.id)
    once, twice = (
        events.read(frame),
        events.read(pd.concat([frame, frame.assign(id=frame.id + "b")])),
    )
    found = [fit.mean_count(x, deaths="censor").summary([1, 3])["se"] for x in (once, twice)]
    assert_allclose(*found, rtol=1e-9)


def test_mean_count_covers_the_theory(gmpp):
    plain, times = (
        gmpp.replace(design={"dropout": {"family": "uniform", "low": 1, "high": 6}}),
        [1, 4],
    )
    truth = theory.evaluate(plain, "mean_count(t)", t=times)
    everyone = sim.simulate(plain, 200 * 400)
    everyone.fixed["batch"] = np.arange(everyone.n_subjects) // 400
    found = fit.mean_count(everyone, "batch").summary(times)
    z = (found["estimate"].to_numpy().reshape(-1, 2) - truth) / found["se"].to_numpy().reshape(
        -1, 2
    )
    # 4.9 standard errors of the mean and of the SD of 200 normals: a false alarm in 1e6 each.
    assert (abs(z.mean(axis=0)) < 4.9 / 200**0.5).all() and (
        abs(z.std(axis=0) - 1) < 4.9 / 20
    ).all()


def test_results_print_their_groups_and_cautions():
    table = table_of("0,1,1,a 2,5,1,a 2,6,0,a 0,4,1,b 0,7,0,b", "start,stop,death,arm")
    text = repr(fit.kaplan_meier(table, "arm"))
    assert "median" in text and "nobody with arm=a is at risk just after t = 1" in text
    assert "on 1 df" in repr(fit.log_rank(table, "arm"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit.kaplan_meier(table_of("1,1 2,0", "time,status")), "outcome='first_event'"),
        (lambda: fit.kaplan_meier(table_of("1,2 2,", "lower,upper")), "interval-censored"),
        (lambda: fit.life_table(table_of("1,3 2,", "lower,upper"), [2, 4]), "id 1 may lie"),
        (lambda: fit.life_table(table_of("1,1"), [2, 1]), "increase"),
        (lambda: fit.empirical_survival(table_of("1,0 2,1")), "use fit.kaplan_meier"),
        (lambda: fit.aalen_johansen(table_of("1,0 2,1")), "cause column"),
        (lambda: fit.log_rank(table_of("1,0,a 2,1,b", "time,death,g"), "g"), "no event happened"),
        (lambda: fit.kaplan_meier(table_of("1,1")).summary([-1]), "not negative"),
        (lambda: table_of("1,1, 2,0,a", "time,death,cause"), "death with no cause"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_causes_survive_a_file_and_a_subset(tmp_path, suffix):
    table = table_of("A,1,1,2 A,4,2,2 B,2,0, C,3,2,10", "id,time,status,cause")
    assert list(table.cause.categories) == ["2", "10"] and list(table.cause.codes) == [0, -1, 1]
    events.write(table, tmp_path / f"t.{suffix}")
    assert events.read(tmp_path / f"t.{suffix}").equals(table)
    assert events.concat([table.take([0, 1]), table.take([2])]).equals(table)


CLUSTERED = """
if (!suppressWarnings(require(survival, quietly = TRUE))) quit(status = 77)
d <- read.csv("data.csv")
km <- summary(survfit(Surv(time, death) ~ 1, d, cluster = cluster), times = c(1, 2))
score <- coxph(Surv(time, death) ~ g + strata(s), d, cluster = cluster, ties = "breslow")$rscore
cat(format(c(km$std.err, km$std.chaz, score), digits = 15))
"""


@pytest.fixture(scope="module")
def litters(examples):
    frame = sim.simulate(examples / "shared.toml", 300).to_frame()
    litter = frame.cluster.astype(int)
    frame = frame.assign(time=np.ceil(10 * frame.time) / 10, death=frame.pop("status") // 2)
    return frame.assign(g=np.array(list("abc"))[litter % 3], s=frame.index % 2)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_errors_and_tests_allow_for_clusters_as_r_does(litters, tmp_path):
    litters.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "fit.R").write_text(CLUSTERED)
    run = subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs R's survival")
    table = events.read(litters)
    ours = [
        x for curve in (fit.kaplan_meier, fit.nelson_aalen) for x in curve(table).summary([1, 2]).se
    ]
    ours.append(fit.log_rank(table, "g", strata="s").statistic)
    assert_allclose(ours, np.array(run.stdout.split(), float), rtol=1e-8, err_msg=run.stderr)


def test_copies_within_a_cluster_add_no_information(litters):
    once = litters[["time", "death"]]
    twice = pd.concat([once.assign(cluster=once.index)] * 2, ignore_index=True)
    plain, copied = (fit.kaplan_meier(events.read(x)) for x in (once, twice))
    assert_allclose(copied.rmst([1, 2]), plain.rmst([1, 2]))
    assert_allclose(copied.summary([1, 2]).se, plain.summary([1, 2]).se)


def test_a_group_that_is_one_cluster_has_the_errors_of_its_subjects(gmpp):
    frame = sim.simulate(gmpp, 100).to_frame()
    plain, centres = events.read(frame), events.read(frame.assign(cluster=frame.x))
    for curve in (fit.mean_count, fit.kaplan_meier):
        assert_allclose(curve(centres, "x").summary(2), curve(plain, "x").summary(2))
    assert fit.log_rank(centres, "x").statistic == fit.log_rank(plain, "x").statistic


def test_an_early_entrants_death_does_not_put_later_ones_at_zero():
    table = table_of("0,1,1 2,5,1 2,6,0 2,7,0", "start,stop,death")
    curve = fit.kaplan_meier(table)
    assert_allclose(curve.summary([0.5, 1, 6]).estimate, [1, np.nan, np.nan])
    assert_allclose(curve.rmst([0.5, 6]).estimate, [0.5, np.nan])
    assert curve.quantiles().estimate.isna().all()
    assert curve.plot().axes
