"""Transition probabilities of a Markov model, from Kolmogorov's forward equations."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..model import MarkovModel, Model
from ..model.domains import NON_NEGATIVE, REAL
from ..model.errors import InputError, shown, suggestion
from ..model.symbols import Floats
from .language import checked_numbers
from .nodes import Unavailable

if TYPE_CHECKING:
    import pandas as pd

_NEGLIGIBLE = 1e-13
"""The equations start where the hazards, which may be infinite at 0, have added up to this."""


def transition_probabilities(
    model: Model, t: ArrayLike, /, start: float = 0.0, **covariates: float
) -> Floats:
    """P(state j at t, given state i at `start`), as (*t, i, j) in the order of `model.states`."""
    from scipy.integrate import solve_ivp

    if not isinstance(model, MarkovModel):
        raise InputError("transition probabilities need a model of kind competing or multistate")
    times, first = (
        checked_numbers("t", t, NON_NEGATIVE),
        checked_numbers("start", start, NON_NEGATIVE),
    )
    if first.ndim or (times < first).any():
        raise InputError(f"start = {shown(start)}: must be one time, no later than any t")
    curves, size = [move.table.baseline.curve() for move in model.moves], len(model.states)
    shapes = _generators(model, covariates)

    def generator(log_t: float, flat: Floats) -> Floats:
        # A rate that jumps must be read on this piece's side of each cut.
        at = np.clip(np.exp(log_t), low * (1 + 1e-15), high * (1 - 1e-15))
        return np.tensordot([curve.rate(at) * at for curve in curves], shapes, 1)

    def cumulative(at: ArrayLike) -> Floats:
        return np.tensordot(np.array([curve.cumulative(at) for curve in curves]).T, shapes, 1)

    wanted, where = np.unique(times, return_inverse=True)
    found, begin = np.tile(np.eye(size), (len(wanted), 1, 1)), float(first)
    if not (end := wanted.max(initial=0)) > begin:
        return found[where].reshape(*times.shape, size, size)
    current = np.eye(size)
    if not begin:
        early = np.geomspace(1e-300, wanted[wanted > 0][0] / 2, 300)
        if not (quiet := np.abs(cumulative(early)).max(axis=(1, 2)) < _NEGLIGIBLE).any():
            raise Unavailable("a hazard is too steep at time 0 for the forward equations")
        begin = early[quiet][-1]
        current += cumulative(begin)

    cuts = {cut for curve in curves for cut in curve.breaks if begin < cut < end}
    for low, high in pairwise([begin, *sorted(cuts), end]):
        path = solve_ivp(
            lambda x, flat: (flat.reshape(size, size) @ generator(x, flat)).ravel(),
            np.log([low, high]),
            current.ravel(),
            "LSODA",
            dense_output=True,
            jac=lambda x, flat: np.kron(np.eye(size), generator(x, flat).T),
            rtol=1e-11,
            atol=1e-14,
            max_step=0.25,  # or it might stride over a hazard that comes late
        )
        if not (path.success and np.isfinite(path.y).all()):
            raise Unavailable(f"the forward equations cannot be solved as far as t = {high:g}")
        if (inside := (wanted > low) & (wanted <= high)).any():
            found[inside] = path.sol(np.log(wanted[inside])).T.reshape(-1, size, size)
        current = path.y[:, -1]
    return found.clip(0, 1)[where].reshape(*times.shape, size, size)


def state_probabilities(model: Model, t: ArrayLike, /, **covariates: float) -> "pd.DataFrame":
    """The chance of each state at each time. For a cause of death, its cumulative incidence."""
    import pandas as pd

    times = checked_numbers("t", t, NON_NEGATIVE).ravel()
    chances = transition_probabilities(model, times, 0.0, **covariates)[:, 0]
    assert isinstance(model, MarkovModel)
    return pd.DataFrame(chances, pd.Index(times, name="time"), pd.Index(model.states))


def _generators(model: MarkovModel, covariates: dict[str, float]) -> Floats:
    """For each move, its part of the generator where its baseline rate is 1."""
    for name, value in covariates.items():
        if name not in model.covariates:
            raise InputError(f"unknown name {shown(name)}; {suggestion(name, model.covariates)}")
        if checked_numbers(name, value, REAL).ndim:
            raise InputError(f"{name} must be one number here, not an array")
    shapes = np.zeros((len(model.moves), len(model.states), len(model.states)))
    for shape, (_, source, target, table) in zip(shapes, model.moves, strict=True):
        i, j = model.states.index(source), model.states.index(target)
        score = np.exp(sum(effect * covariates.get(x, 0) for x, effect in table.effects.items()))
        shape[i, [i, j]] = -score, score
    return shapes
