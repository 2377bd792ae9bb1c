"""Exact draws of the frailties, given theta and the baselines."""

import math

from numpy.random import Generator

from ....theory.kernel_loops import BY_D, BY_POWER, VALUE
from ....theory.kernel_math import exp, exp_rest, log
from .. import arrays as a
from ..arrays import State
from .compiling import inlined, loop

Law = tuple[float, float, float, float, float]
"""The kernel's a, b, c and d, and alpha."""
_REACH = 1.2
"""From the mean to each tangent, in SDs."""
# One flat array holds all scratch rows: at fixed offsets the compiler can see they never overlap.
_UNIT, _POWER, _MU, _LOG_H, _APEX, _TOP, _RISE, _FALL, _U, _DROP, _GAP = range(
    0, a.WAITING, a.BLOCK
)


@inlined
def law_of(s: State) -> Law:
    return s.law[0, 0], s.law[0, 1], s.law[0, 2], s.law[0, 3], s.theta[a.ALPHA]


@inlined
def log_density(law: Law, u: float, power: float, mu: float, log_h: float) -> tuple[float, float]:
    """The log density of u = log w given a history, up to a constant, and its slope."""
    linear, b, c, d, alpha = law
    linear, events, hazard = linear + power, mu * exp(u), exp(log_h + alpha * u)
    above, below = exp_rest(u), exp_rest(-u)
    value = (linear - d * u / 2) * u - b * above - c * below - events - hazard
    return value, linear - d * u - b * (above + u) + c * (below - u) - events - alpha * hazard


@loop
def _find_envelopes(s: State, first: int, count: int) -> None:
    """For a block of subjects, two lines that meet at an apex and lie above the log density.

    They are tangents on each side of the mean, unless those are too flat or miss the mode, as they
    can where the density is a plateau. Then the bound that every log-concave density obeys serves:
    its peak is 1 to 1/sqrt(12) over its SD, and within sqrt(3) SDs of its mean.
    """
    law, rows = law_of(s), s.waiting
    for i in range(count):
        rows[_UNIT + i], rows[_POWER + i] = first + i, s.logs[0, 0, first + i]
        rows[_MU + i], rows[_LOG_H + i] = s.logs[1, 0, first + i], s.logs[2, 0, first + i]
        rows[_APEX + i], rows[_TOP + i] = s.out[BY_POWER, 0, first + i], s.out[VALUE, 0, first + i]
        rows[_U + i] = -2 * s.out[BY_D, 0, first + i] - rows[_APEX + i] ** 2
    for i in range(count):
        mean, log_mass, mu = rows[_APEX + i], rows[_TOP + i], exp(rows[_MU + i])
        sd = math.sqrt(rows[_U + i] if rows[_U + i] > 1e-30 else 1e-30)
        reach = _REACH * sd
        low, rise = log_density(law, mean - reach, rows[_POWER + i], mu, rows[_LOG_H + i])
        high, fall = log_density(law, mean + reach, rows[_POWER + i], mu, rows[_LOG_H + i])
        beyond = (high - low - 2 * fall * reach) / (rise - fall)
        top = low + rise * beyond if rise < -fall else high + fall * (beyond - 2 * reach)
        # Whether a draw takes under 30 tries on average, which is what the bound needs.
        snug = (rise > 0) & (fall < 0) & (exp(top - log_mass) * (rise - fall) < -30 * rise * fall)
        gentle = 12**-0.5 / sd
        rows[_RISE + i], rows[_FALL + i] = rise if snug else gentle, fall if snug else -gentle
        rows[_MU + i], rows[_APEX + i] = mu, mean - reach + beyond if snug else mean
        bound = log_mass - log(sd) + 1.5
        rows[_TOP + i] = top if snug else bound


@loop
def draw_frailties(s: State, rng: Generator) -> bool:
    """By rejection; False if one fails. It needs the kernel's moments at the present state.

    Each round gathers those still waiting at the front of the rows, so that its loops vectorise.
    """
    law, rows = law_of(s), s.waiting
    for first in range(0, s.subjects, a.BLOCK):
        left = min(a.BLOCK, s.subjects - first)
        _find_envelopes(s, first, left)
        for _ in range(10_000):
            for i in range(left):
                rows[_DROP + i], rows[_U + i] = rng.standard_exponential(), rng.random()
                rows[_GAP + i] = rng.standard_exponential()
            for i in range(left):
                rise, fall, drop = rows[_RISE + i], rows[_FALL + i], rows[_DROP + i]
                u = rows[_APEX + i] - drop / (rise if rows[_U + i] * (fall - rise) > fall else fall)
                value = log_density(law, u, rows[_POWER + i], rows[_MU + i], rows[_LOG_H + i])[0]
                rows[_U + i], rows[_GAP + i] = u, rows[_GAP + i] + value + drop - rows[_TOP + i]
            tried, left = left, 0
            for i in range(tried):
                s.units[a.U, int(rows[_UNIT + i])] = rows[_U + i]
                for row in range(0, _U, a.BLOCK):
                    rows[row + left] = rows[row + i]
                left += not rows[_GAP + i] > 0
            if not left:
                break
        if left:
            return False
    return True
