"""Run every check on a data set, correct for their number, and say which models are left."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...events import EventTable, Terms
from ...fit.summary import check_level
from ...model.errors import InputError, shown, suggestion
from .fitted import DIRECT_COUNT_EFFECT, FRAILTY_LAW
from .marks import GEOMETRIC_COUNT, PROPORTIONAL_RISKS
from .outcome import Assessment, Assumption, CheckResult, Data, Untestable
from .termination import INFORMATIVE_TERMINATION
from .timing import BEFORE_DEATH, COUNT_SUFFICIENCY, PROPORTIONAL_INTENSITY

ASSUMPTIONS = {
    assumption.id: assumption
    for assumption in (
        INFORMATIVE_TERMINATION,
        COUNT_SUFFICIENCY,
        BEFORE_DEATH,
        GEOMETRIC_COUNT,
        PROPORTIONAL_RISKS,
        FRAILTY_LAW,
        PROPORTIONAL_INTENSITY,
        DIRECT_COUNT_EFFECT,
    )
}


def check(
    table: EventTable,
    formula: Terms = None,
    *,
    only: Collection[str] | None = None,
    level: float = 0.05,
    charts: bool = True,
) -> Assessment:
    """Test the models' assumptions on data, with a chance of at most `level` of any false alarm."""
    if not isinstance(table, EventTable):
        raise InputError(f"the data must be an event table, not {shown(table)}: use events.read")
    wanted = [only] if isinstance(only, str) else ASSUMPTIONS if only is None else only
    for id in set(wanted) - ASSUMPTIONS.keys():
        raise InputError(f"unknown check {shown(id)}; {suggestion(id, ASSUMPTIONS)}")
    level, data = check_level(level), Data(table, formula)
    terms = " + ".join(data.design.names)  # a bad formula is an error, not eight untestable checks
    results = _holm([_run(x, data, charts) for x in ASSUMPTIONS.values() if x.id in wanted], level)

    ruled_out: dict[str, list[str]] = {}
    for result in results:
        for name in result.rules_out:
            ruled_out.setdefault(name, []).append(result.id)
    tested = [
        x for one in results if one.p_value is not None for x in ASSUMPTIONS[one.id].needed_by
    ]
    standing = [name for name in dict.fromkeys(tested) if name not in ruled_out]
    description = (
        f"{table.n_subjects:,} subjects, {table.counts.sum():,} events, {table.died.sum():,} deaths"
    )
    return Assessment(description, terms, level, results, ruled_out, standing, table.notes)


def _run(assumption: Assumption, data: Data, charts: bool) -> CheckResult:
    about = assumption.id, assumption.question, assumption.method
    try:
        inexact = data.table.amount_kind or data.table.death_after is not None
        if inexact and not (assumption.takes_panels and data.table.amount_kind == "count"):
            raise Untestable("it needs the exact times of events and death")
        if data.table.cluster is not None:
            raise Untestable("it needs independent subjects, and these are in clusters")
        found = assumption.test(data)
    except (Untestable, InputError) as reason:
        return CheckResult(*about, f"Not tested: {str(reason).rstrip('. ')}.")
    drawn = [found.chart()] if charts else []
    numbers = found.statistic, found.df, found.p_value
    return CheckResult(*about, found.reading, *numbers, details=found.details, charts=drawn)


def _holm(results: list[CheckResult], level: float) -> list[CheckResult]:
    made = sorted((x.p_value, at) for at, x in enumerate(results) if x.p_value is not None)
    scaled = [p * (len(made) - rank) for rank, (p, _) in enumerate(made)]
    for adjusted, (_, at) in zip(np.minimum(np.maximum.accumulate(scaled), 1), made, strict=True):
        results[at] = replace(results[at], adjusted_p_value=float(adjusted))
        if adjusted <= level:
            assumption = ASSUMPTIONS[results[at].id]
            consequences = {"rules_out": assumption.needed_by, "advice": assumption.advice}
            results[at] = replace(results[at], rejected=True, **consequences)
    return results
