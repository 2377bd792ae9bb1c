"""The compiled frailty integral. In u = log w, with E(z) = exp(z) - 1 - z, its log integrand is

    g(u) = (p + a) u - b E(u) - c E(-u) - d u**2 / 2 - mu exp(kappa u) - H exp(alpha u),

which is concave. So is log(1 - exp(-gap exp(alpha u))), which a death within an interval adds. Any
costs add their log-likelihood. Each subject is centred on its own mode, and `LANES` subjects then
share one pattern of offsets from their modes. A node so costs one exp, in a loop that vectorises.

numba compiles a function apart for an argument that is None, and drops the branches that need it.
So the plain integral, where `kappa` is None for 1 and there are no gaps or costs, pays for no more.
"""

import math

import numpy as np

from ..model.compiled import compiled
from ..model.symbols import Floats
from . import kernel_costs as costs
from .kernel_costs import Spending
from .kernel_math import (
    KERNEL_FILES,
    LANES,
    LARGEST,
    exp,
    exp_rest,
    expm1,
    fused,
    inlined,
    lanes_of,
    log,
    log1p,
    loop,
)

CHUNK = 16
MAX_NODES = 400_000
STIFFEST = 1e24
"""Past this curvature the frailty is 1 to within rounding."""
_UNLIKE = 32.0
"""Subjects whose steps differ by more than this factor are quicker one by one."""

# What `integrate` gives: the log integral, then its derivative by each input.
VALUE, BY_LOG_MU, BY_LOG_H, BY_POWER, BY_ALPHA, BY_B, BY_C, BY_D, BY_KAPPA, BY_LOG_GAP = range(10)

# One flat array holds all scratch rows: at fixed offsets the compiler can see they never overlap.
_POWER, _LOG_MU, _MU, _LOG_H, _U, _LOW, _HIGH, _FIRST_MODE = range(0, 8 * LANES, LANES)
_PEAK, _SLOPE, _B, _C, _H, _M, _W, _SPENT, _CURVATURE, _WEIGHT = range(8 * LANES, 18 * LANES, LANES)
_LOG_GAP, _GAP_SCALE, _GAP_FACTOR, _GAP_SLOPE, _GAP_BEND = range(18 * LANES, 23 * LANES, LANES)
_SUM, _SUM_S, _SUM_S2, _SUM_B, _SUM_C, _SUM_H = range(23 * LANES, 29 * LANES, LANES)
_SUM_HS, _SUM_M, _SUM_MS, _SUM_GAP, _SUM_GAPS = range(29 * LANES, 34 * LANES, LANES)
_OFFSET, _STRETCH, _E_B, _E_C, _E_H, _E_M = range(34 * LANES, 34 * LANES + 6 * CHUNK, CHUNK)
_GAPS = _E_M + CHUNK
"""Holds the number of lanes with a gap."""


@loop
def _cross_gaps(s: Floats, alpha: float, offset: float) -> None:
    """The chance of dying in the gap, with the slope and curvature of its log by log gap."""
    for i in range(LANES):
        gap = exp(s[_LOG_GAP + i] + alpha * (s[_U + i] + offset)) + 1e-300
        gap = 50.0 if gap > 50 else gap
        s[_GAP_FACTOR + i] = chance = -expm1(-gap)
        s[_GAP_SLOPE + i] = slope = gap * (1 - chance) / chance
        s[_GAP_BEND + i] = slope * (gap + slope - 1)


