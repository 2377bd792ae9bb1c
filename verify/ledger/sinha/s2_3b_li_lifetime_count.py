"""Theorem 2.1, on the number of events in a lifetime, and what the paper draws from it."""

from functools import partial

import numpy as np
import sympy as sp

from .... import theory
from ....events.table import EVENT
from ....model import Model
from ....model.symbols import Floats
from ...claims import Algebra, Claim, Mean, Numbers, Shown, together
from ...evidence import Verdict
from ...montecarlo.comparison import observed_until
from ...montecarlo.paths import simulate
from .setting import EVENTS, LIS, MARKS, SITES, model, says

CHAPTER = "The Lancaster-Intrator model"

_LIFETIMES = {"m": (0, 8), "frailty.variance": (0.1, 2), "x": (-1, 0)}
_BOUNDED = [model("li-msite", recurrent=SITES, terminal=MARKS)]
_TOTAL = {"M_end": "recurrent.sites * exp(recurrent.effects.x*x) / phi"}
_GEOMETRIC = "lifetime_pmf(m) == phi**m * (1 - phi)"
_TAIL = "lifetime_tail(m + v) / lifetime_tail(m)"
_RISING_ODDS = {"ratio": {"family": "weibull", "rate": 0.5, "shape": 2}, "effects": {"x": 0.2}}
_VARYING = [model("li", recurrent=EVENTS, terminal=_RISING_ODDS)]

_CENSORED_AT = 1.0
_PHI = 1 / (1 + MARKS["ratio"])
phi, w, y, M_C = sp.symbols("phi w y M_C", positive=True)


def _counts(of: Model, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Of those alive at the censoring time: the count then, and at death."""
    table = simulate(observed_until(of, None, {}), n, seed)
    early = (table.status == EVENT) & (table.stop <= _CENSORED_AT)
    alive = table.exit > _CENSORED_AT
    return np.add.reduceat(early, table.offsets[:-1], dtype=float)[alive], table.counts[alive]


def _second_event(n: int, seed: int) -> np.ndarray:
    seen, final = _counts(LIS[0], n, seed)
    return final[seen > 0] > 1


def _more_events(of: Model, n: int, seed: int) -> list[Floats]:
    seen, final = _counts(of, n, seed)
    return [np.where(seen == k, final >= k + v, np.nan) for k in (0, 1) for v in (1, 2)]


def _second_event_by_theory(**point: Floats) -> tuple[Floats, Floats]:
    """Those with one event need another, which comes with chance phi. The rest have two."""
    none, one = (theory.evaluate(LIS[0], f"count_pmf(t, {k})", **point) for k in (0, 1))
    chance = 1 / (1 + point["terminal.ratio"])
    return (1 - none - one + one * chance) / (1 - none), chance


CLAIMS = [
    Claim(
        "sinha/thm-2.1",
        "Theorem 2.1: the number of events before death is geometric",
        [says(_GEOMETRIC, [*_BOUNDED, *LIS], _LIFETIMES)],
        condition="the cumulative intensity grows without bound, so that everybody dies.",
        under_condition=[says(_GEOMETRIC, LIS, _LIFETIMES)],
        corrected=[
            says("never_dies() == psi((1 - phi) * M_end)", _BOUNDED, _LIFETIMES, _TOTAL),
            says("lifetime_pmf(0) == (1 - phi) * (1 - psi(M_end))", _BOUNDED, _LIFETIMES, _TOTAL),
            says(
                "phi * lifetime_pmf(m) == lifetime_pmf(m + 1) + "
                "(1 - phi) * (phi*M_end)**(m + 1) * K(m + 1, M_end, 0) / gamma(m + 2)",
                _BOUNDED,
                _LIFETIMES,
                _TOTAL,
                note="So each geometric term is multiplied by the chance of more than m points.",
            ),
        ],
        finding="True for any frailty law if the cumulative intensity is unbounded. In the "
        "paper's own M-site version it is bounded: some never die, and the law is not geometric.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/thm-2.1-tail",
        "The chance of v further events",
        [says(f"{_TAIL} == (1 - phi)**v", LIS, _LIFETIMES, {"v": "2"})],
        corrected=[says(f"{_TAIL} == phi**v", LIS, _LIFETIMES, {"v": v}) for v in "12"],
        finding="Each further event has chance phi, not 1 - phi, so the tail is phi^v.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/thm-2.1-censoring",
        "Being alive at censoring with over u events says only that N(T) > u",
        [
            Shown(
                "P[N(T) > u + v | N(C) > u, T > C] = P[N(T) > u + v | N(T) > u], tested at u = 0, "
                "v = 1 and C = t, where the right side is phi.",
                None,
                together(
                    Numbers(
                        "L-I, gamma frailty",
                        _second_event_by_theory,
                        {"t": (0.2, 4), "variance": (0.1, 2), "terminal.ratio": (0.1, 3)},
                    ),
                    Mean("L-I, gamma frailty, C = 1", _second_event, _PHI, ["u = 0, v = 1"]),
                ),
            )
        ],
        corrected=[
            together(
                Algebra(
                    "P[N(T) >= n + v | N(C) = n, T > C] is phi^v, since for every w the "
                    "next point after C is an event with chance phi",
                    lambda: (sp.Integral(phi * w * sp.exp(-w * (y - M_C)), (y, M_C, sp.oo)), phi),
                ),
                *(
                    Mean(
                        f"L-I, {of.frailty.family} frailty, C = 1",
                        partial(_more_events, of),
                        [_PHI, _PHI**2] * 2,
                        [f"n = {k}, v = {v}" for k in (0, 1) for v in (1, 2)],
                    )
                    for of in LIS[:2]
                ),
            )
        ],
        finding="Those known to have more than u events may already have many more, so the two "
        "conditions differ. Censoring is non-informative only given the exact count.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/thm-2.1-varying",
        "With phi varying in time, L-I is a GMPP with alpha = 1 and is not geometric",
        [
            says("hazard(t, m) == h(t) * K(m + 1, mu(t), H(t)) / K(m, mu(t), H(t))", _VARYING),
            says(
                "lifetime_pmf(m + 1) / lifetime_tail(m) > lifetime_pmf(0)",
                _VARYING,
                {"m": (0, 3), "frailty.variance": (0.1, 0.5)},
                note="A geometric law would make these equal. Here the odds of death rise with "
                "time, and the frailty is too mild to offset that.",
            ),
        ],
        finding="The rates are those of the GMPP at alpha = 1, and the chance that the next point "
        "is fatal now changes with the count.",
    ),
]
