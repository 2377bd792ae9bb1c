"""Newton's method on a concave likelihood, which tells a maximum from an endless rise.

Near a maximum, the steps and their gains both vanish. Where the likelihood is monotone the gains
vanish too, but either each step still moves some log hazard ratio by about 1, or (with exact ties,
which flatten much faster) the curvature has vanished as well.

`fit.optimise` would not do: it differences gradients where we have the information exactly, which
makes a large fit several times slower, and it stops on the gain alone, which cannot tell the two.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dposv  # pyright: ignore[reportAttributeAccessIssue]

from ...model.symbols import Floats
from .likelihood import PartialLikelihood, Point

Ending: TypeAlias = Literal["maximum", "monotone", "stalled"]
MAX_STEPS = 100
MAX_HALVINGS = 12


class Ascent(NamedTuple):
    point: Point
    ending: Ending
    inverse: Floats
    """The inverse of the information."""
    lost: NDArray[np.bool_]
    """The terms that have no finite estimate."""


def _step(point: Point) -> Floats | None:
    _, step, failed = dposv(point.information, point.gradient)
    return None if failed else step


def ascend(likelihood: PartialLikelihood, null: Point) -> Ascent:
    if not len(null.beta):
        return Ascent(null, "maximum", null.information, np.zeros(0, bool))
    top, ending = _climb(likelihood, null)
    if ending == "stalled":
        return Ascent(top, ending, null.information * np.nan, np.ones(len(top.beta), bool))
    inverse = np.linalg.inv(top.information)
    inflation = np.abs(inverse.diagonal() / np.linalg.inv(null.information).diagonal())
    if ending == "maximum" and inflation.max() < 1e8:
        return Ascent(top, ending, inverse, np.zeros(len(top.beta), bool))
    return Ascent(top, "monotone", inverse, inflation >= min(1e4, inflation.max()))


def _climb(likelihood: PartialLikelihood, here: Point) -> tuple[Point, Ending]:
    unit = 1.0 if likelihood.weight is None else likelihood.weight.mean()
    for _ in range(MAX_STEPS):
        step = _step(here)
        if step is None:
            break
        gain, reach = here.gradient @ step / unit, np.abs(step) @ likelihood.extent
        if reach > 1e-6 and gain < 1e-9:  # the bound on the reach is loose for correlated terms
            reach = np.ptp(likelihood.x @ step)
            if reach > 0.5:
                return here, "monotone"
        # The information is one step old, which changes it by a fraction below `reach`.
        if reach < 1e-6 or (gain < 1e-16 and reach < 1e-3):
            return here._replace(beta=here.beta + step), "maximum"
        # A long step can land where the likelihood is flat and its curvature is lost in rounding.
        if reach > 20:
            step *= min(
                1, 20 / np.ptp(likelihood.x @ step) + np.abs(here.beta) @ likelihood.extent / reach
            )
        noise = 1e-12 * (abs(here.loglik) + unit)
        for _ in range(MAX_HALVINGS):
            there = likelihood.at(here.beta + step)
            if there is not None and there.loglik > here.loglik - noise:
                here = there
                break
            step = step / 2
        else:
            break
    return here, "stalled"
