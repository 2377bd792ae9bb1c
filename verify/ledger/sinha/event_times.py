"""The law of past event times given their number, for Theorem 2.4 and its proof."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import sympy as sp

from ....model import Model
from ....model.symbols import Floats, Formula
from ...claims import Check, Mean
from .draws import scaled_times
from .joint import ANYONE, Subject, event_times, exact_death, subject, total_count

FATES = {"alive at t": 0, "dying at t": 1}


def history(m: int, delta: int) -> Subject:
    events = subject("", m, delta).events
    return replace(ANYONE, m=m, delta=delta, events=events, jumps=sp.prod(e[0] for e in events))


def with_times(s: Subject) -> Formula:
    """The density of the ordered times and of the fate at t, given w."""
    return sp.exp(sp.expand(event_times(s) + exact_death(s)))


def given_count(s: Subject) -> Formula:
    """The density of the ordered times, given w, their number and the fate at t."""
    return sp.expand(with_times(s) / sp.exp(sp.expand(total_count(s) + exact_death(s))))


def simulated_times(
    model: Model, m: int, means: Mapping[str, tuple[Callable[[Floats], Floats], float]], text: str
) -> Check:
    """Functions of u_j = mu0(t_j) / mu0(t) against their claimed means, under each fate."""

    def values(n: int, seed: int) -> list[Floats]:
        u, died = scaled_times(model, m, n, seed)
        return [
            np.where(died == k, f(u), np.nan) for k in FATES.values() for f, _ in means.values()
        ]

    cells = [f"{name}, {fate}" for fate in FATES for name in means]
    claimed = [mean for _, mean in means.values()] * len(FATES)
    return Mean(
        f"{text}; u = mu0(t_j) / mu0(t) for {m} events", values, claimed, cells, effort=0.75
    )
