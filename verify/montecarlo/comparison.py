"""A statement against simulated paths.

Each observable quantity in it is replaced by its estimate on a fine grid of times, and each side
is averaged over a cell with the time at risk as weight. For `hazard(t, m) == formula` that is the
observed deaths against the integral of the claimed rate, whose difference is a martingale.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ... import theory
from ...model import InputError, Model
from ...model.expressions import Call, Node
from ...model.symbols import Floats
from ...theory.laws import law_of
from ..formulas import QUADRATURE, arithmetic, bounded, leaves_of, sides_of, walk
from .cells import MIN_RARE_SUPPORT, Cells
from .estimates import (
    ESTIMATORS,
    OVER_LIFETIMES,
    OVER_WINDOWS,
    STEPS,
    Estimate,
    Reading,
    expected_support,
)
from .paths import FOREVER, Paths, Simulator, simulate
from .tally import jackknife, tally

STEP = 0.015
LONE_STEP = 0.04
"""Half a window's width in log time: on a grid, and around a single time."""
MIN_NEIGHBOURS = 50
"""A time is used if so many occurrences lie beside it, which keeps ratios of estimates stable."""
RESOLUTION = 1e-4
"""A window is used if Simpson's rule gives each baseline's integral over it this closely."""
COUNTS = 8
MAX_COUNT = 60
MAX_TALLY = 10_000

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Window:
    """The part of a statement's range that is simulated."""

    times: tuple[float, float]
    counts: range
    covariates: Mapping[str, float] = field(default_factory=dict)


def observables(node: Node) -> list[Call]:
    return [leaf for leaf in leaves_of(node) if isinstance(leaf, Call) and leaf.name in ESTIMATORS]


def observed_until(model: Model, horizon: float | None, covariates: Mapping[str, float]) -> Model:
    """The model with every subject alike, and nobody lost before the horizon."""
    fixed = {x: {"family": "constant", "value": covariates.get(x, 0)} for x in model.covariates}
    return model.replace(design={"covariates": fixed, "horizon": horizon})


def _resolves(model: Model, edges: Floats, covariates: Mapping[str, float]) -> Mask:
    """Where the baselines are smooth across five edges, as the estimate of the bias assumes."""
    smooth = np.ones(edges.shape[1:], dtype=bool)
    for total, rate in (("mu(t)", "t * dmu(t)"), ("H(t)", "t * h(t)")):
        level, slope = (theory.evaluate(model, x, t=edges, **covariates) for x in (total, rate))
        with np.errstate(all="ignore"):
            added, width = level[2:] - level[:-2], np.log(edges[2:] / edges[:-2])
            simpson = (slope[:-2] + 4 * slope[1:-1] + slope[2:]) * width / 6
            smooth &= (abs(simpson - added) <= RESOLUTION * added + QUADRATURE * level[2:]).all(0)
    return smooth


@dataclass(frozen=True)
class Grid:
    """Both sides at every time and count, with the jackknife's axis first."""

    sides: Floats
    coarse_gap: Floats
    """left - right from windows twice as wide, whose bias is four times as large."""
    rounding: Floats
    weight: Floats
    support: Mapping[Call, Floats]
    expected: Floats
    """The occurrences that the statement predicts, if it gives a lone quantity a value; else 0."""
    subjects: int


