"""Does the count so far predict death (1.1)?"""

import numpy as np

from ...events import DEATH, EventTable, covariates
from ...fit import cox_arrays
from ...model.symbols import Floats
from ..charts import Chart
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
from .pictures import binned, expected_in_risk_sets, ratio_chart, ratio_panel


def _seen_so_far(table: EventTable) -> Floats:
    """For each row, the count at its start: in panel data, that of the visits so far."""
    if table.amount is None:
        return covariates(table, "earlier_events", check=False).by_row(table)[:, 0]
    before = np.cumsum(counts := np.nan_to_num(table.amount)) - counts
    return before - before[table.offsets[:-1]][table.subject]


def _require_common_visits(table: EventTable) -> None:
    """Or the count of one who died would be older than those of the living that it is held to."""
    if table.death_after is not None:
        visits, inexact = np.unique(table.start), ~np.isnan(table.death_after)
        following = visits.searchsorted(table.death_after[inexact], "right")
        if (following < visits.searchsorted(table.exit[inexact])).any():
            raise Untestable("it needs exact times of death, or visits that all subjects share")


def _test(data: Data) -> Finding:
    table = data.table
    require(int(table.died.sum()), MIN_DEATHS, "deaths")
    require(int(table.counts.sum()), MIN_EVENTS, "events")
    _require_common_visits(table)
    # Death threatens through gaps, and one tied with an event belongs to the row before it.
    start = np.roll(table.stop, 1)
    start[table.offsets[:-1]] = table.entry
    kept = table.stop > start
    died = np.bincount(np.cumsum(kept) - 1, table.status == DEATH).astype(float)
    count = _seen_so_far(table)[kept]
    known, start, stop = data.design.by_row(table)[kept], start[kept], table.stop[kept]
    rows = {"start": start, "stop": stop, "events": died}
    statistic, (effect,) = added_to_cox(known, np.log1p(count), **rows)

    def chart() -> Chart:
        effects = np.nan_to_num(cox_arrays(known, **rows).estimates) if known.size else []
        expected = expected_in_risk_sets(
            start, stop, died, np.exp((known - known.mean(0)) @ effects)
        )
        panel = ratio_panel("Deaths", "earlier events", binned("deaths", count, died, expected))
        return ratio_chart("Deaths against what time and the covariates alone predict.", panel)

    reading = f"One earlier event multiplies the hazard of death by about {2**effect:.2f}."
    return Finding(statistic, 1, reading if np.isfinite(effect) else "", chart)


INFORMATIVE_TERMINATION = Assumption(
    "informative-termination",
    "Is death unrelated to the count so far?",
    "A Cox model for death, with and without log(1 + earlier events) beside the covariates.",
    ("death unrelated to the events (mpp)",),
    "model events and death jointly (recurra fit); do not treat death as censoring.",
    _test,
    takes_panels=True,
)
