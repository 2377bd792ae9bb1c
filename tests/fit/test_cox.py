import json
import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from recurra import events, fit

TIES = ["efron", "breslow", "exact"]
DEATH = {"columns": {"death": "status"}}
REFERENCES = {
    "cgd_ag": ({"columns": {"start": "tstart", "stop": "tstop"}}, "event"),
    "heart": ({"columns": {"death": "event"}}, "death"),
    "lung": ({"codes": {"censored": 1, "death": 2}, "drop_missing": "ph.ecog"}, "death"),
    "veteran": (DEATH, "death"),
}


@pytest.mark.parametrize("ties", TIES[:2])
@pytest.mark.parametrize("name", REFERENCES)
def test_the_values_of_r_survival(shared, name, ties):
    case = json.loads((shared / "reference/fits.json").read_text())["cases"][f"cox_{name}_{ties}"]
    (options, outcome), expected = REFERENCES[name], case["results"]
    table = events.read(shared / "data" / f"{case['dataset']}.csv", **options)
    terms = [re.sub("^(treat|inherit|celltype)(.+)", r"\1[T.\2]", x) for x in expected["coef"]]
    result = fit.cox(table, terms, outcome=outcome, ties=ties, robust="robust_se" in expected)
    tests, baseline = result.tests().statistic, expected["baseline_at_x0"]
    found = {
        "coef": result.summary().estimate,
        "se": np.sqrt(result.model_covariance.diagonal()),
        "robust_se": result.summary().se,
        "loglik": result.loglik,
        "loglik_null": result.null_loglik,
        "score_test": tests["score"],
        "wald_test": tests["wald"],
        "concordance": result.concordance,
    }
    for key in found.keys() & expected.keys():
        value = list(expected[key].values()) if isinstance(expected[key], dict) else expected[key]
        assert_allclose(found[key], value, rtol=1e-6, err_msg=key)
    hazard = result.baseline_hazard(baseline["time"]).cumulative_hazard
    assert_allclose(hazard, baseline["cumhaz"], rtol=1e-6)


