"""One pass over simulated paths, which leaves the sums that every estimate is made from."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...events.table import DEATH, EVENT, EventTable
from ...model.compiled import compiled
from ...model.symbols import Floats
from .paths import BATCHES, FOREVER, Paths, simulate

AT_RISK, EXPOSURE, EVENTS, DEATHS = range(4)
ANY_COUNT, TIMES_COUNT, TIMES_SQUARE = -3, -2, -1
"""After a column for each count come sums over all counts, weighted by 1, m and (at risk) m**2."""
_GUIDE = 4096


@dataclass(frozen=True)
class Tally:
    """The first axis is the jackknife's: all subjects, then all but each batch in turn."""

    times: Floats
    sums: Floats
    """By time, count and kind: those at risk then, and the totals up to then."""
    lifetimes: Floats
    """For the final count and the exit time: the sums of powers 1, 2 and 3, if all die."""
    subjects: Floats
    count_powers: Floats
    """Over all subjects, the sums of powers 0 to 6 of the last count, which show a heavy tail."""

    def whole(self) -> "Tally":
        return Tally(
            self.times, self.sums[:1], self.lifetimes[:1], self.subjects[:1], self.count_powers
        )


def tally(paths: Paths, times: tuple[float, ...], counts: int, look: int) -> Tally:
    """The sums at a look, for counts below `counts`. A user's simulator may have state."""
    return (_remembered if paths.simulator is simulate else _tally)(paths, times, counts, look)


def _tally(paths: Paths, times: tuple[float, ...], counts: int, look: int) -> Tally:
    edges = np.array([*times, np.inf])
    guide = np.searchsorted(edges, np.arange(_GUIDE + 1) * (times[-1] / _GUIDE * (1 - 1e-12)))
    sums = np.zeros((BATCHES, len(edges), counts + 3, 4))
    lifetimes = np.zeros((BATCHES, 2, 3))
    subjects, powers = np.zeros(BATCHES), np.zeros(7)
    for table in paths.added_at(look):
        _add_rows(table.offsets, _starts(table), table.stop, table.status, edges, guide, sums)
        if paths.model.design.horizon in (None, FOREVER):
            ends = np.where(table.died, [table.counts, table.exit], np.nan).reshape(2, BATCHES, -1)
            lifetimes += np.stack([(ends**power).sum(axis=2) for power in (1, 2, 3)]).T
        subjects += table.n_subjects // BATCHES
        with_rows = np.bincount(np.diff(table.offsets))[1:]
        powers += with_rows @ np.vander(np.arange(len(with_rows), dtype=float), 7, increasing=True)
    sums[:, :, ANY_COUNT] += sums[:, :, :ANY_COUNT].sum(axis=2)
    np.cumsum(sums, axis=1, out=sums)
    sums[:, :-1, :, EXPOSURE] += sums[:, :-1, :, AT_RISK] * edges[:-1, None]
    sums, lifetimes, subjects = map(leave_one_out, (sums, lifetimes, subjects))
    if look == 0:
        return Tally(edges, sums, lifetimes, subjects, powers)
    last = tally(paths, times, counts, look - 1)
    totals = sums + last.sums, lifetimes + last.lifetimes, subjects + last.subjects
    return Tally(edges, *totals, powers + last.count_powers)


_remembered = lru_cache(maxsize=36)(_tally)


def leave_one_out(batches: Floats) -> Floats:
    total = batches.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - batches])


def jackknife(values: Floats) -> tuple[Floats, Floats]:
    """The estimate without its bias of order 1/n, and its standard error."""
    whole, parts = values[0], values[1:]
    spread = np.sqrt((BATCHES - 1) * parts.var(axis=0))
    return whole + (BATCHES - 1) * (whole - parts).mean(axis=0), spread


def _starts(table: EventTable) -> Floats:
    return np.empty(0) if table.given_start is None else table.given_start


@compiled()
def _add_rows(
    offsets: NDArray[np.int64],
    starts: Floats,
    stops: Floats,
    status: NDArray[np.int8],
    edges: Floats,
    guide: NDArray[np.intp],
    sums: Floats,
) -> None:
    """Enter each row where it starts and where it stops. Running totals then give the tally."""
    subjects, rest = len(offsets) - 1, sums.shape[2] + ANY_COUNT
    scale = _GUIDE / edges[-2]
    for subject in range(subjects):
        batch = sums[subject * len(sums) // subjects]
        count, start, first = 0, 0.0, 0
        for row in range(offsets[subject], offsets[subject + 1]):
            if len(starts):
                start, first = starts[row], 0
                while edges[first] < start:
                    first += 1
            stop = stops[row]
            last = guide[int(min(stop * scale, _GUIDE))]
            while edges[last] < stop:
                last += 1
            event, death = status[row] == EVENT, status[row] == DEATH
            for column, weight in ((min(count, rest), 1.0), (rest + 1, float(count))):
                batch[first, column, AT_RISK] += weight
                batch[first, column, EXPOSURE] -= weight * start
                batch[last, column, AT_RISK] -= weight
                batch[last, column, EXPOSURE] += weight * min(stop, edges[-2] * 2)
                batch[last, column, EVENTS] += weight * event
                batch[last, column, DEATHS] += weight * death
            batch[first, rest + 2, AT_RISK] += float(count) ** 2
            batch[last, rest + 2, AT_RISK] -= float(count) ** 2
            count, start, first = count + event, stop, last
