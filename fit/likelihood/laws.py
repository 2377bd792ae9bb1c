"""Any frailty law as weighted nodes in u = log w: a grid for its density, and its atoms."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from ...model.frailties import atoms_of
from ...model.symbols import FRAILTY, Floats, Formula, compute
from ...theory.kernel import standard_form
from ..gradients import Gradient, Values, crossed, pull_back, stacked

_U: Formula = sp.Symbol("log w", real=True)
_LOG_ZERO = -1e9
_SURVEY = 1e-9 * np.sinh(np.linspace(-25, 25, 251))


class Law(NamedTuple):
    log_density: Formula | None
    """That of u, or None if the law is discrete."""
    places: tuple[Formula, ...]
    log_masses: tuple[Formula, ...]
    is_normalised: bool

    def frame(self, values: Values, size: int) -> tuple[Floats, Floats]:
        """A centre and a width for each member's grid. They only decide how soon it suffices."""
        if self.log_density is None:
            return np.zeros((size, 1)), np.ones((size, 1))
        heights = self._heights(values, np.tile(_SURVEY, (size, 1))) + np.log(np.gradient(_SURVEY))
        weights = np.exp(heights - heights.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        mean = weights @ _SURVEY[:, None]
        spread = (weights * (_SURVEY - mean) ** 2).sum(axis=1, keepdims=True) ** 0.5
        width = np.clip(2 * spread + 0.1 * np.abs(mean), 1e-9, 2)
        return np.where(width < 2, mean, 0), width

    def nodes(self, values: Values, u: Floats, spacing: Floats) -> tuple[Floats, Floats]:
        """The grid u and then the atoms, as (batch, node), with their log weights."""
        log_weights = self._heights(values, u) + np.log(spacing) if u.size else u
        if not self.places:
            return u, log_weights
        places, masses = (stacked(x, values, len(u)) for x in (self.places, self.log_masses))
        return np.hstack([u, places]), np.hstack([log_weights, np.maximum(masses, -1e300)])

    def pull_back(
        self, values: Values, u: Floats, by_weight: Floats, by_place: Floats, gradient: Gradient
    ) -> None:
        """Add a gradient that is given by each node's log weight and by each atom's place."""
        if grid := u.shape[1] - len(self.places):
            by_grid = by_weight[:, :grid]
            # Far out, where no weight falls, the slopes of the density may overflow.
            safe = np.take_along_axis(u, np.abs(by_grid).argmax(axis=1, keepdims=True), axis=1)
            at = {_U.name: np.where(np.abs(by_grid) > 1e-100, u[:, :grid], safe)}
            pull_back((self.log_density,), crossed(values) | at, [by_grid], gradient)
        if self.places:
            weights = [*by_weight[:, grid:].T, *by_place.T]
            pull_back((*self.log_masses, *self.places), values, weights, gradient)

    def _heights(self, values: Values, u: Floats) -> Floats:
        return np.fmax(compute(self.log_density, crossed(values) | {_U.name: u}), -1e300)


@lru_cache(maxsize=64)
def law_of(given: Formula | None) -> Law:
    """A term `p * DiracDelta(w - a)` of the density is an atom. None means that w is 1."""
    w = FRAILTY
    density: Formula = sp.DiracDelta(w - 1) if given is None else given
    places = [
        sp.log(place) if place != 0 else sp.Float(_LOG_ZERO) for place, _ in atoms_of(density)
    ]
    log_masses = [sp.log(mass) for _, mass in atoms_of(density)]
    density = density.xreplace(dict.fromkeys(density.atoms(sp.DiracDelta), sp.S.Zero))
    if density == 0:
        return Law(None, tuple(places), tuple(log_masses), True)
    if not places and (form := standard_form(density)):
        # Leaving out the constant keeps every digit as the variance goes to 0.
        above, below = expm1(_U) - _U, expm1(-_U) + _U
        return Law(
            form.a * _U - form.b * above - form.c * below - form.d * _U**2 / 2, (), (), False
        )
    log_density = sp.expand_log(sp.log(density * w), force=True).subs(sp.log(w), _U)
    return Law(log_density.subs(w, sp.exp(_U)), tuple(places), tuple(log_masses), True)
