"""These paths follow this model."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ... import events
from ...events import EventTable
from ...model import Model, load
from ...model.errors import InputError, shown, whole_number
from ...model.files import FilePath
from ...model.seeds import DEFAULT_SEED, child_seed
from ..claims.wording import structure
from ..evidence import Evidence, Verdict
from ..montecarlo.cells import MIN_SUPPORT, Judgement
from .failure import FALSE_ALARM, failure, fraction, name_of
from .histories import check_model
from .totals import Totals

Table: TypeAlias = EventTable | pd.DataFrame
Source: TypeAlias = Callable[[Model, int, int], Table] | Table | FilePath
"""A simulator, called with the model, a number of subjects and a seed; or paths already drawn."""

TOLERANCE = 0.05
BLOCK = 10_000
MAX_ROWS = 20_000_000
_EARLY_LOOKS = (1, 6)
_RESCALING_SHARE = 0.5
_PART = "the paths follow the model"


def check_paths(
    model: Model | FilePath | Mapping[str, Any],
    paths: Source,
    n: int | None = None,
    *,
    tolerance: float = TOLERANCE,
    false_alarm: float = FALSE_ALARM,
    seed: int = DEFAULT_SEED,
) -> Evidence:
    """Hold paths against the model's rates of events and death, given each subject's history.

    Correct paths are refuted with probability at most `false_alarm`. The verdict is `holds` only
    if both rates are also shown to lie within `tolerance`. Without `n`, a simulator is asked for
    as many subjects as that takes.
    """
    model = model if isinstance(model, Model) else load(model)
    check_model(model)
    tolerance = fraction("tolerance", tolerance, 1e-3)
    false_alarm, seed = fraction("false_alarm", false_alarm, 1e-12), whole_number("seed", seed)
    if n is not None and not callable(paths):
        raise InputError("n is for a simulator: a table is checked whole")
    n = None if n is None else whole_number("n", n, least=1)
    threshold = -math.log(false_alarm * _RESCALING_SHARE)
    # This many leave an interval under half the tolerance wide, which must refute or confirm.
    enough = max(MIN_SUPPORT, 12 * threshold / tolerance**2)

    def judged(totals: Totals) -> Judgement:
        return Judgement(totals.cells(), "==", tolerance, false_alarm * (1 - _RESCALING_SHARE), 1)

    totals = None
    tables = _simulated(model, paths, n, seed) if callable(paths) else _parts(paths)
    for count, table in enumerate(tables, start=1):
        totals = totals or Totals(model, table)
        totals.add(table)
        # An e-value may be watched as it grows. The cells have a budget for three looks.
        decisive = totals.impossible or totals.rescaled()[0] >= threshold
        if decisive or (count in _EARLY_LOOKS and judged(totals).refuted.any()):
            break
        done = totals.seen.min() >= enough or totals.rows >= MAX_ROWS
        if done and n is None and callable(paths):
            break
    assert totals is not None
    found = _evidence(totals, judged(totals), threshold, seed)
    return replace(found, details={**found.details, "false_alarm": false_alarm})


def assert_follows(
    model: Model | FilePath | Mapping[str, Any],
    paths: Source,
    n: int | None = None,
    *,
    tolerance: float = TOLERANCE,
    false_alarm: float = FALSE_ALARM,
    seed: int = DEFAULT_SEED,
) -> Evidence:
    """Fail unless `check_paths` says `holds`: paths that are too few to confirm fail as well."""
    __tracebackhide__ = True
    found = check_paths(model, paths, n, tolerance=tolerance, false_alarm=false_alarm, seed=seed)
    if found.verdict == Verdict.HOLDS:
        return found
    test, threshold = found.details["test"], found.details["threshold"]
    raise failure(
        f"That {_PART} is {found.verdict}. {found.summary}",
        f"{found.statistic:.1f} ({test}), which refutes above {threshold:.1f}",
        seed,
        f"verify.assert_follows(model, {name_of(paths, 'paths')}, n={n}, "
        f"tolerance={tolerance!r}, false_alarm={false_alarm!r}, seed={seed})",
    )


def _parts(paths: Table | FilePath) -> Iterator[EventTable]:
    """A ready table in even slices, each a fair sample even if the table is sorted."""
    table = events.read(paths)
    slices = -(-table.n_rows // 500_000)
    for first in range(min(slices, table.n_subjects)):
        yield table.take(np.arange(first, table.n_subjects, slices)) if slices > 1 else table


def _simulated(
    model: Model, simulator: Callable[[Model, int, int], Table], n: int | None, seed: int
) -> Iterator[EventTable]:
    previous, total = None, n or MAX_ROWS
    for first in range(0, total, BLOCK):
        size = min(BLOCK, total - first)
        # Other people's generators may take no more than 31 bits.
        drawn = simulator(model, size, child_seed(seed, "paths", first) % 2**31)
        if not isinstance(drawn, Table):
            raise InputError(
                f"the simulator must return an EventTable or a DataFrame, not {shown(drawn)}"
            )
        table = events.read(drawn)
        if table.n_subjects != size:
            raise InputError(
                f"the simulator was asked for {size:,} subjects and gave {table.n_subjects:,}; "
                "a subject with no events still needs a row for its exit"
            )
        if previous is not None and table.status.any() and np.array_equal(previous, table.stop):
            raise InputError(
                "the simulator gave the same paths for two seeds: it must use its seed"
            )
        previous = table.stop
        yield table


def _evidence(totals: Totals, judgement: Judgement, threshold: float, seed: int) -> Evidence:
    found = judgement.evidence(_PART, structure(totals.model), seed)
    found = replace(found, details={**found.details, "test": "largest gap in standard errors"})
    statistic, summary = totals.rescaled()
    if totals.impossible:
        statistic, summary = math.inf, f"{totals.impossible}, where the model's rate is 0."
    elif found.verdict == Verdict.REFUTED:
        return found
    if statistic >= threshold:
        details = {**found.details, "test": "log e-value", "threshold": threshold}
        return Evidence(found.route, Verdict.REFUTED, _PART, summary, statistic, details=details)
    overall = slice(len(totals.outcomes))
    if judgement.confirmed[overall].all():
        return found
    bounds = (abs(judgement.gap) + judgement.width)[overall]
    known = [
        f"the rate of {outcome} is known to within {bound:.1%}"
        if np.isfinite(bound)
        else f"{seen:,.0f} {outcome} are too few to bound their rate"
        for outcome, bound, seen in zip(totals.outcomes, bounds, totals.seen, strict=True)
    ]
    summary = (
        f"Nothing in {totals.subjects:,} subjects speaks against it, but {' and '.join(known)}, "
        f"against a tolerance of {100 * judgement.tolerance:g}%. Give more subjects, or a wider "
        "tolerance."
    )
    return replace(found, verdict=Verdict.INCONCLUSIVE, summary=summary)
