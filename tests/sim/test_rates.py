"""Paths against rates that are written out here: observed less expected must average 0."""

import numpy as np
import pytest
from scipy import special

from recurra import sim

N = 30_000
BASELINES = {
    "weibull": ({"family": "weibull", "rate": 0.7, "shape": 0.6}, lambda t: 0.7 * t**0.6),
    "piecewise": (
        {"family": "piecewise", "cuts": [1, 2], "rates": [0.8, 0, 0.4]},
        lambda t: 0.8 * np.minimum(t, 1) + 0.4 * np.maximum(t - 2, 0),
    ),
    "no inverse": (
        {"family": "custom", "rate": "0.5 + 0.5*sin(3*t)"},
        lambda t: t / 2 + (1 - np.cos(3 * t)) / 6,
    ),
    "no integral": (
        {"family": "custom", "rate": "exp(-t**2/4)"},
        lambda t: np.sqrt(np.pi) * special.erf(t / 2),
    ),
}
SWITCHES = {
    "x": {"family": "switch", "time": {"family": "exponential", "rate": 0.7}},
    "other": {"family": "switch", "time": {"family": "constant", "value": 2}},
}


def expected_events(kind, table, mu, gap):
    w = table.latent["frailty"].to_numpy()[table.subject]
    z = np.exp(-0.4 * table.row_covariates()["x"].to_numpy())
    origin = np.zeros(table.n_rows)
    if gap:
        times = table.to_frame().assign(time=np.where(table.status == 1, table.stop, 0))
        origin = times.groupby("id")["time"].cummax().groupby(times["id"]).shift().fillna(0)

    def cumulative(t):
        t = np.asarray(t - origin)
        if kind == "accelerated":
            return z * mu(w * t)
        if kind == "transformation":
            return w * np.log1p(z * mu(t))
        return (1 + 0.5 * table.earlier_events if kind == "car" else w) * z * mu(t)

    return cumulative(table.stop) - cumulative(table.start)


def expected_deaths(kind, table, cumulative):
    w, m = table.latent["frailty"].to_numpy()[table.subject], table.earlier_events
    factor = {
        "car": (1 + 0.5 * m) ** 1.3,
        "model1": w**1.3 * np.exp(0.1 * m),
        "li": w,
        "li-msite": w,
        "mpp": 1,
        "msite": 1,
    }.get(kind, w**1.3)
    z = np.exp(-0.3 * table.row_covariates()["x"].to_numpy())
    return factor * z * (cumulative(table.stop) - cumulative(table.start))


def hazard(t):
    return 0.15 * t**1.2


@pytest.fixture
def balances(averages):
    def check(table, status, expected):
        residual = (table.status == status) - expected
        x = table.row_covariates()["x"].to_numpy()
        for part in (1, table.earlier_events > 1, table.start > 1, x):
            averages(np.add.reduceat(residual * part, table.offsets[:-1]), 0)

    return check


@pytest.mark.parametrize("method", ["inversion", "thinning"])
@pytest.mark.parametrize("kind", ["gmpp", "car", "model1", "accelerated", "transformation"])
@pytest.mark.parametrize(
    ("baseline", "gap", "switch"),
    [
        ("weibull", False, False),
        ("weibull", True, True),
        ("piecewise", False, True),
        ("no inverse", True, False),
        ("no integral", False, True),
    ],
)
def test_kinds_and_options_combine(example, balances, kind, method, baseline, gap, switch):
    changes = {"design__covariates": SWITCHES} if switch else {}
    spec, mu = BASELINES[baseline]
    clock = "gap" if gap else "calendar"
    built = example(kind, recurrent__baseline=spec, recurrent__clock=clock, **changes)
    table = sim.simulate(built, N // 3, method=method, latent=True)
    balances(table, 1, expected_events(kind, table, mu, gap))
    balances(table, 2, expected_deaths(kind, table, hazard))


@pytest.mark.parametrize("method", ["inversion", "thinning"])
@pytest.mark.parametrize("baseline", BASELINES)
def test_death_on_every_baseline(example, balances, baseline, method):
    spec, cumulative = BASELINES[baseline]
    table = sim.simulate(example("gmpp", terminal__baseline=spec), N, method=method, latent=True)
    balances(table, 2, expected_deaths("gmpp", table, cumulative))


@pytest.mark.parametrize("method", ["inversion", "thinning"])
@pytest.mark.parametrize(
    ("ratio", "fatal"),
    [
        (0.15, lambda t: 0.15 * 1.5 * t**0.9),
        ({"family": "weibull", "rate": 0.1, "shape": 2}, lambda t: 0.27 / 1.9 * t**1.9),
        (
            {"family": "piecewise", "cuts": [1], "rates": [0, 0.4]},
            lambda t: 0.6 * np.maximum(t**0.9 - 1, 0),
        ),
    ],
)
def test_marked_points(example, balances, method, ratio, fatal):
    built = example("li", terminal__ratio=ratio, design__covariates=SWITCHES)
    table = sim.simulate(built, N, method=method, latent=True)
    balances(table, 1, expected_events("li", table, lambda t: 1.5 * t**0.9, gap=False))
    balances(table, 2, expected_deaths("li", table, fatal))


@pytest.mark.parametrize("method", ["inversion", "thinning"])
@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("msite", {}),
        ("li-msite", {}),
        ("li-msite", {"terminal__ratio": {"family": "exponential", "rate": 0.15}}),
    ],
)
def test_sites_make_a_mixed_poisson_process(example, balances, kind, changes, method):
    def mu(t):
        return 6 * -np.expm1(-0.3 * t**1.1)

    table = sim.simulate(example(kind, **changes), N, method=method, latent=True)
    balances(table, 1, expected_events(kind, table, mu, gap=False))
    fatal = hazard if kind == "msite" else lambda t: 0.15 * mu(t)
    balances(table, 2, expected_deaths(kind, table, fatal))


def test_the_check_sees_a_wrong_rate(example, balances):
    table = sim.simulate(example("gmpp"), N, latent=True)
    with pytest.raises(AssertionError):
        balances(table, 1, expected_events("gmpp", table, lambda t: 1.56 * t**0.9, gap=False))
