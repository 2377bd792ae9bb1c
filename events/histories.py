"""From rows in any order to checked, canonical histories."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.errors import InputError
from ..model.symbols import Floats
from .cells import as_text
from .problems import Problems
from .table import DEATH, EventTable, Excluded

Mask = NDArray[np.bool_]
Covariates = dict[str, Any]
"""By name, floats or a pandas Categorical."""


@dataclass
class Rows:
    """Parallel arrays. A row may end in an event and a death at once."""

    subject: NDArray[np.int64]
    stop: Floats
    event: Mask
    death: Mask
    source: NDArray[np.int64]
    """The row's position in the source, which indexes the covariates."""
    start: Any = None
    amount: Any = None
    death_after: Any = None
    cluster: Any = None
    cause: Any = None

    def __getitem__(self, index: NDArray[Any]) -> "Rows":
        if index.dtype == bool and index.all():
            return self
        return Rows(**{k: v[index] for k, v in vars(self).items() if v is not None})

    @property
    def first(self) -> Mask:
        return np.append(True, self.subject[1:] != self.subject[:-1])

    @property
    def last(self) -> Mask:
        return np.append(self.subject[1:] != self.subject[:-1], True)

    @property
    def joined(self) -> Mask:
        """Whether a row starts where its subject's previous one stopped."""
        return ~self.first & (self.start == np.roll(self.stop, 1))


def in_order(rows: Rows, covariates: Covariates) -> Rows:
    """Sorted by subject and time, each with its start. Ties are broken by content alone."""
    step = np.diff(rows.subject)
    if not ((step > 0) | ((step == 0) & (rows.stop[1:] >= rows.stop[:-1]))).all():
        by_time = np.argsort(rows.stop)
        count = len(by_time)
        rows = rows[by_time[np.sort(rows.subject[by_time] * count + np.arange(count)) % count]]
    first = rows.first
    repeat = ~first & (rows.stop == np.roll(rows.stop, 1))
    if repeat.any():
        at = np.flatnonzero(repeat | np.roll(repeat, -1))
        tied = rows[at]
        keys = [tied.subject, tied.stop, tied.start, ~tied.event, tied.death]
        keys += [None if tied.amount is None else -tied.amount]
        keys += [_comparable(values)[tied.source] for values in covariates.values()]
        order = np.arange(len(first))
        order[at] = at[np.lexsort([key for key in keys[::-1] if key is not None])]
        rows = rows[order]
    if rows.start is None:
        rows.start = np.where(first, 0.0, np.roll(rows.stop, 1))
    return rows


def _comparable(values: Any) -> NDArray[Any]:
    return values.codes if isinstance(values, pd.Categorical) else values


def _changes(values: NDArray[Any]) -> Mask:
    """Whether each value differs from the one before; two missing values are alike."""
    before, after = values[:-1], values[1:]
    return np.append(False, (before != after) & ((before == before) | (after == after)))


def _earliest_start(rows: Rows) -> Floats:
    """The earliest start among each row and the later rows of its subject."""
    return pd.Series(rows.start[::-1]).groupby(rows.subject[::-1]).cummin().to_numpy()[::-1]


def trimmed_starts(rows: Rows) -> Floats:
    """Starts with which the rows cover the same time, but none of it twice."""
    return np.maximum(_earliest_start(rows), np.where(rows.first, 0.0, np.roll(rows.stop, 1)))


def after_death(rows: Rows, death: Mask) -> Mask:
    """The sorted rows that go on past a death of their subject, or repeat it."""
    if not (death & ~rows.last).any():
        return np.zeros(len(death), bool)
    died_at = np.full(rows.subject[-1] + 1, np.inf)
    np.minimum.at(died_at, rows.subject[death], rows.stop[death])
    repeated = np.zeros(len(death), bool)
    repeated[death] = np.append(False, np.diff(rows.subject[death]) == 0)
    return repeated | (rows.stop > died_at[rows.subject])


def check(rows: Rows, problems: Problems, counts: bool) -> None:
    """Note every sorted row that no history can have."""
    later = ~rows.first
    overlap = later & (rows.start < np.roll(rows.stop, 1))
    if overlap.any():
        # Rows are sorted by stop, so a row overlaps a later one if that starts before it stops.
        overlap |= ~rows.last & (np.roll(_earliest_start(rows), -1) < rows.stop)
        problems.add("overlapping rows", rows.source[overlap])
        problems.hints.append(
            "Correct the overlaps; or, if the stop times are right, pass trim_overlaps=True to "
            "keep every event and count the shared time once."
        )
    problems.add("a row after a death", rows.source[after_death(rows, rows.death)])
    if rows.cluster is not None:
        problems.add("a second cluster for one id", rows.source[later & _changes(rows.cluster)])
    if counts:
        again = later & (rows.start == rows.stop) & (rows.amount > 0)
        problems.add("a second count at one time", rows.source[again])
    if rows.death_after is not None:
        entry = rows.start[~later][np.cumsum(~later) - 1]
        wrong = (rows.death_after > rows.stop) | (rows.death_after < entry)
        problems.add("an interval for death outside follow-up", rows.source[wrong & rows.death])


