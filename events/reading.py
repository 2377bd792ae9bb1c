"""Reading users' data into the event table."""

import os
import re
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.errors import InputError, shown
from ..model.files import FilePath
from ..model.symbols import Floats
from . import causes, cells, files, histories, matrix
from .formulas import Terms
from .histories import Rows
from .levels import in_stated_order
from .problems import Problems, listed
from .roles import ROLES, Columns, assign, check_columns
from .status import Codes, Status
from .table import DEATH, EVENT, EventTable

_SUBJECT = re.compile(r"(pat|pt|u?subj)[ ._]?id|(patient|subject)[ ._]?(id)?", re.IGNORECASE)
_TOTAL = re.compile(r"\s*(grand )?(total|sum)", re.IGNORECASE)
_TOO_MANY_FOR_CHANCE = 10
_ENDS = [re.compile(x, re.IGNORECASE) for x in ("start|begin|entry", "stop|end|exit")]


def read(
    source: FilePath | pd.DataFrame | EventTable,
    columns: Columns | None = None,
    *,
    codes: Codes | None = None,
    drop_missing: Terms | bool = False,
    trim_overlaps: bool = False,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
) -> EventTable:
    """The checked table of a DataFrame, or of a CSV, TSV, Parquet or xlsx file.

    `columns` maps roles to columns, as in {"start": "t.start"}. `codes` gives the meaning of the
    status column, as in {"censored": 0, "event": 1, "death": [2, 3]}. `drop_missing` is a formula
    (or True for every covariate): subjects who lack a value that it uses are left out and listed.
    With `trim_overlaps`, a row that starts before the previous one stops starts there instead.
    """
    columns = check_columns(columns)
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal = {shown(decimal)}: must be '.' or ','")
    if isinstance(source, EventTable) and not columns and codes is None:
        table = source
    elif isinstance(source, pd.DataFrame):
        table = _Reader(source, columns, decimal).table(codes, trim_overlaps)
    elif isinstance(source, str | os.PathLike):
        try:
            reader = _Reader(files.load(Path(source), columns, sheet, decimal), columns, decimal)
            table = reader.table(codes, trim_overlaps)
        except InputError as error:
            error.args = (f"{source}: {error}",)
            raise
    else:
        raise InputError(f"data must be a path or a DataFrame, not {shown(source)}")
    if drop_missing is False:
        return table
    return matrix.drop_missing(table, None if drop_missing is True else drop_missing)


def _blank(column: pd.Series) -> NDArray[np.bool_]:
    if column.dtype.kind in "biuf":
        return column.isna().to_numpy()
    return cells.pc.equal(cells.text(column), "").fill_null(True).to_numpy(zero_copy_only=False)


def _tidied(frame: pd.DataFrame) -> pd.DataFrame:
    """With trimmed headers, and without empty rows and unnamed columns."""
    in_index = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(in_index) if in_index else frame
    headers = pd.Index([str(name).strip() for name in frame.columns])
    frame = frame.set_axis(headers, axis=1).loc[:, headers != ""]
    if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(f"more than one column is called {listed(twice)}")
    empty = np.flatnonzero(frame.select_dtypes("number").isna().to_numpy().all(axis=1))
    for _, column in frame.items():
        if len(empty):
            empty = empty[_blank(column if len(empty) == len(frame) else column.iloc[empty])]
    if len(empty) == len(frame):
        raise InputError("there are no rows of data")
    return frame.iloc[np.delete(np.arange(len(frame)), empty)] if len(empty) else frame


def _covariate_name(header: str) -> str:
    """An apostrophe keeps a header from taking a role, or from being run by a spreadsheet."""
    bare = header.removeprefix("'")
    return bare if bare.lower() in ROLES or bare.startswith(tuple("=+-@")) else header


