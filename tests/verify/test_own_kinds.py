"""Kinds that a user might write. Simulation, theory and the likelihood must each follow them."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pytest
import sympy as sp
from scipy import stats

from recurra import fit, model, sim, theory
from recurra.model.kinds.gmpp import JointFrailtyModel
from recurra.model.symbols import COUNT

ONE, TWO = sp.S.One, sp.S(2)
CHANGES = {
    "slowing": ({"count_factor": 1 / (1 + COUNT)}, {}),
    "linear": ({"count_factor": 1 - COUNT / 5}, {}),
    "linear-from-two": ({"count_factor": 2 + COUNT / 10, "frailty_power": sp.S.Zero}, {}),
    "step": ({"count_factor": sp.Piecewise((ONE, COUNT <= 1), (TWO, True))}, {}),
    "at-most-three": ({"count_factor": sp.Max(3 - COUNT, 0)}, {}),
    "root-of-frailty": ({"frailty_power": sp.S.Half}, {"count_factor": sp.exp(COUNT / 5)}),
    "safe-until-an-event": ({}, {"count_factor": sp.Min(COUNT, 2)}),
    "immortal": ({"count_factor": 1 / (1 + COUNT)}, None),
    "hastened": ({"frailty_power": sp.S.Zero, "time_power": ONE}, {"count_factor": 1 + COUNT}),
}
REFUSED = "hastened"
Z = stats.norm.isf(1e-6)


@pytest.fixture(scope="module")
def own(gmpp):
    class Own(JointFrailtyModel):
        kind: Literal["own"] = "own"
        change: str

        def processes(self):
            (events, death), (ours, theirs) = super().processes(), CHANGES[self.change]
            return replace(events, **ours), None if theirs is None else replace(death, **theirs)

    tables = {"recurrent": {"baseline": gmpp.recurrent.baseline}, "design": {"horizon": 2}}
    tables |= {"terminal": {"baseline": gmpp.terminal.baseline}, "frailty": gmpp.frailty}
    yield lambda change: Own(alpha=1.3, change=change, **tables)
    del model.Model.choices["own"]  # other tests go through every kind


@pytest.mark.parametrize("method", ["inversion", "thinning"])
@pytest.mark.parametrize("change", [name for name in CHANGES if name != REFUSED])
def test_theory_agrees_with_simulation(own, change, method):
    table = sim.simulate(own(change), 100_000, method=method)
    alive, counts = ~table.died, table.counts
    for text, sample in {
        "survival(2)": alive,
        "mean_count(2)": counts,
        "count_pmf(2, 2)": counts[alive] == 2,
        "count_pmf(2, 4)": counts[alive] == 4,
    }.items():
        error = sample.mean() - theory.evaluate(own(change), text)
        assert abs(error) <= Z * stats.sem(sample) + 1e-7, text


def test_theory_refuses_what_it_cannot_follow(own):
    with pytest.raises(theory.Unavailable, match="speed up time"):
        theory.evaluate(own(REFUSED), "survival(2)")


def test_a_factor_that_is_not_linear_on_the_gap_clock(own):
    constant = {"family": "exponential", "rate": 1.5}
    calendar, gap = (
        own("slowing").replace(recurrent={"baseline": constant, "clock": clock})
        for clock in ("calendar", "gap")
    )
    counts = sim.simulate(gap, 100_000).counts
    assert abs(counts.mean() - theory.evaluate(calendar, "mean_count(2)")) < Z * stats.sem(counts)


@pytest.mark.parametrize("change", ["slowing", "step", REFUSED])
def test_a_fit_recovers_the_values(own, change):
    summary = fit.ml(sim.simulate(own(change), 5000), own(change)).summary()
    truth = [own(change).values[name] for name in summary.index]
    assert np.all(np.abs(summary["estimate"] - truth) < Z * summary["se"])
