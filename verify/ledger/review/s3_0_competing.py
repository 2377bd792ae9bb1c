"""Competing risks: section 2.9.3, which is reported with the frailty models."""

from collections.abc import Callable
from functools import cache

import numpy as np
import sympy as sp

from .... import sim, theory
from ....model import CompetingRisks
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, Numbers, Shown, together
from ...evidence import Verdict
from .frail import CHAPTER as CHAPTER

_CAUSES = {"first": (1, 1), "second": (2, 2)}
"""The rate and the shape of each cause's Weibull hazard."""
_MODEL = CompetingRisks.from_mapping(
    {
        "causes": {
            name: {"baseline": {"family": "weibull", "rate": rate, "shape": shape}}
            for name, (rate, shape) in _CAUSES.items()
        }
    }
)
_TIMES = np.arange(9) / 10
_SIMULATED = [2, 4, 6]
_p, _S_0, _S_1, _S = sp.symbols("p S_0 S_1 S", positive=True)


@cache
def _chances() -> tuple[Floats, Floats, float]:
    """From the forward equations: survival, each cause's incidence, and the first one's limit."""
    chances = theory.state_probabilities(_MODEL, [*_TIMES, 5]).to_numpy()
    return chances[:-1, 0], chances[:-1, 1:].T, chances[-1, 1]


def _latent() -> Floats:
    return np.array([np.exp(-rate * _TIMES**shape) for rate, shape in _CAUSES.values()])


def _given_cause() -> Floats:
    _, incidence, p = _chances()
    return 1 - incidence / [[p], [1 - p]]


def _survival_is(text: str, form: Callable[..., Formula], parts: Callable[[], Floats]) -> Check:
    def claimed() -> Floats:
        return form(_chances()[2], *parts())

    def sides(tenths: Floats) -> tuple[Floats, Floats]:
        return _chances()[0][tenths.astype(int)], claimed()[tenths.astype(int)]

    return Shown(
        text,
        lambda: sp.Eq(_S, form(_p, _S_0, _S_1)),
        together(
            Numbers("hazards 1 and 4t, at t in tenths", sides, {"tenths": range(9)}, accuracy=1e-8),
            Mean(
                "the share who outlive t",
                lambda n, seed: sim.simulate(_MODEL, n, seed).exit > _TIMES[_SIMULATED, None],
                lambda: claimed()[_SIMULATED],
                [f"t = {time:g}" for time in _TIMES[_SIMULATED]],
            ),
        ),
    )


def _mixture(p: Formula, first: Formula, second: Formula) -> Formula:
    return p * first + (1 - p) * second


CLAIMS = [
    Claim(
        "review/2.26",
        "Independent competing risks as a mixture",
        [_survival_is("S_j is the survival of cause j's own, independent time", _mixture, _latent)],
        condition="S_j is the survival of those who will die of cause j.",
        under_condition=[_survival_is("p is the chance of cause 0", _mixture, _given_cause)],
        corrected=[_survival_is("for independent times", lambda p, a, b: a * b, _latent)],
        finding="Read by eventual cause, the mixture is the law of total probability and needs no "
        "independence. Independent times multiply their survivals.",
        expected=Verdict.CONDITIONAL,
    )
]
