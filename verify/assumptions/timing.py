"""Checks on when events fall, given how many there were.

In every mixed Poisson model, a subject's event times given their number and the exit are
independent draws from one law cut off at the exit (Theorem 2.4), whatever the frailty, alpha and
covariates. Run backwards from the exit, each event still to come then has one common hazard. So
each check is a Cox model in reversed time, with the events still to come as an offset, and needs
neither a frailty law nor a baseline.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...events import EVENT
from ...fit import cox_arrays
from ...model.symbols import Floats
from ..charts import Chart, Series
from .outcome import (
    MIN_DEATHS,
    MIN_EVENTS,
    Assumption,
    Data,
    Finding,
    Untestable,
    added_to_cox,
    require,
)
from .pictures import binned, expected_in_risk_sets, ratio_chart, ratio_panel, ratio_series

_NEAR = 0.25
"""What counts as "shortly before", as a share of the mean time per event of subjects with any."""
_SLICES = np.array([0, 0.5, 1, 2, 4])
"""Rows are cut at these multiples of that time, before the next event and before the exit."""


@dataclass(frozen=True)
class Backwards:
    """Rows over reversed time, each holding `waiting` events that are still to come."""

    subject: NDArray[np.intp]
    start: Floats
    stop: Floats
    events: Floats
    waiting: Floats
    to_next: Floats
    """From the row's middle to the subject's next event, in units of `near`; inf if none."""
    to_exit: Floats
    died: NDArray[np.bool_]
    known: Floats
    near: float
    left_out: int

    @property
    def rows(self) -> dict[str, Any]:
        offset = np.log(self.waiting)
        return {"start": self.start, "stop": self.stop, "events": self.events, "offset": offset}

    @property
    def cuts(self) -> Floats:
        """The only distances at which a picture may part rows, whose lengths depend on events."""
        return self.near * _SLICES[1:]

    def expected(self) -> Floats:
        risk = self.waiting
        if self.known.size:
            effects = np.nan_to_num(cox_arrays(self.known, **self.rows).estimates)
            risk = risk * np.exp((self.known - self.known.mean(axis=0)) @ effects)
        return expected_in_risk_sets(self.start, self.stop, self.events, risk)


@lru_cache(maxsize=1)
def _backwards(data: Data) -> Backwards:
    table = data.table
    if data.design.per_row:
        raise Untestable("it needs covariates that do not change over time")
    # The common hazard needs a common start and no gap.
    resumed = table.start > np.roll(table.stop, 1)
    resumed[table.offsets[:-1]] = False
    entries, sizes = np.unique(table.entry, return_counts=True)
    whole = (table.entry == entries[sizes.argmax()]) & ~np.logical_or.reduceat(
        resumed, table.offsets[:-1]
    )
    # An event at which follow-up was stopped is no free draw.
    stopping = (table.stop == table.exit[table.subject]) & ~table.died[table.subject]
    used = (table.status == EVENT) & whole[table.subject] & ~stopping
    require(int(used.sum()), MIN_EVENTS, "events in histories that are whole from a common start")
    pairs, tied = np.unique(
        np.column_stack([table.subject, table.stop])[used], axis=0, return_counts=True
    )
    subject, time = pairs[:, 0].astype(np.intp), pairs[:, 1]
    followed = (table.exit - table.entry)[np.unique(subject)].sum()
    near, exit = _NEAR * followed / tied.sum(), table.exit[subject]

    total = np.cumsum(tied)
    waiting = total - (total - tied)[np.searchsorted(subject, subject)]
    is_last = np.append(subject[1:] != subject[:-1], True)
    following = np.where(is_last, np.inf, np.roll(time, -1))
    # An event tied with death is at risk at the exit itself.
    top = np.where(table.died[subject], np.nextafter(exit, np.inf), exit)
    top = np.where(is_last, top, following)
    cuts = np.column_stack(
        [following[:, None] - near * _SLICES, exit[:, None] - near * _SLICES[1:]]
    )
    cuts = np.where((cuts > time[:, None]) & (cuts < top[:, None]), cuts, top[:, None])
    edges = np.sort(np.column_stack([time, cuts, top]), axis=1).astype(float)
    span, piece = np.nonzero(edges[:, 1:] > edges[:, :-1])
    low, high = edges[span, piece], edges[span, piece + 1]

    # The events that end a span get a row of their own, so that Efron's rule removes only them.
    ending = np.where(piece == 0, tied[span], 0)
    sizes = np.concatenate([ending, waiting[span] - ending]).astype(float)
    events, kept = np.concatenate([ending, 0 * ending]).astype(float), sizes > 0
    span, low, high = np.tile(span, 2)[kept], np.tile(low, 2)[kept], np.tile(high, 2)[kept]
    middle, who = (low + high) / 2, subject[span]
    distances = (following[span] - middle) / near, np.maximum(exit[span] - middle, 0) / near
    about = table.died[who], data.design.matrix[who], near, int((~whole).sum())
    return Backwards(who, -high, -low, events[kept], sizes[kept], *distances, *about)


def _details(view: Backwards) -> dict[str, float]:
    return {"shortly_before": view.near, "subjects_left_out": view.left_out}


def _times_as_likely(effect: float) -> str:
    if not np.isfinite(effect):
        return "either always or never fall"
    return f"are {np.exp(effect):.2f} times as likely as expected to fall"


def _count_sufficiency(data: Data) -> Finding:
    view = _backwards(data)
    later = np.isfinite(view.to_next)
    require(int(view.events[later].sum()), MIN_EVENTS, "events that another follows")
    statistic, (effect,) = added_to_cox(view.known, 1.0 * (view.to_next < 1), **view.rows)

    def chart() -> Chart:
        x = view.to_next[later] * view.near
        series = binned("events", x, view.events[later], view.expected()[later], 0, view.cuts)
        panel = ratio_panel("Spacing of events", "time to the subject's next event", series)
        return ratio_chart("Events against what the subject's count alone predicts.", panel)

    reading = f"Events {_times_as_likely(effect)} within {view.near:.3g} time units before another."
    return Finding(statistic, 1, reading, chart, _details(view))


def _before_death(data: Data) -> Finding:
    require(int(data.table.died.sum()), MIN_DEATHS, "deaths")
    view = _backwards(data)
    for group, who in ((view.died, "died"), (~view.died, "did not die")):
        require(len(np.unique(view.subject[group])), MIN_DEATHS, f"subjects with events who {who}")
    tested = np.column_stack([view.died & (view.to_exit < 1), view.died & (view.to_exit >= 1)])
    statistic, (effect, _) = added_to_cox(view.known, 1.0 * tested, **view.rows)

    def chart() -> Chart:
        x, expected = view.to_exit * view.near, view.expected()
        series = [
            binned(label, x[rows], view.events[rows], expected[rows], group, view.cuts)
            for group, (label, rows) in enumerate([("died", view.died), ("censored", ~view.died)])
        ]
        panel = ratio_panel("Events before the exit", "time to the exit", *series)
        return ratio_chart("Events against what the subject's count alone predicts.", panel)

    reading = f"In those who die, events {_times_as_likely(effect)} in their "
    reading += f"last {view.near:.3g} time units."
    return Finding(statistic, 2, reading, chart, _details(view))


def _by_period(label: str, view: Backwards, rows: NDArray[np.bool_], group: int) -> Series:
    """These rows' events against their share of all, in each quarter of the events by time."""
    times = -view.stop
    period = np.searchsorted(np.quantile(times[view.events > 0], [0.25, 0.5, 0.75]), times)
    cells = []
    for events in (view.events * (period == k) for k in np.unique(period[view.events > 0])):
        expected = expected_in_risk_sets(view.start, view.stop, events, view.waiting)
        cells.append((times @ events / events.sum(), events[rows].sum(), expected[rows].sum()))
    x, seen, expected = np.array(cells).T
    return ratio_series(label, x, seen, expected, group)


