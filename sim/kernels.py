"""The compiled loops. They know no baseline and no kind of model.

Points of many subjects lie in one flat array, subject by subject, with `counts` beside it.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..model.compiled import compiled
from ..model.symbols import Floats

Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

EARLIEST = 2.2250738585072014e-308
"""A time that underflows is rounded up to this, so that everybody is at risk for a while."""


@compiled()
def arrivals(
    draws: Floats,
    low: Floats,
    high: Floats,
    weight: Floats,
    growth: Floats,
    most: Floats,
    counts: Ints,
    complete: Flags,
) -> int:
    """Turn exponential `draws`, in place, into the points in (low, high) of birth processes.

    After j points the rate is `weight + j * growth`. A subject is not `complete` if it got its
    `most` points or the draws ran out. Returns the number of points.
    """
    used = written = 0
    for i in range(len(low)):
        level, rate, first, ended = low[i], weight[i], written, False
        last = used + int(min(most[i], float(len(draws) - used)))
        while used < last:
            level += draws[used] / rate
            used += 1
            if not (level < high[i] and rate > 0):
                ended = True
                break
            draws[written] = level
            written += 1
            rate += growth[i]
        counts[i], complete[i] = written - first, ended
    return written


@compiled()
def accept(needed: Floats, weight: Floats, growth: Floats, counts: Ints, kept: Flags) -> None:
    """Keep each candidate whose subject's multiplier, which grows with each one, is as `needed`."""
    k = 0
    for i in range(len(counts)):
        multiplier = weight[i]
        for _ in range(counts[i]):
            kept[k] = multiplier > 0 and not needed[k] > multiplier
            multiplier += growth[i] * kept[k]
            k += 1


@compiled()
def earliest(times: Floats, owner: Ints, first: Floats) -> None:
    """Lower each subject's `first` to the earliest of its times."""
    for k in range(len(times)):
        first[owner[k]] = min(first[owner[k]], times[k])


@compiled()
def lay_out(
    who: Ints, counts: Ints, times: Floats, exits: Floats, cursor: Ints, stop: Floats
) -> None:
    """Copy points to their subjects' next rows, undoing any disorder that rounding has caused."""
    k = 0
    for i in range(len(who)):
        row, end = cursor[who[i]], exits[who[i]]
        # Before a subject's first row lies an exit row, which is 0 until the exits are written.
        previous = max(stop[row - 1], EARLIEST)
        for j in range(counts[i]):
            time = times[k + j]
            previous = min(max(previous, math.inf if math.isnan(time) else time), end)
            stop[row + j] = previous
        k += counts[i]
        cursor[who[i]] = row + counts[i]
