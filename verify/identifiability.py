"""What a model's design can and cannot tell, from the rank of the expected information."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from ..events import EventTable
from ..fit.objective import LogLikelihood
from ..fit.problem import VARIANCE, Problem
from ..model import Model, load
from ..model.display import Content, Displayed
from ..model.errors import InputError, suggestion, whole_number
from ..model.files import FilePath
from ..model.seeds import DEFAULT_SEED, child_seed
from ..model.symbols import Floats
from ..sim import simulate

NULL = 1e-6
"""Scores with a smaller SD are rounding: it would take 1e12 subjects to see the direction."""
WEAK = 0.5
"""With a larger standard error, a 95% interval spans a factor of 7."""
SAME = 1e-7
"""Twins give every subject the same log-likelihood to within this."""
MAX_SUBJECTS = 1_000_000
_ALMOST_ZERO, _EDGE_STEP = 1e-16, 1e-4


class Twin(NamedTuple):
    """Another model with the same observable law."""

    model: Model
    gap: float
    """The largest difference in a subject's log-likelihood, on fresh subjects from both models."""
    subjects: int


class Direction(NamedTuple):
    changes: dict[str, float]
    """How parameters move together, to first order. Those that are positive move by their log."""
    se: float
    """The standard error of the distance along it, in the planned study; infinite if it is null."""
    twin: Twin | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Identifiability(Displayed):
    model: Model
    n: int
    information: pd.DataFrame
    """The expected information of one subject, by parameter."""
    se: pd.Series
    """The large-sample standard errors with n subjects; NaN for an unidentified parameter."""
    null: tuple[Direction, ...]
    weak: tuple[Direction, ...]
    known: tuple[str, ...]
    """The parameters that were taken as known."""

    @property
    def identified(self) -> bool:
        """Whether no nearby model has the same observable law. A distant one still may."""
        return not self.null

    @property
    def rank(self) -> int:
        return len(self.se) - len(self.null)

    def _content(self) -> Content:
        verdict = "locally identified" if self.identified else "not identified to first order"
        lines = [
            f"This {self.model.kind} model is {verdict} under its design: the information has "
            f"rank {self.rank} of {len(self.se)}."
        ]
        for direction in self.null:
            lines += [f"Null: {self._move(direction)}", f"  {self._twin(direction.twin)}"]
        lines += [f"Weak at n = {self.n:,} (error {x.se:.2g}): {self._move(x)}" for x in self.weak]
        return lines + [f"Taken as known: {', '.join(self.known)}"] * bool(self.known)

    def _move(self, direction: Direction) -> str:
        logged = {x for x, p in self.model.parameters.items() if p.domain.low == 0 < p.value}
        return ", ".join(
            f"{'log ' * (x in logged)}{x} {y:+.3g}" for x, y in direction.changes.items()
        )

    def _twin(self, twin: Twin | None) -> str:
        if twin is None:
            return "No second model was found along it: higher orders may tell them apart."
        own = self.model.values
        changed = [f"{x} = {y:.6g}" for x, y in twin.model.values.items() if y != own[x]]
        return (
            f"The same law has {', '.join(changed)} (log-likelihoods of {twin.subjects:,} fresh "
            f"subjects differ by at most {twin.gap:.1g})."
        )


def identifiability(
    model: Model | FilePath | Mapping[str, Any],
    n: int = 500,
    known: str | tuple[str, ...] | list[str] = (),
    subjects: int = 20_000,
    seed: int = DEFAULT_SEED,
) -> Identifiability:
    """The directions in which data from the model's [design] say nothing, or little at size n.

    The information is the mean square of the scores of simulated `subjects` at the model.
    """
    model, n = load(model), whole_number("n", n, 1)
    subjects = whole_number("subjects", subjects, 1000, MAX_SUBJECTS)
    known, values = [known] if isinstance(known, str) else list(known), model.values
    for name in set(known) - set(values):
        raise InputError(f"known: no parameter {name!r}; {suggestion(name, values)}")
    # A rate of 0 is refuted by one event, so it has no finite information.
    known += [x for x, p in model.parameters.items() if p.value == p.domain.low and x != VARIANCE]
    sample = _Sample(model, known, simulate(model, subjects, seed))
    names, slopes, scores = sample.scores()

    _, spreads, axes = linalg.svd(scores / len(scores) ** 0.5, full_matrices=False)
    seen = spreads > NULL
    errors = 1 / (spreads[seen] * n**0.5)
    sizes = np.array([values[x] if model.parameters[x].domain.low == 0 else 0 for x in names])
    moves = slopes / np.where(sizes > 0, sizes, 1)[:, None]
    shares = slopes / np.abs(slopes).max(axis=1, keepdims=True)

    def changes(axis: Floats, least: float) -> dict[str, float]:
        share = shares @ axis
        shown = np.flatnonzero(np.abs(share) > least * np.abs(share).max())
        return {names[at]: float(moves[at] @ axis) for at in shown}

    null = []
    for axis in _simplest(axes[~seen], shares):
        moved = changes(axis, 1e-4)
        null.append(Direction(moved, np.inf, sample.twin(axis, moved, axes[~seen], seed)))
    weak = [
        Direction(changes(axis * np.sign(axis[np.abs(axis).argmax()]), 0.15), float(error))
        for axis, error in zip(axes[seen][::-1], errors[::-1], strict=True)
        if error > WEAK
    ]
    index = pd.Index(names, name="parameter")
    se = pd.Series(np.linalg.norm(slopes @ axes[seen].T * errors, axis=1), index, name="se")
    se[[name for direction in null for name in direction.changes]] = np.nan
    natural = np.linalg.solve(slopes.T, scores.T)
    information = pd.DataFrame(natural @ natural.T / len(scores), index, index)
    return Identifiability(model, n, information, se, tuple(null), tuple(weak), tuple(known))


