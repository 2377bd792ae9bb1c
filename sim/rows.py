"""From paths to the rows that an observer would write down."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..events.table import CENSORED, DEATH, EVENT
from ..model.symbols import Floats
from .kernels import Flags, Ints, lay_out
from .limits import endless
from .mechanisms import Spending
from .paths import Paths
from .rates import owners


@dataclass(frozen=True)
class Rows:
    """A block's part of an event table."""

    lengths: Ints
    stop: Floats
    status: NDArray[np.int8]
    amount: Floats | None = None
    death_after: Floats | None = None


def exact_rows(paths: Paths, died: Flags) -> Rows:
    """A row for each event and each change of a covariate, and one for the exit."""
    exits = paths.now
    if not exits.max() < np.inf:
        raise endless()
    lengths = np.ones(len(exits), dtype=np.int64)
    for batch in paths.batches:
        lengths[slice(None) if len(batch.who) == len(exits) else batch.who] += batch.counts
    ends = np.cumsum(lengths)
    stop, status = np.zeros(ends[-1]), np.full(ends[-1], EVENT, dtype=np.int8)
    cursor = ends - lengths
    for batch in paths.batches:
        if not batch.are_events:
            status[cursor[batch.who]] = CENSORED
        lay_out(batch.who, batch.counts, batch.times, exits, cursor, stop)
    stop[cursor], status[cursor] = exits, died.view(np.int8) * DEATH
    return Rows(lengths, stop, status)


def visit_rows(exact: Rows, visits: tuple[float, ...]) -> Rows:
    """A row for each visit. One who has died misses the visit, so that row has no count."""
    grid = np.array([0, *visits])
    last = np.cumsum(exact.lengths) - 1
    exits, died = exact.stop[last], exact.status[last] == DEATH
    # Somebody who drops out before the first visit keeps one row, of no length.
    lengths = np.searchsorted(visits, exits) + 1
    ends = np.cumsum(lengths)
    firsts = ends - lengths
    stop = grid[np.arange(ends[-1]) - np.repeat(firsts, lengths) + 1]
    stop[firsts[exits == 0]] = 0
    events = np.flatnonzero(exact.status == EVENT)
    rows = np.repeat(firsts, exact.lengths - 1) + np.searchsorted(visits, exact.stop[events])
    amount = np.bincount(rows, minlength=ends[-1]).astype(float)
    status = np.zeros(ends[-1], dtype=np.int8)
    status[ends[died] - 1], amount[ends[died] - 1] = DEATH, np.nan
    return Rows(lengths, stop, status, amount, np.where(died, grid[lengths - 1], np.nan))


def with_costs(rows: Rows, spending: Spending, rng: np.random.Generator) -> Rows:
    start = np.roll(rows.stop, 1)
    start[np.cumsum(rows.lengths) - rows.lengths] = 0
    costs = spending.costs(rng, owners(rows.lengths), start, rows.stop)
    if rows.amount is not None:
        costs[np.isnan(rows.amount)] = np.nan
    return replace(rows, amount=costs)
