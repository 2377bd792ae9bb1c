"""A study's numbers and findings in words, for the report and the terminal."""

import math
from collections.abc import Iterator, Sequence

from scipy import special

from ...verify.study import Performance, SampleSize, StudyResult
from ...verify.study.methods import TREATMENT
from ...verify.study.results import Failure
from ...verify.study.scenarios import described
from ..text import counted, number

FALSE_ALARM = 0.01
"""The chance that Monte Carlo error alone puts any finding in a report, roughly."""
_FEWEST = 30
BRIEF = ["Method", "Truth", "Limit", "Mean (MCSE)", "Cover %", "Reject %", "Failed"]


def decimal(value: float, error: float = math.nan, places: int = 3) -> str:
    def shown(x: float) -> str:
        plain = abs(x) < 1e4 and not (x == value and 0 < error < 1e-4 > abs(x))
        return f"{round(x, places) + 0.0:.{places}f}" if plain else number(x, 3)

    if math.isnan(value):
        return "-"
    return shown(value) + ("" if math.isnan(error) else f" ({shown(error)})")


def percent(share: float, error: float = math.nan) -> str:
    return decimal(100 * share, 100 * error, 1)


def label(row: Performance | Failure) -> str:
    return row.method if row.term == TREATMENT else f"{row.method}: {row.term}"


def scenario_title(result: StudyResult, scenario: int) -> str:
    return f"Scenario {scenario}: {described(result.point(scenario))}"


def own_rows(result: StudyResult) -> list[Performance]:
    """Each term against its method's own estimand, which comes first."""
    rows: dict[tuple[int, str, str], Performance] = {}
    for row in result.performance:
        rows.setdefault((row.scenario, row.method, row.term), row)
    return list(rows.values())


def by_term(rows: Sequence[Performance]) -> dict[str, list[Performance]]:
    groups: dict[str, list[Performance]] = {}
    for row in rows:
        groups.setdefault(label(row), []).append(row)
    return groups


def brief(row: Performance) -> list[str]:
    values = decimal(row.truth), decimal(row.limit), decimal(row.mean, row.mean_mcse)
    return [label(row), *values, percent(row.coverage), percent(row.rejection), f"{row.failed:,}"]


def size_interval(size: SampleSize) -> str:
    if math.isnan(size.lower):
        return ""
    if math.isinf(size.upper):
        return f"{size.lower:,.0f} or more"
    return f"{size.lower:,.0f} to {size.upper:,.0f}" if size.lower else f"{size.upper:,.0f} or less"


def size_setting(result: StudyResult, size: SampleSize) -> str:
    return described({k: v for k, v in result.point(size.scenarios[0]).items() if k != "n"})


def size_sentence(result: StudyResult, size: SampleSize) -> str:
    where = " at ".join(filter(None, [size.method, size_setting(result, size)]))
    found = f"n = {size.n:,.0f}" if math.isfinite(size.n) else "no n found"
    interval = size_interval(size) and f" (95% interval {size_interval(size)})"
    return f"{100 * size.power:g}% power, {where}: {found}{interval}. {size.note}".strip()


def failure_sentences(result: StudyResult) -> Iterator[str]:
    for name, rows in by_term(own_rows(result)).items():
        own = [x for x in result.failures if (x.method, x.term) == (rows[0].method, rows[0].term)]
        if own:
            total = counted(sum(row.replicates for row in rows), "replicate")
            reason = max(own, key=lambda failure: failure.count).reason
            yield f"{name} failed in {sum(x.count for x in own):,} of {total}, such as: {reason}"


def findings(result: StudyResult) -> Iterator[tuple[str, bool | None, str]]:
    """For each term: its label, whether it went wrong (None if unknown), and how."""
    own = own_rows(result)
    size = FALSE_ALARM / (2 * len(own))
    ratios = {estimand.name for estimand in result.estimands if estimand.is_log_ratio}
    for name, rows in by_term(own).items():
        judged = [x for x in rows if x.replicates - x.failed >= _FEWEST and x.bias == x.bias]
        if not judged:
            yield name, None, f"Its truth is unknown, or fewer than {_FEWEST} fits succeeded."
            continue
        lines = []
        if biased := [x for x in judged if _is_biased(x, size)]:
            worst = max(biased, key=lambda row: abs(row.bias))
            lines.append(_bias_sentence(result, worst, worst.estimand in ratios))
        if short := [x for x in judged if _covers_too_little(x, result.level, size)]:
            worst = min(short, key=lambda row: row.coverage)
            lines.append(
                f"Its {100 * result.level:g}% intervals hold the truth in only "
                f"{percent(worst.coverage)}% of fits in scenario {worst.scenario}."
            )
        quantile = -special.ndtri(0.025)
        reach = max(abs(row.bias) + quantile * row.bias_mcse for row in judged)
        calm = f"Any bias for the {rows[0].estimand} is within about {number(reach, 2)}."
        yield name, bool(lines), " ".join(lines) or calm


def _is_biased(row: Performance, size: float) -> bool:
    return (
        abs(row.bias) > -special.stdtrit(row.replicates - row.failed - 1, size / 2) * row.bias_mcse
    )


def _covers_too_little(row: Performance, level: float, size: float) -> bool:
    covered = round(row.coverage * row.intervals) if row.intervals else 0
    return bool(special.bdtr(covered, row.intervals, level) < size)


def _bias_sentence(result: StudyResult, row: Performance, as_ratio: bool) -> str:
    def shown(value: float) -> str:
        return decimal(math.exp(min(value, 700)) if as_ratio else value)

    sentence = (
        f"At {described(result.point(row.scenario))}, it gives {'a ratio of ' * as_ratio}"
        f"{shown(row.mean)} where the {row.estimand} is {shown(row.truth)}."
    )
    if abs(row.limit - row.truth) > abs(row.bias) / 2:
        return f"{sentence} More subjects will not help: it tends to {shown(row.limit)}."
    return sentence + " Most of this vanishes in large samples." * (not math.isnan(row.limit))
