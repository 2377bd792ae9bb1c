"""Pairs that share a frailty: sections 3.3 and 3.4."""

import numpy as np
import sympy as sp

from .... import sim, theory
from ....model.symbols import Floats, Formula
from ...claims import Check, Claim, Mean, Numbers, Shown, Statement, together, without_display
from ...evidence import Verdict
from ..sinha.setting import GAMMA_GMPPS, says
from .frail import CHAPTER as CHAPTER
from .frail import (
    EFFECT,
    GAMMA,
    H_1,
    H_2,
    HIGH,
    OTHERS,
    SHARED,
    STABLE,
    TWO_POINT,
    Z,
    algebra,
    beta,
    both_live,
    derived,
    frail,
    in_marginals,
    marginals,
    pair_times,
    renamed,
    sigma,
    symbol,
)
from .single_event import shown

_LOGNORMAL = {"family": "lognormal", "variance": 1}
_TWO_GROUPS = {"horizon": 2, "covariates": {"x": {"family": "bernoulli", "p": 0.5}}}
_S, _g = sp.Function("S"), sp.Function("g")
(_t_1, _t_2), _nu = sp.symbols("t_1 t_2"), symbol("nu", 0.1, 2)


def joint() -> Formula:
    return derived(SHARED, "joint_survival(t, 2*t)")


def _averaged(first: Floats, second: Floats) -> Floats:
    """The product of two conditional survivals, averaged over the lognormal law of variance 1."""
    z = np.linspace(-9, 9, 181)[:, None]
    frailty, weights = np.exp(np.log(2) ** 0.5 * z - np.log(2) / 2), np.exp(-(z**2) / 2)
    return (weights * np.exp(-frailty * first) * np.exp(-frailty * second)).sum(0) / weights.sum()


def _lognormal_pairs(t: Floats) -> tuple[Floats, Floats]:
    model = frail(_LOGNORMAL, "shared")
    return theory.evaluate(model, "joint_survival(t, 2*t)", t=t), _averaged(t, 2 * t)


def _unlike_pairs(n: int, seed: int) -> Floats:
    table = sim.simulate(frail(_LOGNORMAL, "shared", design=_TWO_GROUPS), 2 * n, seed)
    x = table.fixed["x"].to_numpy().reshape(-1, 2)
    lived = table.exit.reshape(-1, 2) > np.where(x == 1, 0.25, 0.5)
    return np.where(x[:, 0] != x[:, 1], lived.all(axis=1), np.nan)


def _given_frailty() -> Formula:
    death = SHARED.definition.death
    assert death
    unit = death.cumulative.subs(sp.Symbol("w", positive=True), 1)
    return sp.prod(sp.exp(-renamed(death.cumulative / unit) * each) for each in (H_1, H_2))


def _powers() -> Formula:
    return sp.Mul(*(sp.Pow(sp.exp(-x), Z, evaluate=False) for x in (H_1, H_2)), evaluate=False)


def _clayton(sign: int) -> Check:
    def form(first: Formula, second: Formula) -> Formula:
        return (first ** -(sigma**2) + second ** -(sigma**2) - 1) ** (sign / sigma**2)

    return in_marginals(
        "S_1 and S_2 are the marginal survivals",
        form,
        algebra("the model's joint survival is this", lambda: (joint(), form(*marginals()))),
        both_live(SHARED, lambda: form(*marginals())),
    )


def _concordant(n: int, seed: int) -> Floats:
    first, second = pair_times(SHARED.replace(design={}), 2 * n, seed)
    return np.sign((first[:n] - first[n:]) * (second[:n] - second[n:]))


def _twins(effect: Formula) -> tuple[Formula, Formula]:
    """Survival at x = 1 under the variances sigma**2 + nu and sigma**2, if they agree at x = 0.

    The effect must be the same in both, since it is the ratio of the hazards at time 0.
    """
    own, larger = marginals()[0], sigma**2 + _nu
    matched = (own**-larger - 1) / larger
    twin = own.subs({H_1: sp.exp(effect) * matched, sigma: sp.sqrt(larger)}, simultaneous=True)
    return twin, own.subs(H_1, sp.exp(effect) * H_1)


def _told_apart(relation: str, effects: tuple[float, float]) -> Check:
    text = (
        "S(v) is survival at x = 1 under the variance v, with the baseline that fits the survival "
        f"at x = 0, for beta from {effects[0]:g} to {effects[1]:g}"
    )
    check = algebra(text, lambda: _twins(beta), relation, beta=effects)
    return Shown(
        text, lambda: sp.Rel(_S(sigma**2 + _nu), _S(sigma**2), relation), without_display(check)
    )


