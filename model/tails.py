"""The standard laws of log time, in doubles, from one far tail to the other.

They are Prentice's (1974, 1975): the normal; the log-gamma with skew q, which is normal at q = 0;
and the log-F, which is log-gamma at p = 0. Each has its mode at 0 and curvature 1 there. Each gives
its log density and its log Mills ratio: the tail away from the mode, over the density.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .symbols import Floats

_LOG_ROOT = np.log(2 * np.pi) / 2
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_DEPTH = 42.0
"""A tail is integrated until the density has fallen by this much, in logs."""
_FAR = -500.0
"""Below this log density, scipy's tails come close to underflow."""
_LARGE = 1e4
"""Above this shape, scipy's tails lose digits."""


def log_cumulative(w: Floats, *shapes: Floats) -> Floats:
    """log(-log P(W > w))."""
    density, mills = _law(w, *shapes)
    outer = np.where(density == -np.inf, density, density + mills)
    early = np.where(outer < -40, outer, np.log(-np.log1p(-np.exp(outer))))
    return np.where(np.isinf(w), w, np.where(w < 0, early, np.log(-outer)))


def log_hazard(w: Floats, *shapes: Floats) -> Floats:
    density, mills = _law(w, *shapes)
    early = np.where(density == -np.inf, density, density - np.log1p(-np.exp(density + mills)))
    return np.where(w < 0, early, -mills)


def _law(w: Floats, *shapes: Floats) -> tuple[Floats, Floats]:
    if not shapes:
        mills = np.log(special.erfcx(np.abs(w) / np.sqrt(2)) * np.sqrt(np.pi / 2))
        return -w * w / 2 - _LOG_ROOT, mills
    # A negative skew is the mirror image. The side is named, since w = 0 belongs to the right.
    q, upper = np.abs(shapes[0]), (w >= 0) == (shapes[0] >= 0)
    w = np.where(upper, 1, -1) * np.minimum(np.abs(w), 1e150)
    if len(shapes) == 1:
        return _log_gamma(w, upper, q)
    limit = shapes[1] < 1e-18
    found = _log_f(w, upper, q, np.where(limit, 1.0, shapes[1]))
    if limit.any():
        density, mills = _log_gamma(w, upper, q)
        return np.where(limit, density, found[0]), np.where(limit, mills, found[1])
    return found


def _log_gamma(w: Floats, upper: NDArray[np.bool_], q: Floats) -> tuple[Floats, Floats]:
    density = -w * w * _bend(q * w) - _LOG_ROOT - _stirling(q * q)
    w, upper, q = np.broadcast_arrays(w, upper, q)
    shape, mills = 1 / (q * q), np.empty(w.shape)
    x = shape * np.exp(q * w)
    direct = (density > _FAR) & (shape < _LARGE) & (x > 1e-100)
    for at, tail in ((direct & upper, special.gammaincc), (direct & ~upper, special.gammainc)):
        mills[at] = np.log(tail(shape[at], x[at])) - density[at]
    if (rest := ~direct).any():
        w, q, side = w[rest], q[rest], np.where(upper[rest], 1, -1)
        slope, root = np.abs(w) * special.exprel(q * w), np.exp(q * w / 2)
        mills[rest] = _integrated(
            lambda s: s * slope + (s * root) ** 2 * _bend(side * q * s), slope, root
        )
    return density, mills


def _log_f(w: Floats, upper: NDArray[np.bool_], q: Floats, p: Floats) -> tuple[Floats, Floats]:
    delta, total = np.sqrt(q * q + 2 * p), 2 / p
    centre = p / (delta * (delta + q))  # the first shape's share of the two, at most a half
    first, second = total * centre, total * (1 - centre)
    constant = _stirling(1 / total) - _stirling(1 / first) - _stirling(1 / second) - _LOG_ROOT
    v = delta * w
    density = constant + total * (centre * v - _log_mean(centre, v))
    odds = special.logit(centre) + v
    x, y = special.expit(odds), special.expit(-odds)
    upper, delta, total, centre, first, second = np.broadcast_arrays(
        upper, delta, total, centre, first, second, x
    )[:-1]
    mills = np.empty(np.shape(x))
    direct = (density > _FAR) & (first < _LARGE) & (np.abs(odds) < 300)
    for at, tail, arguments in (
        (direct & ~upper, special.betainc, (first, second, x)),
        (direct & upper & (x < y), special.betaincc, (first, second, x)),
        (direct & upper & (x >= y), special.betainc, (second, first, y)),
    ):
        mills[at] = np.log(tail(*(part[at] for part in arguments))) - density[at]
    if (rest := ~direct).any():
        x, y, total, centre = x[rest], y[rest], total[rest], centre[rest]
        delta = np.where(upper[rest], 1, -1) * delta[rest]
        mills[rest] = _integrated(
            lambda s: total * (_log_mean(x, delta * s) - centre * delta * s),
            np.abs(total * delta * (x - centre)),
            np.abs(delta) * np.sqrt(total * x * y),
        )
    return density, mills


def _integrated(fall: Callable[[Floats], Floats], slope: Floats, root: Floats) -> Floats:
    """The log integral of exp(-fall) over s > 0, where fall is near slope s + (root s)**2 / 2."""
    reach = 2 * _DEPTH / (slope + np.hypot(slope, np.sqrt(2 * _DEPTH) * root))
    heights = np.exp(-fall(reach * (1 + _NODES[:, None]) / 2))
    return np.where(slope == np.inf, -np.inf, np.log(_WEIGHTS @ heights * reach / 2))


def _log_mean(chance: Floats, v: Floats) -> Floats:
    """log(1 - chance + chance * exp(v))."""
    rise = chance * np.expm1(v)
    plain = np.logaddexp(np.log1p(-chance), np.log(chance) + v)
    return np.where((rise > -0.5) & (v < 700), np.log1p(rise), plain)


def _bend(x: Floats) -> Floats:
    """(exp(x) - 1 - x) / x**2."""
    series = np.polyval(1 / special.factorial(np.arange(10, 1, -1)), x)
    return np.where(np.abs(x) < 0.1, series, (np.expm1(x) - x) / x / x)


def _stirling(inverse: Floats) -> Floats:
    """What Stirling's formula lacks of log gamma(1 / inverse)."""
    shape = 1 / inverse
    series = inverse * np.polyval([1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12], inverse**2)
    plain = special.gammaln(shape) - (shape - 0.5) * np.log(shape) + shape - _LOG_ROOT
    return np.where(shape > 15, series, plain)
