"""The compiled frailty integral. It is one file because numba's cache misses edits in others.

In u = log w, with E(z) = exp(z) - 1 - z, the log of the integrand is

    g(u) = (p + a) u - b E(u) - c E(-u) - d u**2 / 2 - mu exp(u) - H exp(alpha u),

which is concave. Each subject is centred on its own mode, and `LANES` subjects then share one
pattern of offsets from their modes. A node so costs one exp, in a loop that vectorises.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64
from numba.extending import intrinsic

from ..model.compiled import compiled
from ..model.symbols import Floats

LANES = 32
CHUNK = 16
MAX_NODES = 400_000
LARGEST = 600.0
STIFFEST = 1e24
"""Past this curvature the frailty is 1 to within rounding."""

# What `integrate` gives: the log integral, then its derivative by each input.
VALUE, BY_LOG_MU, BY_LOG_H, BY_POWER, BY_ALPHA, BY_B, BY_C, BY_D = range(8)

# One flat array holds all scratch rows: at fixed offsets the compiler can see they never overlap.
_POWER, _MU, _LOG_H, _U, _LOW, _HIGH, _PEAK, _SLOPE, _B, _C, _H, _WEIGHT = range(
    0, 12 * LANES, LANES
)
_SUM, _SUM_S, _SUM_S2, _SUM_B, _SUM_C, _SUM_H, _SUM_HS = range(12 * LANES, 19 * LANES, LANES)
_OFFSET, _STRETCH, _E_B, _E_C, _E_H = range(19 * LANES, 19 * LANES + 5 * CHUNK, CHUNK)
_SCRATCH = _E_H + CHUNK

_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, 1, -1))
_LOG_SERIES = tuple(2 / k for k in range(19, 0, -2))

# No fastmath, not even "contract": where the compiler fuses would then depend on whether this code
# was just compiled or came from the cache, and so would the last digits.
_inlined = compiled(forceinline=True)
_loop = compiled()


@intrinsic
def _fused_intrinsic(context: Any, x: Any, y: Any, z: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        kind = ir.FunctionType(double, [double] * 3)
        return builder.call(
            builder.module.declare_intrinsic("llvm.fmuladd", [double], kind), arguments
        )

    return float64(float64, float64, float64), emit


_fused: Any = _fused_intrinsic
"""x * y + z, in one instruction where the processor has it."""


@_inlined
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = _fused(total, x, coefficient)
    return total


@_inlined
def _exp_parts(z: float) -> tuple[float, float, float]:
    """2**k, r and E(r), where z = k log 2 + r. `math.exp` would stop a loop from vectorising."""
    z = LARGEST if z > LARGEST else z
    shifted = _fused(z, 1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    r = _fused(k, -_LN2_LOW, _fused(k, -_LN2_HIGH, z))
    series = _polynomial(r, _EXP_SERIES)
    bits = (np.float64(shifted).view(np.int64) + 1023) << 52
    return np.int64(bits).view(np.float64), r, series * (r * r)  # pyright: ignore[reportReturnType]


@_inlined
def _exp(z: float) -> float:
    scale, r, rest = _exp_parts(z)
    return 0.0 if z < -700 else scale * (1 + r + rest)


@_inlined
def _exp_rest(z: float) -> float:
    """E(z), without cancellation near 0."""
    scale, r, rest = _exp_parts(z)
    whole = 0.0 if z < -700 else scale * (1 + r + rest)
    return rest if abs(z) < 0.34 else whole - 1 - z


@_inlined
def _log(x: float) -> float:
    """The logarithm of a positive normal number."""
    bits = np.float64(x).view(np.int64)
    k = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor between sqrt(1/2) and sqrt(2)
    factor = np.int64(bits - (k << 52)).view(np.float64)
    ratio = (factor - 1) / (factor + 1)
    series = _polynomial(ratio * ratio, _LOG_SERIES)
    return series * ratio + np.int32(k) * math.log(2) + 0 * x  # pyright: ignore[reportReturnType]


@_inlined
def _log1p(x: float) -> float:
    rounded = 1 + x
    return _log(rounded) + (x - (rounded - 1)) / rounded


@_loop
def _find_modes(s: Floats, a: float, b: float, c: float, d: float, alpha: float, k: float) -> None:
    """Bracketed Newton steps on log(upward pull / downward pull), which is nearly linear."""
    for i in range(LANES):
        s[_U + i], s[_LOW + i], s[_HIGH + i] = 0.0, -np.inf, np.inf
    h_up, h_down = max(-alpha, 0.0), max(alpha, 0.0)
    for iteration in range(200):
        may_bisect = iteration > 8 and iteration % 2 == 1
        moving = 0
        for i in range(LANES):
            u = s[_U + i]
            w = _exp(u)
            right, left = (b + s[_MU + i]) * w, c / (w + 1e-280)
            hazard = _exp(s[_LOG_H + i] + alpha * u)
            linear = s[_POWER + i] + a + b - c - d * u
            radius = math.sqrt(linear * linear + 4 * d + 1e-300)
            linear_up, linear_down = (radius + linear) / 2, (radius - linear) / 2
            up = linear_up + left + h_up * hazard + 1e-290
            down = linear_down + right + h_down * hazard + 1e-290
            up_falls = d / radius * linear_up + left + h_up * h_up * hazard
            down_rises = d / radius * linear_down + right + h_down * h_down * hazard
            balance = _log(up / down + 1e-300)
            step = balance / (up_falls / up + down_rises / down + 1e-300)
            limit = 10 + abs(u)
            step = limit if step > limit else (-limit if step < -limit else step)
            low, high = (u, s[_HIGH + i]) if up > down else (s[_LOW + i], u)
            inside = (low <= u + step) & (u + step <= high)
            bisect = (high - low < np.inf) & (may_bisect | (not inside))
            step = (low + high) / 2 - u if bisect else step
            s[_U + i], s[_LOW + i], s[_HIGH + i] = u + step, low, high
            moving += step * step * (up_falls + down_rises + k * k) > 0.1
        if moving == 0:
            return


@_loop
def _centre(s: Floats, a: float, b: float, c: float, d: float, alpha: float) -> float:
    """Expand g about each mode, and return the largest curvature there."""
    for i in range(LANES):
        u = s[_U + i]
        w, rest, rest_below = _exp(u), _exp_rest(u), _exp_rest(-u)
        events, hazard = s[_MU + i] * w, _exp(s[_LOG_H + i] + alpha * u)
        linear = s[_POWER + i] + a
        s[_PEAK + i] = (linear - d * u / 2) * u - b * rest - c * rest_below - events - hazard
        pull = b * (rest + u) - c * (rest_below - u) + d * u
        s[_SLOPE + i] = linear - pull - events - alpha * hazard
        s[_B + i], s[_C + i], s[_H + i] = b * w + events, c / (w + 1e-280), hazard
    for i in range(_SUM, _OFFSET):
        s[i] = 0.0
    largest = 0.0
    for i in range(LANES):
        curvature = s[_B + i] + s[_C + i] + d + alpha * alpha * s[_H + i]
        largest = curvature if curvature > largest else largest
    return largest


@_loop
def _tabulate(
    s: Floats, first: float, step: float, bend: float, rate: float, widest: float, alpha: float,
    anchor: float,
) -> None:  # fmt: skip
    """The next offsets. Their spacing grows to the left, to at most `widest` times the step."""
    share = min(bend / (widest - 1 + 1e-9) + 1e-9, 1.0)
    at_mode = _log1p(share)
    for j in range(CHUNK):
        x = first + j * step
        growth = share * _exp(-rate * x)
        offset = x - bend / (share * rate) * (_log1p(growth) - at_mode)
        s[_OFFSET + j] = offset
        s[_STRETCH + j] = 1 + bend / share * growth / (1 + growth)
        s[_E_B + j] = _exp_rest(offset - anchor)
        s[_E_C + j] = _exp_rest(-offset)
        s[_E_H + j] = _exp_rest(alpha * offset)


@_inlined
def _add_node(s: Floats, j: int, d: float, alpha: float, depth: float, moments: bool) -> bool:
    """Add one node to every lane's sums, and say whether any lane still needs the next."""
    offset, stretch = s[_OFFSET + j], s[_STRETCH + j]
    e_b, e_c, e_h = s[_E_B + j], s[_E_C + j], s[_E_H + j]
    shared, alive = d * offset * offset / 2, 0
    for i in range(LANES):
        g = _fused(s[_B + i], -e_b, _fused(s[_SLOPE + i], offset, -shared))
        g = _fused(s[_H + i], -e_h, _fused(s[_C + i], -e_c, g))
        s[_WEIGHT + i] = stretch * _exp(g)
        s[_SUM + i] += s[_WEIGHT + i]
        alive += g > -depth
    if moments:
        tilted = offset * (e_h + 1 + alpha * offset)
        for i in range(LANES):
            weight = s[_WEIGHT + i]
            s[_SUM_S + i] += weight * offset
            s[_SUM_S2 + i] += weight * (offset * offset)
            s[_SUM_B + i] += weight * e_b
            s[_SUM_C + i] += weight * e_c
            s[_SUM_H + i] += weight * e_h
            s[_SUM_HS + i] += weight * tilted
    return alive > 0


