"""Bayes' rule, Markov chains and identifiability: section 2.8."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ....model.seeds import stream
from ....model.symbols import Floats, Formula
from ...claims import Algebra, Check, Claim, Mean, Numbers, in_words, together
from ...evidence import Verdict
from .samples import likelihoods, sample
from .single_event import (
    EXPONENTIAL,
    MIXTURE,
    algebra,
    alpha,
    lam,
    lam_0,
    lam_1,
    p,
    shown,
    t,
    u,
    usual,
)

CHAPTER = "The review: Bayesian fitting and extensions"

_theta, _D, _now, _new = sp.symbols("theta D theta_t theta_c")
_p, _q, _L = map(sp.Function, "pqL")
_STEPS = 30

Back = Callable[[Any, Any], Any]
"""What follows p(new) in the numerator of the ratio, from p(now) and q(now | new)."""


def _printed(target: Any, proposal: Any) -> Any:
    return target


def _hastings(target: Any, proposal: Any) -> Any:
    return proposal


def _mass(density: Formula, end: Formula = 1) -> Formula:
    return sp.Poly(density, _theta).integrate().as_expr().subs(_theta, end)


def _low_given_success(n: int, seed: int) -> Floats:
    chance, toss = stream(seed).random((2, n))
    return np.where(toss < chance, chance < 0.8, np.nan)


def _is_posterior(text: str, written: Formula, weight: Formula) -> Check:
    """One success under a flat prior. The denominator integrates `weight` times that prior."""

    def below(end: Formula) -> Formula:
        return _mass(_theta / _mass(weight), end)

    return shown(
        text,
        sp.Function("posterior")(_theta),
        lambda: _L(_theta) * _p(_theta) / sp.Integral(written * _p(_theta), _theta),
        Numbers("its mass, after one success under a flat prior", lambda: (float(below(1)), 1)),
        Mean(
            "the share of chances below 0.8 among those that gave a success",
            _low_given_success,
            lambda: float(below(sp.Rational(4, 5))),
        ),
    )


def _acceptance(target: Floats, proposal: Floats, back: Back) -> Floats:
    """Matrices are (..., now, new)."""
    now, new = target[..., :, None], target[..., None, :]
    with np.errstate(all="ignore"):
        return np.fmin(1, new * back(now, proposal.swapaxes(-1, -2)) / (now * proposal))


def _law_after(steps: int, target: Floats, proposal: Floats, back: Back = _hastings) -> Floats:
    """By start and state."""
    moves = proposal * _acceptance(target, proposal, back)
    stays = np.eye(target.shape[-1]) * (1 - moves.sum(axis=-1))[..., None]
    return np.linalg.matrix_power(moves + stays, steps)


def _two_states(chance: ArrayLike) -> Floats:
    return np.stack([chance, 1 - np.asarray(chance)], axis=-1)


def _independent(chance: ArrayLike) -> Floats:
    return np.stack([_two_states(chance)] * 2, axis=-2)


def _chains(back: Back) -> Check:
    def in_first_state(n: int, seed: int) -> Floats:
        accepted, rng = _acceptance(_two_states(0.8), _independent(0.3), back), stream(seed)
        state = np.zeros(n, np.int8)
        for _ in range(_STEPS):
            offer = (rng.random(n) > 0.3).astype(np.int8)
            state = np.where(rng.random(n) < accepted[state, offer], offer, state)
        return state == 0

    return Mean(f"chains of {_STEPS} steps, for p = 0.8 and q = 0.3", in_first_state, 0.8)


def _is_ratio(text: str, back: Back) -> Check:

    def settled(p: Floats, q: Floats) -> tuple[Floats, Floats]:
        return _law_after(4096, _two_states(p), _independent(q), back)[:, 0, 0], p

    return shown(
        f"q(a, b) is the chance of proposing a from b, and {text}",
        sp.Symbol("r"),
        lambda: _p(_new) * back(_p(_now, _new), _q(_now, _new)) / (_p(_now) * _q(_new, _now)),
        Numbers(
            "in the long run, the chance of a state with target p that is proposed with chance q",
            settled,
            {"p": (0.1, 0.9), "q": (0.1, 0.9)},
        ),
        _chains(back),
    )


def _reaches_target(text: str, steps: list[int], flat: bool = False) -> Check:
    """On a ring of six states, with each of these steps proposed equally often."""

    def sides(start: Floats, state: Floats) -> tuple[Floats, Floats]:
        target = np.full(6, 1 / 6) if flat else np.arange(1, 7) / 21
        proposal = np.mean([np.roll(np.eye(6), step, axis=1) for step in steps], axis=0)
        law = _law_after(4096, target, proposal)
        return law[start.astype(int), state.astype(int)], target[state.astype(int)]

    where = {"start": range(6), "state": range(6)}
    check = Numbers("the chance of a state after 4,096 steps, against its target", sides, where)
    return in_words(f"a chain on a ring of six states reaches its target, {text}.", check)


def _gibbs_ratio() -> tuple[Formula, Formula]:
    def conditional(value: Formula) -> Formula:
        return _p(value, u) / sp.Integral(_p(_theta, u), _theta)

    factors = _p(_new, u) / _p(_now, u), conditional(_now) / conditional(_new)
    return sp.Mul(*map(sp.UnevaluatedExpr, factors)), 1


def _gibbs_acceptance(**weights: Floats) -> tuple[Floats, float]:
    """The states of a two-by-two table, of which a step redraws the column."""
    target = np.column_stack(list(weights.values()))
    same_row = np.kron(np.eye(2), np.ones((2, 2)))
    proposal = same_row * target[:, None, :] / (target @ same_row)[:, :, None]
    return (proposal * _acceptance(target, proposal, _hastings)).sum(axis=-1).min(axis=-1), 1


def _under_tangent() -> tuple[Formula, Formula]:
    log_density = (alpha - 1) * sp.log(t) - lam * t
    return log_density, (log_density + log_density.diff(t) * (u - t)).subs(
        {t: u, u: t}, simultaneous=True
    )


def _rates_of_one_law(**point: Floats) -> tuple[Floats, Floats]:
    rates = point["lambda"], usual(-sp.log(EXPONENTIAL.survival()) / t, **point)
    return np.maximum(*rates), np.minimum(*rates)


_SWAP = {p: 1 - p, lam_0: lam_1, lam_1: lam_0}


def _swapped_likelihoods(**point: Floats) -> tuple[Floats, Floats]:
    swapped = {old.name: usual(new, **point) for old, new in _SWAP.items()}
    one, other = (likelihoods(MIXTURE, sample(1), at).prod(axis=1) for at in (point, swapped))
    return one, other


CLAIMS = [
    Claim(
        "review/2.23",
        "The denominator of Bayes' rule integrates the posterior times the prior",
        [
            _is_posterior(
                "with the likelihood L and the prior p",
                sp.Function("posterior")(_theta),
                _theta / _mass(_theta),
            )
        ],
        corrected=[_is_posterior("the likelihood takes its place", _L(_theta), _theta)],
        finding="The denominator of Bayes' rule integrates the likelihood times the prior. As "
        "printed, the posterior after one success under a flat prior has mass 1/2.",
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.8.2-mh",
        "The Metropolis-Hastings ratio, with p in place of q",
        [_is_ratio("the stray p(a, b) is read as p(a)", _printed)],
        corrected=[_is_ratio("the numerator has that of the way back", _hastings)],
        finding="The Metropolis-Hastings ratio needs the proposal q of the reverse move. With the "
        "target in its place, a state of probability 0.8 can get 0.6.",
        typographical=True,
        expected=Verdict.REFUTED,
    ),
    Claim(
        "review/2.8.2-proposal",
        "A chain converges whatever its proposal",
        [
            _reaches_target("with steps of 2 either way", [-2, 2]),
            _reaches_target("with steps of 1 that a flat target always accepts", [-1, 1], True),
        ],
        condition="the chain is irreducible and aperiodic.",
        under_condition=[
            _reaches_target("with steps of 1 or 2 either way", [-2, -1, 1, 2]),
            _reaches_target("with steps of 1 or none, and a flat target", [-1, 0, 1], True),
        ],
        finding="Not every proposal makes a chain converge: steps of 2 never change parity. The "
        "regularity that the review leaves unnamed is that the chain be irreducible and "
        "aperiodic.",
        expected=Verdict.CONDITIONAL,
    ),
    Claim(
        "review/2.8.2-gibbs",
        "A Gibbs step is a Metropolis-Hastings step that is always accepted",
        [
            together(
                Algebra(
                    "the corrected ratio is 1 if the proposal is the law given the rest, u",
                    _gibbs_ratio,
                ),
                Numbers(
                    "the least chance of acceptance, in a two-by-two table with these weights",
                    _gibbs_acceptance,
                    dict.fromkeys("abcd", (0.01, 1)),
                ),
            ),
            algebra(
                "adaptive rejection needs tangents above the log density, as for a gamma with "
                "alpha >= 1",
                _under_tangent,
                "<=",
                alpha=(1, 3),
            ),
        ],
        finding="It holds with the corrected ratio.",
    ),
    Claim(
        "review/2.8.3-ident",
        "A parameter is not identified if a pair of values share a law",
        [
            shown(
                "an exponential rate would be in doubt, since it shares its law with",
                sp.Symbol("lambda'"),
                lambda: -sp.log(sp.Function("S")(t)) / t,
                Numbers(
                    "the larger of the two rates against the smaller",
                    _rates_of_one_law,
                    {"lambda": (0.2, 3), "t": 1},
                    ">",
                ),
            )
        ],
        condition="the two values differ.",
        under_condition=[
            in_words(
                "a mixture of two exponentials is not identified.",
                algebra(
                    "it keeps its law when its components change places",
                    lambda: (MIXTURE.survival(), MIXTURE.survival().xreplace(_SWAP)),
                ),
                Numbers(
                    "so the fitted likelihood of a sample cannot tell the two apart",
                    _swapped_likelihoods,
                    {"p": (0.05, 0.95), "lambda_0": (0.2, 1), "lambda_1": (1.5, 3)},
                ),
            )
        ],
        finding="The definition of non-identifiability omits that the two values differ. Without "
        "that, no parameter is identified.",
        typographical=True,
        expected=Verdict.CONDITIONAL,
    ),
]
