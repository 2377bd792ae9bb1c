"""Who is at risk at each event time, laid out once for every evaluation of the likelihood."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.symbols import Floats
from ..spells import Ints


class RiskSets(NamedTuple):
    """Row i is at risk at the event times numbered first[i] to last[i], and fails only at last[i].

    Times are numbered through the strata in turn. Rows are sorted by `last`.
    """

    first: Ints
    last: Ints
    events: Ints
    """The number of events with which each row ends."""
    row_edges: Ints
    """The rows whose last time is k are row_edges[k] to row_edges[k + 1]."""
    event_rows: Ints
    """The row of each event."""
    event_edges: Ints
    late_rows: Ints
    """The rows that enter after the first time of their stratum, sorted by `first`."""
    late_edges: Ints
    opens: NDArray[np.bool_]
    """Whether each time is the first of its stratum."""


def _edges(time_of: Ints, times: int) -> Ints:
    edges = np.zeros(times + 1, np.int64)
    np.bincount(time_of, minlength=times).cumsum(out=edges[1:])
    return edges


def _sorted(values: NDArray[Any], strata: Ints | None) -> Ints:
    order = values.argsort()
    if strata is None:
        return order
    narrow = strata.astype(np.min_scalar_type(strata.max()))  # small types get a radix sort
    return order[narrow[order].argsort(kind="stable")]


def arrange(
    start: Floats | None, stop: Floats, count: Ints, strata: Ints | None
) -> tuple[RiskSets, Ints]:
    """The risk sets, and where each of their rows came from. Rows in no risk set are left out."""
    order = _sorted(stop, strata)
    stop, count = stop[order], count[order]
    stratum = None if strata is None else strata[order]
    new = np.ones(len(stop), bool)
    np.not_equal(stop[1:], stop[:-1], out=new[1:])
    if stratum is not None:
        new[1:] |= stratum[1:] != stratum[:-1]
    run = new.cumsum() - 1
    is_time = np.zeros(run[-1] + 1, bool)
    is_time[run[count > 0]] = True
    last, heads = (is_time.cumsum() - 1)[run], new.nonzero()[0][is_time]
    opening, opens = np.zeros(len(stop), np.int64), np.zeros(len(heads), bool)
    if stratum is not None:
        opening = _edges(stratum[heads], stratum[-1] + 1)[stratum]
    first = opening
    if start is not None:
        first = _first_times(start[order], stop[heads], stratum, heads)
    if not (used := first <= last).all():
        order, count, opening = order[used], count[used], opening[used]
        first, last = first[used], last[used]
    opens[opening] = True
    failing, late = count.nonzero()[0], (first > opening).nonzero()[0]
    event_rows = failing.repeat(count[failing])
    sets = RiskSets(
        first,
        last,
        count,
        _edges(last, len(heads)),
        event_rows,
        _edges(last[event_rows], len(heads)),
        late[first[late].argsort()],
        _edges(first[late], len(heads)),
        opens,
    )
    return sets, order


def _first_times(start: Floats, times: Floats, stratum: Ints | None, heads: Ints) -> Ints:
    """The number of the first event time of each row's stratum that is after its start."""
    order = _sorted(start, stratum)  # searching in order keeps to the cache
    first = np.empty(len(start), np.int64)
    if stratum is None:
        first[order] = times.searchsorted(start[order], "right")
    else:
        # Complex numbers sort by real part and then by imaginary part.
        keys = (stratum + 1j * start)[order]
        first[order] = (stratum[heads] + 1j * times).searchsorted(keys, "right")
    return first
