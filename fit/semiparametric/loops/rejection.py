"""Adaptive rejection sampling, for the one form that all of the paper's conditionals take."""

import math

import numpy as np
from numpy.random import Generator

from ....model.symbols import Floats
from .compiling import loop

HULL = 40
# A conditional's log density is LINEAR x - SQUARE x**2/2 + LOG log x + GAMMA (x log x - lgamma x),
# less exp(z) for each of the first SURVIVED terms, plus log(1 - exp(-exp(z))) for each other term,
# where z = offset + slope x. Every part is concave.
LINEAR, SQUARE, LOG, GAMMA, SURVIVED, TERMS = range(6)


@loop
def _digamma(x: float) -> float:
    total = 0.0
    while x < 12:
        total, x = total - 1 / x, x + 1
    y = 1 / (x * x)
    return total + math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y / 252))


@loop
def log_dying(z: float) -> float:
    return z if z < -30 else math.log(-math.expm1(-math.exp(z)))


@loop
def _conditional(form: Floats, terms: Floats, x: float) -> tuple[float, float]:
    value, slope = (form[LINEAR] - form[SQUARE] * x / 2) * x, form[LINEAR] - form[SQUARE] * x
    if form[LOG] or form[GAMMA]:
        log_x = math.log(x)
        value += form[LOG] * log_x + form[GAMMA] * (x * log_x - math.lgamma(x))
        slope += form[LOG] / x + form[GAMMA] * (log_x + 1 - _digamma(x))
    for k in range(int(form[TERMS])):
        z = terms[0, k] + terms[1, k] * x
        hazard = math.exp(z)
        if k < form[SURVIVED]:
            value, slope = value - hazard, slope - terms[1, k] * hazard
        else:
            dying = log_dying(z)
            value += dying
            slope += terms[1, k] * math.exp(z - hazard - dying)
    return value, slope


@loop
def adaptive_rejection(
    form: Floats, terms: Floats, hull: Floats, x: float, step: float, rng: Generator
) -> float:
    """An exact draw from a log-concave conditional (Gilks and Wild 1992), starting about x."""
    at, height, slope, edge, mass = hull[0], hull[1], hull[2], hull[3], hull[4]
    floor, count, top, level = 0.0 if form[LOG] or form[GAMMA] else -np.inf, 0, -np.inf, np.inf
    for _ in range(1000):
        value, rise = _conditional(form, terms, x)
        if value > level:
            return x
        level, place = np.inf, 0
        while place < count and at[place] < x:
            place += 1
        if count and not value > top - 200:  # too steep to be of use: try nearer the hull
            x = (x + at[min(place, count - 1)]) / 2
            continue
        if count < HULL:
            for k in range(count, place, -1):
                at[k], height[k], slope[k] = at[k - 1], height[k - 1], slope[k - 1]
            at[place], height[place], slope[place] = x, value, rise
            count, top = count + 1, max(top, value)
        if not (slope[0] * step > 0.1 and slope[count - 1] * step < -0.1):
            x = (
                at[count - 1] + step
                if slope[0] * step > 0.1
                else max(at[0] - step, (at[0] + floor) / 2)
            )
            step *= 1.5
            continue
        total, edge[0], edge[count] = 0.0, floor, np.inf
        for k in range(count):
            if k + 1 < count:
                gap, turn = at[k + 1] - at[k], slope[k] - slope[k + 1]
                meet = (height[k + 1] - height[k] - slope[k + 1] * gap) / turn if turn > 0 else 0.0
                edge[k + 1] = at[k] + min(max(meet, 0.0), gap)
            end, steep = edge[k + 1] if slope[k] > 0 else edge[k], abs(slope[k]) + 1e-300
            peak = math.exp(min(height[k] + slope[k] * (end - at[k]) - top, 600.0))
            total -= peak * math.expm1(-steep * (edge[k + 1] - edge[k])) / steep
            mass[k] = total
        k, total = 0, total * rng.random()
        while k + 1 < count and mass[k] < total:
            k += 1
        steep = abs(slope[k]) + 1e-300
        inside = -math.log1p(rng.random() * math.expm1(-steep * (edge[k + 1] - edge[k]))) / steep
        x = edge[k + 1] - inside if slope[k] > 0 else edge[k] + inside
        level = height[k] + slope[k] * (x - at[k]) - rng.standard_exponential()
    return np.nan
