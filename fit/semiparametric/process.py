"""The gamma-process prior (3.6), and the cells of time over which its increments are drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from ...model import Baseline
from ...model.baselines import Times
from ...model.domains import Positive
from ...model.spec import Spec
from ...model.symbols import Floats

MAX_PIECES = 1000


class GammaProcess(Spec):
    """A cumulative baseline whose increments are independent Ga(c dg, c), for prior mean g."""

    precision: Positive = 0.1
    """The paper's c. The prior weighs as much as c subjects at risk."""
    mean: Baseline | None = None
    """The prior mean at covariates 0. By default, a subject with the mean covariates expects one
    event in the reference time."""
    grid: Times | None = None
    """The ends of pieces within which the rate is constant. By default the process is exact."""
    pieces: Annotated[int, Field(ge=1, le=MAX_PIECES, strict=True)] | None = None
    """In place of `grid`: this many pieces, with about as many events in each."""

    @field_validator("grid", mode="before")
    @classmethod
    def _from_array(cls, grid: Any) -> Any:
        return grid.tolist() if isinstance(grid, np.ndarray) else grid

    @field_validator("pieces")
    @classmethod
    def _not_with_grid(cls, pieces: int | None, info: Any) -> int | None:
        if pieces and info.data.get("grid") is not None:
            raise ValueError("give one of 'grid' and 'pieces'")
        return pieces


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell j is (knots[j], knots[j + 1]]. A *position* is a cell's number plus a share of it.

    An exact process has a knot wherever the risk set changes or something happens. An atom of
    deaths is a cell of its own, with no length. An atom of events shares the cell that it ends.
    """

    knots: Floats
    is_exact: bool
    precision: float
    mean: Callable[[Floats], Floats]
    mean_rate: Callable[[Floats], Floats]
    atoms: Floats
    """For each cell, the events in the atom that it shares."""

    @classmethod
    def of(
        cls, knots: Floats, is_exact: bool, prior: GammaProcess, time: float, unit: float
    ) -> Self:
        """The default mean reaches `unit` at `time`, and `unit` scales the precision with it."""
        atoms = np.zeros(len(knots) - 1)
        if prior.mean is not None:
            curve = prior.mean.curve()
            return cls(knots, is_exact, prior.precision, curve.cumulative, curve.rate, atoms)
        line: Any = np.polynomial.Polynomial([0, unit / time])
        return cls(knots, is_exact, prior.precision / unit, line, line.deriv(), atoms)

    @property
    def shapes(self) -> Floats:
        return self.precision * np.diff(self.mean(self.knots[1:]), prepend=0)

    def position(self, times: Floats) -> Floats:
        """Where each time lies; just after an atom at that time."""
        if self.is_exact:
            return np.searchsorted(self.knots, times, side="right") - 1.0
        return np.interp(times, self.knots, np.arange(len(self.knots)))

    def holding(self, times: Floats) -> NDArray[np.int64]:
        return np.maximum(np.ceil(self.position(times)).astype(np.int64) - 1, 0)

    def cumulative(
        self, log_increments: Floats, times: Floats, scale: Floats, rng: np.random.Generator
    ) -> Floats:
        """The process at increasing times, as (draw, time), given its increments.

        Between the knots of an exact process, and after the last knot, the data say no more, so
        the path is drawn from the prior. `scale` converts the prior's increments there.
        """
        found, done, reached = np.empty((len(scale), len(times))), 0, np.zeros(len(scale))
        now, rest = 0.0, None
        cells = np.searchsorted(self.knots, times, side="right") - 1
        for column, (cell, time) in enumerate(zip(cells.tolist(), times.tolist(), strict=True)):
            if cell > done:
                reached += 0 if rest is None else rest
                whole = log_increments[:, done + (rest is not None) : cell]
                reached += np.exp(whole).sum(axis=1, dtype=float)
                done, now, rest = cell, float(self.knots[cell]), None
            if time > now and cell == len(self.atoms):
                reached += scale * rng.gamma(self._shape(now, time), 1 / self.precision, len(scale))
            elif time > now:
                rest = np.exp(log_increments[:, cell], dtype=float) if rest is None else rest
                end = float(self.knots[cell + 1])
                share = (time - now) / (end - now)
                if self.is_exact:
                    later = self._shape(time, end) + self.atoms[cell]
                    share = rng.beta(self._shape(now, time), later, len(scale))
                reached, rest = reached + share * rest, (1 - share) * rest
            found[:, column], now = reached, time
        return found

    def _shape(self, start: float, stop: float) -> float:
        before = self.mean(np.array([start]))[0] if start else 0
        return max(self.precision * float(self.mean(np.array([stop]))[0] - before), 1e-300)
