"""The performance of one term, from running sums (Morris, White and Crowther 2019)."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .methods import Estimate
from .replicates import Outcome
from .results import Failure, Performance

_REASONS_KEPT = 5
_NUMBERS = re.compile(r"-?\d[\d.,]*(e[+-]?\d+)?")


class _Moments:
    """Sums of powers about the first value, which keeps their digits."""

    def __init__(self) -> None:
        self.count, self.origin, self.sums = 0, 0.0, [0.0] * 4

    def add(self, value: float) -> None:
        if not self.count:
            self.origin = value
        self.count += 1
        power = 1.0
        for order in range(4):
            power *= value - self.origin
            self.sums[order] += power

    def mean(self) -> tuple[float, float]:
        mean = self.origin + self.sums[0] / self.count if self.count else math.nan
        return mean, math.sqrt(self.variance()[0] / max(self.count, 1))

    def variance(self) -> tuple[float, float]:
        """Its error comes from the fourth moment, since estimates may be far from normal."""
        if (n := self.count) < 2:
            return math.nan, math.nan
        a, b, c, d = (total / n for total in self.sums)
        variance = max(b - a * a, 0) * n / (n - 1)
        fourth = d - 4 * a * c + 6 * a * a * b - 3 * a * a * a * a
        return variance, math.sqrt(max(fourth - variance * variance * (n - 3) / (n - 1), 0) / n)


def _root(square: float, error: float) -> tuple[float, float]:
    root = math.sqrt(square)
    return root, error / (2 * root) if root else 0.0


def _share(hits: int, count: int) -> tuple[float, float]:
    share = hits / count if count else math.nan
    return share, math.sqrt(share * (1 - share) / max(count, 1))


class Tally:
    def __init__(
        self, key: tuple[int, str, str], truths: Mapping[str, float], limit: float, level: float
    ) -> None:
        """`key` is the scenario, the method and the term; `truths` are by estimand."""
        self.key, self.truths, self.limit, self.size = key, truths, limit, round(1 - level, 12)
        self.estimates, self.variances = _Moments(), _Moments()
        self.replicates = self.intervals = self.tests = self.rejected = 0
        self.covered = {x: 0 for x in (*truths.values(), limit) if not math.isnan(x)}
        self.reasons: dict[str, Failure] = {}

    def add(self, outcome: Outcome, replicate: int, seed: int) -> None:
        self.replicates += 1
        if isinstance(outcome, str):
            return self._fail(outcome, replicate, seed)
        estimate, se, lower, upper, p_value = Estimate(*outcome)
        self.estimates.add(estimate)
        if math.isfinite(se):
            self.variances.add(se * se)
        if lower <= upper:
            self.intervals += 1
            for value in self.covered:
                self.covered[value] += lower <= value <= upper
        if not math.isnan(p_value):
            self.tests += 1
            self.rejected += p_value < self.size

    def _fail(self, reason: str, replicate: int, seed: int) -> None:
        kind = _NUMBERS.sub("", reason)
        if kind not in self.reasons and len(self.reasons) >= _REASONS_KEPT:
            kind = reason = "Other reasons."
        first = self.reasons.get(kind) or Failure(*self.key, reason, 0, replicate, seed)
        self.reasons[kind] = replace(first, count=first.count + 1)

    def _coverage(self, value: float) -> tuple[float, float]:
        return (
            _share(self.covered[value], self.intervals) if value in self.covered else _share(0, 0)
        )

    def performance(self) -> Iterator[Performance]:
        failed, (mean, error) = self.replicates - self.estimates.count, self.estimates.mean()
        untested = self.estimates.count > 0 and not self.tests
        for estimand, truth in self.truths.items():
            yield Performance(
                *self.key,
                estimand,
                truth,
                self.limit,
                self.replicates,
                failed,
                *_share(failed, self.replicates),
                mean,
                error,
                mean - truth,
                math.nan if math.isnan(truth) else error,
                *_root(*self.estimates.variance()),
                *_root(*self.variances.mean()),
                self.intervals,
                *self._coverage(truth),
                *self._coverage(self.limit),
                self.tests,
                self.rejected,
                *_share(self.rejected, self.tests),
                *_share(self.rejected, 0 if untested else self.replicates),
            )
