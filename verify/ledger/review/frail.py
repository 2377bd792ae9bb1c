"""The models of the review's chapter 3, and their laws in its symbols."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from .... import sim, theory
from ....model import Model, load
from ....model.symbols import Floats, Formula, compute
from ....theory.nodes import H
from ...claims import Check, Mean, Notation
from .single_event import shown

CHAPTER = "The review: competing risks and frailty"

GAMMA = {"family": "gamma", "variance": 1}
STABLE = {"family": "positive_stable", "tau": 0.4}
TWO_POINT = {"family": "two_point", "share": 0.5, "log_ratio": 1.5}
OTHERS = [
    {"family": "inverse_gaussian", "variance": 1},
    {"family": "compound_poisson", "variance": 1, "power": 1.5},
    TWO_POINT,
]
HIGH = 2 / (1 + np.exp(-1.5))
"""The larger value of that two-point frailty."""
EFFECT = 0.7
_DEATH = {"baseline": {"family": "exponential", "rate": 1}, "effects": {"x": EFFECT}}
"""At x = 0 the cumulative hazard is t, so a time is also its own H."""


def frail(law: dict[str, Any], kind: str = "survival", **changes: Any) -> Model:
    tables = {"frailty": law, "terminal": _DEATH, "design": {"horizon": 2}}
    return load({"kind": kind} | tables | changes)


_NOTATION = Notation()
symbol, algebra = _NOTATION.symbol, _NOTATION.algebra
sigma, rho, index = symbol("sigma", 0.3, 2), symbol("rho", -1, 1), symbol("a", 0.1, 0.95)
Z, H_1, H_2 = symbol("Z", 0.1, 5), symbol("H_1", 0.01, 4), symbol("H_2", 0.01, 4)
t, beta, x = symbol("t", 0.05, 4), symbol("beta", -2, 2), symbol("x", -1, 1)
_SYMBOLS = {
    "frailty.variance": sigma**2,
    "frailty.tau": 1 - index,
    "correlation": rho,
    "terminal.effects.x": beta,
    "terminal.baseline.rate": symbol("lambda", 0.2, 2),
    "w": Z,
}


def renamed(formula: Formula) -> Formula:
    return formula.xreplace({s: _SYMBOLS.get(s.name, s) for s in formula.free_symbols})


@cache
def derived(model: Model, text: str, abstract: bool = True) -> Formula:
    """A quantity from the model's definition. The times t and 2t become H_1 and H_2."""
    formula: Formula = theory.derive(model, text, symbolic=True, abstract=abstract)
    return renamed(formula.xreplace({H(t): H_1, H(2 * t): H_2}))


def in_marginals(text: str, form: Callable[..., Formula], *routes: Check) -> Check:
    """Shows a joint law in S_1 and S_2, and not the longer formulas of its routes."""
    joint = sp.Function("S")(*sp.symbols("t_1 t_2"))
    return shown(text, joint, lambda: form(*sp.symbols("S_1 S_2", positive=True)), *routes)


TIMES = np.array([[0.25, 0.5], [1, 0.25], [0.75, 0.75]])


def pair_times(model: Model, n: int, seed: int) -> Floats:
    """The lifetimes of n pairs, as (member, pair). They stop at the horizon."""
    return sim.simulate(model, 2 * n, seed).exit.reshape(-1, 2).T


def both_live(
    model: Model,
    claimed: Callable[[], Formula],
    among: Callable[[sim.Simulation], Any] | None = None,
    **values: float,
) -> Check:
    """The share of simulated pairs in which both outlive their time, against a formula."""

    def sampler(n: int, seed: int) -> Floats:
        table = sim.simulate(model, 2 * n, seed, latent=among is not None)
        alive = (table.exit[::2] > TIMES[:, :1]) & (table.exit[1::2] > TIMES[:, 1:])
        return 1.0 * alive if among is None else np.where(among(table), alive, np.nan)

    given = {"H_1": TIMES[:, 0], "H_2": TIMES[:, 1], "sigma": 1} | values
    return Mean(
        "the share of pairs in which both are alive",
        sampler,
        lambda: compute(claimed(), given),
        [f"H_1 = {first:g}, H_2 = {second:g}" for first, second in TIMES],
    )


SHARED = frail(GAMMA, "shared")


def marginals() -> tuple[Formula, Formula]:
    """Under gamma frailty, in H_1 and H_2."""
    return derived(SHARED, "survival(t)"), derived(SHARED, "survival(2*t)")


def hazard_ratio(law: dict[str, Any]) -> Formula:
    """In the population, of x = 1 against x = 0."""
    hazard = derived(frail(law), "marginal_hazard(t)", abstract=False)
    return sp.simplify(hazard.subs(x, 1) / hazard.subs(x, 0))
