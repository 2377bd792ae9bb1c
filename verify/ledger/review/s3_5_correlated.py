"""Correlated gamma frailties, the stable law, and the choice of a law: sections 3.5 and 3.6."""

import numpy as np
import sympy as sp

from .... import theory
from ....model import Model
from ....model.symbols import FRAILTY, Formula
from ....theory.rules import over_frailty
from ...charts import Chart, Panel, Series
from ...claims import Check, Claim, Statement
from ...claims.wording import law_name
from ...evidence import Verdict
from .frail import CHAPTER as CHAPTER
from .frail import (
    GAMMA,
    H_1,
    H_2,
    OTHERS,
    STABLE,
    algebra,
    beta,
    both_live,
    derived,
    frail,
    hazard_ratio,
    in_marginals,
    index,
    marginals,
    rho,
    sigma,
)

_TWINS = frail(GAMMA, "correlated", correlation=0.5)
_TAU = 0.25
_LAWS = [
    (GAMMA, "variance", (0.4, 1)),
    (OTHERS[0], "variance", (0.7, 2.5)),
    (GAMMA | {"family": "lognormal"}, "variance", (0.7, 2.5)),
    (OTHERS[1], "variance", (0.4, 0.8)),
    (OTHERS[2], "log_ratio", (1.3, 2.3)),
    (STABLE, "tau", (0.15, 0.35)),
]
"""Each with the parameter that sets Kendall's tau, and a range in which it reaches `_TAU`."""


def _printed(first: Formula, second: Formula) -> Formula:
    clayton = first ** -(sigma**2) + second ** -(sigma**2) - 1
    return first ** (1 - rho) * second ** (1 - rho) / clayton ** (rho / sigma**2)


def _constructed() -> Formula:
    """The mean of exp(-(Y0 + Y1) H_1 - (Y0 + Y2) H_2), from the three gamma densities."""
    shape, u, rate, w = *sp.symbols("k u", positive=True), 1 / sigma**2, FRAILTY
    density = rate**shape * w ** (shape - 1) * sp.exp(-rate * w) / sp.gamma(shape)
    transform = over_frailty(density * sp.exp(-u * w))
    parts = [(rho, H_1 + H_2), (1 - rho, H_1), (1 - rho, H_2)]
    return sp.prod(transform.subs({shape: share * rate, u: total}) for share, total in parts)


def _has_a_density(correlations: tuple[float, float]) -> Check:
    def sides() -> tuple[Formula, Formula]:
        log = sp.expand_log(sp.log(derived(_TWINS, "joint_survival(t, 2*t)")), force=True)
        return log.diff(H_1, H_2) + log.diff(H_1) * log.diff(H_2), sp.S.Zero

    return algebra(
        f"the joint density, over the joint survival, for rho from {correlations[0]:g} to 1",
        sides,
        ">=",
        rho=correlations,
    )


def _at_equal_tau(law: dict, key: str, ends: tuple[float, float]) -> Model:
    model, name, tried = frail(law, "shared"), f"frailty.{key}", np.linspace(*ends, 5)
    taus = theory.evaluate(model, "kendall_tau()", **{name: tried})
    return model.with_values({name: float(np.polyval(np.polyfit(taus, tried, 4), _TAU))})


def compared_laws() -> list[Chart]:
    times, ratios, effects = np.geomspace(1e-3, 100, 120), [], []
    for group, law in enumerate(_LAWS):
        model = _at_equal_tau(*law).with_values({"terminal.effects.x": np.log(2)})
        dead = 1 - theory.evaluate(model, "survival(t)", t=times)
        t, dead = (x[(dead > 0.03) & (dead < 0.95)] for x in (times, dead))
        hazards = theory.evaluate(model, "marginal_hazard(t)", t=t, x=[[0], [1]])
        label = law_name(model)
        cross = theory.evaluate(model, "cross_ratio(t, t)", t=t)
        shown = cross < 5
        ratios.append(Series(label, dead[shown].tolist(), cross[shown].tolist(), group=group))
        effects.append(
            Series(label, dead.tolist(), (hazards[1] / hazards[0]).tolist(), group=group)
        )
    caption = (
        f"Which law to choose. All six have Kendall's tau {_TAU}, and differ in when the "
        "dependence acts: early for the stable law, evenly for the gamma, late for the compound "
        "Poisson. Left: the factor by which one member's death raises the other's hazard. Right: "
        "what a hazard ratio of 2, given the frailty, looks like in the population."
    )
    x_label = "share dead, at x = 0"
    panels = [
        Panel("Dependence over time", x_label, "cross-ratio", ratios),
        Panel("A covariate's apparent effect", x_label, "population hazard ratio", effects),
    ]
    return [Chart(caption, panels)]


CLAIMS = [
    Claim(
        "review/3.5-correlated",
        "The joint survival under correlated gamma frailties",
        [
            in_marginals(
                "S_1 and S_2 are the marginal survivals",
                _printed,
                algebra(
                    "this follows from Z_j = Y_0 + Y_j",
                    lambda: (_constructed(), _printed(*marginals())),
                    rho=(0, 1),
                ),
                both_live(_TWINS, lambda: _printed(*marginals()), rho=0.5),
            )
        ],
        finding="It holds for equal variances and a correlation from 0 to 1. Each frailty is a "
        "common gamma part plus one of its own.",
    ),
    Claim(
        "review/3.5-unrestricted",
        "The correlation of the two frailties is unrestricted",
        [_has_a_density((-1, 1))],
        corrected=[_has_a_density((0, 1))],
        finding="The correlation is the common part's share of the shape, so it cannot be "
        "negative. Below -1/variance the formula even has a negative density at the origin.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/3.5-stable",
        "A positive stable frailty keeps the hazards proportional in the population",
        [
            Statement(
                "survival(t) == exp(-H(t)**a)",
                [frail(STABLE)],
                {"t": (0.05, 2), "frailty.tau": (0.05, 0.9), "x": (-1, 0)},
                let={"a": "1 - frailty.tau"},
            ),
            algebra(
                "the population's hazard ratio is the same at all times",
                lambda: (hazard_ratio(STABLE), sp.exp(index * beta)),
            ),
        ],
        finding="It does, but each effect shrinks by the index a. The frailty has no finite mean.",
        charts=compared_laws,
    ),
]
