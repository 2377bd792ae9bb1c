"""From a problem to the arrays of a chain."""

from typing import NamedTuple

import numpy as np

from ...events import DEATH
from ...events.problems import listed
from ...model import InputError
from ...model.scales import Reference
from ...model.symbols import Floats
from ..likelihood.parts import Part, last_alive, parts_of
from ..likelihood.risk import Moments, concatenate, occurrences, row_moments, spans
from ..problem import cost_limit
from . import arrays as a
from .parameters import COUNT_EFFECT, Parameters
from .problem import OUTCOMES, SemiProblem
from .process import Cells, GammaProcess

_PIECES = 10
_MOST_VISITS = 50


class Observed(NamedTuple):
    """One outcome's data: time at risk, exact occurrences, and amounts within intervals."""

    moments: Moments
    signs: Floats
    exact: Moments
    within: Moments
    """The end of each interval."""
    lower: Floats
    amounts: Floats


def observed(problem: SemiProblem, part: Part) -> Observed:
    table, is_death = problem.table, part.status == DEATH
    until = table.exit if is_death else last_alive(problem)
    moments, signs = spans(table, part.process, part.covariates, is_death, until)
    exact, rows = occurrences(table, part.status, part.process), np.zeros(0, np.int64)
    lower = amounts = np.zeros(0)
    if is_death and table.death_after is not None:
        vague = np.flatnonzero(table.died & (table.death_after < table.exit))
        rows, lower, amounts = (
            table.offsets[vague + 1] - 1,
            table.death_after[vague],
            1.0 + 0 * vague,
        )
    elif not is_death and table.amount is not None:
        rows = np.flatnonzero(~np.isnan(table.amount) & (table.stop > table.start))
        exact, lower, amounts = exact[rows[:0]], table.start[rows], table.amount[rows]
    if (early := exact.time <= 0).any():
        ids = listed(table.ids[np.unique(exact.subject[early])])
        raise InputError(f"id {ids} has events at time 0 on the {part.process.clock} clock")
    if part.process.clock == "gap" and len(moments.time):
        # Gaps that are equal but for the rounding of a subtraction must share a risk set.
        grain = moments.time.max() * 2.0**-36
        for times in (moments.time, exact.time):
            times[:] = np.maximum(np.round(times / grain), 1) * grain
    return Observed(moments, signs, exact, row_moments(table, rows), lower, amounts)


def design_at(problem: SemiProblem, part: Part, moments: Moments) -> Floats:
    """A column for each of the outcome's effects."""
    design = part.covariates
    matrix = design.matrix[moments.row if design.per_row else moments.subject]
    counts = part.status == DEATH and COUNT_EFFECT in problem.parameters
    return np.column_stack([matrix, moments.count]).astype(float) if counts else matrix


def _knots(
    seen: Observed, prior: GammaProcess, is_death: bool, may_be_exact: bool
) -> tuple[Floats, bool]:
    """The knots, and whether they are those of an exact process."""
    times = np.unique(
        np.concatenate([[0], seen.moments.time, seen.exact.time, seen.within.time, seen.lower])
    )
    if prior.grid is not None:
        beyond = times[-1:][times[-1:] > max(prior.grid, default=0)]
        return np.concatenate([[0], prior.grid, beyond]), False
    if not prior.pieces and not len(seen.lower) and may_be_exact:
        atoms = np.unique(seen.exact.time) if is_death else times[:0]
        return np.sort(np.append(times, atoms)), True
    if not prior.pieces and not len(seen.exact.time) and len(times) <= _MOST_VISITS + 1:
        crossed = np.searchsorted(times, seen.within.time) - np.searchsorted(times, seen.lower)
        if (crossed == 1).mean(dtype=float) > 0.5 if len(crossed) else True:
            return times, False
    when = np.append(seen.exact.time, seen.within.time[seen.amounts > 0])
    shares = np.arange(1, pieces := prior.pieces or _PIECES) / pieces
    cuts = np.quantile(when if len(when) else times, shares, method="inverted_cdf")
    return np.unique([0, *cuts, times[-1]]), False


def _never(first: int, units: int) -> a.Outcome:
    """An outcome of which nobody is at risk."""
    shapes = (a.RATE + 1, 0), (0, 0), a.EFFECTS, (a.RISK + 1, 1), (a.AMOUNT + 1, 0)
    starts, owners = np.zeros(units + 1, np.int64), np.zeros((2, 0), np.int64)
    return a.Outcome._make([first, 0.0, starts, *map(np.zeros, shapes), owners])


