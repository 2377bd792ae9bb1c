"""The full conditionals for panel counts, Appendix II. A prior multiplies both sides of each."""

from collections.abc import Callable, Sequence
from functools import partial

import sympy as sp

from ....model.symbols import Formula
from ...claims import Check, Claim, Shown
from ...evidence import Verdict
from . import draws
from .checks import PANEL_LEGEND, conditional, proportional, with_legend
from .gamma_process import baseline_is_gamma, gamma
from .joint import (
    ANYONE,
    INCREMENTS,
    PANEL,
    PANEL_WITH_EXACT_DEATHS,
    STUDY,
    SURVIVALS,
    Factor,
    Subject,
    alpha,
    beta_1,
    beta_2,
    c,
    eta,
)
from .printed import g, relative_hazard

CHAPTER = "Appendix II: the full conditionals"

_FACTOR = "one subject's factor of the conditional of"


def _dot(first: Sequence[Formula], second: Sequence[Formula]) -> Formula:
    return sum(a * b for a, b in zip(first, second, strict=True))


def _increment(tau: Formula) -> tuple[Formula, Formula]:
    exposure = sum(s.w * sp.exp(beta_1 * s.x) * s.V[1] for s in STUDY)
    return tau * gamma[1] + sum(s.N[1] * s.V[1] for s in STUDY), tau + exposure


def _printed_interval(s: Subject) -> Formula:
    h, r = SURVIVALS[0], relative_hazard(s)
    return (1 - h**r) ** (s.delta * s.V[0]) * h ** ((1 - s.delta) * s.V[0] * r)


def _interval(s: Subject, j: int = 0) -> Formula:
    h, r = SURVIVALS[j], relative_hazard(s)
    return (1 - h**r) ** (s.at_risk[j] - s.V[j]) * h ** (s.V[j] * r)


def _beta_1(s: Subject) -> Formula:
    exposure = s.w * sp.exp(beta_1 * s.x) * _dot(INCREMENTS, s.V)
    return sp.exp(beta_1 * s.x * _dot(s.N, s.V) - exposure)


def _survival(s: Subject) -> Formula:
    """S0(t_i) to the power r, at the exact time of exit."""
    return sp.exp(-s.H * relative_hazard(s))


def _beta_2(s: Subject) -> Formula:
    return sp.exp(beta_2 * s.x * s.delta) * _survival(s)


def _one_factor() -> Formula:
    return sp.exp(sum(beta_2 * s.x * s.delta for s in STUDY)) * _survival(STUDY[-1])


def _death(s: Subject) -> Formula:
    return s.w ** (s.delta * alpha) * _survival(s)


def _death_at_visit(s: Subject) -> Formula:
    """The printed factor for grouped data, with t_i the end of the last interval entered."""
    return _death(s).subs(s.H, -_dot(s.at_risk, [sp.log(h) for h in SURVIVALS]))


def _grouped(s: Subject) -> Formula:
    return _interval(s, 0) * _interval(s, 1)


def _alpha_and_w(death: Factor, derived: Sequence[Factor], how: str) -> list[Check]:
    def of_frailty(s: Subject) -> Formula:
        rate = sp.exp(beta_1 * s.x) * _dot(INCREMENTS, s.V) + eta
        return s.w ** (_dot(s.N, s.V) + eta - 1) * sp.exp(-s.w * rate) * death(s)

    w = ANYONE.w
    return [
        conditional(f"{_FACTOR} alpha, {how}", death, derived, draws.panel, alpha, alpha + 1),
        conditional("the conditional of w", of_frailty, derived, draws.panel, w, 7 * w / 5),
    ]


def _panel(printed: Callable[[Subject], Formula], of: Formula, to: Formula) -> Check:
    return conditional(f"{_FACTOR} {of}", printed, PANEL, draws.panel, of, to)


_SECOND = "for the second interval, at whose end only subject 2 is examined,"

CLAIMS = [
    Claim(
        "sinha/app2-mu",
        "The conditional of a panel's increment of the baseline",
        [
            baseline_is_gamma(
                f"{_SECOND} with tau = 1 / c as in section 4", partial(_increment, 1 / c)
            )
        ],
        condition="tau is the precision c, and Lambda_j the prior mean of the increment.",
        under_condition=[baseline_is_gamma(f"{_SECOND} with tau = c", partial(_increment, c))],
        finding="Section 4 defines tau as 1 / c, and here it must be c. At the paper's tau = 5, "
        "the two readings differ 25-fold in prior variance.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/app2-h0j",
        "The conditional of h_0j",
        [_panel(_printed_interval, SURVIVALS[0], SURVIVALS[0] ** 3)],
        corrected=[_panel(_interval, SURVIVALS[0], SURVIVALS[0] ** 3)],
        finding="As printed, one who dies does so in every interval that they survived, and not in "
        "the one in which they died. The indicator must be that of death in interval j.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/app2-beta1",
        "The conditional of beta_1",
        [_panel(_beta_1, beta_1, beta_1 - sp.Rational(2, 5))],
        finding="It is what the Poisson counts of the examined intervals give.",
    ),
    Claim(
        "sinha/app2-beta2",
        "The conditional of beta_2",
        [
            with_legend(
                PANEL_LEGEND,
                Shown(
                    "for three subjects, with the free index i taken as the last",
                    _one_factor,
                    proportional(_one_factor, PANEL_WITH_EXACT_DEATHS, beta_2),
                ),
            )
        ],
        corrected=[
            conditional(
                f"{_FACTOR} beta_2, for exact times of death",
                _beta_2,
                PANEL_WITH_EXACT_DEATHS,
                draws.panel,
                beta_2,
                beta_2 + 1,
            )
        ],
        finding="A product over subjects is missing before the survival factor. With it, the "
        "formula is that for exact times of death, as are those of alpha and w.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "sinha/app2-alpha-w",
        "The conditionals of alpha and of the frailties",
        _alpha_and_w(_death_at_visit, PANEL, "with t_i the end of the last interval entered"),
        condition="the times of death are exact.",
        under_condition=_alpha_and_w(_death, PANEL_WITH_EXACT_DEATHS, "for exact times"),
        corrected=_alpha_and_w(_grouped, PANEL, "for grouped deaths"),
        finding="These are the conditionals for exact deaths, and that of h_0j is for grouped "
        "ones, which the appendix assumes. Together they belong to no one posterior.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "sinha/app2-eta",
        "The conditional of eta",
        [_panel(g, eta, 4 * eta)],
        finding="Given the frailties, the data say nothing more of eta.",
    ),
]