def _twin_survives(n: int, seed: int) -> Floats:
    baseline = {"family": "custom", "cumulative": "t + t**2/2"}
    twin = frail(GAMMA | {"variance": 2}, terminal={"baseline": baseline})
    return 1.0 * (sim.simulate(twin, n, seed).exit > np.array([[0.5], [1.5]]))


_ASSOCIATED = "count_pmf(t, 0) >= psi(mu(t))"
_TWO_TIMES = (
    "The two times are a subject's first event and death, at hazards Z and Z^alpha. The left side "
    "is the chance of no event among the living, and the right among all, had nobody died."
)

CLAIMS = [
    Claim(
        "review/3.3-bivariate",
        "The joint survival of a pair, as an integral over their frailty",
        [
            together(
                algebra(
                    "with the letter S lost, the factors are the times, here H_1 and H_2",
                    lambda: (joint(), H_1 * H_2),
                ),
                both_live(SHARED, lambda: H_1 * H_2),
            )
        ],
        corrected=[
            Shown(
                "each factor is a member's survival given Z, with their own covariates",
                lambda: sp.Eq(
                    _S(_t_1, _t_2), sp.Integral(_S(_t_1, Z) * _S(_t_2, Z) * _g(Z), (Z, 0, sp.oo))
                ),
                together(
                    Numbers("under lognormal frailty", _lognormal_pairs, {"t": (0.05, 4)}),
                    Mean(
                        "the share of pairs with unlike covariates in which both are alive",
                        _unlike_pairs,
                        _averaged(np.array([0.5]), 0.25 * np.exp([EFFECT])),
                    ),
                ),
            )
        ],
        finding="The letter S is missing from both factors. With it restored, the formula holds.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/3.4-conditional",
        "Given the frailty, the joint survival is a product of powers",
        [
            in_marginals(
                "given Z, where S_j = exp(-H_j) is survival at frailty 1",
                lambda first, second: first**Z * second**Z,
                algebra(
                    "this is the product of two survivals", lambda: (_given_frailty(), _powers())
                ),
                both_live(
                    frail(TWO_POINT, "shared"),
                    _powers,
                    lambda table: table.latent.frailty.to_numpy()[::2] < 1,
                    Z=2 - HIGH,
                ),
            )
        ],
        finding="It holds if S_j is the survival at frailty 1. In the next formula the same "
        "symbol means the marginal survival.",
    ),
    Claim(
        "review/3.4-clayton",
        "The joint survival under a shared gamma frailty",
        [_clayton(1)],
        corrected=[
            _clayton(-1),
            Statement(
                "cross_ratio(t, 2*t) == 1 + variance",
                [SHARED],
                {"t": (0.05, 4), "frailty.variance": (0.05, 4)},
            ),
            together(
                Statement(
                    "kendall_tau() == variance / (variance + 2)",
                    [SHARED],
                    {"frailty.variance": (0.05, 4)},
                    effort=0.02,
                ),
                Mean(
                    "concordant less discordant pairs, at variance 1", _concordant, 1 / 3, effort=1
                ),
            ),
        ],
        finding="The outer exponent has lost its minus sign, so the printed chance exceeds 1. The "
        "law is also called conditional, though the frailty has been averaged out.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/3.4-confounding",
        "Marginal survival identifies the variance of a gamma frailty",
        [_told_apart(">", (0, 2))],
        condition="a covariate has an effect, and the hazards are proportional given the frailty.",
        under_condition=[_told_apart(">", (0.1, 2)), _told_apart("<", (-2, -0.1))],
        corrected=[
            shown(
                "with no effect, any variance fits",
                _S(sigma**2 + _nu),
                lambda: _S(sigma**2),
                algebra("the two survivals are one", lambda: _twins(sp.S.Zero)),
                Mean(
                    "survival at variance 2, against that at variance 1 with another baseline",
                    _twin_survives,
                    lambda: theory.evaluate(SHARED, "survival(t)", t=[0.5, 1.5]),
                    ["t = 0.5", "t = 1.5"],
                ),
            )
        ],
        finding="Without a covariate, some baseline fits any marginal survival at any variance.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/3.4-positive",
        "One frailty gives only positive association",
        [says(_ASSOCIATED, GAMMA_GMPPS[1:2], note=_TWO_TIMES, effort=0.3)],
        condition="the frailty moves both hazards the same way, as it does in the review's model.",
        under_condition=[
            says(_ASSOCIATED, GAMMA_GMPPS[:1], {"alpha": (0, 3)}, note="", effort=0.3),
            Statement(
                "cross_ratio(t, 2*t) > 1",
                [frail(law, "shared") for law in (*OTHERS, STABLE)],
                {"t": (0.05, 2)},
                effort=0.1,
            ),
        ],
        finding="A frailty that raises one hazard and lowers the other gives negative association, "
        "as in a GMPP with a negative alpha.",
        expected=Verdict.CONDITIONAL,
    ),
]
