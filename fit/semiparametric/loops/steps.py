"""A gamma process's steps given the frailties: what each cell saw and risked, and (3.6)."""

import math

from numpy.random import Generator

from ....model.symbols import Floats
from ....theory.kernel_math import LARGEST, exp, log
from .. import arrays as a
from ..arrays import Outcome, State
from .compiling import entry, inlined, loop


@loop
def between(o: Outcome, start: float, stop: float) -> float:
    """The sum of the steps between two positions, without cancellation."""
    total = 0.0
    for j in range(int(start), math.ceil(stop)):
        total += o.cells[a.STEP, j] * (min(stop, j + 1.0) - max(start, float(j)))
    return total


@entry
def settle(o: Outcome, theta: Floats, is_cost: bool) -> None:
    """Move the steps' common factor into the level, and find each moment's offset."""
    cells, count = o.cells, o.cells.shape[1] - 1
    logs, steps, before = cells[a.LOG_STEP], cells[a.STEP], cells[a.BEFORE]
    top, total, reached = -math.inf, 0.0, 0.0
    for j in range(count):
        top = max(top, logs[j])
    for j in range(count):
        steps[j] = exp(logs[j] - top)
    for j in range(count):
        total += cells[a.WEIGHT, j] * steps[j]
    top += math.log(total)
    theta[o.first] += top
    for j in range(count):
        logs[j], steps[j] = logs[j] - top, steps[j] / total
    for j in range(count):
        before[j + 1] = reached = reached + steps[j]
    offsets, at = o.moments[a.OFFSET], o.moments[a.AT]
    for k in range(len(offsets)):
        if is_cost:
            offsets[k] = between(o, o.intervals[a.START, k], o.intervals[a.STOP, k])
        else:
            j = int(at[k])
            offsets[k] = before[j] + (at[k] - j) * steps[j]
    for k in range(len(offsets)):
        offsets[k] = -math.inf if offsets[k] < 1e-307 else log(offsets[k])


@loop
def _place(o: Outcome, start: float, stop: float, mass: float) -> float:
    """The position at which the steps from `start` add up to `mass`."""
    last = math.ceil(stop) - 1
    for j in range(int(start), last + 1):
        begin, end = max(start, float(j)), min(stop, j + 1.0)
        held = o.cells[a.STEP, j] * (end - begin)
        if mass < held or j == last:
            share = mass / held if mass < held else 0.5
            return begin + min(max(share, 1e-9), 1 - 1e-9) * (end - begin)
        mass -= held
    return stop


@entry
def impute(s: State, o: Outcome, power: float, rng: Generator) -> None:
    """Place what lies within intervals, given the frailties. Then count by cell."""
    cells, moments, count = o.cells, o.moments, o.cells.shape[1] - 1
    for j in range(count + 1):
        cells[a.SEEN, j] = cells[a.COUNT, j]
    shape = math.exp(s.theta[o.first + a.LOG_SHAPE])
    for r in range(o.owners.shape[1]):
        start, stop, k = o.intervals[a.START, r], o.intervals[a.STOP, r], o.owners[1, r]
        if k < 0 and math.ceil(stop) - int(start) == 1:
            cells[a.SEEN, int(start)] += o.intervals[a.AMOUNT, r]
            continue
        mass = between(o, start, stop) if o.precision else -math.expm1(shape * (start - stop))
        if k < 0:
            for _ in range(int(o.intervals[a.AMOUNT, r])):
                cells[a.SEEN, int(_place(o, start, stop, mass * rng.random()))] += 1
            continue
        log_rate = moments[a.SCORE, k] + power * s.units[a.U, o.owners[0, r]]
        log_rate += 0.0 if o.precision else shape * stop
        hazard = max(mass * math.exp(min(log_rate, LARGEST)), 1e-200)
        share = -math.log1p((1 - rng.random()) * math.expm1(-hazard)) / hazard
        if o.precision:
            moments[a.AT, k] = _place(o, start, stop, share * mass)
            cells[a.SEEN, int(moments[a.AT, k])] += 1
        else:
            moments[a.AT, k] = (
                stop + math.log(math.exp(shape * (start - stop)) + share * mass) / shape
            )


@entry
def sum_risks(o: Outcome, log_frailties: Floats, power: float) -> None:
    """Each cell's sum over subjects of their rate, times the share of it that they were at risk."""
    risks, at, rates = o.cells[a.RISK], o.moments[a.AT], o.moments[a.RATE]
    for i in range(len(log_frailties)):
        for k in range(o.starts[i], o.starts[i + 1]):
            rates[k] = o.moments[a.SCORE, k] + power * log_frailties[i]
    for k in range(len(rates)):
        rates[k] = exp(rates[k])
    for j in range(len(risks)):
        risks[j] = 0.0
    # First each cell holds what its moments add to all earlier cells, less their own cell's share.
    for k in range(o.starts[len(log_frailties)]):
        j, rate = int(at[k]), o.moments[a.SIGN, k] * rates[k]
        risks[j] += rate * (at[k] - j)
        if j:
            risks[j - 1] += rate * (j + 1 - at[k])
    later = 0.0
    for j in range(len(risks) - 1, -1, -1):
        risks[j] = later = later + risks[j]


@inlined
def _gamma_parts(shape: float, rng: Generator) -> tuple[float, float]:
    """g and z, where g exp(z) is a gamma draw. For a small shape the product would underflow."""
    is_small = shape < 1
    drawn = rng.standard_gamma(shape + is_small)
    return drawn, -rng.standard_exponential() / max(shape, 1e-30) if is_small else 0.0


@loop
def log_gamma_draw(shape: float, rate: float, rng: Generator) -> float:
    drawn, log_factor = _gamma_parts(shape, rng)
    return math.log(drawn / rate) + log_factor


@loop
def draw_steps(o: Outcome, prior_rate: float, rng: Generator) -> None:
    """(3.6), from the counts and risks. `settle` must follow."""
    cells, logs, steps, risks = o.cells, o.cells[a.LOG_STEP], o.cells[a.STEP], o.cells[a.RISK]
    for j in range(len(logs) - 1):
        steps[j], logs[j] = _gamma_parts(cells[a.SHAPE, j] + cells[a.SEEN, j], rng)
    for j in range(len(logs) - 1):
        logs[j] += log(steps[j] / (prior_rate + (risks[j] if risks[j] > 0 else 0.0)))
