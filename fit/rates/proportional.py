"""Proportional rates with weights that change over time, and Newton's method for such fits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ...model.symbols import Floats
from ..spells import Ints

Concave = Callable[[Floats], tuple[float, Floats, Floats]]
"""From a point to the value, the gradient and minus the Hessian."""


class NoMaximum(Exception):
    """The message says which terms have no finite estimate."""


def maximise(objective: Concave, start: Floats, names: Sequence[str]) -> Floats:
    """The top of a concave function of coefficients whose terms have been standardised."""
    point, (value, gradient, first) = start, objective(start)
    if not np.linalg.eigvalsh(first)[0] > 1e-12 * max(np.trace(first), 1):
        raise NoMaximum("No estimate exists: the terms do not vary among those at risk.")
    whiten, information, step = np.linalg.inv(np.linalg.cholesky(first)), first, start
    for _ in range(100):
        # Towards infinity the slope rounds to 0 as at a peak, but the curvature vanishes first.
        if np.linalg.eigvalsh(whiten @ information @ whiten.T)[0] < 1e-9:
            break
        step = np.linalg.solve(information, gradient)
        if np.abs(step).max() < 1e-7:
            return point + step
        step /= max(1, np.abs(step).max() / 2)
        with np.errstate(all="ignore"):
            while not (there := objective(point + step))[0] >= value - 1e-10 * (1 + abs(value)):
                step /= 2
        point, (value, gradient, information) = point + step, there
    moving = np.abs(step) >= 0.01 * np.abs(step).max()
    lost = ", ".join(name for name, moves in zip(names, moving, strict=False) if moves)
    raise NoMaximum(f"No finite estimate exists for {lost}, as when a group has no events.")


class Weights(Protocol):
    """Each row's weight at each event time, known only by its products with vectors."""

    def over_rows(self, values: Floats) -> Floats:
        """For each time, the weighted sum of the rows' values."""
        ...

    def over_times(self, values: Floats) -> Floats:
        """For each row, the weighted sum of the times' values."""
        ...


class Solution(NamedTuple):
    estimates: Floats
    inverse: Floats
    """Scores times this are influences on the estimates."""
    scores: Floats
    """By row."""
    risks: Floats
    """By row: its rate ratio, then that times each standardised term."""
    jumps: Floats
    """By time: the baseline's jump, then that times each mean of the terms."""


def proportional_rates(
    names: Sequence[str], x: Floats, weights: Weights, row: Ints, time: Ints, credit: Floats
) -> Solution:
    """Solve the weighted Cox score equation with Breslow's rule for ties.

    Event e befalls `row[e]` at the time numbered `time[e]`, with weight `credit[e]`.
    """
    scale = x.std(axis=0)
    x = (x - x.mean(axis=0)) / scale
    padded, mass = np.column_stack([np.ones(len(x)), x]), np.bincount(time, credit)
    observed = credit @ x[row]

    def parts(beta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        risks = np.exp(x @ beta)[:, None] * padded
        sums = weights.over_rows(risks)
        means = sums / sums[:, :1]
        jumps = (mass / sums[:, 0])[:, None] * means
        return risks, means[:, 1:], jumps, risks[:, :1] * weights.over_times(jumps)

    def information(means: Floats, expected: Floats) -> Floats:
        return (x.T * expected[:, 0]) @ x - (means.T * mass) @ means

    def objective(beta: Floats) -> tuple[float, Floats, Floats]:
        _, means, jumps, expected = parts(beta)
        value = observed @ beta + mass @ np.log(jumps[:, 0])
        return float(value), observed - mass @ means, information(means, expected)

    beta = maximise(objective, np.zeros(len(names)), names)
    risks, means, jumps, expected = parts(beta)
    scores = expected[:, 1:] - expected[:, :1] * x
    np.add.at(scores, row, credit[:, None] * (x[row] - means[time]))
    inverse = np.linalg.inv(information(means, expected)) / scale
    return Solution(beta / scale, inverse, scores, risks, jumps)


def sums_before(values: Floats) -> Floats:
    """Entry k is the sum of the first k values."""
    return np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0)])


def sums_from(values: Floats) -> Floats:
    """Entry k is the sum of all but the first k values."""
    return sums_before(values[::-1])[::-1]
