"""The steps of the proofs in Appendix I.

A step that is stated given w is tested through its mean over w, under each of several frailty laws.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import sympy as sp

from .... import sim, theory
from ....model import Model
from ....model.symbols import Formula
from ...claims import Check, Claim, Mean, together, without_chart
from ...evidence import Verdict
from .event_times import given_count, history, simulated_times, with_times
from .joint import ANYONE, GMPP, Subject, algebra, alpha, symbol
from .setting import EVENTS, GAMMA_GMPPS, GMPPS, LIS, MARKS, SITES, derived, model, says

CHAPTER = "Appendix I: the proofs"

_TERMS = {"P": "survival(t) * count_pmf(t, m)", "Q": "mu(t)**m / gamma(m + 1)"}
_P = "P is the chance of being alive at t with m events."
_GAMMA_INTEGRAL = (
    "P == Q * eta**eta / gamma(eta) * gamma(eta + m) / (mu(t) + {})**(eta + m) * E(m, 0)"
)
_BOUNDED = model("li-msite", variance=0, recurrent=SITES | {"sites": 2}, terminal=MARKS)
_UNBOUNDED = model("li", variance=0, recurrent=EVENTS, terminal=MARKS)
_TOTAL = {"M_end": "recurrent.sites * exp(recurrent.effects.x*x) / phi"}
w, M, M_end = ANYONE.w, symbol("M", 0.1, 5), symbol("M_end", 0.5, 10)
_V = "gamma_mean(m + eta, mu(t) + eta, {}, {})"


def _step(text: str, models: Sequence[Model] = GMPPS[:3], note: str = "") -> Check:
    return without_chart(says(text, models, let=_TERMS, note=note))


def _integrates(of: Model, end: Formula, integral: Formula, at_unit_frailty: str) -> Check:
    """The proof's integral at k = 2, and the law that follows from it against simulated lives."""
    text = f"lifetime_pmf(2) == phi**2 * (1 - phi) * {at_unit_frailty}"
    lives = says(text, [of], {"frailty.variance": 0}, _TOTAL).monte_carlo
    step = sp.Integral(w * (w * M) ** 2 / 2 * sp.exp(-w * M), (M, 0, end))
    return together(algebra("the proof's integral, for k = 2", lambda: (step, integral)), lives)


def _printed_6_9(s: Subject) -> Formula:
    """(6.9), and with a death (6.12), at x = 0."""
    alive = sp.exp(-(s.w**alpha) * s.H - s.w * s.mu) * s.w**s.m / sp.factorial(s.m) * s.jumps
    return alive * (s.w**alpha * s.h) ** s.delta


def _against(
    derive: Callable[[Subject], Formula], printed: Callable[[Subject], Formula], labelled: bool
) -> list[Check]:
    """A density of two times under each fate. Random labels share it among the two orders."""

    def sides(s: Subject) -> tuple[Formula, Formula]:
        return derive(s).subs(s.x, 0) / (2 if labelled else 1), printed(s)

    times = "two randomly labelled times" if labelled else "two ordered times"
    return [
        algebra(
            f"the derived density of {times} and {fate}, at x = 0", partial(sides, history(2, k))
        )
        for k, fate in enumerate(("T > t", "T = t"))
    ]


def _two_events(region: float) -> Check:
    """(6.9) integrated over the times, whose region is this share of the square."""

    def happened(n: int, seed: int) -> np.ndarray:
        table = sim.simulate(GMPP, n, seed)
        return (table.counts == 2) & ~table.died

    def claimed() -> np.ndarray:
        return region * theory.evaluate(GMPP, "mu(2)**2 / 2 * K(2, mu(2), H(2))")

    return Mean("P(N(2) = 2, T > 2) against the integral of (6.9)", happened, claimed, effort=1)


def _printed_6_11(s: Subject) -> Formula:
    return s.jumps / s.mu**s.m


def _in_box(u: np.ndarray) -> np.ndarray:
    """The chance over random labels that the first is below 0.9 and the second below 0.7."""
    return np.mean((u < 0.9) & (u[::-1] < 0.7), axis=0)


_ordered, _labelled = (
    _against(with_times, _printed_6_9, False),
    _against(with_times, _printed_6_9, True),
)

