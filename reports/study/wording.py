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
NEGLIGIBLE = 0.005
"""A smaller gap between two values of theory is no finding."""
_FEWEST = 30
BRIEF = ["Method", "Truth", "Limit", "Mean (MCSE)", "Cover %", "Reject %", "Failed"]


def decimal(value: float, error: float = math.nan, places: int = 3) -> str:
    """A value, with its error in brackets. A small error gets more places."""

    def shown(x: float) -> str:
        digits = places + (0 < error < 10**-places)
        plain = abs(x) < 1e4 and not 0 < error < 10**-digits / 2
        return (
            f"{round(x, digits) + 0.0:.{digits}f}" if plain else number(x, 1 if x == error else 4)
        )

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
        if lacking := sum(x.replicates - x.failed - x.intervals for x in rows if x.intervals):
            yield f"{name} gave no interval in {counted(lacking, 'fit')}, left out of its coverage."


def findings(result: StudyResult) -> Iterator[tuple[str, bool | None, str]]:
    """For each term: its label, whether it is off target (None if unknown), and how."""
    own, every = own_rows(result), by_term(result.performance)
    size = FALSE_ALARM / (2 * len(own))
    for name, rows in by_term(own).items():
        judged = [x for x in rows if x.replicates - x.failed >= _FEWEST and math.isfinite(x.bias)]
        lines = []
        if inconsistent := [x for x in rows if _differ(x.limit, x.truth)]:
            worst = max(inconsistent, key=lambda row: abs(row.limit - row.truth))
            limit = _value(result, worst, worst.limit)
            lines += [_against_truth(result, worst), f"More subjects take it to {limit}."]
        elif biased := [x for x in judged if _is_biased(x, size)]:
            worst = max(biased, key=lambda row: abs(row.bias))
            lines.append(_against_truth(result, worst))
            lines += ["The bias vanishes in large samples."] * math.isfinite(worst.limit)
        if short := [x for x in judged if _covers_too_little(x, result.level, size)]:
            worst = min(short, key=lambda row: row.coverage)
            lines.append(
                f"Its {100 * result.level:g}% intervals hold the truth in only "
                f"{percent(worst.coverage)}% of fits in scenario {worst.scenario}."
            )
        if lines:
            yield name, True, " ".join(lines)
        elif judged:
            reach = number(max(abs(row.bias) + 2 * row.bias_mcse for row in judged), 2)
            lines = [f"Any bias for {rows[0].estimand} is within about {reach}."]
            lines += ["Some scenarios could not be judged."] * (len(judged) < len(rows))
            yield name, False, " ".join([*lines, *_other_estimands(result, rows, every[name])])
        else:
            yield name, None, f"Its truth is unknown, or fewer than {_FEWEST} fits succeeded."


def _differ(first: float, second: float) -> bool:
    return abs(first - second) > NEGLIGIBLE


def _is_biased(row: Performance, size: float) -> bool:
    critical = -special.stdtrit(row.replicates - row.failed - 1, size / 2)
    return abs(row.bias) > critical * row.bias_mcse


def _covers_too_little(row: Performance, level: float, size: float) -> bool:
    covered = round(row.coverage * row.intervals) if row.intervals else 0
    return bool(special.bdtr(covered, row.intervals, level) < size)


def _value(result: StudyResult, row: Performance, value: float) -> str:
    is_ratio = any(x.is_log_ratio and x.name == row.estimand for x in result.estimands)
    return decimal(math.exp(min(value, 700)) if is_ratio else value)


def _against_truth(result: StudyResult, row: Performance) -> str:
    mean = "no estimate" if math.isnan(row.mean) else _value(result, row, row.mean)
    return (
        f"At {described(result.point(row.scenario))}, it gives {mean} where {row.estimand} is "
        f"{_value(result, row, row.truth)}."
    )


def _other_estimands(
    result: StudyResult, own: Sequence[Performance], every: Sequence[Performance]
) -> Iterator[str]:
    """A method that is right about its own estimand may still mislead about another."""
    gaps = [(abs(x.truth - own[x.scenario - 1].truth), at) for at, x in enumerate(every)]
    gap, at = max((pair for pair in gaps if math.isfinite(pair[0])), default=(0, 0))
    if _differ(gap, 0):
        other, row = every[at], own[every[at].scenario - 1]
        yield (
            f"But {row.estimand} is {_value(result, row, row.truth)} in scenario {row.scenario}, "
            f"where {other.estimand} is {_value(result, other, other.truth)}."
        )
