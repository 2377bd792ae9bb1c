"""A sweep of the collapsed sampler: theta, then the frailties, then the increments.

Theta moves on ellipses about a Student-t law, whose centre follows the baselines' shapes. The
moves keep the posterior whatever that law is: it decides only how far they get.
"""

import math

from numpy.random import Generator

from ....model.symbols import Floats
from .. import arrays as a
from ..arrays import Ellipses, Outcome, Priors, State
from .compiling import entry, loop
from .costs import move_frailties, move_step
from .density import density
from .frailties import draw_frailties
from .priors import prior_rate
from .record import record
from .steps import draw_steps, impute, settle, sum_risks

_LEAP = 2.15
"""Past a right angle, by enough to make up for the leaps that fail."""
# Rows of `Ellipses.work`. All but the centre are whitened.
_CENTRE, _HERE, _THERE, _TRIAL = range(4)


@loop
def _locate(e: Ellipses, theta: Floats, events: Outcome, death: Outcome) -> None:
    """Centre the law for the present baselines, and whiten theta about it."""
    centre, here, first = e.work[_CENTRE], e.work[_HERE], 0
    for p in range(len(centre)):
        centre[p] = e.mean[p]
    for steps in (events.cells[a.STEP], death.cells[a.STEP]):
        for j in range(len(steps)):
            for p in range(len(centre)):
                centre[p] += e.slopes[first + j, p] * steps[j]
        first += len(steps)
    for p in range(len(centre)):
        rest = theta[e.free[p]] - centre[p]
        for q in range(p):
            rest -= e.root[p, q] * here[q]
        here[p] = rest / e.root[p, p]


@loop
def _distance(white: Floats) -> float:
    total = 0.0
    for x in white:
        total += x * x
    return total


@loop
def _log_law(e: Ellipses, white: Floats) -> float:
    return -(e.freedom + len(white)) / 2 * math.log1p(_distance(white) / e.freedom)


@loop
def _draw_ellipse(e: Ellipses, rng: Generator) -> None:
    """A Student-t law is a normal one with a random scale, which is drawn given the point."""
    scale = rng.standard_gamma((e.freedom + len(e.free)) / 2)
    scale = math.sqrt((e.freedom + _distance(e.work[_HERE])) / (2 * scale))
    for p in range(len(e.free)):
        e.work[_THERE, p] = scale * rng.standard_normal()


@loop
def _turn(e: Ellipses, theta: Floats, angle: float) -> None:
    """Put theta at this angle along the ellipse."""
    along, across, white = math.cos(angle), math.sin(angle), e.work[_TRIAL]
    for p in range(len(white)):
        white[p] = e.work[_HERE, p] * along + e.work[_THERE, p] * across
        value = e.work[_CENTRE, p]
        for q in range(p + 1):
            value += e.root[p, q] * white[q]
        theta[e.free[p]] = value


@entry
def sweep(
    s: State, events: Outcome, death: Outcome, priors: Priors, e: Ellipses, thinning: int,
    rng: Generator, thetas: Floats, frailties: Floats, event_steps: Floats, death_steps: Floats,
) -> bool:  # fmt: skip
    """Fill the last four arrays with draws; False if the state stops being a number.

    Each move draws a bar below the present height, and takes the first trial above it. The first
    move tries equal leaps, which is reversible because the way back meets the same failures. Any
    others are slices, which shrink towards the present point and so always move.
    """
    theta, here, trial = s.theta, e.work[_HERE], e.work[_TRIAL]
    depth = 8 + math.log(max(s.subjects, 100))  # the log posterior is then right to about 3e-4
    leaps = 1 if s.is_cost else 4  # with costs the law is too rough for more to pay
    for draw in range(len(thetas) * thinning):
        _locate(e, theta, events, death)
        height = density(s, events, death, priors, depth, s.is_cost) - _log_law(e, here)
        if not height > -math.inf:
            return False
        slices = int(e.slices + rng.random())
        for move in range(1 + slices):
            _draw_ellipse(e, rng)
            bar, moments = height - rng.standard_exponential(), move == slices and not s.is_cost
            angle = 2 * math.pi * rng.random() if move else _LEAP
            low, high = angle - 2 * math.pi, angle
            while True:
                _turn(e, theta, angle)
                height = density(s, events, death, priors, depth, moments) - _log_law(e, trial)
                if height > bar or angle == 0:
                    break
                if move:
                    low, high = (angle, high) if angle < 0 else (low, angle)
                    angle = low + (high - low) * rng.random() if high - low > 1e-12 else 0.0
                else:
                    angle = angle + _LEAP if angle < (leaps - 0.5) * _LEAP else 0.0
            for p in range(len(here)):
                here[p] = trial[p]
        if not height > -math.inf:
            return False
        if s.is_cost:
            move_frailties(s, events, rng)
        elif not draw_frailties(s, rng):
            return False
        for number in range(2):
            o, power = (death, theta[a.ALPHA]) if number else (events, 1.0)
            is_cost, rate = s.is_cost and not number, prior_rate(priors, theta, o)
            if is_cost:
                for j in range(o.cells.shape[1] - 1):
                    move_step(s, o, j, rate, rng)
            else:
                impute(s, o, power, rng)
            if o.precision and not is_cost:
                sum_risks(o, s.units[a.U, : s.subjects], power)
                draw_steps(o, rate, rng)
            if o.precision:
                settle(o, theta, is_cost)
        record(s, events, death, draw // thinning, thetas, frailties, event_steps, death_steps)
    return True