@loop
def _find_modes(
    s: Floats, law: Floats, alpha: float, k: float, kappa: float | None, rows: Floats | None
) -> None:
    """From _U, bracketed Newton steps on log(upward / downward pull), which is nearly linear."""
    a, b, c, d = law[0], law[1], law[2], law[3]
    for i in range(LANES):
        s[_LOW + i], s[_HIGH + i] = -np.inf, np.inf
    h_up, h_down = max(-alpha, 0.0), max(alpha, 0.0)
    for iteration in range(200):
        may_bisect = iteration > 8 and iteration % 2 == 1
        moving = 0
        if rows is not None:
            _pull_costs(s, rows)
        if kappa is not None and s[_GAPS]:
            _cross_gaps(s, alpha, 0.0)
        for i in range(LANES):
            u = s[_U + i]
            w = exp(u)
            right, left = (b + s[_MU + i]) * w, c / (w + 1e-280)
            hazard = exp(s[_LOG_H + i] + alpha * u)
            linear = s[_POWER + i] + a + b - c - d * u
            radius = math.sqrt(linear * linear + 4 * d + 1e-300)
            linear_up, linear_down = (radius + linear) / 2, (radius - linear) / 2
            up = linear_up + left + h_up * hazard + 1e-290
            down = linear_down + right + h_down * hazard + 1e-290
            up_falls = d / radius * linear_up + left + h_up * h_up * hazard
            down_rises = d / radius * linear_down + right + h_down * h_down * hazard
            if kappa is not None:
                events = kappa * exp(s[_LOG_MU + i] + kappa * u)
                up += h_down * s[_GAP_SLOPE + i]
                down += events + h_up * s[_GAP_SLOPE + i]
                up_falls += h_down * h_down * s[_GAP_BEND + i]
                down_rises += kappa * events + h_up * h_up * s[_GAP_BEND + i]
            if rows is not None:
                bend, surplus = s[_CURVATURE + i], s[_SLOPE + i]
                up += bend + surplus if surplus > 0 else bend
                bend -= 0.0 if surplus > 0 else surplus
                down, down_rises = down + bend, down_rises + bend
            balance = log(up / down + 1e-300)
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


@loop
def _pull_costs(s: Floats, rows: Floats) -> None:
    for i in lanes_of(rows):
        rows[costs.W + i] = exp(s[_U + i])
    costs.pull(rows)
    for i in range(LANES):
        s[_SLOPE + i], s[_CURVATURE + i] = rows[costs.PULL + i], rows[costs.BEND + i]


@loop
def _find_modes_with_costs(
    s: Floats, law: Floats, alpha: float, k: float, kappa: float | None, rows: Floats
) -> None:
    """Costs are concave in w, not in u. Where the rest is not, there may be two modes: then NaN."""
    convex = law[3] > 0 or 0 < alpha < 1
    for i in range(LANES):
        convex |= s[_POWER + i] + law[0] + law[1] - law[2] < (-alpha if s[_GAPS] else 0.0)
    if not convex:
        _find_modes(s, law, alpha, k, kappa, rows)
        return
    # All modes lie between that of the costs and that of the rest, so close in from both.
    _find_modes(s, law, alpha, k, kappa, None)
    _find_modes(s, law, alpha, k, kappa, rows)
    for i in range(LANES):
        s[_FIRST_MODE + i] = s[_U + i]
        s[_U + i] = rows[costs.MODE + i] if rows[costs.MODE + i] > s[_U + i] else s[_U + i]
    _find_modes(s, law, alpha, k, kappa, rows)
    for i in range(LANES):
        curvature = s[_CURVATURE + i] + law[3] + law[1] * rows[costs.W + i]
        s[_U + i] += np.nan if (s[_U + i] - s[_FIRST_MODE + i]) ** 2 * curvature > 1 else 0.0


@loop
def _centre(
    s: Floats, law: Floats, alpha: float, moments: bool, kappa: float | None, rows: Floats | None
) -> None:
    """Expand g about each mode."""
    a, b, c, d = law[0], law[1], law[2], law[3]
    if kappa is not None and s[_GAPS]:
        _cross_gaps(s, alpha, 0.0)
    for i in range(LANES):
        u = s[_U + i]
        w, rest, rest_below = exp(u), exp_rest(u), exp_rest(-u)
        events, hazard = s[_MU + i] * w, exp(s[_LOG_H + i] + alpha * u)
        linear = s[_POWER + i] + a
        peak = (linear - d * u / 2) * u - b * rest - c * rest_below - events - hazard
        pull = b * (rest + u) - c * (rest_below - u) + d * u
        slope = linear - pull - events - alpha * hazard
        s[_B + i], s[_C + i], s[_H + i] = b * w + events, c / (w + 1e-280), hazard
        curvature = s[_B + i] + s[_C + i] + d + alpha * alpha * hazard
        if kappa is not None:
            s[_M + i] = events = exp(s[_LOG_MU + i] + kappa * u)
            peak, slope = peak - events, slope - kappa * events
            curvature += kappa * kappa * events + alpha * alpha * s[_GAP_BEND + i]
            s[_GAP_SCALE + i] = 1 / s[_GAP_FACTOR + i]
            peak += log(s[_GAP_FACTOR + i]) if s[_GAP_FACTOR + i] > 1e-280 else np.nan
        if rows is not None:
            s[_W + i] = w
            curvature += s[_CURVATURE + i] - (0.0 if s[_SLOPE + i] > 0 else s[_SLOPE + i])
        # A peak can be narrower than the gap between doubles. Its slope is then mere rounding.
        rounding = (abs(slope) < 1e-14 * abs(u) * curvature) & (slope * slope > curvature)
        s[_PEAK + i], s[_SLOPE + i], s[_CURVATURE + i] = peak, 0.0 if rounding else slope, curvature
    if rows is not None:
        _spend(s, rows, 0.0, moments)
        for i in range(LANES):
            s[_SPENT + i] = rows[costs.TERM + i]
            s[_PEAK + i] += s[_SPENT + i]
    for i in range(_SUM, _OFFSET):
        s[i] = 0.0


