"""Who is at risk, group by group, and what happens to them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from ... import events
from ...events import EventTable
from ...model.errors import InputError, shown, suggestion
from ...model.symbols import Floats
from ..spells import Ints, Spells, by_row, by_subject, nothing_seen

By: TypeAlias = str | Sequence[str] | None
"""The covariates whose values make the groups."""
Outcome: TypeAlias = Literal["death", "first_event"]

EVERYONE = "all"
MAX_GROUPS = 1000


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} = {shown(value)}: {suggestion(value, choices)}")


def check_exact(table: EventTable, outcome: str) -> None:
    """Refuse a table that does not give this outcome's times."""
    if outcome != "death" and table.amount_kind:
        raise InputError(
            f"this needs the times of events, which a table of {table.amount_kind}s lacks"
        )
    if outcome == "death" and table.death_after is not None:
        raise InputError(
            "deaths are interval-censored: use fit.life_table with breaks at the visits, or fit.ml"
        )


def spells_of(table: EventTable, outcome: Outcome) -> tuple[Spells, list[str]]:
    """The spells at risk of an outcome that happens once, and what a result should say of them."""
    check_choice("outcome", outcome, ("death", "first_event"))
    check_exact(table, outcome)
    spells = by_subject(table) if outcome == "death" else by_row(table, outcome)
    notes = table.notes
    if not spells.events.any() and (table.status > 0).any():
        raise InputError(nothing_seen(table, outcome).replace("'event'", "'first_event'"))
    if outcome == "first_event" and (early := np.sum(table.died & (table.counts == 0))):
        notes.append(
            f"{early:,} deaths before any event count as censoring; fit.aalen_johansen gives the "
            "chance of an event in spite of them"
        )
    return spells, notes


def grouping(table: EventTable, by: By) -> tuple[Ints, list[str]]:
    """Each subject's group, and the groups' labels."""
    if by is None:
        return np.zeros(table.n_subjects, np.int64), [EVERYONE]
    of_row, labels = events.groups(table, by)
    group = of_row[table.offsets[:-1]]
    if table.n_rows > table.n_subjects and (of_row != group[table.subject]).any():
        raise InputError(f"{shown(by)} changes over time, so it makes no groups: use fit.cox")
    if len(labels) > MAX_GROUPS:
        raise InputError(f"{shown(by)} makes {len(labels):,} groups; the limit is {MAX_GROUPS:,}")
    return group, labels


def split(spells: Spells, group: Ints, groups: int) -> Iterator[Spells]:
    """The spells of each group, given each subject's."""
    if groups == 1:
        yield spells
        return
    own = group[spells.subject].astype(np.min_scalar_type(groups))  # small types get a radix sort
    ends = np.bincount(own, minlength=groups).cumsum()
    for rows in np.split(own.argsort(kind="stable"), ends[:-1]):
        yield Spells._make(None if part is None else part[rows] for part in spells)


@dataclass(frozen=True)
class Tally:
    """The distinct times of events, with the number of events at each."""

    times: Floats
    events: Floats
    starts: Floats | None
    stops: Floats
    """Sorted, as are `starts`."""

    @classmethod
    def of(cls, spells: Spells) -> Self:
        seen = np.sort(spells.stop.repeat(spells.events))
        edges = np.flatnonzero(np.diff(seen, prepend=-1, append=np.inf))
        starts = None if spells.start is None else np.sort(spells.start)
        return cls(seen[edges[:-1]], np.diff(edges).astype(float), starts, np.sort(spells.stop))

    @cached_property
    def at_risk(self) -> Floats:
        return self.at_risk_at(self.times)

    def at_risk_at(self, times: Floats) -> Floats:
        """The number with start < t <= stop. At t = 0, the number who start there."""
        entered = len(self.stops)
        if self.starts is not None:
            entered = self.starts.searchsorted(
                np.maximum(times, np.finfo(float).smallest_subnormal)
            )
        return (entered - self.stops.searchsorted(times)).astype(float)

    def events_at(self, times: Floats) -> Floats:
        """The events at each of these sorted times, among which are all of its own."""
        return np.bincount(times.searchsorted(self.times), self.events, len(times)).astype(float)

    @property
    def survival(self) -> Floats:
        """The product limit just after each time."""
        return np.cumprod(1 - self.events / self.at_risk)

    @property
    def collapse(self) -> float:
        """When all at risk first fail though others enter later, which leaves the rest unknown."""
        if self.starts is None:
            return np.inf
        early = (self.events >= self.at_risk) & (self.times < self.stops[-1:].sum())
        return float(self.times[early].min(initial=np.inf))

    def notes(self, label: str) -> list[str]:
        """Late entry can leave nobody at risk for a while, which hides what happened then."""
        if self.starts is None:
            return []
        empty = self.stops[:-1] < self.starts[1:]
        whose = "" if label == EVERYONE else f" with {label}"
        notes = []
        if len(self.starts) and self.starts[0] > 0:
            notes.append(
                f"nobody{whose} enters before t = {self.starts[0]:g}: estimates start there"
            )
        if empty.any():
            time = self.stops[empty.argmax()]
            notes.append(
                f"nobody{whose} is at risk just after t = {time:g}: later values take it "
                "that nothing happened meanwhile, or are unknown if the last at risk failed"
            )
        return notes
