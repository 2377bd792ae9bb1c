"""Theorem 2.4 on past event times, and (2.16) on the mean count of a lifetime."""

from functools import partial

import numpy as np
import sympy as sp

from .... import theory
from ....model.symbols import Floats, Formula
from ...charts import Chart, Panel, Series
from ...claims import Claim, Numbers, Shown, together, without_chart, without_display
from ...evidence import Verdict
from .event_times import given_count, history, simulated_times, with_times
from .joint import algebra
from .lifetimes import CLOSED_FORM, FINITE, SHAPES, WEIBULL, with_survivors
from .setting import GMPPS, derived, displayed, gmpp, says

CHAPTER = "The generalised mixed Poisson process"

_ORDERED = {
    "the first u": (lambda u: u[0], 1 / 3),
    "the second u": (lambda u: u[1], 2 / 3),
    "their product": (lambda u: u[0] * u[1], 1 / 4),
}
_BOXES = {
    "every u below 0.9": (lambda u: u[-1] < 0.9, 0.9**3),
    "every u above 0.1": (lambda u: u[0] > 0.1, 0.9**3),
    "two u below 0.5": (lambda u: u[1] < 0.5, 0.5),
}


def _over_printed(m: int) -> tuple[Formula, Formula]:
    s = history(m, 0)
    return given_count(s) / (s.jumps / s.mu**m), sp.factorial(m)


def _derivation() -> list[tuple[str, Formula]]:
    return [
        (f"Two events, and {fate} at t, given w", with_times(history(2, delta)))
        for delta, fate in enumerate(("alive", "dying"))
    ]


def _is_infinite(alpha: Floats, k: Floats, b: Floats, nu: Floats) -> tuple[Floats, Floats]:
    """Whole b and nu, and eta = 2**k, put points on the boundary without rounding."""
    shapes = {"recurrent.baseline.shape": b, "terminal.baseline.shape": nu}
    mean = theory.evaluate(GMPPS[0], "lifetime_count()", alpha=alpha, variance=2**-k, **shapes)
    return np.isinf(mean).astype(float), (alpha * b >= (2**k + 1) * nu).astype(float)


def _poles() -> list[Chart]:
    equal, series = gmpp(1).with_values({"terminal.baseline.shape": 0.9}), []
    for group, eta in enumerate((0.6, 1.3, 2.9)):
        alpha = eta + 1 - np.geomspace(eta + 2, 0.004, 60)
        mean = theory.evaluate(equal, "lifetime_count()", alpha=alpha, variance=1 / eta)
        series.append(Series(f"eta = {eta}", alpha.tolist(), mean.tolist(), group=group))
        series.append(Series("pole", [eta + 1] * 2, [3, 1e3], "dashed", group=group))
    caption = (
        "E[N(T)] under gamma frailty and baselines of equal shape. It is infinite from "
        "alpha = eta + 1 on. The paper's intervals are 0.83 to 2.99 for alpha, 0.6 to 2.9 for eta."
    )
    return [Chart(caption, [Panel("The mean count", "alpha", "E[N(T)]", series, log_y=True)])]


CLAIMS = [
    Claim(
        "sinha/thm-2.4",
        "Theorem 2.4: given the count, past event times say nothing of death at t",
        [
            together(
                algebra(
                    "two event times have one density, free of w, under T > t and under T = t",
                    lambda: (given_count(history(2, 0)), given_count(history(2, 1))),
                ),
                *(
                    simulated_times(x, 2, _ORDERED, f"alpha = {x.values['alpha']:g}")
                    for x in GMPPS[::2]
                ),
            ),
            algebra(
                "that density has no slope in w, so mixing over any frailty law leaves it as it is",
                lambda: (sp.Derivative(given_count(history(3, 1)), history(3, 1).w), 0),
            ),
        ],
        finding="Under either fate, and any frailty law, the times are those of m independent "
        "draws from mu0(s) / mu0(t), put in order.",
        derivation=lambda: displayed(_derivation()),
    ),
    Claim(
        "sinha/2.15",
        "The density of past event times is proportional to the product of dmu0(t_j) / mu0(t)",
        [
            Shown(
                "m ordered times have m! times the printed product as their density. For m = 2:",
                lambda: sp.Eq(
                    sp.Function("f")(sp.Symbol("t_1"), sp.Symbol("t_2")), given_count(history(2, 0))
                ),
                together(
                    *(
                        without_display(
                            algebra(f"the ratio for m = {m}", partial(_over_printed, m))
                        )
                        for m in (2, 4)
                    ),
                    simulated_times(GMPPS[0], 3, _BOXES, "alpha = 2"),
                ),
            )
        ],
        finding="It is printed as a proportionality, and so holds, with m! as the constant.",
    ),
    Claim(
        "sinha/2.16",
        "The mean number of events in a lifetime",
        [
            without_chart(
                says(
                    "survival(t) * marginal_hazard(t) * mean_count_at_death(t) == "
                    "mu(t) * h(t) * K(alpha + 1, 0, H(t))",
                    GMPPS[:1],
                    note="The right side is the integrand of (2.16), whose integral is therefore "
                    "lifetime_count_dead(), the mean of N(T) 1[T finite].",
                )
            ),
            with_survivors("gmpp", "lifetime_count()"),
        ],
        condition="the cumulative hazard grows without bound, so that everybody dies.",
        under_condition=[says("lifetime_count() == lifetime_count_dead()", WEIBULL, FINITE)],
        corrected=[
            says(CLOSED_FORM.format("lifetime_count()"), WEIBULL, FINITE, SHAPES, simulator=None),
            Shown(
                "for mu0 of shape b, H0 of shape nu and gamma frailty, the mean is infinite "
                "exactly where alpha >= (eta + 1) nu / b.",
                None,
                Numbers(
                    "1 where it is infinite; eta = 2**k",
                    _is_infinite,
                    {"alpha": (-2, 8), "k": range(-1, 3), "b": range(1, 4), "nu": range(1, 3)},
                ),
            ),
        ],
        finding="The integral leaves out those who never die. Where all die it is right, but under "
        "gamma frailty and Weibull baselines it is infinite from alpha = (eta + 1) nu / b on.",
        expected=Verdict.CONDITIONAL,
        derivation=derived(GMPPS[0], "lifetime_count_dead()"),
        charts=_poles,
    ),
]
