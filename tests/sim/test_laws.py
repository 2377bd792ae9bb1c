"""Closed-form laws, and constructions that must agree with each other."""

import numpy as np
import pytest
from scipy import stats

from recurra import sim

N = 50_000
METHODS = ["inversion", "thinning"]


def rate(value):
    return {"baseline": {"family": "exponential", "rate": value}}


def custom(**formula):
    return {"family": "custom", **formula}


@pytest.fixture
def agree(averages):
    def check(one, other):
        def features(table):
            return table.counts, table.counts == 0, table.counts**2, table.died, table.exit

        for ours, theirs in zip(features(one), features(other), strict=True):
            averages(ours * 1.0 - theirs, 0)
        assert stats.ks_2samp(*(t.stop[t.offsets[:-1]] for t in (one, other))).pvalue > 1e-7

    return check


def test_sites_agree_with_the_mixed_poisson_process(example, agree):
    poisson = example("mpp", recurrent__baseline=custom(cumulative="6*(1 - exp(-0.3*t**1.1))"))
    agree(sim.simulate(example("msite"), N, seed=1), sim.simulate(poisson, N, seed=2))


def test_marking_agrees_with_the_gmpp_at_alpha_one(example, agree):
    hazard = {"family": "weibull", "rate": 1.5 * 0.15, "shape": 0.9}
    joint = example("gmpp", alpha=1, terminal__baseline=hazard)
    agree(sim.simulate(example("li"), N, seed=1), sim.simulate(joint, N, seed=2))


@pytest.mark.parametrize("kind", ["gmpp", "hs-msite"])
def test_thinning_agrees_with_inversion(example, agree, kind):
    agree(*(sim.simulate(example(kind), N, seed, method=m) for seed, m in enumerate(METHODS)))


@pytest.mark.parametrize(("alpha", "mean"), [(-1, 3), (0.5, 1.880), (1, 2)])
def test_lifetime_count_without_a_design(example, averages, alpha, mean):
    built = example("gmpp", alpha=alpha, recurrent=rate(1), terminal=rate(0.5), design={})
    table = sim.simulate(built, N)
    assert table.died.all()
    averages(table.counts, mean)


@pytest.mark.parametrize("method", METHODS)
def test_the_count_at_a_fatal_mark_is_geometric(example, averages, method):
    built = example("li", terminal__ratio=3 / 7, design={})
    table = sim.simulate(built, N, method=method, latent=True)
    averages(table.counts == 2, 0.147)
    assert (table.latent["n_star"] == table.counts + 1).all()


def test_a_subject_without_a_fatal_site_never_dies(example, averages):
    built = example("li-msite", recurrent__sites=1.4, terminal__ratio=3 / 7, design={"horizon": 1})
    table = sim.simulate(built, N, latent=True)
    averages(np.isinf(table.latent["death_time"]), 1.3**-2)
    averages(table.latent["sites"], 2)
    assert (table.unstopped.counts + table.died <= table.latent["sites"]).all()


def test_sites_are_negative_binomial_and_all_promoted_in_the_end(example, averages):
    table = sim.simulate(example("msite", terminal=None, design={"horizon": 500}), N, latent=True)
    assert (table.counts == table.latent["sites"]).all()
    averages(table.counts == 3, stats.nbinom.pmf(3, 2, 2 / 8))


@pytest.mark.parametrize(
    ("family", "variance"), [("gamma", 0.37), ("gamma", 3), ("lognormal", 0.5)]
)
def test_serial_frailties(example, averages, family, variance):
    frailty = {"family": family, "variance": variance}
    built = example("hs-msite", frailty=frailty, terminal=None, design={"horizon": 4})
    table = sim.simulate(built, N, latent=True)
    z = [table.latent[f"frailty[{piece}]"] for piece in range(3)]
    s = np.log1p(variance)
    law = stats.gamma(1 / variance, scale=variance)
    if family == "lognormal":
        law = stats.lognorm(s**0.5, scale=np.exp(-s / 2))
    assert stats.kstest(z[2], law.cdf).pvalue > 1e-7
    averages(z[0] * z[2], 1 + 0.36 * variance if family == "gamma" else np.exp(0.36 * s))
    residual = table.counts - 6 * -np.expm1(-0.4 * z[0] - 0.6 * z[1] - 0.2 * z[2])
    for weight in (1, *z):
        averages(residual * weight, 0)


@pytest.mark.parametrize("method", METHODS)
def test_car_run_past_death_is_a_linear_birth_process(example, averages, method):
    built = example("car", recurrent=rate(1), design={"horizon": 2})
    counts = sim.simulate(built, N, method=method, latent=True).unstopped.counts
    averages(counts, 2 * (np.e - 1))
    averages(counts == 0, np.exp(-2))


