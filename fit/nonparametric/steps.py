"""Estimates that are step functions of time: their intervals, tables and text."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ...model.display import Content, Displayed
from ...model.errors import InputError, shown
from ...model.symbols import Floats
from ..spells import Ints, Spells
from ..summary import check_level
from .risk import EVERYONE, Tally, check_choice

Interval: TypeAlias = Literal["log-log", "log", "plain"]
"""The scale on which an interval is symmetric."""


def check_times(name: str, given: ArrayLike) -> Floats:
    try:
        times = np.atleast_1d(np.asarray(given, dtype=float))
    except (TypeError, ValueError):
        times = np.array([np.nan])
    if times.ndim != 1 or not times.size or not (np.isfinite(times) & (times >= 0)).all():
        raise InputError(f"{name} = {shown(given)}: must be finite numbers that are not negative")
    return times


def limits(
    estimate: Floats, se: Floats, level: float, interval: Interval, most: float = 1.0
) -> tuple[Floats, Floats]:
    """Pointwise limits, kept between 0 and `most`."""
    half = special.ndtri((1 + check_level(level)) / 2) * se
    with np.errstate(all="ignore"):
        if interval == "plain":
            lower, upper = estimate - half, estimate + half
        elif interval == "log":
            factor = np.exp(half / estimate)
            lower, upper = estimate / factor, estimate * factor
        else:
            log = np.log(estimate)
            factor = np.exp(half / (estimate * log))
            lower, upper = np.exp(log / factor), np.exp(log * factor)
    certain = se == 0
    return np.where(certain, estimate, lower.clip(0)), np.where(
        certain, estimate, upper.clip(0, most)
    )


class Steps(NamedTuple):
    """One curve. `estimate` and `se` hold their values at 0, then those from each of its times."""

    tally: Tally
    estimate: Floats
    se: Floats
    is_complete: bool = False
    """Whether everyone has died, so that the curve is known beyond the end of follow-up."""
    collapse: float = np.inf
    """That of the tally of deaths."""
    clustered: tuple[Spells, Ints] | None = None
    """The spells and each subject's cluster, for a product limit that has clusters."""

    @property
    def end(self) -> float:
        """The last time at which the curve is known."""
        return min(np.inf if self.is_complete else self.tally.stops[-1], self.collapse)


class StepEstimate(Displayed):
    """A curve for each group. Past the end of follow-up it is NaN, unless everyone has died."""

    levels: tuple[str, ...] = ("group",)

    def __init__(
        self,
        title: str,
        quantity: str,
        curves: Mapping[tuple[str, ...], Steps],
        notes: Sequence[str],
        interval: Interval = "log",
        most: float = np.inf,
    ) -> None:
        check_choice("interval", interval, ("log-log", "log", "plain"))
        self.title, self.curves, self.interval, self._most = title, dict(curves), interval, most
        self.quantity = quantity
        risks = (note for key, steps in curves.items() for note in steps.tally.notes(key[0]))
        self.notes = list(dict.fromkeys([*notes, *risks]))

    def summary(self, times: ArrayLike | None = None, level: float = 0.95) -> pd.DataFrame:
        """The estimate with its error and limits, at these times or at each time of an event.

        `events` counts those up to the time.
        """
        asked = None if times is None else check_times("times", times)
        return self._joined(
            [self.curve_table(steps, asked, level) for steps in self.curves.values()]
        )

    def curve_table(self, steps: Steps, times: Floats | None, level: float) -> pd.DataFrame:
        tally, events = steps.tally, steps.tally.events.cumsum()
        if times is None:
            times, at_risk, estimate, se = (
                tally.times,
                tally.at_risk,
                steps.estimate[1:],
                steps.se[1:],
            )
        else:
            at, at_risk = tally.times.searchsorted(times, "right"), tally.at_risk_at(times)
            estimate, se = (np.where(times > steps.end, np.nan, x[at]) for x in steps[1:3])
            events = np.append(0, events)[at]
        lower, upper = limits(estimate, se, level, self.interval, self._most)  # pyright: ignore[reportArgumentType]
        counts = {"at_risk": at_risk.astype(np.int64), "events": events.astype(np.int64)}
        values = {"estimate": estimate.copy(), "se": se.copy(), "lower": lower, "upper": upper}
        return pd.DataFrame(counts | values, pd.Index(times, name="time"), copy=False)

    def _joined(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        """The curves' frames as one, under their labels. Without groups, that level is left out."""
        first = int(next(iter(self.curves))[0] == EVERYONE)
        if first == len(self.levels):
            return frames[0]
        keys = [key[first:] for key in self.curves]
        return pd.concat(frames, keys=keys, names=list(self.levels[first:]))

    def _overview(self) -> list[pd.DataFrame]:
        """The curves at a few round times."""
        end = max(steps.tally.stops[-1] for steps in self.curves.values())
        power = 10.0 ** np.floor(np.log10(end / 7))
        step = next(power * k for k in (1, 2, 5, 10) if end / (power * k) < 8)
        return [self.summary((step * np.arange(1, end // step + 1)).round(15))]

    def _content(self) -> Content:
        heading = f"{self.title}, with 95% {self.interval} intervals"
        return [heading, *self._overview(), *self.notes]
