"""Does the count so far predict death (1.1)?"""

import numpy as np

from ...events import DEATH, covariates
from ...fit import cox_arrays
from ..charts import Chart
from .outcome import MIN_DEATHS, MIN_EVENTS, Assumption, Data, Finding, added_to_cox, require
from .pictures import binned, expected_in_risk_sets, ratio_chart, ratio_panel


def _test(data: Data) -> Finding:
    table = data.table
    require(int(table.died.sum()), MIN_DEATHS, "deaths")
    require(int(table.counts.sum()), MIN_EVENTS, "events")
    # Death threatens through gaps, and one tied with an event belongs to the row before it.
    start = np.roll(table.stop, 1)
    start[table.offsets[:-1]] = table.entry
    kept = table.stop > start
    died = np.bincount(np.cumsum(kept) - 1, table.status == DEATH).astype(float)
    count = covariates(table, "earlier_events", check=False).by_row(table)[kept, 0]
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
    "Does the count so far predict death?",
    "A Cox model for death, with and without log(1 + earlier events) beside the covariates.",
    ("death unrelated to the events (mpp)",),
    "model events and death jointly (recurra fit --model gmpp); do not treat death as censoring.",
    _test,
)
