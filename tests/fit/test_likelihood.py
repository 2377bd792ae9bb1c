"""The likelihood against sums and integrals written out directly."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from recurra import events, model
from recurra.fit.likelihood import Likelihood
from recurra.fit.objective import LogPosterior
from recurra.fit.problem import Problem
from recurra.model.seeds import stream

ROWS = [  # id, start, stop, event, death, x
    ("tied", 0, 2, 1, 0, 0),
    ("tied", 2, 5, 1, 1, 0),
    ("plain", 0, 6, 0, 0, 1),
    ("twin", 0, 6, 0, 0, 1),
    ("gap", 0, 2, 1, 0, 1),
    ("gap", 3, 5, 0, 1, 1),
    ("late", 1, 2.5, 1, 0, 0),
    ("late", 2.5, 4, 0, 0, 0),
    ("switch", 0, 1.5, 1, 0, 0),
    ("switch", 1.5, 2, 0, 0, 0),
    ("switch", 2, 3, 1, 0, 1),
    ("switch", 3, 3.5, 0, 1, 1),
]
FRAME = pd.DataFrame(ROWS, columns=["id", "start", "stop", "event", "death", "x"])


def mu(t):
    return 1.5 * t**0.9


def H(t):
    return 0.15 * t**1.2


def given_frailty(rows, w, kind, clock):
    """One subject's likelihood, row by row, for the example's parameter values."""

    def proneness(m):
        return 1 + 0.5 * m if kind == "car" else w

    def death_factor(m, x):
        return proneness(m) ** 1.3 * np.exp(0.2 * m * (kind == "model1") - 0.3 * x)

    value, m, origin, seen, last_x = 1.0, 0, 0.0, 0.0, rows[0][-1]
    for _, start, stop, event, death, x in rows:
        factor = proneness(m) * np.exp(-0.4 * x)
        value *= np.exp(-death_factor(m, last_x) * (H(start) - H(seen)))
        value *= np.exp(-death_factor(m, x) * (H(stop) - H(start)))
        value *= np.exp(-factor * (mu(stop - origin) - mu(start - origin)))
        if event:
            value *= factor * 0.9 * mu(stop - origin) / (stop - origin)
            m, origin = m + 1, stop if clock == "gap" else 0.0
        if death:  # an event at the same time comes first
            value *= death_factor(m, x) * 1.2 * H(stop) / stop
        seen, last_x = stop, x
    return value


def by_hand(name, kind, clock):
    rows = [row for row in ROWS if row[0] == name]
    entry = [(name, rows[0][1], rows[0][1], 0, 0, rows[0][-1])]

    def mixed(history):
        def integrand(w):
            return given_frailty(history, w, kind, clock) * 4 * w * np.exp(-2 * w)

        return integrate.quad(integrand, 0, 40, epsabs=0, epsrel=1e-11)[0]

    return np.log(mixed(rows) / mixed(entry))


def variant(gmpp, kind="gmpp", clock="calendar"):
    mapping = gmpp.to_mapping() | {"kind": kind}
    mapping["recurrent"]["clock"] = clock
    if kind == "model1":
        mapping["terminal"]["count_effect"] = 0.2
    return model.load(mapping)


def batch(of):
    return {name: np.array([value]) for name, value in of.values.items()}


@pytest.mark.parametrize("kind", ["gmpp", "model1", "car"])
@pytest.mark.parametrize("clock", ["calendar", "gap"])
@pytest.mark.parametrize("ids", [("tied", "plain", "twin"), tuple(FRAME.id.unique())])
def test_each_subject_matches_a_direct_integral(gmpp, kind, clock, ids):
    table, changed = events.read(FRAME[FRAME.id.isin(ids)]), variant(gmpp, kind, clock)
    likelihood = Likelihood(Problem.build(table, changed))
    expected = [by_hand(name, kind, clock) for name in table.ids]
    np.testing.assert_allclose(likelihood.pointwise(batch(changed))[0], expected, atol=3e-8)
    assert likelihood(batch(changed))[0] == pytest.approx(sum(expected), abs=1e-7)


PIECEWISE = {"baseline": {"family": "piecewise", "cuts": [1, 3], "rates": [1, 1, 1]}}


@pytest.mark.parametrize(
    "structure",
    [
        *["gmpp", "mpp", "li", "msite", "li-msite", "model1", "car", "transformation"],
        {"frailty": {"family": "lognormal", "variance": 1}, "recurrent": PIECEWISE},
        {"frailty": {"family": "inverse_gaussian", "variance": 1}},
        {"priors": {"alpha": {"family": "uniform", "low": -1, "high": 3}}},
    ],
    ids=str,
)
def test_the_gradient_matches_differences(gmpp, structure):
    structure = structure if isinstance(structure, str) else gmpp.replace(**structure)
    density = LogPosterior(Problem.build(events.read(FRAME), structure, "x"))
    z = stream(1).normal(0, 0.4, len(density.problem.names))
    steps = 1e-4 * np.eye(len(z))
    differences = (density(z + steps) - density(z - steps)) / 2e-4
    np.testing.assert_allclose(density.with_gradient(z[None])[1][0], differences, atol=1e-5)


@pytest.mark.parametrize("variance", [0.01, 0.5, 20])
def test_frailties_are_drawn_from_their_gamma_law_at_alpha_one(gmpp, variance):
    table = events.read(FRAME[FRAME.id.isin(["plain", "tied"])])
    values = gmpp.with_values({"alpha": 1, "frailty.variance": variance}).values
    many = {name: np.full(40_000, value) for name, value in values.items()}
    plain, tied = Likelihood(Problem.build(table, gmpp)).draw_frailties(many, [0, 1], stream(1)).T
    eta = 1 / variance
    rate = eta + mu(6) * np.exp(-0.4) + H(6) * np.exp(-0.3)
    assert stats.kstest(plain, stats.gamma(eta, scale=1 / rate).cdf).pvalue > 1e-6
    assert (
        stats.kstest(tied, stats.gamma(eta + 3, scale=1 / (eta + mu(5) + H(5))).cdf).pvalue > 1e-6
    )


def test_a_cumulative_below_the_smallest_double_still_counts(gmpp):
    """Model 1 with no direct effect is the GMPP, but sums its cumulative over spans."""
    rows = {"id": [1, 1, 2, 2], "time": [1e-7, 2e-7, 0.5, 1], "status": [1, 2, 1, 0]}
    table = events.read(pd.DataFrame(rows | {"x": [0, 0, 1, 1]}))
    steep = gmpp.with_values({"alpha": 300, "terminal.baseline.shape": 60}).to_mapping()
    direct = steep | {"kind": "model1", "terminal": steep["terminal"] | {"count_effect": 0}}
    found = []
    for built in map(model.load, (steep, direct)):
        values = {name: np.array([x]) for name, x in built.values.items()}
        gradient = {"terminal.baseline.shape": np.zeros(1)}
        total = Likelihood(Problem.build(table, built))(values, gradient)
        found.append([total, *gradient.values()])
    np.testing.assert_allclose(*found, rtol=1e-9, equal_nan=False)