class Layout:
    """Units are sorted so that neighbours are alike. Subject i is unit `unit[i]`."""

    def __init__(self, problem: SemiProblem, reference: Reference | None = None) -> None:
        self.problem, self.reference = problem, reference or problem.reference
        table, family = problem.table, problem.model.frailty.family
        if family not in a.FAMILIES:
            raise InputError(f"frailty.family must be one of {', '.join(a.FAMILIES)} here")
        self.parameters, self.parts = Parameters(problem, self.reference), parts_of(problem)
        self.is_cost, n = table.amount_kind == "cost", table.n_subjects
        died = table.died & (len(self.parts) > 1)
        order = np.lexsort([table.exit, died, table.counts])
        self.unit = np.argsort(order)
        self.late = np.flatnonzero((table.entry > 0) & (len(self.parts) > 1))
        units = np.zeros((a.RESIDUAL + 1, n + len(self.late) + 1))
        units[a.EVENTS, :n], units[a.DEATHS, :n] = table.counts[order], died[order]
        units[a.MULTIPLE] = np.repeat([1, -1, len(self.late) - n], [n, len(self.late), 1])
        size = units.shape[1]
        scratch = map(np.zeros, [(3, 1, size), (3, 1, size - n), (1, 4), (8, 1, size), a.WAITING])
        theta, family = self.parameters.start.copy(), a.FAMILIES.index(family)
        self.state = a.State._make([theta, n, family, self.is_cost, units, *scratch])
        self.seen = [observed(problem, part) for part in self.parts]
        self.cells = [self._cells(k) for k in range(len(self.parts))]
        self.outcomes = [self._outcome(k) for k in range(len(self.parts))]
        if len(self.parts) == 1:
            self.outcomes.append(_never(self.parameters.firsts[1], size))

    def _cells(self, k: int) -> Cells | None:
        seen, prior, table = self.seen[k], self.problem.processes[k], self.problem.table
        if prior is None:
            if k == 0 and table.amount_kind:
                raise InputError(f"{table.amount_kind}s need baseline='gamma-process' here")
            return None
        if not (len(seen.moments.time) or prior.grid):
            raise InputError(f"no subject was at risk of {OUTCOMES[k]} for any time")
        knots, is_exact = _knots(seen, prior, k == 1, not self.is_cost)
        unit = np.sum(seen.amounts) / table.n_subjects if self.is_cost and k == 0 else 1
        cells = Cells.of(knots, is_exact, prior, self.reference.time, float(unit) or 1.0)
        if (
            not np.isfinite(cells.shapes).all()
            or (cells.shapes <= 0)[np.diff(knots) > 1e-9 * knots[-1]].any()
        ):
            raise InputError(f"the prior mean for {OUTCOMES[k]} must rise throughout follow-up")
        if is_exact and k == 0:
            cells.atoms[:] = np.bincount(cells.holding(seen.exact.time), minlength=len(cells.atoms))
        return cells

    def design(self, k: int, moments: Moments) -> Floats:
        """The standardised covariates at these moments."""
        _, centre, sd = self.parameters.frames[k]
        return (design_at(self.problem, self.parts[k], moments) - centre) / sd

    def position(self, k: int, times: Floats) -> Floats:
        """A position among the cells or, for a Weibull baseline, a log time."""
        if cells := self.cells[k]:
            return cells.position(times)
        with np.errstate(divide="ignore"):
            return np.log(times / self.parameters.frames[k][0])

    def _outcome(self, k: int) -> a.Outcome:
        table, cells, n = self.problem.table, self.cells[k], self.state.subjects
        moments, signs, exact, within, lower, amounts = self.seen[k]
        intervals = np.array([self.position(k, lower), self.position(k, within.time), amounts])
        if k == 1 and cells and cells.is_exact:  # a death is somewhere within its atom
            within, exact, end = exact, within, cells.position(exact.time)
            intervals = np.array([end - 1, end, np.ones(len(end))])
        elif k == 0 and not self.is_cost:
            within, intervals = within[amounts > 0], intervals[:, amounts > 0]
        unit, at = self.unit[moments.subject], self.position(k, moments.time)
        if k == 1:
            late = Moments(
                self.late, table.entry[self.late], table.offsets[self.late], 0 * self.late
            )
            moments, signs = concatenate(moments, late), np.append(signs, np.ones(len(self.late)))
            unit = np.append(unit, n + np.arange(len(self.late)))
            at = np.append(at, self.position(k, late.time))
        elif self.is_cost:
            order = np.argsort(self.unit[within.subject], kind="stable")
            moments = within = within[order]
            intervals, unit, signs = (
                intervals[:, order],
                self.unit[within.subject],
                np.ones(len(order)),
            )
            at = np.log(np.maximum(intervals[a.AMOUNT], cost_limit(table)))
        order = np.lexsort([signs, moments.time, unit])
        starts = np.searchsorted(unit[order], np.arange(self.state.units.shape[1] + 1))
        owner = self.unit[within.subject]
        owners = np.array([owner, starts[owner + 1] - 1 if k else 0 * owner - 1], np.int64)
        if (
            k == 1
            and (
                split := (np.diff(starts)[owner] > 1)
                & (at[order][owners[1] - 1] > intervals[a.START])
            ).any()
        ):
            raise InputError(
                f"id {listed(table.ids[within.subject[split]])} has a covariate that changes "
                "within the interval that holds the death"
            )

        weights = np.append(np.ones(len(exact.time)), intervals[a.AMOUNT])
        x = self.design(k, concatenate(exact, within))
        totals = np.array([weights.sum(), self.position(k, exact.time).sum(), *(weights @ x)])
        rows = np.zeros((a.RISK + 1, len(cells.knots) if cells else 1))
        if cells:
            rows[a.SHAPE] = np.append(shapes := cells.shapes, shapes.sum())
            rows[a.COUNT] = np.bincount(cells.holding(exact.time), minlength=len(cells.knots))
            exits = np.sort(self.seen[k].moments.time[self.seen[k].signs > 0])
            rows[a.WEIGHT] = 1.001 - np.searchsorted(exits, cells.knots, "right") / max(
                len(exits), 1
            )
        return a.Outcome(
            self.parameters.firsts[k],
            float(cells.precision) if cells else 0.0,
            starts,
            np.ascontiguousarray(np.array([signs, at, *[0 * at] * 3])[:, order]),
            np.ascontiguousarray(self.design(k, moments[order]).T),
            totals,
            rows,
            np.ascontiguousarray(intervals),
            owners,
        )
