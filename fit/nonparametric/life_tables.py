"""Survival over fixed intervals of time."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ... import events
from ...events import EventTable
from ...events.problems import listed
from ...model.errors import InputError, shown
from ...model.symbols import Floats
from ..spells import Ints, Spells, by_subject, nothing_seen
from .risk import By, check_choice, grouping, split
from .steps import check_times, limits


def life_table(
    table: EventTable,
    breaks: ArrayLike,
    by: By = None,
    *,
    method: Literal["actuarial", "reduced"] = "actuarial",
    level: float = 0.95,
) -> pd.DataFrame:
    """Survival to the end of each interval (0, breaks[0]], (breaks[0], breaks[1]], and so on.

    The "actuarial" method counts one who is lost or enters within an interval as half at risk.
    The "reduced" sample leaves out everyone lost before the time, which biases survival downward.
    """
    table, ends = events.read(table), check_times("breaks", breaks)
    check_choice("method", method, ("actuarial", "reduced"))
    ends = ends[1:] if ends[0] == 0 else ends
    if not len(ends) or (np.diff(ends, prepend=0) <= 0).any():
        raise InputError(f"breaks = {shown(breaks)}: must be positive times that increase")
    if table.counts.any() and not table.died.any():
        raise InputError(nothing_seen(table, "death").replace("use outcome='event', or ", ""))
    if method == "reduced" and table.entry.any():
        raise InputError("the reduced sample needs everyone followed from time 0")
    if table.death_after is not None:
        across = ends.searchsorted(table.death_after, "right") < ends.searchsorted(table.exit)
        if across.any():
            raise InputError(
                f"the death of id {listed(table.ids[across])} may lie on either side of a break"
            )
    group, labels = grouping(table, by)
    frames = [_table(x, ends, method, level) for x in split(by_subject(table), group, len(labels))]
    return frames[0] if by is None else pd.concat(frames, keys=labels, names=["group"])


def _table(spells: Spells, ends: Floats, method: str, level: float) -> pd.DataFrame:
    def within(times: Floats) -> Ints:
        return np.bincount(ends.searchsorted(times), minlength=len(ends) + 1)[:-1]

    begins, died = np.append(0, ends[:-1]), spells.events > 0
    start = np.zeros(len(died)) if spells.start is None else spells.start
    at_risk = np.sort(start).searchsorted(begins, "right") - np.sort(spells.stop).searchsorted(
        begins, "right"
    )
    # One who is last seen alive at a break was at risk for the whole interval that ends there.
    deaths, lost = (
        within(spells.stop[died]),
        within(spells.stop[~died & ~np.isin(spells.stop, [0, *ends])]),
    )
    entered = within(start[~np.isin(start, [0, *ends])])
    with np.errstate(all="ignore"):
        if method == "actuarial":
            effective = np.maximum(at_risk + (entered - lost) / 2, deaths)
            survival = np.cumprod(1 - deaths / effective)
            se = survival * np.sqrt(np.cumsum(deaths / (effective * (effective - deaths))))
        else:
            effective = (at_risk - lost + deaths.cumsum() - deaths).astype(float)
            survival = np.where(at_risk > 0, 1 - deaths.cumsum() / effective, np.nan)
            se = np.sqrt(survival * (1 - survival) / effective)
    survival[np.maximum.accumulate(survival == 0)] = 0
    se[survival == 0] = np.nan
    lower, upper = limits(survival, se, level, "log-log")
    counts = {"at_risk": at_risk, "entered": entered, "lost": lost, "deaths": deaths}
    if not start.any():
        del counts["entered"]
    values = {
        "effective": effective,
        "estimate": survival,
        "se": se,
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(counts | values, pd.Index(ends, name="time"))
