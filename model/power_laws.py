"""The laws that are known by a Laplace transform of power form, and their exact samplers."""

from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy import special

from .symbols import Floats

PowerDensity: Any = sp.Function("power_law", nonnegative=True)
"""PowerDensity(w, decay, level, base, spread) stands for a density that has no formula.

Its Laplace transform psi has -psi'(u) / psi(u) = level * (base + spread * u)**-decay. The base is
1 or 0, and the law's index is 1 - decay.
"""

_MOST_JUMPS = 1e17
_FEW_JUMPS = 1.5


def draw_stable(rng: np.random.Generator, decay: Any, n: int) -> Floats:
    """The logs of draws with transform exp(-u**(1 - decay)), by Kanter's representation."""
    decay = np.maximum(decay, 1e-300)
    index = 1 - decay
    bend = _log_zolotarev(rng.random(n), decay) + special.xlogy(index, index)
    return (bend + decay * (np.log(decay) - np.log(rng.standard_exponential(n)))) / index


def draw_power(rng: np.random.Generator, decay: ArrayLike, variance: ArrayLike, n: int) -> Floats:
    """Draws of the power variance law with mean 1. Each parameter is one number, or n."""
    decay, variance = np.broadcast_arrays(np.atleast_1d(decay), np.maximum(variance, 1e-40))
    with np.errstate(all="ignore"):
        jumps = decay / (np.abs(1 - decay) * variance)
        method = np.select([decay > 1 - 1e-14, jumps < _FEW_JUMPS], [0, 1], 2)
        drawn = np.empty(n)
        for number, sampler in enumerate((_compound, _thinned_stable, _tempered)):
            if (chosen := method == number).any():
                places = np.flatnonzero(np.broadcast_to(chosen, n))
                drawn[places] = sampler(rng, decay[chosen], variance[chosen], len(places))
    return drawn


def _log_zolotarev(share: Floats, decay: Floats) -> Floats:
    """The log of Zolotarev's function at the angle pi * share, over its value at 0."""
    parts = (x * np.log(np.sinc(x * share)) for x in (decay, 1 - decay))
    return sum(parts) - np.log(np.sinc(share))


def _compound(rng: np.random.Generator, decay: Floats, variance: Floats, n: int) -> Floats:
    """A Poisson number of gamma jumps. With very many, their total shape is normal."""
    each, shape = np.maximum(decay - 1, 0), decay / variance
    many = shape > _MOST_JUMPS * each
    counted = each * rng.poisson(np.where(many, 0, shape / each), n)
    total = np.where(many, rng.normal(shape, np.sqrt(shape * each), n), counted)
    return rng.standard_gamma(total) / shape


def _rejecting(propose: Any, n: int, *parameters: Floats) -> Floats:
    """`propose(count, *parameters)` gives candidates, and which of them to keep."""
    drawn, waiting = np.empty(n), np.arange(n)
    while waiting.size:
        own = (x if x.size == 1 else x[waiting] for x in parameters)
        candidates, kept = propose(waiting.size, *own)
        drawn[waiting[kept]], waiting = candidates[kept], waiting[~kept]
    return drawn


def _thinned_stable(rng: np.random.Generator, decay: Floats, variance: Floats, n: int) -> Floats:
    def propose(count: int, decay: Floats, tilt: Floats) -> tuple[Floats, Any]:
        log_size = np.log(tilt / (1 - decay)) / (1 - decay)
        tilted = np.exp(draw_stable(rng, decay, count) + log_size)
        return tilted / tilt, rng.standard_exponential(count) > tilted

    return _rejecting(propose, n, decay, decay / variance)


def _tempered(rng: np.random.Generator, decay: Floats, variance: Floats, n: int) -> Floats:
    """Rejection whose cost stays bounded where thinning would keep one draw in exp(jumps).

    In Kanter's representation w = z exp(-decay x), with z Zolotarev's function of an angle. Angle
    and x have density z exp(index x - z (jumps + excess(x))), which lies under a normal curve in
    the angle times a log-concave one in x, and that under two of its tangents.
    """

    def excess(x: Floats, decay: Floats, jumps: Floats) -> Floats:
        up, down = (1 - decay) * x, -decay * x
        return jumps * (decay * _curved(up) + (1 - decay) * _curved(down))

    index, jumps = 1 - decay, decay / ((1 - decay) * variance)
    tangents = []
    for side in (-1, 1):
        near, far = np.full_like(decay, -60.0), np.full_like(decay, 60.0)
        for _ in range(16):
            x = side * np.exp(middle := (near + far) / 2)
            inside = index * x - excess(x, decay, jumps) > -1
            near, far = np.where(inside, middle, near), np.where(inside, far, middle)
        x = side * np.exp(far)
        slope = index * (1 - jumps * decay * (np.expm1(index * x) - np.expm1(-decay * x)))
        tangents.append((index * x - excess(x, decay, jumps) - slope * x, slope))
    (left, rise), (right, fall) = tangents
    apex = (right - left) / (rise - fall)

    def propose(count: int, *parameters: Floats) -> tuple[Floats, Any]:
        decay, jumps, apex, top, rise, fall = parameters
        reach = np.pi * np.sqrt((jumps - 1) * decay * (1 - decay) / 2)
        normal = special.erfinv(rng.random(count) * special.erf(reach))
        # The series keeps the digits that a large number of jumps would multiply up.
        share = normal / reach
        series = (np.pi * share) ** 2 * decay * (1 - decay) / 2
        log_z = np.where(share < 1e-4, series, _log_zolotarev(share, decay))
        drop = rng.standard_exponential(count)
        x = apex - drop / np.where(rng.random(count) < fall / (fall - rise), rise, fall)
        height = (1 - decay) * x - np.exp(log_z) * excess(x, decay, jumps)
        height += log_z - jumps * np.expm1(log_z) + normal**2
        return np.exp(log_z - decay * x), rng.standard_exponential(count) > top - drop - height

    return _rejecting(propose, n, decay, jumps, apex, left + rise * apex, rise, fall)


def _curved(x: Floats) -> Floats:
    """exp(x) - 1 - x."""
    return np.where(np.abs(x) < 1e-5, x * x / 2 * (1 + x / 3), np.expm1(x) - x)
