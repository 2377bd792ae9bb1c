"""Costs, the accelerated intensity and grouped deaths: section 6."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import sympy as sp

from .... import sim, theory
from ....model.symbols import TIME, Floats, Formula, compute
from ...claims import Check, Claim, Mean, Numbers, Shown, in_words, together, without_chart
from ...evidence import Verdict
from . import draws
from .checks import Sides, gamma_draws, is_gamma
from .gamma_process import PRECISION, covariance, gamma, simulated
from .joint import (
    ANYONE,
    INCREMENTS,
    SURVIVALS,
    algebra,
    beta_1,
    c,
    event_risk,
    exact_death,
    symbol,
)
from .lifetimes import CLOSED_FORM, FINITE, SHAPES, with_survivors
from .printed import relative_hazard
from .setting import DEATH, EVENTS, model, says

CHAPTER = "Extensions"

rho, y = symbol("rho", 0.5, 5), symbol("y", -2, 2)
COST = model("cost", alpha=0.5, recurrent=EVENTS | {"precision": 3}, terminal=DEATH)
_EQUAL_SHAPES = {"terminal.baseline.shape": EVENTS["baseline"]["shape"]}
_REPORTED = {"alpha": (0.83, 2.99), "frailty.variance": (0.35, 1.66), **_EQUAL_SHAPES}
_UNIT = model("mpp", variance=0, recurrent={"baseline": {"family": "exponential", "rate": 1}})
_QUADRATIC = {"baseline": {"family": "weibull", "rate": 0.5, "shape": 2}}
_ACCELERATED = [model("accelerated", alpha=0, recurrent=_QUADRATIC, terminal=DEATH)]
_NO_LINK = {"alpha": 0, "frailty.variance": (0.05, 1)}
_ENDS = (0.5, 1.5, 2)


def _costs(n: int, seed: int) -> dict[str, Floats]:
    """Those alive at the first visit."""
    drawn = draws.panel(n, seed, COST)
    drawn[rho.name] = COST.values["recurrent.precision"]
    return {name: x[drawn["V_1"]] if np.ndim(x) else x for name, x in drawn.items()}


def _cost_is_gamma(shape: Callable[[], Formula]) -> Check:
    def by_transform(law: Sides) -> Check:
        def sides() -> tuple[Formula, Formula]:
            """Laplace transforms, which are the characteristic functions at y = i s."""
            s, (claimed_shape, rate) = symbol("s", 0.1, 3), law()
            exponent = event_risk(ANYONE) * INCREMENTS[0]
            return exponent * rho * sp.log(rho / (rho + s)), claimed_shape * sp.log(
                rate / (rate + s)
            )

        return algebra("the log transform that (6.1) gives, against that of this law", sides)

    simulation = partial(gamma_draws, ANYONE.N[0], _costs, ANYONE.w > 1)
    text = "given w, the cost N_1 over an interval in which mu0 grows by mu_1 is"
    return is_gamma(text, lambda: (shape(), rho), by_transform, simulation)


def _poisson_transform(sign: int) -> Check:
    """exp(sign * (exp(i y) - 1)) against the counts of a unit Poisson process, by real parts."""

    def claimed(y: Floats) -> Floats:
        return np.real(np.exp(sign * (np.exp(1j * y) - 1)))

    def sides(y: Floats) -> tuple[Floats, Floats]:
        m = np.arange(30)
        return theory.evaluate(_UNIT, "count_pmf(1, m)", m=m) @ np.cos(np.outer(m, y)), claimed(y)

    def cosines(n: int, seed: int) -> Floats:
        return np.cos(
            np.outer(at, sim.simulate(_UNIT.replace(design={"horizon": 1}), n, seed).counts)
        )

    at, i = np.array([0.5, 0.8]), sp.Symbol("i")
    return Shown(
        "the characteristic function of a Poisson count of mean 1, tested by its real part, is",
        lambda: sp.exp(sign * (sp.exp(i * y) - 1)),
        together(
            Numbers("the mean of cos(y N)", sides, {"y": (0, 4)}),
            Mean("the mean of cos(y N)", cosines, claimed(at), [f"y = {value}" for value in at]),
        ),
    )


def _accelerated(jacobian: bool) -> Check:
    """The printed rate against the slope of mu0(w t), which is what the likelihood uses."""

    def sides() -> tuple[Formula, Formula]:
        w, t, b = ANYONE.w, symbol(TIME.name, 0.1, 4), symbol("b", 0.01, 3)
        return sp.Derivative((w * t) ** b, t), (w if jacobian else 1) * b * (w * t) ** (b - 1)

    mean = f"mean_count_alive(t) == mu(t) * K({1 + jacobian}, 0, 0)"
    reading = "w mu0'(w t) dt" if jacobian else "mu0'(w t) dt"
    return together(
        algebra(f"dmu0(t w) read as {reading}, for mu0 = t^b", sides),
        says(
            mean,
            _ACCELERATED,
            _NO_LINK,
            note="The right side is its integral, for b = 2.",
            effort=0.1,
        ),
    )


def _overlap(n: int, seed: int) -> Floats:
    means = np.diff(draws.cumulative(EVENTS, [0, *_ENDS]))
    first, shared, last = simulated(n, seed, _ENDS) - means[:, None]
    return (first + shared) * (shared + last)


def _interval_death() -> tuple[Formula, Formula]:
    start, end = (replace(ANYONE, delta=0, H=ANYONE.H + x) for x in (0, -sp.log(SURVIVALS[0])))
    dies = 1 - sp.exp(sp.expand(exact_death(end) - exact_death(start)))
    return dies, 1 - SURVIVALS[0] ** relative_hazard(ANYONE)


def _deaths_over_chances(n: int, seed: int) -> list[Floats]:
    """Very small frailties are left out, since dividing by their chances gives a heavy tail."""
    drawn, found = draws.panel(n, seed), []
    for j, (h, entered) in enumerate(zip(SURVIVALS, (True, drawn["V_1"]), strict=True), 1):
        chance = compute(1 - h ** relative_hazard(ANYONE), drawn)
        found.append(np.where(entered & (drawn["w"] > 1), ~drawn[f"V_{j}"] / chance, np.nan))
    return found


CLAIMS = [
    Claim(
        "sinha/6.1-gamma",
        "Given the frailty, an increment of cost is Ga(rho dmu0, rho)",
        [_cost_is_gamma(lambda: rho * INCREMENTS[0])],
        corrected=[
            _cost_is_gamma(lambda: rho * ANYONE.w * sp.exp(beta_1 * ANYONE.x) * INCREMENTS[0])
        ],
        finding="The printed shape has lost the frailty and the covariates that (6.1) puts there, "
        "so cost would say nothing of death. It is rho w exp(beta_1 x) dmu0.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/6.1-poisson",
        "The characteristic function that gives Poisson increments",
        [_poisson_transform(-1)],
        corrected=[_poisson_transform(1)],
        finding="The exponent has the wrong sign. The printed function reaches 7.39 at y = pi, and "
        "no characteristic function exceeds 1.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/6.1-cost",
        "(2.16) gives the mean lifetime cost, and sampling gives its posterior mean",
        [
            with_survivors("cost", "lifetime_cost()", precision=3),
            says(
                "1 / lifetime_cost() > 0",
                [COST],
                _REPORTED,
                note="A posterior mean needs a finite cost wherever the posterior has mass. These "
                "are the paper's credible intervals, with baselines of equal shape.",
            ),
        ],
        condition="everybody dies, and the posterior has no mass where alpha >= (eta + 1) nu / b.",
        under_condition=[
            together(
                says(CLOSED_FORM.format("lifetime_cost()"), [COST], FINITE, SHAPES),
                Mean(
                    "the cost of a lifetime, at alpha = 0.5",
                    lambda n, seed: np.asarray(
                        sim.simulate(COST.replace(design={}), n, seed).amount
                    ),
                    lambda: theory.evaluate(COST, "lifetime_count_dead()"),
                ),
            )
        ],
        finding="Under gamma frailty, a normal prior on alpha leaves posterior mass where the mean "
        "cost is infinite, so its posterior mean is too. Report quantiles, or use a horizon.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/6.2",
        "The accelerated intensity dmu0(t w) has cumulative mu0(w t)",
        [without_chart(_accelerated(jacobian=False))],
        condition="dmu0(t w) is the differential of mu0(t w) in t, which carries a factor w.",
        under_condition=[without_chart(_accelerated(jacobian=True))],
        finding="The notation has two readings. Only w mu0'(w t) dt agrees with the likelihood "
        "that the paper goes on to describe.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/6.2-dependent",
        "Increments of the prior over rescaled intervals are dependent",
        [
            algebra(
                "two intervals that share the second of three pieces have this covariance",
                lambda: (covariance((0, 1), (1, 2)), gamma[1] / c),
            ),
            in_words(
                "simulated processes have that covariance.",
                Mean(
                    "increments over (0, 1.5] and (0.5, 2]",
                    _overlap,
                    float(np.diff(draws.cumulative(EVENTS, _ENDS))[0]) / PRECISION,
                    ["their covariance"],
                    effort=1,
                ),
            ),
        ],
        finding="Their covariance is the prior mean of the overlap, over c. The pieces of the "
        "merged grid stay independent under the prior, and can be sampled in their place.",
    ),
    Claim(
        "sinha/6.3-h0j",
        "The chance of death within an interval",
        [
            together(
                algebra("1 - S(end) / S(start) given w, against the printed form", _interval_death),
                Mean(
                    "deaths over their printed chances, for w > 1",
                    _deaths_over_chances,
                    1,
                    ["the first interval", "the second interval"],
                    effort=0.5,
                ),
            )
        ],
        finding="The formula is right. Despite its letter, h_0j is a chance of surviving.",
    ),
]
