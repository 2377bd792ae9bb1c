"""Checks for statements that the quantity language cannot express."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ...model.symbols import Floats, Formula, compute_all, exact
from ..evidence import Evidence, Verdict
from ..formulas import QUADRATURE, Values
from ..montecarlo.cells import LOOKS, STRICT, Cells, judge, violation
from ..montecarlo.samples import Means, Sampler
from . import wording
from .declaration import Check, Trial, together, without_display
from .ranges import Where, spans_of
from .search import Finding, Point, Sides, search
from .sides import DIGITS, TRUSTED
from .time_limit import within

_SOLE_PROOF_SECONDS = 120


@dataclass(frozen=True)
class Shown:
    """Not a check by itself: wraps one, to put a formula of one's own in the report."""

    text: str
    formula: Callable[[], Formula] | None
    check: Check

    def __call__(self, trial: Trial) -> Iterator[Evidence]:
        trial.show(self.text, self.formula and self.formula())
        yield from self.check(trial)


def in_words(text: str, *routes: Check) -> Check:
    """One statement and its routes, where a formula would be too long to show, or say nothing."""
    return Shown(text, None, without_display(together(*routes)))


@dataclass(frozen=True)
class Algebra:
    """A relation between two sympy formulas: simplified and, if `where` is given, searched.

    Without `where` the formulas may hold undefined functions, and a proof is the only evidence.
    """

    text: str
    sides: Callable[[], tuple[Formula, Formula]]
    where: Where | None = None
    relation: str = "=="

    def __call__(self, trial: Trial) -> Iterator[Evidence]:
        written = [sp.sympify(side, strict=True) for side in self.sides()]
        if self.relation == "==" and written[0] == written[1]:
            trial.show(f"{self.text}. Both sides reduce to", written[0])
        else:
            trial.show(self.text, wording.relation(written[0], self.relation, written[1]))
        left, right = (side.doit() for side in written)
        numeric, seconds = [], _SOLE_PROOF_SECONDS
        if self.where is not None:
            pair = partial(_floats, left, right), partial(_precisely, left, self.relation, right)
            outcome = search(Sides(self.relation, *pair), spans_of(self.where), trial)
            numeric = [outcome.evidence(trial.part, "", self.relation)]
            seconds = trial.level.proof_seconds
        refuted = any(item.verdict == Verdict.REFUTED for item in numeric)
        if not refuted and within(seconds, partial(_proved, left - right, self.relation)):
            yield Evidence("symbolic", Verdict.HOLDS, trial.part, f"Proved: {self.text}.")
        elif not numeric:
            yield Evidence("symbolic", Verdict.INCONCLUSIVE, trial.part, "Not decided by algebra.")
        yield from numeric


def _proved(difference: Formula, relation: str) -> bool:
    """The cheap rewritings come first. Simplifying is slow, and rarely shows a sign."""
    steps = [sp.sympify, sp.expand, *[sp.simplify] * (relation == "==")]
    return any(sp.Rel(step(difference), 0, relation) is sp.true for step in steps)


def _floats(left: Formula, right: Formula, points: Mapping[str, Floats]) -> Values:
    sides = [sp.Add.make_args(side) for side in (left, right)]
    terms = compute_all((*sides[0], *sides[1]), points)
    first = len(sides[0])
    return Values(sum(terms[:first]), sum(terms[first:]), QUADRATURE * sum(map(abs, terms)))


def _precisely(left: Formula, sign: str, right: Formula, at: Point) -> tuple[Finding, float, float]:
    values = {symbol: exact(at[str(symbol)]) for symbol in left.free_symbols | right.free_symbols}
    a, b = (side.xreplace(values).evalf(DIGITS) for side in (left, right))
    if not (a.is_extended_real and b.is_extended_real) or a - b is sp.nan:
        return "unknown", np.nan, np.nan
    error = TRUSTED * max(min(abs(a), abs(b)), 1e-30)
    excess = violation(sign, a - b)
    fails = excess >= -error if sign in STRICT else excess > error
    return "fails" if fails else "holds", float(a), float(b)


@dataclass(frozen=True)
class Numbers:
    """A relation between two computed numbers, searched over `where`.

    `sides` takes an array for each name in `where`, and is accurate to `accuracy`, relatively.
    """

    text: str
    sides: Callable[..., tuple[ArrayLike, ArrayLike]]
    where: Where = field(default_factory=dict)
    relation: str = "=="
    accuracy: float = QUADRATURE

    def __call__(self, trial: Trial) -> Iterator[Evidence]:
        def evaluate(points: Mapping[str, Floats]) -> Values:
            left, right = (np.asarray(side, dtype=float) for side in self.sides(**points))
            return Values(left, right, self.accuracy * (abs(left) + abs(right)))

        outcome = search(Sides(self.relation, evaluate), spans_of(self.where), trial)
        yield outcome.evidence(trial.part, self.text, self.relation)


@dataclass(frozen=True)
class Mean:
    """The mean of simulated values, or a proportion, against its claimed value, by cell."""

    text: str
    sampler: Sampler
    claimed: ArrayLike | Callable[[], ArrayLike]
    cells: Sequence[str] = ("the mean",)
    relation: str = "=="
    effort: float = 0.25
    """The share of the level's subjects to draw at most."""

    def __call__(self, trial: Trial) -> Iterator[Evidence]:
        claimed = self.claimed() if callable(self.claimed) else self.claimed
        subjects, seed = round(self.effort * trial.level.subjects), trial.own_seed()
        means = Means(self.sampler, claimed, self.cells, subjects, seed)
        judgement = judge(means.cells, self.relation, trial.level.tolerance, trial.false_alarm)
        yield judgement.evidence(trial.part, self.text, seed)


@dataclass(frozen=True)
class Estimated:
    """What an estimator tends to, against its claimed value, by cell. Each look has a new sample.

    Given n and a seed, `estimator` returns its estimates, their standard errors, and the number of
    occurrences behind each.
    """

    text: str
    estimator: Callable[[int, int], tuple[ArrayLike, ArrayLike, ArrayLike]]
    claimed: Callable[[], ArrayLike]
    cells: Sequence[str] = ("the estimate",)
    relation: str = "=="
    effort: float = 0.25

    def __call__(self, trial: Trial) -> Iterator[Evidence]:
        claimed, seed = self.claimed(), trial.own_seed()

        def look(index: int) -> Cells:
            n = round(self.effort * trial.level.subjects * LOOKS[index])
            found = (*self.estimator(n, trial.own_seed(index)), claimed)
            estimate, error, support, right = (np.full(len(self.cells), x, float) for x in found)
            return Cells(self.cells, estimate, right, error, support, n, np.inf)

        judgement = judge(look, self.relation, trial.level.tolerance, trial.false_alarm)
        yield judgement.evidence(trial.part, self.text, seed)
