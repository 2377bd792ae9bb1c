"""The data and the state of a chain, in the forms that compiled loops take.

All parameters lie in one vector, theta. It holds alpha, the logs of the variance and of a cost's
precision, and then for each outcome a level, a log Weibull shape and standardised effects.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.symbols import Floats

Ints = NDArray[np.int64]

ALPHA, LOG_VARIANCE, LOG_PRECISION = range(3)
LEVEL, LOG_SHAPE, EFFECTS = range(3)
FAMILIES = ("gamma", "lognormal", "inverse_gaussian")

# Columns of `Priors.table`. A user's log prior is linear in log x, its square, x and its square.
FACTOR, DEFAULT_SD, IS_LOG, IS_OWN, LOW, HIGH, BY_LOG, BY_LOG2, BY_X, BY_X2, CENTRE, WIDTH = range(
    12
)
# Rows of `Outcome.cells`.
SHAPE, COUNT, WEIGHT, LOG_STEP, STEP, BEFORE, SEEN, RISK = range(8)
# Rows of `Outcome.moments`.
SIGN, AT, OFFSET, SCORE, RATE = range(5)
# Rows of `Outcome.intervals`.
START, STOP, AMOUNT = range(3)
# Rows of `State.units`.
EVENTS, DEATHS, MULTIPLE, U, MIDDLE, SPREAD, RESIDUAL = range(7)
BLOCK = 256
"""The frailties that are drawn together."""
WAITING = 11 * BLOCK


class Priors(NamedTuple):
    table: Floats
    offsets: Floats
    """A parameter, or its log, is theta / FACTOR - offsets @ theta, with shapes unlogged."""


class Outcome(NamedTuple):
    """Each unit's cumulative at frailty 1 is a signed sum over its *moments*."""

    first: int
    """Where this outcome's parameters begin in theta."""
    precision: float
    """That of the gamma process; 0 for a Weibull baseline."""
    starts: Ints
    """Unit i has moments starts[i] to starts[i + 1]."""
    moments: Floats
    """AT is a position, a Weibull's log time, or a log cost. OFFSET is the log baseline there."""
    x: Floats
    """As (effect, moment)."""
    totals: Floats
    """Over all occurrences, the sums of 1, of log time and of each covariate."""
    cells: Floats
    """STEP is an increment over exp(level), where the level makes the sum of WEIGHT times STEP 1.
    A last column holds the totals of SHAPE and of STEP."""
    intervals: Floats
    """Panel counts, costs, and deaths whose place is not known."""
    owners: Ints
    """For each interval, its unit and the moment that it sets, or -1."""


class State(NamedTuple):
    """A unit is a subject, a late entry (MULTIPLE -1), or last the frailty law's own mass."""

    theta: Floats
    subjects: int
    family: int
    is_cost: bool
    units: Floats
    logs: Floats
    """The kernel's arguments: the power of w, log mu and log H, as (3, 1, unit)."""
    rest: Floats
    """The same for the units that are not subjects, which alone need the kernel with costs."""
    law: Floats
    out: Floats
    waiting: Floats
    """Scratch for a block of frailties."""


class Ellipses(NamedTuple):
    """A Student-t law for the `free` slots of theta. Its centre is mean + STEP @ slopes."""

    free: Ints
    mean: Floats
    slopes: Floats
    """A row for each column of the events' cells, and then of death's."""
    root: Floats
    freedom: float
    slices: float
    """How many a sweep takes, on average."""
    work: Floats