@loop
def _refuse_lost_walls(s: Floats, d: float, alpha: float, depth: float) -> None:
    """A hazard that underflows at the mode never rises again. NaN where it would have counted."""
    for i in range(LANES):
        log_hazard = s[_LOG_H + i] + alpha * s[_U + i]
        if -np.inf < log_hazard < 10 - LARGEST:
            wall = -(log_hazard + depth) / alpha
            fall = s[_B + i] * exp_rest(wall) + s[_C + i] * exp_rest(-wall) + d * wall * wall / 2
            if fall - s[_SLOPE + i] * wall < depth:
                s[_PEAK + i] = np.nan


@loop
def _spend(s: Floats, rows: Floats, offset: float, slopes: bool) -> None:
    growth = exp(offset)
    for i in lanes_of(rows):
        rows[costs.W + i] = s[_W + i] * growth
    costs.evaluate(rows, slopes)


@loop
def _tabulate(
    s: Floats, first: float, step: float, bend: float, rate: float, widest: float, alpha: float,
    anchor: float, kappa: float | None,
) -> None:  # fmt: skip
    """The next offsets. Their spacing grows to the left, to at most `widest` times the step."""
    share = min(bend / (widest - 1 + 1e-9) + 1e-9, 1.0)
    at_mode = log1p(share)
    for j in range(CHUNK):
        x = first + j * step
        growth = share * exp(-rate * x)
        past_exp = max(-rate * x - LARGEST, 0.0)
        offset = x - bend / (share * rate) * (log1p(growth) + past_exp - at_mode)
        s[_OFFSET + j] = offset
        s[_STRETCH + j] = 1 + bend / share * growth / (1 + growth)
        s[_E_B + j] = exp_rest(offset - anchor)
        s[_E_C + j] = exp_rest(-offset)
        s[_E_H + j] = exp_rest(alpha * offset)
        if kappa is not None:
            s[_E_M + j] = exp_rest(kappa * offset)


@inlined
def _add_node(
    s: Floats, j: int, d: float, alpha: float, least: float, moments: bool, kappa: float | None,
    rows: Floats | None,
) -> bool:  # fmt: skip
    """Add one node to every lane's sums, and say whether any lane still needs the next."""
    offset, stretch = s[_OFFSET + j], s[_STRETCH + j]
    e_b, e_c, e_h, e_m = s[_E_B + j], s[_E_C + j], s[_E_H + j], s[_E_M + j]
    shared, alive = d * offset * offset / 2, 0
    if kappa is not None and s[_GAPS]:
        _cross_gaps(s, alpha, offset)
    if rows is not None:
        _spend(s, rows, offset, moments)
        for i in lanes_of(rows):
            s[_WEIGHT + i] = rows[costs.TERM + i] - s[_SPENT + i]
    for i in range(LANES):
        g = fused(s[_B + i], -e_b, fused(s[_SLOPE + i], offset, -shared))
        g = fused(s[_H + i], -e_h, fused(s[_C + i], -e_c, g))
        if kappa is not None:
            g = fused(s[_M + i], -e_m, g)
        if rows is not None:
            g += s[_WEIGHT + i]
        height = exp(g)
        if kappa is not None:
            height *= s[_GAP_FACTOR + i] * s[_GAP_SCALE + i]
        s[_WEIGHT + i] = stretch * height
        s[_SUM + i] += s[_WEIGHT + i]
        alive += height > least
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
            if kappa is not None:
                s[_SUM_M + i] += weight * e_m
                s[_SUM_MS + i] += weight * (offset * (e_m + 1 + kappa * offset))
                s[_SUM_GAP + i] += weight * s[_GAP_SLOPE + i]
                s[_SUM_GAPS + i] += weight * s[_GAP_SLOPE + i] * offset
        if rows is not None:
            for i in lanes_of(rows):
                rows[costs.WEIGHT + i] = s[_WEIGHT + i]
            costs.add_slopes(rows)
    return alive > 0


