"""The one event table. Readers and simulators build it; compiled loops trust it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..model.display import Content, Displayed
from ..model.errors import InputError
from ..model.symbols import Floats
from .problems import listed

CENSORED, EVENT, DEATH = 0, 1, 2
_ROWS_SHOWN = 6


class Excluded(NamedTuple):
    """Something in the data that fits do not see, such as an "event at entry"."""

    id: str
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class EventTable(Displayed):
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
    cause: pd.Categorical | None = None
    """For competing risks, each subject's cause of death, as text; missing for the living."""
    excluded: tuple[Excluded, ...] = ()
    """The subjects and events that were left out, and why."""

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

    @property
    def covariate_names(self) -> list[str]:
        return [*self.fixed.columns, *([] if self.varying is None else self.varying.columns)]

    def take(self, positions: ArrayLike) -> "EventTable":
        """The subjects at these positions (or under this mask), in the order given.

        If any is taken twice, as in a bootstrap, the subjects are numbered afresh from 1.
        """
        try:
            chosen = np.arange(self.n_subjects)[np.atleast_1d(np.asarray(positions))]
        except IndexError as error:
            raise InputError(f"cannot take these of {self.n_subjects} subjects: {error}") from None
        if chosen.ndim != 1 or not chosen.size:
            raise InputError("take needs a flat list of at least one subject")
        lengths = np.diff(self.offsets)[chosen]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.repeat(self.offsets[chosen] - offsets[:-1], lengths) + np.arange(offsets[-1])
        by_row = ("stop", "status", "given_start", "amount")
        by_subject = ("cluster", "death_after", "cause")
        arrays = {
            name: values[index]
            for names, index in [(by_row, rows), (by_subject, chosen)]
            for name in names
            if (values := getattr(self, name)) is not None
        }
        varying = self.varying
        return EventTable(
            offsets=offsets,
            fixed=self.fixed.take(chosen).reset_index(drop=True),
            varying=None if varying is None else varying.take(rows).reset_index(drop=True),
            given_ids=self.ids[chosen] if np.bincount(chosen).max() == 1 else None,
            amount_kind=self.amount_kind,
            excluded=self.excluded,
            **arrays,
        )

    def equals(self, other: "EventTable") -> bool:
        """Whether both hold exactly the same subjects, rows and covariates."""
        return self.to_frame().equals(other.to_frame())

    def to_frame(self) -> pd.DataFrame:
        """Columns id, time, status (0 censored, 1 event, 2 death), then the covariates.

        With delayed entry, gaps or a covariate called time, `start` and `stop` replace `time`.
        A covariate whose name is otherwise taken gets a leading apostrophe.
        """
        return self.labelled_frame(self.ids).copy()

    def labelled_frame(self, ids: NDArray[Any], taken: Collection[str] = ()) -> pd.DataFrame:
        """`to_frame` with these ids, and with more names that a covariate cannot have."""
        columns: dict[str, object] = {"id": pd.Series(ids).array.take(self.subject)}
        if self.given_start is None and "time" not in self.covariate_names:
            columns["time"] = self.stop
        else:
            columns |= {"start": self.start, "stop": self.stop}
        columns["status"] = self.status.astype(np.int64)
        if self.amount_kind:
            columns[self.amount_kind] = self.amount
        if self.death_after is not None:
            lower = self.death_after[self.subject]
            columns["death_after"] = np.where(self.status == DEATH, lower, np.nan)
        if self.cause is not None:
            dying = np.where(self.status == DEATH, self.subject, -1)
            columns["cause"] = self.cause.take(dying, allow_fill=True)
        if self.cluster is not None:
            columns["cluster"] = self.cluster[self.subject]
        for name, values in self.row_covariates().items():
            clashes = name in columns or str(name).lower() in taken
            columns[f"'{name}" if clashes else str(name)] = values
        return pd.DataFrame(columns, copy=False)

    def _content(self) -> Content:
        names = ", ".join(map(str, self.covariate_names)) or "none"
        heading = (
            f"EventTable({self.n_subjects:,} subjects, {self.counts.sum():,} events, "
            f"{self.died.sum():,} deaths; covariates: {names})"
        )
        first = self.take(np.arange(min(self.n_subjects, _ROWS_SHOWN))).to_frame()
        more = f"The first {_ROWS_SHOWN} of {self.n_rows:,} rows; to_frame() gives all."
        return [heading, first.head(_ROWS_SHOWN), more * (self.n_rows > _ROWS_SHOWN), *self.notes]

    @property
    def notes(self) -> list[str]:
        """A line for each reason in `excluded`, for results to repeat."""
        ids: dict[str, list[str]] = {}
        for entry in self.excluded:
            ids.setdefault(entry.reason, []).append(entry.id)
        return [f"left out, {reason}: id {listed(some)}" for reason, some in ids.items()]