def _proportional_intensity(data: Data) -> Finding:
    if not (names := data.design.names):
        raise Untestable("it needs a formula with at least one covariate")
    view = _backwards(data)
    require(int(view.events.sum()), 10 * len(names), f"events for {len(names)} terms")
    statistic, effects = added_to_cox(view.known[:, :0], view.known, **view.rows)
    standard = np.nan_to_num(effects * view.known.std(axis=0), nan=0)
    ranked = np.argsort(-abs(standard))

    def chart() -> Chart:
        panels = []
        for at in ranked[:3]:
            high = view.known[:, at] > view.known[:, at].mean()
            series = [
                _by_period("above its mean", view, high, 0),
                _by_period("below", view, ~high, 1),
            ]
            panels.append(ratio_panel(names[at], "time", *series))
        caption = "Events, given those up to each time. Above 1, a group's events come later."
        return ratio_chart(caption, *panels)

    lean = "rises" if standard[ranked[0]] > 0 else "falls"
    reading = f"The largest drift is in {names[ranked[0]]}, whose rate ratio {lean} with time."
    return Finding(statistic, len(names), reading, chart, _details(view))


_MIXED_POISSON = ("death unrelated to the events (mpp)", "the L-I model (li)", "the GMPP (gmpp)")
COUNT_SUFFICIENCY = Assumption(
    "count-sufficiency",
    "Does the count hold all that past events tell?",
    "Given each subject's count, whether events fall shortly before the subject's next event.",
    _MIXED_POISSON,
    'try the gap-time clock (clock = "gap"), and see whether one episode is recorded as several.',
    _count_sufficiency,
)
BEFORE_DEATH = Assumption(
    "event-times-before-death",
    "Given the count, do events fall alike in those who die?",
    "Given each subject's count, whether events fall shortly before death, or else later or "
    "earlier in those who die.",
    _MIXED_POISSON,
    "let events act on death directly (--model model1), or add a time-dependent covariate for a "
    "recent event.",
    _before_death,
)
PROPORTIONAL_INTENSITY = Assumption(
    "proportional-intensity",
    "Are the covariates' effects on events constant in time?",
    "Given each subject's count, whether the covariates shift events earlier or later.",
    ("effects on events that are constant in time",),
    "stratify by the drifting covariate (--strata), or try --model transformation.",
    _proportional_intensity,
)
