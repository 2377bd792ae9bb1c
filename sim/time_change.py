"""Histories under baselines that are given as paths, such as draws of a gamma process."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..events.table import DEATH, EVENT, EventTable
from ..model import GMPP, Cost, InputError
from ..model.curves import Curve
from ..model.symbols import Floats
from .limits import MAX_ROWS, too_many_rows
from .rates import owners
from .rows import Rows, visit_rows
from .subjects import Subjects


class Path(NamedTuple):
    """A cumulative that is linear between these points. Two at one time make a jump."""

    times: Floats
    levels: Floats

    @classmethod
    def of_gamma_process(
        cls,
        mean: Curve,
        precision: float,
        grid: Sequence[float],
        exact: bool,
        rng: np.random.Generator,
    ) -> Self:
        """A draw up to the grid's end: linear within its pieces or, if `exact`, made of jumps."""
        times = np.array([0, *grid], float)
        shapes = precision * np.diff(mean.cumulative(times[1:]), prepend=0)
        if not exact:
            return cls(times, np.cumsum([0, *rng.gamma(shapes, 1 / precision)]))
        # The jumps' shares are a Dirichlet process's. This many leave under exp(-40) unplaced.
        shape = shapes.sum()
        left = np.exp(-np.cumsum([0, *rng.exponential(1 / shape, int(50 * shape) + 50)]))
        places = mean.inverse(rng.random(len(left) - 1) * shape / precision)
        order = np.argsort(places)
        levels = rng.gamma(shape, 1 / precision) * np.cumsum([0, *-np.diff(left)[order]])
        return cls(np.array([0, *np.repeat(places[order], 2), times[-1]]), np.repeat(levels, 2))

    def cumulative(self, times: Floats) -> Floats:
        return np.interp(times, self.times, self.levels)

    def inverse(self, levels: Floats) -> Floats:
        return np.interp(levels, self.levels, self.times, right=np.inf)


def simulate_on(
    model: GMPP | Cost, n: int, events: Path | None, death: Path | None, rng: np.random.Generator
) -> tuple[EventTable, Floats]:
    """Histories and frailties, with these paths as the baselines. Jumps give tied times."""
    subjects = Subjects.draw(model, rng, n)
    ends = [path.times[-1] for path in (events, death) if path]
    if subjects.switches or model.recurrent.clock == "gap":
        raise InputError("a path needs fixed covariates and the calendar clock")
    if not subjects.censoring.max() <= min(ends, default=np.finfo(float).max):
        raise InputError("follow-up must end, by design.horizon, before the paths do")
    mu, hazard = (
        events or model.recurrent.baseline.curve(),
        death or model.terminal.baseline.curve(),
    )
    rates = subjects.frailty * subjects.score(model.recurrent.effects)
    with np.errstate(divide="ignore", over="ignore"):
        risks = subjects.frailty**model.alpha * subjects.score(model.terminal.effects)
        lifetimes = hazard.inverse(rng.standard_exponential(n) / risks)
    exits = np.minimum(lifetimes, subjects.censoring)
    reached = mu.cumulative(exits) * (not isinstance(model, Cost))
    if not rates @ reached < MAX_ROWS:
        raise too_many_rows()
    lengths = rng.poisson(rates * reached) + 1
    who, last = owners(lengths), np.cumsum(lengths) - 1
    stop = np.minimum(mu.inverse((1 - rng.random(len(who))) * reached[who]), exits[who])
    status = np.full(len(who), EVENT, np.int8)
    stop[last], status[last] = exits, DEATH * (lifetimes < subjects.censoring)
    rows = Rows(lengths, stop[np.lexsort([stop, who])], status)
    if model.design.visits:
        rows = visit_rows(rows, model.design.visits)
    offsets, amount = np.cumsum([0, *rows.lengths]), rows.amount
    if isinstance(model, Cost):
        levels, precision = mu.cumulative(rows.stop), model.recurrent.precision
        gains = np.diff(levels, prepend=0)
        gains[offsets[:-1]] = levels[offsets[:-1]]
        costs = rng.gamma(precision * rates[owners(rows.lengths)] * gains, 1 / precision)
        amount = costs + (0 if amount is None else amount * 0)  # an unseen amount stays unseen
    table = EventTable(
        offsets,
        rows.stop,
        rows.status,
        pd.DataFrame(subjects.covariates, pd.RangeIndex(n)),
        amount=amount,
        amount_kind=None if amount is None else "cost" if isinstance(model, Cost) else "count",
        death_after=rows.death_after,
    )
    return table, subjects.frailty
