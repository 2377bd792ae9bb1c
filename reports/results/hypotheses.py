"""Charts of tests, and of what a run of checks or a design can tell."""

from collections import Counter

import numpy as np
from scipy import special

from ...fit.maximum.hypotheses import Test
from ...fit.nonparametric import RankTest
from ...fit.summary import wald_summary
from ...verify.assumptions import Assessment
from ...verify.bootstrap import BootstrapTest
from ...verify.charts import Chart, Panel, Series
from ...verify.evidence import Evidence, Run
from ...verify.identifiability import Identifiability
from ..text import number
from ..verdicts import TONES, caught, overview
from .shapes import MOST_POINTS, by_name, dots, forest, level, rows, segments, spread, upright

_SMALLEST_P = 1e-6


def _against_null(test: Test | BootstrapTest, law: Series) -> Chart:
    seen = dots(f"observed: p = {number(test.p_value, 3)}", [test.statistic], [test.p_value], 1)
    series = [law, level([0, law.x[-1], test.statistic], 0.05, "5%"), seen]
    panel = Panel("", "statistic", "chance of one as large", series)
    return Chart("The statistic against its law under the null.", [panel])


def null_law(test: Test) -> Chart:
    end = special.chdtri(test.df, 1e-3)
    x = np.union1d(end * np.linspace(1e-3, 1, 100) ** 2, np.linspace(end, test.statistic, 20))
    x = x[x > 0]
    tail = special.chdtrc(test.df, x)
    if "mixture" in test.null_law:
        tail = (tail + (special.chdtrc(test.df - 1, x) if test.df > 1 else 0)) / 2
    return _against_null(test, Series(test.null_law, x.tolist(), tail.tolist()))


def bootstrap_law(test: BootstrapTest) -> Chart:
    drawn = np.sort(test.statistics)
    x = spread(np.unique([0, *drawn[np.isfinite(drawn)], test.statistic]), MOST_POINTS)
    tail = 1 - drawn.searchsorted(x, "right") / (len(drawn) + 1)
    return _against_null(test, Series("bootstrap", x.tolist(), tail.tolist(), "step"))


def observed_and_expected(test: RankTest) -> Chart:
    observed, expected, y = test.groups["observed"], test.groups["expected"], rows(len(test.groups))
    series = [Series("", *segments(expected, observed, y), "thin")]
    series += [dots("observed", observed, y), dots("expected under one hazard", expected, y, 1)]
    label = "events" if test.name == "Log-rank" else "weighted events"
    return by_name(f"{test.heading}.", label, list(test.groups.index), series)


def p_values(found: Assessment) -> Chart:
    p = np.array([x.adjusted_p_value for x in found.checks], float).clip(_SMALLEST_P)
    y, rejected = rows(len(p)), np.array([x.rejected for x in found.checks], bool)
    series = [upright(found.level, len(p), f"{100 * found.level:g}%")]
    for k, (label, some) in enumerate([("not rejected", ~rejected), ("rejected", rejected)]):
        series.append(dots(label, p[some], y[some], k))
    names = [x.id + " (not tested)" * (x.p_value is None) for x in found.checks]
    caption = f"P-values adjusted by Holm's method. Smaller ones stand at {number(_SMALLEST_P)}."
    return by_name(caption, "adjusted p-value", names, series, log=True)


def threshold(item: Evidence) -> Chart:
    most = item.details["threshold"]
    at = min(item.statistic or 0, 10 * most)
    series = [
        upright(most, 1, "refutes above this"),
        Series("", [0, at], [0, 0]),
        dots("", [at], [0]),
    ]
    caption = f"{item.part.capitalize()}: {item.verdict}. {item.summary}"
    return by_name(caption, item.details.get("test", "statistic"), [item.route], series)


def verdict_counts(run: Run) -> Chart:
    counts = Counter(
        f"{what}: {verdict}"
        for what, results in (("claims", run.claims), ("calibrations", run.calibration))
        for verdict in TONES
        for result in results
        if result.verdict == verdict
    )
    counts.update(f"planted faults: {caught(fault.verdict).text}" for fault in run.faults)
    x, y = np.array([*counts.values()]), rows(len(counts))
    series = [Series("", *segments(0 * x, x, y)), dots("", x, y)]
    return by_name(overview(run), "number", [*counts], series)


def planned_intervals(found: Identifiability) -> Chart:
    parameters = [found.model.parameters[str(name)] for name in found.se.index]
    values, se = np.array([x.value for x in parameters]), found.se.to_numpy()
    low = np.array([x.domain.low if x.value > x.domain.low else -np.inf for x in parameters])
    high = np.array([x.domain.high for x in parameters])
    caption = f"Each parameter's value, with the 95% interval to expect from {found.n:,} subjects."
    summary = wald_summary(found.se.index, values + 0 * se, se, 0.95, low, high)
    return forest(caption, "value", {"": summary}, absent="unidentified")
