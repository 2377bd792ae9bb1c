"""What the highest point reached is: a peak, an edge, a level ridge or none of them."""

from typing import NamedTuple

import numpy as np

from ...model.symbols import Floats
from ..objective import LogLikelihood
from ..optimise import Peak, climbs
from ..problem import ALPHA, IDLE_WITHOUT, VARIANCE
from .search import FINE
from .starts import moved

AT_ZERO = "at the boundary"
UNIDENTIFIED = "unidentified"
INFINITE = "no finite estimate"
NOT_REACHED = "no maximum reached"

_SETTLED = 1e-7
_CREEPING = 5e-3
"""A climb that never ends is on a bent ridge, whose flanks feign up to this much curvature."""
_LEVEL = 1e-5
"""Under this curvature, an error would be 300 times a coordinate's natural range."""


class Ending(NamedTuple):
    notes: dict[str, str]
    """For each parameter that has no Wald interval, the reason."""
    converged: bool
    message: str
    covariance: Floats
    """Of the coordinates, within the directions that are curved."""


def judge(objective: LogLikelihood, peak: Peak) -> Ending:
    names = objective.problem.names
    sizes, directions = np.linalg.eigh(peak.curvature)
    noise = (_LEVEL if peak.gap < FINE else _CREEPING) + 1e-10 * np.abs(sizes).max(initial=0)
    curved = sizes > noise
    for at in np.flatnonzero(curved & (sizes < _CREEPING)):
        curved[at] = all(_falls(objective, peak, x * directions[:, at], sizes[at]) for x in (1, -1))
    covariance = directions[:, curved] / sizes[curved] @ directions[:, curved].T
    if peak.gap > _SETTLED or (sizes < -noise).any():
        message = _not_reached(objective, peak)
        return Ending(dict.fromkeys(names, NOT_REACHED), False, message, covariance * np.nan)
    if curved.all():
        return Ending({}, True, "", covariance)

    slopes = objective.coordinates.jacobian(peak.z)
    slopes /= np.abs(slopes).max(axis=1, keepdims=True)
    shares = np.linalg.norm(slopes @ directions[:, ~curved], axis=1)
    slight = 0.01 * np.fmax.reduce(shares)  # a level direction always frees some parameter
    loose = [name for name, share in zip(names, shares, strict=True) if not share < slight]
    edges = _at_edges(objective, peak, loose)
    idle = [x for name in edges for x in IDLE_WITHOUT.get(name, ()) if x in names]
    notes = dict.fromkeys(edges, AT_ZERO) | dict.fromkeys(idle, UNIDENTIFIED)
    lines = [f"The maximum is at the boundary: {x} = {edges[x]:g}." for x in edges if x not in idle]
    lines += [f"Without frailty, {name} is unidentified." for name in idle]
    if lost := [name for name in loose if name not in notes]:
        notes |= dict.fromkeys(lost, INFINITE)
        cause = "when a group has no events or the data cannot tell parameters apart"
        if ALPHA in lost and VARIANCE in lost:
            cause = "alpha grows and the variance vanishes; fixing alpha may give a maximum"
        lines.append(
            f"No finite estimate exists for {', '.join(lost)}: the likelihood keeps rising, or is "
            f"level, as {cause}. The other estimates are limits."
        )
    return Ending(notes, not lost, " ".join(lines), covariance)


def _falls(objective: LogLikelihood, peak: Peak, way: Floats, curvature: float) -> bool:
    """Rounding, or a bend in a level ridge, can feign a slight curvature. Is it lower this way?"""
    found = False

    def is_done(here: Peak, gap: float) -> bool:
        nonlocal found
        distance = (here.z - peak.z) @ way
        found = distance > 0.2 and peak.value - here.value < curvature * distance**2 / 10
        return bool(found or distance < 0.2)

    climbs(objective, [peak.z + 0.5 * way], is_done, 12)
    return not found


def _at_edges(objective: LogLikelihood, peak: Peak, loose: list[str]) -> dict[str, float]:
    """Those that can be moved to an end of their domain at no cost in likelihood, with that end."""
    found, problem = {}, objective.problem
    for name in loose:
        domain, at = problem.parameters[name].domain, problem.names.index(name)
        side = np.sign(peak.z[at])
        if (end := domain.high if side > 0 else domain.low) in domain:
            z = moved(objective, peak.z, {ALPHA: 0} if name == VARIANCE else {})
            z[at] = side * max(abs(z[at]), 30)
            if abs(peak.z[at]) > 5 and objective(z[None])[0] > peak.value - _LEVEL:
                found[name] = end
    return found


def _not_reached(objective: LogLikelihood, peak: Peak) -> str:
    values = objective.coordinates.natural(peak.z[None])[0]
    travel = np.abs(peak.z - objective.coordinates.start())
    furthest = [objective.problem.names[at] for at in np.argsort(-travel)[:3]]
    furthest += [ALPHA] * (ALPHA in objective.problem.names)
    where = ", ".join(f"{name} = {values[name][0]:.3g}" for name in dict.fromkeys(furthest))
    advice = "The data may be too few for this model: fix a parameter, or use fit.bayes."
    if ALPHA in values and abs(values[ALPHA][0]) > 20:
        advice = "The data set no limit to alpha: fix it, or use fit.bayes."
    elif any(0 < abs(x[0]) < 1e-250 or abs(x[0]) > 1e250 for x in values.values()):
        advice = "A rate has left the range of numbers: centre the covariates, or fix a parameter."
    return f"No maximum was reached: the likelihood still rises at {where}. {advice}"