def test_a_death_that_recedes_with_the_count_is_left_unknown(example, averages):
    built = example("car", alpha=-1, recurrent=rate(1), terminal=rate(0.5), design={"horizon": 1})
    death = sim.simulate(built, 2000, latent=True).latent["death_time"]
    averages(np.isnan(death), np.prod(1 / (1 + 0.5 / (1 + np.arange(1000) / 2) ** 2)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["gmpp", "li", "model1"])
def test_latent_death_times_go_past_censoring(example, kind, method):
    changes = {"terminal__count_effect": 0} if kind == "model1" else {}
    built = example(kind, design={"horizon": 1}, recurrent=rate(0.1), **changes)
    truth = sim.simulate(built, N // 5, method=method, latent=True).latent
    w, t = truth["frailty"], truth["death_time"]
    level = w * 0.015 * t if kind == "li" else w**1.3 * 0.15 * t**1.2
    assert stats.kstest(level, "expon").pvalue > 1e-7


def test_unstopped_events_keep_the_frailty_and_the_observed_past(gmpp, averages):
    table = sim.simulate(gmpp, N, latent=True)
    truth, whole = table.latent, table.unstopped
    assert (whole.exit == truth["censoring_time"]).all() and not whole.died.any()
    seen = (whole.status == 1) & (whole.stop <= table.exit[whole.subject])
    assert np.array_equal(whole.stop[seen], table.stop[table.status == 1])
    mean = truth["frailty"] * np.exp(-0.4 * table.fixed["x"]) * 1.5 * whole.exit**0.9
    averages((whole.counts - mean) * truth["frailty"], 0)


def test_n_star_counts_every_point_of_follow_up(example, averages):
    table = sim.simulate(example("li", design={"horizon": 2}), N, latent=True)
    averages(table.latent["n_star"], 1.15 * 1.5 * 2**0.9)
    assert (table.latent["n_star"] >= table.unstopped.counts + table.died).all()


@pytest.mark.parametrize("covariate", ["bernoulli", "switch"])
def test_cost_is_a_gamma_process(example, averages, covariate):
    switch = {"design__covariates": {"x": {"family": "switch", "time": rate(1)["baseline"]}}}
    table = sim.simulate(
        example("cost", **(switch if covariate == "switch" else {})), N, latent=True
    )
    assert table.amount_kind == "cost"
    mean = table.latent["frailty"].to_numpy()[table.subject] * (table.stop**0.9 - table.start**0.9)
    mean *= 1.5 * np.exp(-0.4 * table.row_covariates()["x"].to_numpy())
    averages(table.amount - mean, 0)
    averages((table.amount - mean) ** 2 - mean / 3, 0)


def test_visits_coarsen_the_paths(example):
    visits = [0, 1.5, 2, 4]
    table = sim.simulate(example("gmpp", design__visits=visits[1:]), 300, latent=True)
    events = table.unstopped.to_frame().query("status == 1")
    assert set(table.latent["censoring_time"]) == set(visits)
    for i, (name, rows) in enumerate(table.to_frame().groupby("id", sort=False)):
        death, end = table.latent.loc[i, ["death_time", "censoring_time"]]
        counts = np.histogram(events["time"][events["id"] == name], visits)[0] * 1.0
        if death <= end:
            assert table.death_after[i] == visits[len(rows) - 1] < death <= table.exit[i]
            counts[len(rows) - 1] = np.nan
        else:
            assert table.exit[i] == end and not table.died[i]
        np.testing.assert_array_equal(rows["count"], counts[: len(rows)] if end else 0)


def test_cost_between_visits(example, averages):
    table = sim.simulate(example("cost", alpha=0, design={"visits": [1, 2]}), N)
    assert np.array_equal(np.isnan(table.amount), table.status == 2)
    averages(table.amount[(table.stop == 2) & (table.status == 0)], 1.5 * (2**0.9 - 1))


@pytest.mark.parametrize(
    ("density", "law"),
    [("1/(1 + w)**2", stats.lomax(1)), ("exp(-w)/sqrt(pi*w)", stats.gamma(0.5))],
)
def test_custom_frailty(example, density, law):
    built = example("gmpp", frailty=custom(density=density))
    assert (
        stats.kstest(sim.simulate(built, N, latent=True).latent["frailty"], law.cdf).pvalue > 1e-7
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "time"), [(0.5, 1e-8), (0.05, 1e-40)])
def test_a_rate_that_is_infinite_at_zero(example, method, shape, time):
    baseline = {"family": "weibull", "rate": 1, "shape": shape}
    built = example(
        "mpp",
        frailty__variance=0,
        recurrent={"baseline": baseline},
        terminal=None,
        design={"horizon": 1},
    )
    early = (sim.simulate(built, 1_000_000, method=method).stop < time).sum()
    low, high = stats.poisson.interval(1 - 1e-7, 1e6 * time**shape)
    assert low <= early <= high


@pytest.mark.parametrize("clock", ["calendar", "gap"])
def test_huge_counts_are_all_simulated(example, averages, clock):
    built = example(
        "mpp",
        frailty__variance=0,
        recurrent=rate(0.01) | {"effects": {"x": 0.1}, "clock": clock},
        terminal=None,
        design={"horizon": 10, "covariates": {"x": {"family": "constant", "value": 120}}},
    )
    averages(sim.simulate(built, 100).counts, 0.1 * np.exp(12))
