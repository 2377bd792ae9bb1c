"""The exact likelihood of tied events: the chance that they all precede every survivor's.

With c_i the risk of a failing row over the survivors' total risk, that chance is the integral of
prod(1 - exp(-c_i t)) exp(-t) over t. In u = log t the integrand is smooth and log-concave, so the
trapezoid rule about its mode is accurate to rounding.
"""

import math

import numpy as np

from ...model.compiled import compiled
from ...model.symbols import Floats
from .risk_sets import Ints

_NEGLIGIBLE = 36.0


@compiled()
def _log_integrand(u: float, ratio: Floats, weight: Floats, slope: Floats, bend: Floats) -> float:
    """Also each row's first and second derivative in u."""
    t = math.exp(u)
    value = u - t
    for i in range(len(ratio)):
        z = ratio[i] * t
        chance = -math.expm1(-z)
        value += weight[i] * math.log(chance)
        slope[i] = z * (1 - chance) / chance
        bend[i] = slope[i] * (1 - slope[i] - z)
    return value


@compiled()
def _mode(ratio: Floats, weight: Floats, slope: Floats, bend: Floats) -> tuple[float, float]:
    """The mode and the curvature there, by Newton's method within a bracket."""
    low, high, u, curvature = 0.0, 50.0, 0.0, 1.0
    for _ in range(100):
        _log_integrand(u, ratio, weight, slope, bend)
        rise, curvature = 1 - math.exp(u), math.exp(u)
        for i in range(len(ratio)):
            rise += weight[i] * slope[i]
            curvature -= weight[i] * bend[i]
        if rise * rise < 1e-4 * curvature:
            break
        low, high = (u, high) if rise > 0 else (low, u)
        u += min(rise / curvature, 3.0)
        if not low < u < high:
            u = (low + high) / 2
    return u, curvature


@compiled()
def tied_terms(
    edges: Ints, ratio: Floats, weight: Floats, gaps: Floats, credit: Floats, information: Floats
) -> float:
    """The log-likelihood of the groups of events between `edges`.

    `gaps` is each event's x less the survivors' mean. `credit` gets the derivative by its log
    ratio, and `information` gains minus the second derivatives, taken along `gaps`.
    """
    p = gaps.shape[1]
    slopes, bends, mean_bend = np.empty(len(ratio)), np.empty(len(ratio)), np.zeros(len(ratio))
    loglik = 0.0
    for k in range(len(edges) - 1):
        low, high = edges[k], edges[k + 1]
        c, w, slope, bend = ratio[low:high], weight[low:high], slopes[low:high], bends[low:high]
        mode, curvature = _mode(c, w, slope, bend)
        step = min(0.2, 0.5 / math.sqrt(curvature))
        top = _log_integrand(mode, c, w, slope, bend)
        at_mode = slope.copy()
        mass, score, mean, spread = 0.0, np.zeros(p), np.zeros(p), np.zeros((p, p))
        for node, direction in ((0, 1), (-1, -1)):
            while True:
                height = _log_integrand(mode + node * step, c, w, slope, bend) - top
                if not height > -_NEGLIGIBLE:
                    break
                density = math.exp(height)
                mass += density
                for i in range(high - low):
                    credit[low + i] += density * w[i] * slope[i]
                    mean_bend[low + i] += density * w[i] * bend[i]
                    for j in range(p):
                        score[j] += w[i] * (slope[i] - at_mode[i]) * gaps[low + i, j]
                for j in range(p):
                    mean[j] += density * score[j]
                    for m in range(p):
                        spread[j, m] += density * score[j] * score[m]
                for j in range(p):
                    score[j] = 0.0
                node += direction
        loglik += top + math.log(mass * step)
        for j in range(p):
            for m in range(p):
                information[j, m] -= (spread[j, m] - mean[j] * mean[m] / mass) / mass
        for e in range(low, high):
            credit[e] /= mass
            for j in range(p):
                for m in range(p):
                    information[j, m] -= mean_bend[e] / mass * gaps[e, j] * gaps[e, m]
    return loglik
