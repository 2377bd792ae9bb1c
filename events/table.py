"""The one event table. Readers and simulators build it; compiled loops trust it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.symbols import Floats

CENSORED, EVENT, DEATH = 0, 1, 2


@dataclass(frozen=True, eq=False, repr=False)
class EventTable:
    """Subjects' histories, as rows (start, stop] that each end in an event, a death or nothing.

    A subject's rows are adjacent and in time order. The last one is the exit, with status 0 or 2,
    and no other row has status 2. A row may have no length: that is how tied events, and an event
    tied with the exit, are kept. Other rows of status 0 end at a gap, a visit or a change of a
    covariate.
    """

    offsets: NDArray[np.int64]
    """Subject i has rows offsets[i] to offsets[i + 1]."""
    stop: Floats
    status: NDArray[np.int8]
    fixed: pd.DataFrame
    """Covariates that do not change: a row for each subject."""
    varying: pd.DataFrame | None = None
    """Covariates that change: their values over each row's (start, stop]."""
    given_start: Floats | None = None
    """None if every subject enters at 0 and has no gap."""
    given_ids: NDArray[np.object_] | None = None
    """None if subjects are numbered from 1."""
    cluster: NDArray[np.object_] | None = None
    """Each subject's cluster."""
    amount: Floats | None = None
    """For panel or cost data, what accrued over each row; NaN where it was not seen."""
    amount_kind: Literal["count", "cost"] | None = None
    death_after: Floats | None = None
    """For each subject, death lies in (death_after, exit]. NaN if it is exact or was not seen."""

    @property
    def n_subjects(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_rows(self) -> int:
        return len(self.stop)

    @cached_property
    def ids(self) -> NDArray[np.object_]:
        """Each subject's id, as text."""
        if self.given_ids is not None:
            return self.given_ids
        return np.arange(1, self.n_subjects + 1).astype(str).astype(object)

    @cached_property
    def subject(self) -> NDArray[np.int64]:
        """For each row, the position of its subject."""
        return np.repeat(np.arange(self.n_subjects), np.diff(self.offsets))

    @cached_property
    def start(self) -> Floats:
        if self.given_start is not None:
            return self.given_start
        start = np.roll(self.stop, 1)
        start[self.offsets[:-1]] = 0
        return start

    @cached_property
    def earlier_events(self) -> NDArray[np.int64]:
        """For each row, the number of event rows before it: N(t-) over the row."""
        is_event = self.status == EVENT
        before = np.cumsum(is_event) - is_event
        return before - before[self.offsets[:-1]][self.subject]

    @property
    def entry(self) -> Floats:
        if self.given_start is None:
            return np.zeros(self.n_subjects)
        return self.given_start[self.offsets[:-1]]

    @property
    def exit(self) -> Floats:
        return self.stop[self.offsets[1:] - 1]

    @property
    def died(self) -> NDArray[np.bool_]:
        return self.status[self.offsets[1:] - 1] == DEATH

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """Each subject's number of events."""
        if self.amount is not None and self.amount_kind == "count":
            return np.add.reduceat(np.nan_to_num(self.amount), self.offsets[:-1]).astype(np.int64)
        return np.add.reduceat(self.status == EVENT, self.offsets[:-1], dtype=np.int64)

    def row_covariates(self) -> pd.DataFrame:
        """Every covariate, with a row for each row of the table."""
        fixed = self.fixed.take(self.subject).reset_index(drop=True)
        return fixed if self.varying is None else pd.concat([fixed, self.varying], axis=1)

    def to_frame(self) -> pd.DataFrame:
        """Columns id, time, status (0 censored, 1 event, 2 death), then the covariates.

        With delayed entry or gaps, `start` and `stop` stand in place of `time`.
        """
        columns: dict[str, object] = {"id": self.ids[self.subject]}
        if self.given_start is None:
            columns["time"] = self.stop
        else:
            columns |= {"start": self.given_start, "stop": self.stop}
        columns["status"] = self.status.astype(np.int64)
        if self.amount_kind:
            columns[self.amount_kind] = self.amount
        if self.death_after is not None:
            lower = self.death_after[self.subject]
            columns["death_after"] = np.where(self.status == DEATH, lower, np.nan)
        if self.cluster is not None:
            columns["cluster"] = self.cluster[self.subject]
        return pd.concat([pd.DataFrame(columns), self.row_covariates()], axis=1)

    def __repr__(self) -> str:
        varying = [] if self.varying is None else self.varying.columns
        names = ", ".join(map(str, [*self.fixed.columns, *varying])) or "none"
        return (
            f"EventTable({self.n_subjects:,} subjects, {self.counts.sum():,} events, "
            f"{self.died.sum():,} deaths; covariates: {names})"
        )
