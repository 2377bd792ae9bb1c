"""The log prior of theta."""

import math

import numpy as np

from ....model.symbols import Floats
from .. import arrays as a
from ..arrays import Outcome, Priors
from .compiling import entry, loop


@loop
def unbounded(priors: Priors, theta: Floats, at: int) -> float:
    """A parameter, or its log if it is positive."""
    value = theta[at] / priors.table[at, a.FACTOR]
    for other in range(at + 1, len(theta)):
        if priors.offsets[at, other]:
            is_shape = other == at + a.LOG_SHAPE
            value -= priors.offsets[at, other] * (
                math.exp(theta[other]) if is_shape else theta[other]
            )
    return value


@loop
def log_prior(priors: Priors, theta: Floats) -> float:
    total, table = 0.0, priors.table
    for at in range(len(theta)):
        total -= (theta[at] / table[at, a.DEFAULT_SD]) ** 2 / 2
        if table[at, a.IS_OWN]:
            x = log_x = unbounded(priors, theta, at)
            if table[at, a.IS_LOG]:
                x = math.exp(log_x)
            else:
                log_x = math.log(x) if x > 0 else 0.0
            if not table[at, a.LOW] <= x <= table[at, a.HIGH]:
                return -np.inf
            total += (table[at, a.BY_LOG] + table[at, a.BY_LOG2] * log_x) * log_x
            total += (table[at, a.BY_X] + table[at, a.BY_X2] * x) * x
    return total


@entry
def prior_rate(priors: Priors, theta: Floats, o: Outcome) -> float:
    """The rate of the gamma prior of each of an outcome's steps."""
    return o.precision * math.exp(unbounded(priors, theta, o.first))
