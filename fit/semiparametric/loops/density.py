"""The log density of theta, with the frailties integrated out and each baseline's shape held."""

import math

import numpy as np

from ....model.symbols import Floats
from ....theory.kernel_loops import STIFFEST, VALUE, integrate
from .. import arrays as a
from ..arrays import Outcome, Priors, State
from .compiling import entry, loop
from .costs import carry_frailties
from .priors import log_prior, unbounded


@loop
def _expose(o: Outcome, priors: Priors, theta: Floats, logs: Floats, is_cost: bool) -> float:
    """Put each unit's log cumulative in `logs`, and return the terms that hold no frailty."""
    moments, first, effects = o.moments, o.first, len(o.x)
    scores, offsets = moments[a.SCORE], moments[a.OFFSET]
    level, shape = theta[first], math.exp(theta[first + a.LOG_SHAPE])
    total = o.totals[a.LEVEL] * level
    for p in range(effects):
        total += o.totals[a.EFFECTS + p] * theta[first + a.EFFECTS + p]
    total = 0.0 if is_cost else total
    if o.precision:
        log_size = unbounded(priors, theta, first)
        total += o.cells[a.SHAPE, -1] * log_size
        total -= o.precision * o.cells[a.BEFORE, -1] * math.exp(log_size)
    else:
        log_times = o.totals[a.LOG_SHAPE]
        for r in range(o.owners.shape[1]):
            log_times += moments[a.AT, o.owners[1, r]]
        total += o.totals[a.LEVEL] * theta[first + a.LOG_SHAPE] + shape * log_times
        for k in range(len(scores)):
            offsets[k] = shape * moments[a.AT, k]
    for k in range(len(scores)):
        scores[k] = level
    for p in range(effects):
        effect, column = theta[first + a.EFFECTS + p], o.x[p]
        for k in range(len(scores)):
            scores[k] += effect * column[k]
    for i in range(len(logs)):
        begin, end = np.uint64(o.starts[i]), np.uint64(o.starts[i + 1])
        if end - begin == 1:
            logs[i] = scores[begin] + offsets[begin]
        else:
            summed = 0.0
            for k in range(begin, end):
                summed += moments[a.SIGN, k] * math.exp(scores[k] + offsets[k])
            logs[i] = -np.inf if summed <= 0 else math.log(summed)
    return total


@entry
def density(
    s: State, events: Outcome, death: Outcome, priors: Priors, depth: float, moments: bool
) -> float:
    """The log density of theta given the baselines' shapes, or -inf. Fills the scratch arrays."""
    theta, units, law = s.theta, s.units, s.law
    total = log_prior(priors, theta)
    # Further out the integrals grow costly, and nothing that we fit has any mass there.
    if not (total > -np.inf and abs(theta[a.ALPHA]) < 200 and theta[a.LOG_VARIANCE] < 14):
        return -np.inf
    variance = max(math.exp(theta[a.LOG_VARIANCE]), 1 / STIFFEST)
    law[0, 0] = -0.5 if s.family else 0.0
    law[0, 2] = 0.5 / variance if s.family == 2 else 0.0
    law[0, 1] = law[0, 2] if s.family else 1 / variance
    law[0, 3] = 1 / math.log1p(variance) if s.family == 1 else 0.0
    total += _expose(events, priors, theta, s.logs[1, 0], s.is_cost)
    total += _expose(death, priors, theta, s.logs[2, 0], False)
    alpha, in_range = theta[a.ALPHA], 0
    for i in range(units.shape[1]):
        s.logs[0, 0, i] = units[a.EVENTS, i] + alpha * units[a.DEATHS, i]
    for i in range(units.shape[1]):
        in_range += (s.logs[1, 0, i] < 300) & (s.logs[2, 0, i] < 300)
    if in_range < units.shape[1]:
        return -np.inf
    first = 0
    if s.is_cost:
        first = s.subjects
        total += carry_frailties(s, events, moments)
        for i in range(first, units.shape[1]):
            for row in range(3):
                s.rest[row, 0, i - first] = s.logs[row, 0, i]
    logs, out = s.rest if s.is_cost else s.logs, s.out if moments else s.out[:1]
    integrate(law, theta[: a.ALPHA + 1], logs[0], logs[1], logs[2], depth, out)
    for i in range(first, units.shape[1]):
        total += units[a.MULTIPLE, i] * out[VALUE, 0, i - first]
    return total if total < np.inf else -np.inf
