"""The numeric route: look for a point at which a statement fails, and make it simple."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import mpmath
import numpy as np
from numpy.typing import NDArray

from ...model.seeds import stream
from ...model.symbols import Floats
from ..evidence import Counterexample, Evidence, Verdict
from ..formulas import Values
from ..montecarlo.cells import STRICT, violation
from .declaration import Trial
from .ranges import Span, every_point, nearby_points, rounded_points, starting_points
from .wording import described, located

Point = Mapping[str, float]
Finding = Literal["fails", "holds", "unknown"]
MAX_CONFIRMATIONS = 6
_CLOSE = 1e-6
VISIBLE = 0.01
"""Shrinking keeps at least this relative gap, or a tenth of the widest if that is less."""


@dataclass(frozen=True)
class Sides:
    """A statement as numbers: quickly over many points, and at high precision at one."""

    relation: str
    evaluate: Callable[[Mapping[str, Floats]], Values]
    confirm: Callable[[Point], tuple[Finding, Any, Any]] | None = None


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    tried: int
    largest_gap: float
    """The widest relative violation, which is within the error bound if the statement holds."""
    example: Counterexample | None = None
    """Where it fails, or where it could not be decided."""
    widest: Point | None = None

    def evidence(self, part: str, setting: str, relation: str) -> Evidence:
        details = {"points": self.tried, "largest_relative_gap": self.largest_gap}
        if self.example is None:
            among = f" ({setting})" if setting else ""
            searched = f"No violation at {self.tried:,} points" if self.tried > 1 else "Holds"
            agree = f"; the sides agree to {max(self.largest_gap, 1e-16):.0e}" * (relation == "==")
            summary = f"{searched}{among}{agree if self.largest_gap < 1e-3 else ''}."
            return Evidence("numeric", self.verdict, part, summary, details=details)
        example = replace(self.example, setting=setting)
        if self.verdict == Verdict.INCONCLUSIVE:
            left, right = example.left, example.right
            summary = f"Cannot be decided {described(example)}. Narrow the ranges."
            if relation in STRICT and abs(left - right) <= _CLOSE * abs(right) < np.inf:
                summary = (
                    f"Cannot be decided {located(example)} the sides, near {right:.4g}, "
                    f"are too close to tell apart. Narrow the ranges, or state it with {relation}=."
                )
            return Evidence("numeric", self.verdict, part, summary, details=details)
        summary = f"Searched at {self.tried:,} points." if self.tried > 1 else "Computed once."
        return Evidence("numeric", self.verdict, part, summary, None, example, details)


def _counterexample(point: Point, left: Any, right: Any) -> Counterexample:
    """From two sides at any precision."""
    example = Counterexample(point, float(left), float(right))
    shown = partial(mpmath.nstr, n=4)
    if any(x != 0 and mpmath.isfinite(x) and not 1e-307 < abs(x) < 1e308 for x in (left, right)):
        return replace(example, written=(shown(left), shown(right)))
    if example.left == example.right and left != right:
        sign, near = "+" if left > right else "-", f"{example.right:.4g}"
        return replace(example, written=(f"{near} {sign} {shown(abs(left - right))}", near))
    return example


class _Sample:
    """The sides at some points, with how badly each point violates the relation."""

    def __init__(self, sides: Sides, names: list[str], points: Floats) -> None:
        self.points = points
        with np.errstate(all="ignore"):
            values = sides.evaluate(dict(zip(names, points.T, strict=True)))
            self.left, self.right, error = (np.broadcast_to(x, len(points)) for x in values)
            self.excess = violation(sides.relation, self.left - self.right)
            self.score = self.excess / (error + 1e-300)
            self.gap = self.excess / (np.maximum(abs(self.left), abs(self.right)) + 1e-300)
        self.defined = np.isfinite(self.excess) & np.isfinite(error)
        # A strict relation also fails where the sides are equal, which rounding cannot tell.
        self.suspect = self.defined & (self.score > (-1 if sides.relation in STRICT else 1))
        self.clear = self.defined & (self.score > 1)

    def absorb(self, other: "_Sample") -> None:
        for name, values in vars(other).items():
            setattr(self, name, np.concatenate([getattr(self, name), values]))

    def sides_at(self, index: int) -> tuple[float, float]:
        return float(self.left[index]), float(self.right[index])

    def worst(self, by: Floats, among: NDArray[np.bool_], count: int) -> NDArray[np.intp]:
        return np.flatnonzero(among)[np.argsort(-by[among], kind="stable")[:count]]


def search(sides: Sides, spans: Mapping[str, Span], trial: Trial, probes: int = 0) -> Outcome:
    """Search the box. `probes` points are also tried at high precision, whatever floats say."""
    names, box, rng = list(spans), list(spans.values()), stream(trial.own_seed(), "search")

    def sample(points: Floats) -> _Sample:
        return _Sample(sides, names, points)

    def named(point: Floats) -> dict[str, float]:
        return dict(zip(names, point.tolist(), strict=True))

    batch = min(trial.level.points // 8, 125)
    listed = every_point(box, max(trial.level.points, 1))
    found = sample(starting_points(box, trial.level, trial.seed, rng) if listed is None else listed)
    for _ in range(trial.level.rounds if listed is None else 0):
        if not found.defined.any() or (found.gap[found.clear] > VISIBLE).any():
            break
        best = (found.worst(by, found.defined, 16) for by in (found.score, found.excess))
        near = [nearby_points(box, found.points[rows], rng, batch) for rows in best]
        found.absorb(sample(np.concatenate(near)))
    if listed is None and sides.relation in STRICT and not found.clear.any():
        # Sides that only touch do so at one point, which the search approaches but never hits.
        for closest in found.worst(found.excess, found.defined, 1):
            found.absorb(sample(rounded_points(box, found.points[closest])))

    tried, largest = len(found.points), float(np.max(found.gap[found.defined], initial=0))
    ties = rng.permutation(np.flatnonzero(found.suspect & ~found.clear))
    suspects = [*found.worst(found.gap, found.clear, 2), *found.worst(found.score, found.clear, 2)]
    suspects += [*np.flatnonzero(found.excess == np.inf)[:1], *np.sort(ties)[:2], *ties]
    # An infinite side may satisfy an inequality, unless it comes of a division by 0.
    beyond = np.flatnonzero(found.excess == -np.inf)
    undecided = list(np.flatnonzero(~found.defined & (found.excess != -np.inf))[:1])
    for index in dict.fromkeys([*beyond[:2], *beyond[-1:]]):
        if not sides.confirm or sides.confirm(named(found.points[index]))[0] != "holds":
            undecided.append(index)
    precise: dict[np.intp, Counterexample] = {}
    probed = np.flatnonzero(found.defined)[::-1][:probes]
    overflowed = undecided[:1] if sides.confirm else []
    for index in [*list(dict.fromkeys(suspects))[:MAX_CONFIRMATIONS], *probed, *overflowed]:
        simple = _shrink(sample, box, found, index)
        for point in dict.fromkeys(map(tuple, (simple, found.points[index]))):
            at = sample(np.array([point]))
            finding, left, right = "fails", *at.sides_at(0)
            if sides.confirm:
                finding, left, right = sides.confirm(named(at.points[0]))
            elif not (at.suspect[0] or at.excess[0] == np.inf):
                continue
            if finding == "fails":
                example = _counterexample(named(at.points[0]), left, right)
                return Outcome(Verdict.REFUTED, tried, largest, example, named(found.points[index]))
            # Floats that are far from the precise values may hide a violation elsewhere.
            if found.suspect[index] and (finding == "unknown" or at.score[0] > 1e4):
                undecided.append(index)
                if not mpmath.isnan(left):
                    precise[index] = _counterexample(named(at.points[0]), left, right)
    if not undecided and len(ties) and _enclosed(found.points[ties], box):
        undecided += list(found.worst(found.score, found.suspect, 1))
    if not undecided:
        return Outcome(Verdict.HOLDS, tried, largest)
    index = undecided[0]
    example = Counterexample(named(found.points[index]), *found.sides_at(index))
    return Outcome(Verdict.INCONCLUSIVE, tried, largest, precise.get(index, example))


def _enclosed(ties: Floats, box: list[Span]) -> bool:
    """Whether the sides meet and part again within a range, and so may be equal in between."""
    return any(
        not span.whole and span.low < values.min() and values.max() < span.high
        for span, values in zip(box, ties.T, strict=True)
    )


def _shrink(
    sample: Callable[[Floats], _Sample], box: list[Span], found: _Sample, index: int
) -> Floats:
    """Round one coordinate after another, for as long as the point stays as suspect."""
    point = found.points[index].copy()
    for _ in range(3):
        before = point.copy()
        for axis, span in enumerate(box):
            values = span.simpler_than(point[axis])
            if len(values) == 1:
                continue
            trials = np.tile(point, (len(values), 1))
            trials[:, axis] = values
            tried = sample(trials)
            if found.clear[index]:
                keeps = tried.clear & (tried.gap >= min(VISIBLE, found.gap[index] / 10))
            elif found.defined[index]:
                keeps = tried.suspect if found.suspect[index] else tried.defined
            else:
                keeps = tried.excess == np.inf
            point[axis] = values[int(np.argmax(keeps)) if keeps.any() else -1]
        if (point == before).all():
            break
    return point