def _simplest(axes: Floats, shares: Floats) -> Floats:
    """A basis of the same space in which each direction moves a parameter that no other does."""
    if not len(axes):
        return axes
    loadings = axes @ shares.T
    pivots: Any = linalg.qr(loadings, mode="r", pivoting=True)[-1]
    return np.linalg.solve(loadings[:, np.sort(pivots[: len(axes)])], axes)


class _Sample:
    """The likelihood of some subjects, about the model's own values."""

    def __init__(self, model: Model, known: list[str], table: EventTable) -> None:
        self.model, self.known, self.subjects = model, known, table.n_subjects
        values = model.values
        self.at_edge = values.get(VARIANCE) == 0 and VARIANCE not in known
        # Exactly 0 would make a fit set alpha aside, which is for the scores to show.
        fixed = {x: values[x] for x in known} | ({VARIANCE: _ALMOST_ZERO} if self.at_edge else {})
        problem = Problem.build(table, model, fixed=fixed, check_terms=False)
        if not problem.names:
            raise InputError("every parameter is known, so there is nothing to identify")
        self.objective = LogLikelihood(problem)
        self.z = self.objective.coordinates.standardised(_batch(values))[0]

    def heights(self, values: Mapping[str, float]) -> Floats:
        """Each subject's log-likelihood."""
        return self.objective.likelihood.pointwise(_batch(values))[0]

    def values(self, z: Floats) -> dict[str, float]:
        return {x: float(y[0]) for x, y in self.objective.coordinates.natural(z[None])[0].items()}

    def scores(self) -> tuple[list[str], Floats, Floats]:
        """The free parameters, their slopes by the unit-free coordinates, and the scores there."""
        names, scores = list(self.objective.problem.names), self.objective.scores(self.z)
        slopes = self.objective.coordinates.jacobian(self.z)
        if self.at_edge:
            steps = (_ALMOST_ZERO, _EDGE_STEP, 2 * _EDGE_STEP)
            heights = [self.heights(self.values(self.z) | {VARIANCE: step}) for step in steps]
            one_sided = np.array([-1.5, 2, -0.5]) @ heights / _EDGE_STEP
            names, scores = [*names, VARIANCE], np.column_stack([scores, one_sided])
            slopes = np.asarray(linalg.block_diag(slopes, 1.0))
        if not np.isfinite(scores).all():
            raise InputError(
                "the likelihood cannot be computed around these values. A custom density must "
                "integrate to 1 at nearby values too; otherwise name its parameters as known"
            )
        return names, slopes, scores

    def twin(
        self, axis: Floats, moved: Mapping[str, float], nulls: Floats, seed: int
    ) -> Twin | None:
        """Step along a null direction, and then across it until every likelihood is restored."""
        target, size = self.heights(self.values(self.z)), len(self.z)
        if np.linalg.norm(axis[size:]) > 1e-3 * np.linalg.norm(axis):  # it would leave the edge
            return None
        across = linalg.null_space(nulls[:, :size])
        for length in (0.5, -0.5, 0.1, -0.1):
            z = self.z + length * axis[:size]
            for _ in range(12 * bool(across.size)):
                miss = target - self.heights(self.values(z))
                if not np.isfinite(miss).all() or np.abs(miss).max() < SAME / 1000:
                    break
                if not np.isfinite(scores := self.objective.scores(z) @ across).all():
                    break
                z = z + across @ np.linalg.lstsq(scores, miss, rcond=None)[0]
            own, reached = self.values(self.z), self.values(z)
            changed = {
                x: y for x, y in reached.items() if abs(y - own[x]) > 1e-9 * abs(own[x]) + 1e-12
            }
            if changed.keys() & moved.keys() and (twin := self._checked(changed, seed)):
                return twin
        return None

    def _checked(self, changed: Mapping[str, float], seed: int) -> Twin | None:
        try:
            other = self.model.with_values(changed)
            tables = [
                simulate(x, self.subjects, child_seed(seed, "twin", k))
                for k, x in enumerate((self.model, other))
            ]
        except InputError:  # the step has left the values that the model allows
            return None
        own, gaps = self.values(self.z), []
        for table in tables:
            fresh = _Sample(self.model, self.known, table)
            gaps.append(np.abs(fresh.heights(own) - fresh.heights({**own, **changed})).max())
        gap = float(np.max(gaps))
        return Twin(other, gap, 2 * self.subjects) if gap < SAME else None


def _batch(values: Mapping[str, float]) -> dict[str, Floats]:
    return {name: np.array([value]) for name, value in values.items()}