@_loop
def _integrate_lanes(s: Floats, law: Floats, alpha: float, depth: float, moments: bool) -> None:
    """The trapezoid rule to a relative error near exp(-depth). Leaves the log integral in _PEAK."""
    a, b, c, d = law[0], law[1], law[2], law[3]
    mortal = 0
    for i in range(LANES):
        mortal += s[_LOG_H + i] > -np.inf
    alpha = alpha if mortal else 0.0
    # exp(-exp(k u)) is bounded only within pi / (2 k) of the real axis, which limits the step.
    k = max(1.0, abs(alpha))
    _find_modes(s, a, b, c, d, alpha, k)
    curvature = _centre(s, a, b, c, d, alpha)
    # A wall on the left must be resolved too, so it limits how far the spacing may grow.
    wall = max(-alpha, 1.0 if c > 0 else 0.0)
    widest = max(1.0, 0.7 * k / wall) if wall > 0 else 1e9
    bend = min(widest - 1, 0.25 / (1 + curvature / 8))
    step = 2 * math.pi / (math.sqrt(2 * depth * curvature + (0.68 * k * depth) ** 2) * (1 + bend))
    for direction in (1.0, -1.0):
        node, anchor, alive = 0 if direction > 0 else 1, 0.0, True
        while alive and node < MAX_NODES:
            first = direction * node * step
            if first - anchor > 400:  # exp(mode) may have underflowed; move its factor along
                anchor = first - 100
                for i in range(LANES):
                    s[_B + i] = (b + s[_MU + i]) * _exp(s[_U + i] + anchor)
            _tabulate(s, first, direction * step, bend, k / 2, widest, alpha, anchor)
            for j in range(CHUNK):
                alive = _add_node(s, j, d, alpha, depth - 3, moments)
                if not alive:
                    break
            node += CHUNK
        if alive:
            step = np.nan
        if anchor > 0:
            for i in range(LANES):
                s[_B + i] = (b + s[_MU + i]) * _exp(s[_U + i])
    for i in range(LANES):
        s[_PEAK + i] += _log(step * s[_SUM + i])