@loop
def _integrate_lanes(
    s: Floats, law: Floats, alpha: float, depth: float, moments: bool, kappa: float | None,
    rows: Floats | None,
) -> bool:  # fmt: skip
    """The trapezoid rule to a relative error near exp(-depth). Leaves the log integral in _PEAK.

    It is False, with nothing done, if the subjects are too unlike to share nodes.
    """
    b, c, d = law[1], law[2], law[3]
    mortal = 0
    for i in range(LANES):
        s[_U + i] = 0.0
        mortal += s[_LOG_H + i] > -np.inf
    alpha = alpha if mortal or s[_GAPS] else 0.0
    # exp(-exp(k u)) is bounded only within pi / (2 k) of the real axis, which limits the step.
    k = max(1.0, abs(alpha))
    furthest = np.inf  # only the plain integrand is followed beyond the range of exp
    if kappa is not None:
        k, furthest = max(k, kappa), 400 / max(kappa, 1.0)
    if rows is not None:
        k, furthest = max(k, costs.STEEPNESS), 400.0
        _find_modes_with_costs(s, law, alpha, k, kappa, rows)
    else:
        _find_modes(s, law, alpha, k, kappa, None)
    _centre(s, law, alpha, moments, kappa, rows)
    curvature, floor, unlike, faint = 0.0, (0.68 * k * depth) ** 2, 0, 0
    for i in range(LANES):
        curvature = s[_CURVATURE + i] if s[_CURVATURE + i] > curvature else curvature
        faint += s[_H + i] < 1e-250
    if faint and alpha != 0:
        _refuse_lost_walls(s, d, alpha, depth)
    for i in range(LANES):
        unlike += curvature > _UNLIKE**2 * (s[_CURVATURE + i] + floor / (2 * depth))
    if unlike:
        return False
    # A wall on the left must be resolved too, so it limits how far the spacing may grow.
    wall = max(-alpha, 1.0 if c > 0 else 0.0)
    if kappa is not None:
        for i in range(LANES):
            if s[_LOG_GAP + i] < np.inf and s[_LOG_GAP + i] + alpha * s[_U + i] > 0:
                wall = max(wall, alpha)
    widest = max(1.0, 0.7 * k / wall) if wall > 0 else 1e9
    bend = min(widest - 1, 0.25 / (1 + curvature / 8))
    step = 2 * math.pi / (math.sqrt(2 * depth * curvature + floor) * (1 + bend))
    least = math.exp(3 - depth)
    for direction in (1.0, -1.0):
        node, anchor, alive = 0 if direction > 0 else 1, 0.0, True
        while alive and node < MAX_NODES and direction * node * step < furthest:
            first = direction * node * step
            if first - anchor > 400:  # exp(mode) may have underflowed; move its factor along
                anchor = first - 100
                for i in range(LANES):
                    s[_B + i] = (b + s[_MU + i]) * exp(s[_U + i] + anchor)
            _tabulate(s, first, direction * step, bend, k / 2, widest, alpha, anchor, kappa)
            for j in range(CHUNK):
                alive = _add_node(s, j, d, alpha, least, moments, kappa, rows)
                if not alive:
                    break
            node += CHUNK
        if alive:
            step = np.nan
        if anchor > 0:
            for i in range(LANES):
                s[_B + i] = (b + s[_MU + i]) * exp(s[_U + i])
    for i in range(LANES):
        s[_PEAK + i] += log(step * s[_SUM + i])
    return True


