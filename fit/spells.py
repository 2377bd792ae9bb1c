"""When each subject was at risk of death, of every event or of the first event."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..events import DEATH, EVENT, EventTable
from ..model.symbols import Floats

Ints: TypeAlias = NDArray[np.int64]


class Spells(NamedTuple):
    """Stretches of time at risk."""

    start: Floats | None
    stop: Floats
    events: Ints
    row: Ints
    """The row of the table that has each one's covariates."""
    subject: Ints


def by_subject(table: EventTable) -> Spells:
    start = None if table.given_start is None else table.entry
    subjects = np.arange(table.n_subjects)
    return Spells(start, table.exit, table.died.astype(np.int64), table.offsets[:-1], subjects)


def by_row(table: EventTable, outcome: str) -> Spells:
    """Rows of no length hand their events to the row that ends at that time."""
    happened = table.status == (DEATH if outcome == "death" else EVENT)
    is_spell = table.stop > table.start
    is_spell[table.offsets[:-1]] = True
    if outcome == "first_event":
        happened &= table.earlier_events == 0
        is_spell &= table.earlier_events == 0
    rows = is_spell.nonzero()[0]
    count, start = np.add.reduceat(happened, rows, dtype=np.int64), table.start[rows]
    count[start == table.stop[rows]] = 0  # at entry, in no risk set
    return Spells(
        start if start.any() else None, table.stop[rows], count, rows, table.subject[rows]
    )


def nothing_seen(table: EventTable, outcome: str) -> str:
    if outcome == "death":
        hint = "; for its events use outcome='event', or give their column the role death"
        return "the table has no deaths" + hint * bool(table.counts.any() and not table.died.any())
    hint = "; for its deaths use outcome='death'"
    return "the table has no events" + hint * bool(table.died.any())