@_inlined
def _write_derivatives(s: Floats, alpha: float, out: Floats, row: int, first: int, n: int) -> None:
    for i in range(n):
        u, per = s[_U + i], 1 / s[_SUM + i]
        w, rest, rest_below = _exp(u), _exp_rest(u), _exp_rest(-u)
        shift, above, below = s[_SUM_S + i] * per, s[_SUM_B + i] * per, s[_SUM_C + i] * per
        hazard = s[_H + i] * (1 + alpha * shift + s[_SUM_H + i] * per)
        at = first + i
        out[BY_LOG_MU, row, at] = -s[_MU + i] * w * (1 + shift + above)
        out[BY_LOG_H, row, at] = -hazard
        out[BY_POWER, row, at] = u + shift
        out[BY_ALPHA, row, at] = -u * hazard - s[_H + i] * s[_SUM_HS + i] * per
        out[BY_B, row, at] = -rest - (rest + u) * shift - w * above
        out[BY_C, row, at] = -rest_below + (rest_below - u) * shift - below / (w + 1e-280)
        out[BY_D, row, at] = -(u * u + 2 * u * shift + s[_SUM_S2 + i] * per) / 2


@compiled(_nrt=True)  # it allocates, even for a caller that does not
def integrate(
    laws: Floats, alphas: Floats, power: Floats, log_mu: Floats, log_h: Floats, depth: float,
    out: Floats,
) -> None:  # fmt: skip
    """The log of the integral of exp(g), for each row's (a, b, c, d) and alpha and each subject.

    `out` is (1, rows, subjects) for the value alone, or (8, rows, subjects) with its derivatives.
    Every integral must be finite. Neighbouring subjects should be alike, as they share nodes.
    """
    s = np.zeros(_SCRATCH)
    moments, subjects = len(out) > 1, power.shape[1]
    for row in range(len(laws)):
        for first in range(0, subjects, LANES):
            n = min(LANES, subjects - first)
            for i in range(LANES):
                at = np.uint64(first + min(i, n - 1))
                s[_POWER + i], s[_LOG_H + i] = power[row, at], log_h[row, at]
                s[_MU + i] = log_mu[row, at]
            for i in range(LANES):
                s[_MU + i] = _exp(s[_MU + i]) if s[_MU + i] < LARGEST else np.nan
            _integrate_lanes(s, laws[row], alphas[row], depth, moments)
            for i in range(n):
                out[VALUE, row, np.uint64(first + i)] = s[_PEAK + i]
            if moments:
                _write_derivatives(s, alphas[row], out, row, first, n)