class Comparison:
    def __init__(
        self,
        model: Model,
        statement: Call,
        window: Window,
        subjects: int,
        seed: int,
        simulator: Simulator = simulate,
    ) -> None:
        self.model, self.statement, self.window = model, statement, window
        self.uses = {name for name in walk(statement) if name in ("t", "m")}
        low, high = window.times
        nodes = math.ceil(math.log(high / low) / (2 * STEP)) if "t" in self.uses else 0
        self.step = math.log(high / low) / (2 * nodes) if nodes > 2 else LONE_STEP
        spread = np.geomspace(low, high, 2 * nodes + 1)[1::2] if nodes > 2 else [(low + high) / 2]
        self.t = np.array(spread)[:, None]
        self.m = np.array(window.counts[: None if "m" in self.uses else 1])[None, :]
        self.usable = np.ones((self.t.size, self.m.size), dtype=bool)
        self.resolved = True
        """False if a baseline changes too fast for some window, as at a jump or a narrow peak."""
        self.arguments = {leaf: self._arguments(leaf) for leaf in observables(statement)}
        self.times = np.unique([times for times, _ in self.arguments.values()])
        self.counts = max(COUNTS, *(int(m.max()) + 1 for _, m in self.arguments.values()))
        if self.times.size * self.counts > MAX_TALLY:
            raise InputError("its quantities are asked for at too many times and counts")
        horizon = float(self.times[-1]) * 1.001
        if any(leaf.name in OVER_LIFETIMES for leaf in self.arguments):
            mortal = np.ptp(theory.evaluate(model, "H(t)", t=[FOREVER, 2 * FOREVER])) != 0
            horizon = None if mortal else FOREVER
        observed = observed_until(model, horizon, window.covariates)
        self.paths = Paths(observed, subjects, seed, simulator)
        self._grids: dict[int, Grid] = {}

    def formula(self, node: Node) -> Floats:
        """What theory gives for a node over the grid."""
        if isinstance(node, Fraction):
            return np.full(self.usable.shape, float(node))
        value = theory.evaluate(self.model, node, t=self.t, m=self.m, **self.window.covariates)
        return np.broadcast_to(value, self.usable.shape)

    def _arguments(self, leaf: Call) -> tuple[Floats, NDArray[np.intp]]:
        """A quantity's edges and count over the grid. Points that cannot be read are struck out."""
        given = [self.formula(argument) for argument in leaf.arguments]
        ones = np.ones(self.usable.shape)
        t = ones if leaf.name in OVER_LIFETIMES else given.pop(0)
        m = given[0] if given else 0 * ones
        valid = (t > 0) & np.isfinite(t) & np.isin(m, np.arange(MAX_COUNT + 1))
        log_edges = np.log(np.where(valid, t, self.t)) + self.step * STEPS[:, None, None]
        edges = np.exp(log_edges.round(10))
        if leaf.name in OVER_WINDOWS:
            smooth = _resolves(self.model, edges, self.window.covariates)
            for jump in law_of(self.model).breaks:
                smooth &= (jump <= edges[0]) | (jump >= edges[-1])
            self.resolved &= bool(smooth.all())
            valid &= smooth
        self.usable &= valid
        return edges, np.where(valid, m, 0).astype(np.intp)

    @cached_property
    def _known(self) -> dict[Node, Floats]:
        return {x: self.formula(x) for x in leaves_of(self.statement) if x not in self.arguments}

    @cached_property
    def _claimed(self) -> Floats | None:
        """One side, if it is a formula and the other is a single observable quantity."""
        left, right = sides_of(self.statement)
        for seen, other in ((left, right), (right, left)):
            if seen in self.arguments and not observables(other):
                return arithmetic(other, self._known)
        return None

    def _sides(self, estimates: Mapping[Call, Estimate]) -> Floats:
        leaves = self._known | {leaf: estimate.value for leaf, estimate in estimates.items()}
        sides = (arithmetic(side, leaves) for side in sides_of(self.statement))
        return np.stack(np.broadcast_arrays(*sides), axis=1)

    def grid(self, look: int) -> Grid:
        if look not in self._grids:
            with np.errstate(all="ignore"):
                self._grids[look] = self._grid(look)
        return self._grids[look]

    def _grid(self, look: int) -> Grid:
        sums = tally(self.paths, tuple(self.times), self.counts, look)
        fine, coarse, usable, expected = {}, {}, self.usable.copy(), np.zeros(self.usable.shape)
        for leaf, (times, m) in self.arguments.items():
            edges = np.searchsorted(self.times, times)
            fine[leaf] = ESTIMATORS[leaf.name](Reading(sums, edges, m))
            coarse[leaf] = ESTIMATORS[leaf.name](Reading(sums.whole(), edges, m, reach=2))
            # A window is chosen by its neighbours alone, so that the choice cannot bias it.
            own = fine[leaf].support if leaf.name in OVER_WINDOWS else 0
            if self._claimed is not None:
                expected = expected_support(leaf.name, self._claimed, fine[leaf].weight)
            seen = coarse[leaf].support - own >= MIN_NEIGHBOURS
            usable &= seen | (expected >= 2 * MIN_NEIGHBOURS)
        sides, (wide,) = self._sides(fine), self._sides(coarse)
        usable &= np.isfinite(sides).all(axis=(0, 1)) & np.isfinite(wide).all(axis=0)
        whole = {leaf: estimate.value[0] for leaf, estimate in fine.items()}
        weight = 1 / sum(1 / estimate.weight for estimate in fine.values())
        return Grid(
            np.where(usable, sides, 0),
            np.where(usable, wide[0] - wide[1], 0),
            bounded(self.statement, self._known | whole).error + np.zeros(usable.shape),
            np.where(usable, weight, 0),
            {leaf: np.where(usable, estimate.support, 0) for leaf, estimate in fine.items()},
            np.where(usable, expected, 0),
            int(sums.subjects[0]),
        )

    def cell(self, times: Sequence[int], counts: Sequence[int]) -> tuple[str, Mask]:
        """The name and extent of the cell at these positions of the grid."""
        mask = np.zeros(self.usable.shape, dtype=bool)
        mask[np.ix_(times, counts)] = True
        reach = math.exp(self.step) if self.t.size > 1 else 1
        spans = {
            "t": (self.t[times[0], 0] / reach, self.t[times[-1], 0] * reach),
            "m": (self.m[0, counts[0]], self.m[0, counts[-1]]),
        }
        names = [
            f"{name} = {low:.3g}" if low == high else f"{name} from {low:.3g} to {high:.3g}"
            for name, (low, high) in spans.items()
            if name in self.uses
        ]
        return ", ".join(names) or "the whole sample", mask

    def time_bins(self, most: int) -> list[list[int]]:
        bins = np.array_split(np.arange(self.t.size), min(most, self.t.size))
        return [part.tolist() for part in bins]

    @cached_property
    def tested(self) -> dict[str, Mask]:
        """Each count by thirds of the time, then pools of the cells that are apt to be rare."""
        always, counts = list(range(self.t.size)), list(range(self.m.size))
        cells = [self.cell(times, [m]) for m in counts[:4] for times in self.time_bins(3)]
        cells += [self.cell(always, [m]) for m in counts]
        return dict(cells + [self.cell(always, counts[first:]) for first in counts[1:4]])

    def average(self, values: Floats, look: int, cells: Mapping[str, Mask]) -> Floats:
        """Values over the grid, averaged over each cell."""
        weight = self.grid(look).weight
        weights = np.array([(weight * mask).ravel() for mask in cells.values()]).T
        flat = np.where(weight > 0, values, 0).reshape(*values.shape[:-2], -1)
        with np.errstate(all="ignore"):
            return flat @ weights / weights.sum(axis=0)

    def cells(self, look: int, cells: Mapping[str, Mask] | None = None) -> Cells:
        cells, grid = cells or self.tested, self.grid(look)
        sides = self.average(grid.sides, look, cells)
        gaps = sides[:, 0] - sides[:, 1]
        (left, right), _ = jackknife(sides)
        bias = abs(self.average(grid.coarse_gap, look, cells) - gaps[0])
        bias += self.average(grid.rounding, look, cells)
        masks = np.array(list(cells.values()))
        support = np.min([self._support(x, n, masks) for x, n in grid.support.items()], axis=0)
        error = jackknife(gaps)[1]
        # Too few occurrences give no error of their own, but those that are missing do. A true
        # statement falls this far short with a chance below 1e-40, which takes none of the budget.
        expected = self._support(next(iter(self.arguments)), grid.expected, masks)
        missing = (support < MIN_RARE_SUPPORT) & (expected >= 2 * MIN_RARE_SUPPORT)
        if missing.any():
            with np.errstate(all="ignore"):
                poisson = self.average(grid.expected / grid.weight, look, cells) / np.sqrt(expected)
            error = np.where(missing, np.maximum(error, poisson), error)
            support = np.where(missing, MIN_RARE_SUPPORT, support)
        return Cells(list(cells), left, right, error, support, grid.subjects, len(gaps) - 2, bias)

    def _support(self, leaf: Call, occurrences: Floats, masks: Mask) -> Floats:
        """Occurrences in each cell. Only windows that differ add up: else subjects recur."""
        times, m = self.arguments[leaf]
        seen = masks * occurrences
        apart = leaf.name in OVER_WINDOWS and np.ptp(times[2], axis=0).any()
        by_count = seen.sum(axis=1) if apart else seen.max(axis=1)
        return by_count.sum(axis=1) if np.ptp(m, axis=1).any() else by_count.max(axis=1)

    def derived(self, look: int, cells: Mapping[str, Mask]) -> Floats:
        """The two sides over each cell by theory alone, to hold against the estimates."""
        return self.average(self._derived, look, cells)

    @cached_property
    def _derived(self) -> Floats:
        leaves = self._known | {leaf: self.formula(leaf) for leaf in self.arguments}
        return np.array([arithmetic(side, leaves) for side in sides_of(self.statement)])
