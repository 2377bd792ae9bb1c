"""Ways of ending or blurring follow-up that need the deaths to have been drawn first."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..events.table import CENSORED, DEATH
from ..model.symbols import Floats
from .rows import Rows


def first_seen_at(exact: Rows, look: Floats) -> Rows:
    """Left censoring of lifetimes: a death before the first look is only known to precede it."""
    early = (exact.status == DEATH) & (exact.stop <= look)
    stop, death_after = np.where(early, look, exact.stop), np.where(early, 0, np.nan)
    return replace(exact, stop=stop, death_after=death_after)


def without_counts(visits: Rows) -> Rows:
    """Where there are no events to count, a subject's last visit says it all."""
    last = np.cumsum(visits.lengths) - 1
    return Rows(
        np.ones_like(last), visits.stop[last], visits.status[last], None, visits.death_after
    )


def stopped_at_failure(fields: dict[str, Any], failures: int) -> tuple[dict[str, Any], float]:
    """Type II censoring: a table's fields cut at the time of that death, and the time."""
    stop, status, offsets = fields["stop"], fields["status"], fields["offsets"]
    deaths = stop[status == DEATH]
    if len(deaths) < failures:
        return fields, np.inf
    end = np.partition(deaths, failures - 1)[failures - 1]
    start = np.roll(stop, 1)
    start[offsets[:-1]] = 0
    kept = start <= end
    cut = {
        "offsets": np.append(0, np.cumsum(kept))[offsets],
        "stop": np.minimum(stop, end)[kept],
        "status": np.where(stop > end, CENSORED, status)[kept],
    }
    if "varying" in fields:
        cut["varying"] = fields["varying"][kept].reset_index(drop=True)
    return fields | cut, float(end)