@inlined
def _write_derivatives(
    s: Floats, alpha: float, kappa: float | None, out: Floats, row: int, first: int, n: int
) -> None:
    for i in range(n):
        u, per = s[_U + i], 1 / s[_SUM + i]
        w, rest, rest_below = exp(u), exp_rest(u), exp_rest(-u)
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
        if kappa is not None:
            events = s[_M + i] * (1 + kappa * shift + s[_SUM_M + i] * per)
            out[BY_LOG_MU, row, at] = -events
            out[BY_KAPPA, row, at] = -u * events - s[_M + i] * s[_SUM_MS + i] * per
            out[BY_LOG_GAP, row, at] = s[_SUM_GAP + i] * per
            out[BY_ALPHA, row, at] += (u * s[_SUM_GAP + i] + s[_SUM_GAPS + i]) * per


@loop
def _integrate_row(
    s: Floats, law: Floats, alpha: float, power: Floats, log_mu: Floats, log_h: Floats,
    depth: float, out: Floats, row: int, kappa: float | None, log_gaps: Floats | None,
    spending: Spending | None, rows: Floats | None,
) -> None:  # fmt: skip
    moments, subjects = len(out) > 1, power.shape[1]
    first = alone_until = 0 * subjects  # numba would compile apart for a literal
    while first < subjects:
        n = 1 if first < alone_until else min(LANES, subjects - first)
        for i in range(LANES):
            at = np.uint64(first + min(i, n - 1))
            s[_POWER + i], s[_LOG_H + i] = power[row, at], log_h[row, at]
            s[_LOG_MU + i] = log_mu[row, at]
        for i in range(LANES):
            mu = exp(s[_LOG_MU + i]) if kappa is None else 0.0
            s[_MU + i] = mu if s[_LOG_MU + i] < LARGEST else np.nan
        if log_gaps is not None:
            s[_GAPS] = 0
            for i in range(LANES):
                s[_LOG_GAP + i] = log_gaps[row, np.uint64(first + min(i, n - 1))]
                s[_GAP_FACTOR + i], s[_GAP_SLOPE + i], s[_GAP_BEND + i] = 1.0, 0.0, 0.0
                s[_GAPS] += s[_LOG_GAP + i] != np.inf
        if spending is not None and rows is not None:
            costs.load(rows, spending, row, first, n)
            for i in range(LANES):
                s[_POWER + i] += rows[costs.POWER + i]
        if not _integrate_lanes(s, law, alpha, depth, moments, kappa, rows):
            alone_until = first + n
            continue
        for i in range(n):
            out[VALUE, row, np.uint64(first + i)] = s[_PEAK + i]
        if moments:
            _write_derivatives(s, alpha, kappa, out, row, first, n)
            if spending is not None and rows is not None:
                for i in range(LANES):
                    rows[costs.WEIGHT + i] = 1 / s[_SUM + i] if abs(s[_PEAK + i]) < np.inf else 0.0
                costs.store_slopes(rows, spending, row, first, n)
        first += n


@compiled(*KERNEL_FILES, _nrt=True)  # it allocates, even for a caller that does not
def integrate(
    laws: Floats, alphas: Floats, power: Floats, log_mu: Floats, log_h: Floats, depth: float,
    out: Floats,
) -> None:  # fmt: skip
    """The log of the integral of exp(g), for each row's (a, b, c, d) and alpha and each subject.

    `out` is (1, rows, subjects) for the value alone, or (8, rows, subjects) with its derivatives.
    Every integral must be finite. Neighbouring subjects should be alike, as they share nodes.
    """
    s = np.zeros(_GAPS + 1)
    for row in range(len(laws)):
        given = s, laws[row], alphas[row], power, log_mu, log_h, depth, out, row
        _integrate_row(*given, None, None, None, None)


@compiled(*KERNEL_FILES)
def integrate_extended(
    laws: Floats, alphas: Floats, power: Floats, log_mu: Floats, log_h: Floats, depth: float,
    out: Floats, kappas: Floats, log_gaps: Floats, spending: Spending | None, rows: Floats | None,
) -> None:  # fmt: skip
    """`integrate` with a positive kappa for each row, and two more derivatives.

    A subject with no gap has an infinite one. `rows` is the scratch of `spending`. An integral that
    this method cannot vouch for is NaN.
    """
    s = np.zeros(_GAPS + 1)
    for row in range(len(laws)):
        given = s, laws[row], alphas[row], power, log_mu, log_h, depth, out, row
        _integrate_row(*given, kappas[row], log_gaps, spending, rows)