def by_definition(beta, x, start, stop, died, strata, offset, ties):
    risk, loglik = np.exp(x @ beta + offset), 0.0
    for stratum, time in set(zip(strata[died], stop[died], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (stop >= time)
        failing = risk[at_risk & died & (stop == time)]
        others, d = risk[at_risk & ~(died & (stop == time))].sum(), len(failing)
        if ties == "exact":
            orders = np.array(list(permutations(failing)))
            loglik += np.log((orders / (others + orders.cumsum(axis=1))).prod(axis=1).sum())
        else:
            share = 1 - np.arange(d) / d * (ties == "efron")
            loglik += np.log(failing / (others + share * failing.sum())).sum()
    return loglik


def small_sample(seed, n=60):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 6, n)
    return {
        "x": rng.normal(size=(n, 2)),
        "start": start,
        "stop": start + rng.integers(1, 6, n),
        "events": rng.random(n) < 0.6,
        "strata": rng.integers(0, 3, n),
        "offset": rng.normal(size=n),
    }


@pytest.mark.parametrize("ties", TIES)
@pytest.mark.parametrize("spread", [1, 25])
def test_the_fit_is_the_peak_of_the_likelihood_as_defined(ties, spread):
    data = small_sample(1)
    data["offset"] = data["offset"] + (spread - 1) * data["start"]  # huge risks leave the sums
    data["stop"] = (
        np.where(data["start"] > 0, data["start"] + 1, data["stop"]) if spread > 1 else data["stop"]
    )
    data["events"] &= (spread == 1) | (data["stop"] == data["start"] + 1)
    result, steps = fit.cox_arrays(**data, ties=ties), 1e-3 * np.eye(2)

    def loglik(shift):
        return by_definition(result.estimates + shift, *data.values(), ties)

    assert_allclose(result.loglik, loglik(0), rtol=1e-11)
    assert_allclose([(loglik(h) - loglik(-h)) / 2e-3 for h in steps], 0, atol=1e-5)
    bends = [
        [loglik(g - h) + loglik(h - g) - loglik(g + h) - loglik(-g - h) for g in steps]
        for h in steps
    ]
    assert_allclose(np.linalg.inv(result.covariance), np.array(bends) / 4e-6, atol=1e-4)
    assert_allclose(result.residuals("score").sum(), 0, atol=1e-8)
    assert_allclose(result.residuals("schoenfeld").sum(), 0, atol=1e-8)
    assert_allclose(result.residuals("martingale") @ data["x"], 0, atol=1e-8)


@pytest.mark.parametrize("ties", ["breslow", "exact"])
def test_whole_weights_repeat_rows(ties):
    data, weights = small_sample(2), np.arange(60) % 4
    weighted = fit.cox_arrays(**data, weights=weights, ties=ties)
    repeated = fit.cox_arrays(**{k: v.repeat(weights, axis=0) for k, v in data.items()}, ties=ties)
    assert_allclose(weighted.summary(), repeated.summary(), rtol=1e-6)
    assert_allclose(weighted.loglik, repeated.loglik)


def test_exact_ties_stay_unbiased_where_efron_does_not():
    rng = np.random.default_rng(3)
    x = rng.integers(2, size=20_000)
    time = np.ceil(rng.exponential(np.exp(-x) / np.log(2)))
    bound = stats.norm.isf(1e-6 / 2)
    exact, efron = (fit.cox_arrays(x, time.clip(0, 3), time <= 3, ties=t) for t in TIES[::-2])
    assert abs(exact.estimates - 1) < bound * exact.se
    assert 1 - efron.estimates > bound * efron.se


def table_of(rows, header="id start stop event death x"):
    cells = [row.split(",") for row in rows.split(" / ")]
    return events.read(pd.DataFrame(cells, columns=header.split()))


def test_the_score_test_of_four_deaths_is_the_log_rank():
    result = fit.cox_arrays([1, 0, 1, 0], [1, 2, 3, 4], [1, 1, 1, 1])
    assert_allclose(result.null_loglik, -np.log(24))
    assert_allclose(result.tests().statistic["score"], (2 / 3) ** 2 / (13 / 18))


def test_a_gap_is_time_at_risk_of_death_but_not_of_events():
    table = table_of("A,0,2,1,0,0 / A,3,5,0,1,0 / B,0,2.5,1,0,1 / B,2.5,5,0,0,1 / C,0,2.2,0,1,1")
    hazard = fit.cox(table, outcome="event").baseline_hazard().cumulative_hazard
    assert_allclose(hazard, [1 / 3, 1 / 3 + 1])
    assert_allclose(fit.cox(table).baseline_hazard().cumulative_hazard, [1 / 3, 1 / 3 + 1 / 2])
    # In its gap, A already has its event: at 2.2 it is alone in that stratum.
    by_count = fit.cox(table, strata="earlier_events").baseline_hazard([5])
    assert by_count.to_numpy().tolist() == [
        ["earlier_events=0", 5, 0.5],
        ["earlier_events=1", 5, 0.5],
    ]


def test_tied_events_of_one_subject_all_count():
    table = table_of("A,0,3,1,0,1 / A,3,3,1,0,1 / A,3,8,0,0,1 / B,0,4,1,0,0 / B,4,8,0,0,0")
    result = fit.cox(table, "x", outcome="event", ties="breslow")
    assert_allclose(result.estimates, np.log(2))
    assert_allclose(result.baseline_hazard([8], at={"x": 1}).cumulative_hazard, 2)
    assert fit.cox(table, outcome="first_event").n_events == 2
    with pytest.raises(ValueError, match="one event at a time"):
        fit.cox(table, "x", outcome="event", ties="exact")


@pytest.mark.parametrize("ties", TIES)
def test_an_arm_without_events_has_no_estimate(ties):
    rows = "A,0,1,1,0,0 / A,1,3,0,0,0 / B,0,2,1,0,0 / B,2,3,0,0,0 / C,0,3,0,0,1 / D,0,3,0,0,1"
    with pytest.warns(fit.ConvergenceWarning, match="x goes to -infinity"):
        result = fit.cox(table_of(rows), "x", outcome="event", ties=ties)
    assert not result.converged
    assert result.summary().drop(columns="note").isna().all(axis=None)
    assert_allclose(result.tests().statistic, [4 * np.log(2), np.nan, 2], rtol=1e-6)
    with pytest.raises(ValueError, match="No finite estimate"):
        result.baseline_hazard()


@pytest.mark.parametrize("n", [4, 30, 3000])
def test_a_term_that_orders_the_deaths_has_no_estimate(n):
    time = np.random.default_rng(4).random(n)
    result = fit.cox_arrays(-time, time, np.ones(n))
    assert np.isnan(result.estimates).all()
    assert "No finite estimate" in result.message


@pytest.mark.parametrize("ties", TIES)
def test_a_fit_converges_just_when_no_direction_rises_for_ever(ties):
    rng, verdicts = np.random.default_rng(7), set()
    for _ in range(150):
        x = (
            rng.normal(size=(10, 2))
            if rng.random() < 0.5
            else rng.permuted(np.tri(10, 2, -5), axis=0)
        )
        time = np.ceil(2 * rng.exponential(np.exp(-2 * x[:, 0])))
        died = rng.random(10) < 0.7
        rivals = (time >= time[:, None]) & died[:, None]
        if ties == "exact":
            rivals &= ~(died & (time == time[:, None]))
        gaps = (x - x[:, None])[rivals]
        if len(gaps) and np.linalg.matrix_rank(gaps) == 2:
            best = optimize.linprog(gaps.sum(axis=0), gaps, np.zeros(len(gaps)), bounds=(-1, 1))
            assert fit.cox_arrays(x, time, died, ties=ties).converged == (best.fun > -1e-7)
            verdicts.add(best.fun > -1e-7)
    assert verdicts == {True, False}


def test_the_other_terms_keep_their_limits():
    data = small_sample(5)
    spared = ~data["events"] & (np.arange(60) < 30)
    result = fit.cox_arrays(**data | {"x": np.column_stack([data["x"], spared])})
    limit = fit.cox_arrays(**{name: values[~spared] for name, values in data.items()})
    assert_allclose(result.estimates, [*limit.estimates, np.nan], rtol=1e-6)


def test_units_do_not_matter():
    data = small_sample(6)
    scaled = {"x": data["x"] * [1e6, 1e-6] + [1e9, 0], "start": data["start"] * 365.25}
    other = fit.cox_arrays(**data | scaled | {"stop": data["stop"] * 365.25})
    assert_allclose(other.estimates * [1e6, 1e-6], fit.cox_arrays(**data).estimates, rtol=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "x + twin"}, "(?s)no deaths.*outcome='event'.*twin is collinear with x"),
        ({"formula": "x", "strata": "twin", "outcome": "event"}, "x is constant"),
        ({"outcome": "events"}, "did you mean 'event'"),
        ({"ties": "effron"}, "did you mean 'efron'"),
        ({"strata": "twn"}, "did you mean 'twin'"),
        ({"weights": [1, -1, 1]}, "negative"),
        ({"weights": [1]}, "must have 3 values"),
        ({"offset": "x + twin"}, "one numeric term"),
    ],
)
def test_bad_requests(options, message):
    table = table_of("A,1,1,0,0 / B,2,1,1,1 / C,3,1,0,0", "id time status x twin")
    with pytest.raises(ValueError, match=message):
        fit.cox(table, **options)


def test_grouped_deaths_need_exact_ties():
    table = table_of("0,1,1 / 0,1,0 / 1,2,1 / 2,,0 / 2,,1 / 1,2,1", "lower upper x")
    assert fit.cox(table, "x", ties="exact").converged
    with pytest.raises(ValueError, match="interval-censored"):
        fit.cox(table, "x")
