"""Checks of printed densities: against the joint density, and against simulated subjects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np
import sympy as sp
from scipy.special import gammainc

from ....model.symbols import Floats, Formula, compute, compute_all
from ...claims import Check, Mean, Shown, Trial, together, without_display
from ...claims.notation import Sides
from ...evidence import Display, Evidence
from .draws import Draws
from .joint import ANYONE, STUDY, Factor, Subject, algebra, gamma_kernel, joint, log, symbol

Moves = Mapping[str, Mapping[Formula, Formula]]
"""Changes of the parameters, each under its name in words."""

STUDY_LEGEND = (
    "Algebra and the search compare logarithms for three subjects, of whom 1 and 3 die, with the "
    "model's joint density on the left. mu_0, H_0 and h_0 are the baselines at exit. H_0s2 is that "
    "of subject 2, and H_2t1 is H0 at that subject's first event."
)
PANEL_LEGEND = (
    f"{STUDY_LEGEND} In interval j, N_j is the count, V_j is 1 if the subject was examined, and "
    "mu_j is the increment of mu0."
)
_CHANCES = (0.2, 0.5, 0.8)


def with_legend(legend: str, check: Check) -> Check:
    def explained(trial: Trial) -> Iterator[Evidence]:
        if Display(legend) not in trial.displays:
            trial.displays.append(Display(legend))
        yield from check(trial)

    return explained


def proportional(printed: Callable[[], Formula], derived: Sequence[Factor], of: Formula) -> Check:
    """Two densities of the study are proportional if their logarithms have the same slope.

    For the frailty, it is the slope along any direction d of the subjects' frailties.
    """

    def slope(density: Formula) -> Formula:
        if of != ANYONE.w:
            return density.diff(of)
        return sum(symbol(f"d_{i}", -1, 1) * density.diff(s.w) for i, s in enumerate(STUDY, 1))

    text = f"in {of}, the formula and the joint density of three subjects have one log slope"
    return without_display(algebra(text, lambda: (slope(joint(derived)), slope(log(printed())))))


def product(printed: Factor) -> Callable[[], Formula]:
    return lambda: sp.Mul(*map(printed, STUDY))


def reweighted(printed: Factor, draws: Draws, moves: Moves) -> Check:
    """A subject's likelihood at other parameters, over that at the true ones, has mean 1."""

    @cache
    def log_ratios() -> tuple[Formula, ...]:
        at_truth = log(printed(ANYONE))
        moved = (log(printed(ANYONE).xreplace(move)) for move in moves.values())
        return tuple(other - at_truth for other in moved)

    def ratios(n: int, seed: int) -> Floats:
        drawn = draws(n, seed)
        return np.exp([compute(ratio, drawn) for ratio in log_ratios()])

    return Mean("the likelihood ratio that the formula gives", ratios, 1, list(moves))


def likelihood(text: str, printed: Factor, derived: Factor, draws: Draws, moves: Moves) -> Check:
    """`printed` is one subject's factor of a likelihood, with every constant."""
    same = algebra(
        "for three subjects, its logarithm is that built gap by gap from the model's rates",
        lambda: (joint([derived]), log(product(printed)())),
    )
    routes = together(without_display(same), reweighted(printed, draws, moves))
    return with_legend(STUDY_LEGEND, Shown(text, partial(printed, ANYONE), routes))


def conditional(
    text: str, printed: Factor, derived: Sequence[Factor], draws: Draws, of: Formula, to: Formula
) -> Check:
    """`printed` is one subject's factor of the full conditional of `of`, less its prior.

    Simulation moves `of` to `to`. A frailty is moved by a factor, so its density is that of log w.
    """

    def density(s: Subject) -> Formula:
        return printed(s) * s.w if of == ANYONE.w else printed(s)

    routes = together(
        proportional(product(printed), derived, of),
        reweighted(density, draws, {f"{of} moved to {to}": {of: to}}),
    )
    return with_legend(PANEL_LEGEND, Shown(text, partial(printed, ANYONE), routes))


def gamma_slope(value: Formula, density: Callable[[], Formula], law: Sides) -> Check:
    """A density read off the joint one is the gamma law with this shape and rate."""

    def sides() -> tuple[Formula, Formula]:
        (shape, rate), (found_shape, found_rate) = law(), gamma_kernel(density(), value)
        return (found_shape - 1) / value - found_rate, (shape - 1) / value - rate

    text = f"in {value}, that gamma law and the joint density have one log slope"
    return without_display(algebra(text, sides))


def gamma_draws(value: Formula, draws: Draws, split: Formula, law: Sides) -> Check:
    """Simulated values lie uniformly among their claimed gamma laws, on both sides of `split`."""

    def below(n: int, seed: int) -> list[Floats]:
        drawn, shape, rate, side = compute_all((value, *law(), split), draws(n, seed))
        # A shape of 0 or less is no law at all. Its limit puts all the mass at 0.
        place = gammainc(np.maximum(shape, 1e-300), rate * drawn)
        return [np.where(side == k, place < p, np.nan) for k in (1, 0) for p in _CHANCES]

    cells = [f"the {p:.0%} quantile, where {x}" for x in (split, ~split) for p in _CHANCES]
    return Mean(f"the share of {value} below a quantile of its law", below, _CHANCES * 2, cells)


def is_gamma(text: str, law: Sides, *routes: Callable[[Sides], Check]) -> Check:
    """Shows the law, and gives it to each route."""
    checks = together(*(route(law) for route in routes))
    return Shown(text, lambda: sp.Function("Ga")(*law()), checks)