CLAIMS = [
    Claim(
        "sinha/6.4",
        "The L-I density of dying at t after m events",
        [
            _step(
                "P * hazard(t, m) == M**m / gamma(m + 1) * K(m + 1, M, 0) * M_prime "
                "* phi**m * (1 - phi)",
                LIS[:2],
                _P,
            )
        ],
        finding="The point at t is fatal, and the m points before it were not.",
    ),
    Claim(
        "sinha/6.5",
        "Given the frailty, (6.4) integrates over time to the geometric law",
        [_integrates(_BOUNDED, M_end, sp.S.One, "1")],
        condition="the cumulative intensity M grows without bound.",
        under_condition=[_integrates(_UNBOUNDED, sp.oo, sp.S.One, "1")],
        corrected=[
            _integrates(
                _BOUNDED,
                M_end,
                1 - sp.exp(-w * M_end) * (1 + w * M_end + (w * M_end) ** 2 / 2),
                "(1 - exp(-M_end) * (1 + M_end + M_end**2/2))",
            )
        ],
        finding="The integral that the proof sets to 1 is the chance of more than k points in all, "
        "which is below 1 if M is bounded.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/thm-2.2-proof",
        "The gamma integral in the proof of Theorem 2.2",
        [_step(_GAMMA_INTEGRAL.format("m"), GAMMA_GMPPS[:1], _P)],
        corrected=[_step(_GAMMA_INTEGRAL.format("eta"), GAMMA_GMPPS[:1])],
        finding="The denominator's base is mu + eta, not mu + m. It cancels from the hazard, so "
        "the theorem stands.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/6.6",
        "The step to the hazard at alpha = 1",
        [
            without_chart(
                says(
                    f"hazard(t, m) == h(t) * {_V.format(1, 1)} / {_V.format(0, 1)}",
                    [GMPP],
                    {"alpha": 1},
                    note="As printed, the weight is exp(-V - H), from which exp(-H) cancels.",
                )
            )
        ],
        corrected=[
            without_chart(says("hazard(t, m) == h(t) * E(m, 1) / E(m, 0)", [GMPP], {"alpha": 1})),
            says(
                "E(m, 1) / E(m, 0) == (eta + m) / (H(t) + mu(t) + eta)",
                [GMPP],
                {"alpha": 1},
            ),
        ],
        finding="exp(-V - H) stands for exp(-V H). The final expression is right.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/6.7",
        "The law of the count among the living",
        [_step("count_pmf(t, m) == Q * K(m, mu(t), H(t)) / K(0, 0, H(t))")],
        finding="It holds under any frailty law, and not only the gamma.",
        derivation=derived(GMPPS[0], "count_pmf(t, m)"),
    ),
    Claim(
        "sinha/6.8",
        "The law of the count among those who die at t",
        [_step("count_pmf_at_death(t, m) == Q * K(m + alpha, mu(t), H(t)) / K(alpha, 0, H(t))")],
        finding="It holds under any frailty law, and not only the gamma.",
    ),
    Claim(
        "sinha/6.9",
        "The joint density of the event times and the fate at t, (6.9) and (6.12)",
        [together(_ordered[0], _two_events(1 / 2)), _ordered[1]],
        condition="the times are labelled at random, and not in order.",
        under_condition=[together(_labelled[0], _two_events(1)), _labelled[1]],
        finding="The paper's event times are ordered, and for those the factor 1 / m! must go.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/6.10",
        "The chance of being alive with m events, given the frailty",
        [_step("P == Q * K(m, 0, H(t))", note=_P)],
        corrected=[_step("P == Q * K(m, mu(t), H(t))")],
        finding="The Poisson term has lost its factor exp(-w mu), so the chances sum to more than "
        "that of being alive.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/6.11",
        "The density of the event times given their number, (6.11) and (6.14)",
        [
            together(
                *_against(given_count, _printed_6_11, False),
                simulated_times(
                    GMPPS[0], 2, {"both u below 0.9": (lambda u: u[1] < 0.9, 0.9**2 / 2)}, "ordered"
                ),
            )
        ],
        condition="the times are labelled at random, and not in order.",
        under_condition=[
            together(
                *_against(given_count, _printed_6_11, True),
                simulated_times(
                    GMPPS[0], 2, {"u below 0.9 and 0.7": (_in_box, 0.9 * 0.7)}, "random labels"
                ),
            )
        ],
        finding="Over ordered times the printed density has mass 1 / m!. Theorem 2.4 is unharmed, "
        "since it states only a proportionality.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/6.13",
        "The density of dying at t with m events, given the frailty",
        [_step("P * hazard(t, m) == Q * h(t) * K(m + alpha, mu(t), H(t))", note=_P)],
        finding="Given w, the count is Poisson and independent of the time of death.",
    ),
]