class _Reader:
    def __init__(self, frame: pd.DataFrame, columns: Columns, decimal: str | None) -> None:
        decimal = decimal or frame.attrs.get("decimal")
        frame = _tidied(frame)
        roles = assign(list(frame.columns), columns)
        self.decimal, self.size = decimal, len(frame)
        self.role: dict[str, Any] = {role: frame[name] for role, name in roles.items()}
        others = {str(x): y for x, y in frame.items() if x not in roles.values()}
        covariates = in_stated_order({x: cells.covariate(y, decimal) for x, y in others.items()})
        self.covariates = {_covariate_name(name): values for name, values in covariates.items()}
        self.last_row = frame.iloc[-1:]
        self.subject, self.ids = np.arange(self.size), np.arange(1, self.size + 1)
        if "id" in roles:
            self.subject, self.ids = cells.subjects(self.role["id"])
        self.may_lack_ids = not {"id", "cluster"} & {*roles, *columns}
        self.time_is_guessed = "time" in roles and "time" not in columns
        self.problems = Problems(frame.index, self._ids_at)
        self.unplaced = self.subject < 0
        self.problems.add("the id is empty", self.unplaced)

    def _ids_at(self, positions: NDArray[np.int64]) -> NDArray[np.object_]:
        return np.append(cells.as_text(self.ids), "")[self.subject[positions]]

    def table(self, codes: Codes | None, trim_overlaps: bool) -> EventTable:
        role, problems = self.role, self.problems
        if codes is not None and "status" not in role:
            raise InputError("codes describe a status column, and there is none")
        status = Status(role["status"], codes, problems) if "status" in role else None
        rows = self._intervals() if "upper" in role else self._rows(status)
        self._check_not_totals(rows)
        if self.time_is_guessed and len(self.ids) < self.size:
            self._check_not_lengths(rows.stop)
        labels = None
        if "cause" in role:
            rows.cause, labels = causes.decode(role["cause"])
            if not role.keys() & {"status", "death", "upper"}:
                rows.death = rows.cause >= 0
        if "start" in role:
            rows.start = self._time("start")
            backwards = (rows.stop < rows.start) & ~self.unplaced
            problems.add("stop is before start", backwards)
            self.unplaced |= backwards
            if "upper" in role:
                rows.death_after = np.where(rows.death_after == 0, rows.start, rows.death_after)
        kind = "count" if "count" in role else "cost" if "cost" in role else None
        if kind:
            rows.amount = self._amount(kind, rows)
        clusters = None
        if "cluster" in role:
            rows.cluster, clusters = cells.subjects(role["cluster"])
            problems.add("the cluster is empty", rows.cluster < 0)
        if not self.unplaced.all():
            rows = histories.in_order(rows[~self.unplaced], self.covariates)
            if trim_overlaps:
                rows.start = histories.trimmed_starts(rows)
            histories.check(rows, problems, counts=kind == "count")
            if "cause" in role:
                causes.check(rows, problems)
            if status:
                status.advise(rows, problems)
            if "time" in role and not kind and not problems.found:
                self._check_event_list(rows)
        problems.raise_any()
        if self.may_lack_ids and rows.event.any() and rows.death.any():
            self._check_rows_are_subjects()
        return histories.assemble(rows, self.covariates, self.ids, clusters, kind, labels)

    def _rows(self, status: Status | None) -> Rows:
        stop = self._time("time" if "time" in self.role else "stop")
        if status:
            event, death = status.values == EVENT, status.values == DEATH
        else:
            event, death = self._indicator("event"), self._indicator("death")
        rows = Rows(self.subject, stop, event, death, np.arange(self.size))
        if "death_after" in self.role:
            rows.death_after = self._numbers("death_after")[0]
        return rows

    def _intervals(self) -> Rows:
        """Death in (lower, upper]; with no upper end, the subject was alive at `lower`."""
        (lower, no_lower), (upper, no_upper) = self._numbers("lower"), self._numbers("upper")
        death, lower = upper < np.inf, np.where(no_lower, 0.0, lower)
        faults = {
            "lower and upper are both empty": no_lower & no_upper,
            "lower is negative or infinite": (lower < 0) | np.isinf(lower),
            "upper is below lower": upper < lower,
        }
        for problem, where in faults.items():
            self.problems.add(problem, where)
            self.unplaced |= where
        stop, never = np.where(death, upper, lower), np.zeros(self.size, bool)
        return Rows(self.subject, stop, never, death, np.arange(self.size), death_after=lower)

    def _numbers(self, role: str, words: Any = None) -> tuple[Floats, NDArray[np.bool_]]:
        """A role's numbers, and which of its cells are empty."""
        column = self.role[role]
        if column.dtype.kind in "mM":
            raise InputError(f"{column.name} holds dates or durations: give numbers, such as days")
        values, other = cells.numbers(column, self.decimal, words or {})
        if other.any():
            example = shown(column.iloc[other.argmax()])
            self.problems.add(f"{column.name} is not a number (such as {example})", other)
        return values, np.isnan(values) & ~other

    def _time(self, role: str) -> Floats:
        (time, empty), name = self._numbers(role), self.role[role].name
        self.problems.add(f"{name} is empty", empty)
        self.problems.add(f"{name} is negative", time < 0)
        self.problems.add(f"{name} is infinite", time == np.inf)
        self.unplaced |= ~((time >= 0) & (time < np.inf))
        return time

    def _indicator(self, role: str) -> NDArray[np.bool_]:
        if role not in self.role:
            return np.zeros(self.size, bool)
        (values, empty), name = self._numbers(role, cells.INDICATORS), self.role[role].name
        self.problems.add(f"{name} is empty", empty)
        if self.problems.add(f"{name} is neither 0 nor 1", (np.abs(values) > 0) & (values != 1)):
            self.problems.hints.append(
                f"For other codes, give {name} the role status and state its `codes`; "
                "for numbers of events, give it the role count."
            )
        return values == 1

    def _amount(self, kind: str, rows: Rows) -> Floats:
        amount, name = self._numbers(kind)[0], self.role[kind].name
        self.problems.add(f"{name} is negative or infinite", (amount < 0) | np.isinf(amount))
        if kind == "count":
            self.problems.add(f"{name} is not a whole number", amount > np.floor(amount))
            if rows.event.any():
                raise InputError(
                    f"events are given both one by one and as panel counts in {name!r}; "
                    "if that column is a covariate, pass columns={'count': None}"
                )
        return amount

    def _check_not_totals(self, rows: Rows) -> None:
        """A spreadsheet's last row of sums could pass for one more subject."""
        others, last = rows.stop[:-1], rows.stop[-1]
        if np.isclose(last, others.sum(), rtol=1e-9, atol=0) and last > others.max(initial=0):
            labelled = any(_TOTAL.match(str(cell)) for cell in self.last_row.iloc[0])
            if labelled or np.count_nonzero(others) >= _TOO_MANY_FOR_CHANCE:
                row = self.last_row.index[0]
                raise InputError(f"row {row} holds the totals of the rows above it: delete it")

    def _check_not_lengths(self, time: Floats) -> None:
        """R's packages often keep each row's length as `time`, beside its two ends."""
        numeric = {name: x for name, x in self.covariates.items() if x.dtype.kind in "iuf"}
        for start, stop in product(*(filter(end.search, numeric) for end in _ENDS)):
            first, last = (np.asarray(numeric[name], float) for name in (start, stop))
            if first.any() and np.allclose(last - first, time, rtol=1e-3):
                raise InputError(
                    f"time is the length of each row, {stop} less {start}, not the time since "
                    f"follow-up began. Use --columns start={start},stop={stop}, or in Python "
                    f"columns={ {'start': start, 'stop': stop} }"
                )

    def _check_rows_are_subjects(self) -> None:
        """Without ids no history can contradict the codes, so an overlooked id would go unseen."""
        for name, values in self.covariates.items():
            if _SUBJECT.fullmatch(name) and pd.Series(values).duplicated().any():
                raise InputError(
                    f"there is no id column, so each row would be a subject, yet {name!r} repeats. "
                    "Give it the role id with `columns`; or, if rows are subjects, the role cluster"
                )

    def _check_event_list(self, rows: Rows) -> None:
        """Refuse rows that look like separate spells, which sorting would pass off as a history."""
        last = rows.last
        early = ~last & ~rows.event & ~rows.death
        if (last & rows.event & ~rows.death).any() and early.any():
            self.problems.add("censored, yet followed by another row", rows.source[early])
            self.problems.hints.append(
                "Other subjects have no row that ends follow-up. If each row is a spell timed from "
                "its own zero, give the id column the role cluster; if not, give start and stop."
            )
