"""The gamma-process prior over a few adjacent pieces of time."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import sympy as sp

from .... import sim
from ....model.seeds import stream
from ....model.symbols import Floats, Formula
from ...claims import Check
from . import draws
from .checks import Sides, gamma_draws, gamma_slope, is_gamma, with_legend
from .joint import (
    INCREMENTS,
    STUDY,
    Subject,
    beta_1,
    c,
    gamma_law,
    gamma_moment,
    joint,
    panel_counts,
    symbol,
)
from .setting import EVENTS, model

PRECISION = 3
gamma = [symbol(f"gamma_{j}", 0.1, 3) for j in (1, 2, 3)]
"""The prior mean of each piece's increment."""
_LEGEND = (
    "N_ij is the count of subject i in piece j of time. mu_2 is the increment of mu0 over piece 2, "
    "and gamma_2 its prior mean. The search compares log slopes, with the model's on the left."
)
_NO_DEATH = {"baseline": {"family": "piecewise", "cuts": [1], "rates": [0, 0]}}
_PROCESS = model(
    "cost", variance=0, alpha=0, recurrent=EVENTS | {"precision": PRECISION}, terminal=_NO_DEATH
)


def prior(piece: int, value: Formula) -> Formula:
    return gamma_law(value, c * gamma[piece], c)


def increment(piece: int, order: int) -> Formula:
    """A moment of one piece's increment."""
    return gamma_moment(prior(piece, INCREMENTS[0]), INCREMENTS[0], order)


def covariance(first: Collection[int], second: Collection[int]) -> Formula:
    """Of the increments over two sets of pieces. Distinct pieces are independent."""
    mean = [increment(piece, 1) for piece in range(len(gamma))]
    both = sum(increment(i, 2) if i == j else mean[i] * mean[j] for i in first for j in second)
    return both - sum(mean[i] for i in first) * sp.Add(*(mean[j] for j in second))


def simulated(n: int, seed: int, ends: Sequence[float] = draws.VISITS) -> Floats:
    """Increments as (piece, path). A cost with no frailty and no death is a gamma process."""
    table = sim.simulate(_PROCESS.replace(design={"visits": ends}), n, seed)
    return np.reshape(np.asarray(table.amount), (n, len(ends))).T


def studies(n: int, seed: int) -> dict[str, Floats | float]:
    """n copies of the study, each with its own baseline from the prior, and counts from that."""
    rng, effect = stream(seed, "counts"), EVENTS["effects"]["x"]
    drawn: dict[str, Floats | float] = {c.name: PRECISION, beta_1.name: effect}
    means = np.diff(draws.cumulative(EVENTS, [0, *draws.VISITS]))
    increments = simulated(n, seed)
    for j, value in enumerate(increments):
        drawn |= {INCREMENTS[j].name: value, gamma[j].name: means[j]}
    for s in STUDY:
        w, x = rng.gamma(2, 0.5, n), rng.random(n)
        counts = rng.poisson(w * np.exp(effect * x) * increments).astype(float)
        drawn |= {s.w.name: w, s.x.name: x} | {N.name: k for N, k in zip(s.N, counts, strict=True)}
    return drawn


def baseline_is_gamma(text: str, law: Sides, study: Sequence[Subject] = STUDY) -> Check:
    """The second increment's full conditional: read off the joint density, and simulated."""
    value = INCREMENTS[1]
    check = is_gamma(
        text,
        law,
        partial(gamma_slope, value, lambda: joint([panel_counts], study) + prior(1, value)),
        partial(gamma_draws, value, studies, STUDY[1].N[1] > 0),
    )
    return with_legend(_LEGEND, check)