def assemble(
    rows: Rows,
    covariates: Covariates,
    ids: NDArray[Any],
    clusters: NDArray[Any] | None,
    amount_kind: Literal["count", "cost"] | None,
    causes: pd.Index | None,
) -> EventTable:
    """The canonical table of sorted rows that passed `check`."""
    died = np.zeros(len(ids), bool)
    died[rows.subject[rows.death]] = True
    death_after = np.full(len(ids), np.nan)
    if rows.death_after is not None:
        inexact = rows.death & (rows.death_after < rows.stop)
        death_after[rows.subject[inexact]] = rows.death_after[inexact]
    cause = np.full(len(ids), -1)
    if causes is not None:
        cause[rows.subject[rows.death]] = rows.cause[rows.death]
    rows, excluded = _without_instants(rows, ids, died)
    rows = _with_exits(_merged(rows, covariates))
    first, last = rows.first, rows.last
    heads = np.flatnonzero(first)
    kept = rows.subject[heads]
    status = rows.event.astype(np.int8)
    status[last] = DEATH * died[kept]
    fixed, varying = {}, {}
    for name, values in covariates.items():
        changing = (_changes(_comparable(values)[rows.source]) & ~first).any()
        into, index = (varying, rows.source) if changing else (fixed, rows.source[heads])
        into[name] = values[index]
    numbered = ids.dtype != object and np.array_equal(ids[kept], np.arange(1, len(kept) + 1))
    unbroken = (rows.joined | (first & (rows.start == 0))).all()
    return EventTable(
        offsets=np.append(heads, len(first)),
        stop=np.array(rows.stop),
        status=status,
        fixed=pd.DataFrame(fixed, index=pd.RangeIndex(len(kept)), copy=False),
        varying=pd.DataFrame(varying, copy=False) if varying else None,
        given_start=None if unbroken else np.array(rows.start),
        given_ids=None if numbered else as_text(ids[kept]),
        cluster=None if clusters is None else as_text(clusters)[rows.cluster[heads]],
        amount=None if rows.amount is None else np.array(rows.amount),
        amount_kind=amount_kind,
        death_after=None if np.isnan(death_after[kept]).all() else death_after[kept],
        cause=None if causes is None else pd.Categorical.from_codes(cause[kept], causes),
        excluded=excluded,
    )


def _without_instants(
    rows: Rows, ids: NDArray[Any], died: Mask
) -> tuple[Rows, tuple[Excluded, ...]]:
    """Drop rows of no length that say nothing, and list what lies in no risk interval."""
    instant = rows.start == rows.stop
    if not instant.any():
        return rows, ()
    first, last, joined = rows.first, rows.last, rows.joined
    # A run of instants is at risk only if it hangs on a row that has length.
    anchor = np.maximum.accumulate(np.where(instant & joined, 0, np.arange(len(first))))
    stranded, at_entry = instant[anchor], instant[anchor] & first[anchor]
    happened = rows.event if rows.amount is None else rows.event | (rows.amount > 0)
    unseen = rows.subject[last & at_entry]
    reasons = {
        "event at entry": rows.subject[at_entry & happened],
        "event in a gap": rows.subject[stranded & ~at_entry & happened],
        "death at entry": unseen[died[unseen]],
        "no follow-up": unseen[~died[unseen]],
    }
    found = sorted((at, reason) for reason, subjects in reasons.items() for at in subjects.tolist())
    rows.event = rows.event & ~stranded
    rows.source = rows.source[anchor]  # covariates are those of the interval that holds the time
    if rows.amount is None:
        needed = ~instant | rows.event
    else:
        needed = ~stranded
        rows.amount = np.where(stranded & (rows.amount > 0), 0.0, rows.amount)
    # Beside a gap, an instant still says that the subject was alive and followed for death.
    resumes = np.flatnonzero(~at_entry & np.roll(at_entry, 1) & ~first & ~joined)
    needed[resumes - 1] = True
    needed |= last & stranded & ~at_entry
    if not needed.any():
        raise InputError("no subject has any follow-up: every row stops where it starts")
    return rows[needed], tuple(Excluded(str(ids[at]), reason) for at, reason in found)


def _merged(rows: Rows, covariates: Covariates) -> Rows:
    """Join rows that were split where nothing happened and nothing changed."""
    continues = rows.joined & ~np.roll(rows.event, 1)
    if rows.amount is not None or not continues.any():
        return rows
    for values in covariates.values():
        continues &= ~_changes(_comparable(values)[rows.source])
    start = rows.start[~continues]
    rows = rows[~np.roll(continues, -1)]
    rows.start = start
    return rows


def _with_exits(rows: Rows) -> Rows:
    """Where a history ends in an event, add the exit as a row of no length."""
    open_ended = rows.last & rows.event
    if not open_ended.any():
        return rows
    index = np.repeat(np.arange(len(open_ended)), 1 + open_ended)
    rows, added = rows[index], np.append(False, np.diff(index) == 0)
    rows.start[added], rows.event[added] = rows.stop[added], False
    if rows.amount is not None:
        rows.amount[added] = 0
    return rows
