"""Each subject's log-likelihood with the frailty integrated out, and its form for CPO."""

import numpy as np
from scipy import sparse, special

from ...model import Piecewise
from ...model.symbols import Floats
from ...theory.kernel import FULL_DEPTH
from ..likelihood import Likelihood
from ..likelihood.mixing import Histories
from ..likelihood.routes import mixing_for
from ..problem import Problem
from . import arrays as a
from .chain import Chain, Draws
from .layout import Layout
from .problem import TABLES

_CELLS = 300_000


def summing(groups: a.Ints, count: int, weights: Floats | None = None) -> sparse.csr_array:
    """The matrix that sums rows by their group."""
    weights = np.ones(len(groups)) if weights is None else weights
    return sparse.csr_array((weights, (groups, np.arange(len(groups)))), (count, len(groups)))


def _values(layout: Layout, theta: Floats) -> dict[str, Floats]:
    held = {name: np.full(len(theta), value) for name, value in layout.problem.held.items()}
    return layout.parameters.natural(theta) | held


class _Terms:
    """One outcome's share of the likelihood. Arrays are (unit or moment, draw)."""

    def __init__(self, layout: Layout, number: int) -> None:
        self.o, self.cells, self.number = layout.outcomes[number], layout.cells[number], number
        o, seen, units = self.o, layout.seen[number], layout.state.units.shape[1]
        self.by_unit = summing(
            np.repeat(np.arange(units), np.diff(o.starts)), units, o.moments[a.SIGN]
        )
        is_atom = bool(number and self.cells and self.cells.is_exact)
        exact = seen.within if is_atom else seen.exact
        self.exact_unit, self.time = layout.unit[exact.subject], exact.time
        self.exact_x, self.exact_at = (
            layout.design(number, exact),
            layout.position(number, exact.time),
        )
        self.by_exact, self.constant = summing(self.exact_unit, units), np.zeros(units)
        if self.cells:
            self.exact_cell = self.cells.holding(exact.time)
        if self.cells and self.cells.is_exact:
            pairs, ties = np.unique([self.exact_unit, self.exact_cell], axis=1, return_counts=True)
            self.constant -= np.bincount(pairs[0], special.gammaln(ties + 1), units)
        elif self.cells:
            self.constant -= self.by_exact @ np.log(np.diff(self.cells.knots))[self.exact_cell]
        else:
            self.constant -= self.by_exact @ np.log(exact.time)
        if not number:
            self.counted_x = layout.design(0, seen.within[seen.amounts > 0])
            self.by_count = summing(o.owners[0], units, o.intervals[a.AMOUNT])
            factorials = special.gammaln(o.intervals[a.AMOUNT] + 1)
            self.constant -= np.bincount(o.owners[0], factorials, units)
        if self.cells:
            start, stop = o.intervals[: a.AMOUNT]
            lengths = (np.ceil(stop) - np.floor(start)).astype(np.int64)
            rows = np.repeat(np.arange(len(start)), lengths)
            cell = (
                np.arange(len(rows))
                - (np.cumsum(lengths) - lengths)[rows]
                + start.astype(int)[rows]
            )
            overlap = np.minimum(stop[rows], cell + 1) - np.maximum(start[rows], cell)
            self.overlaps = sparse.csr_array(
                (overlap, (rows, cell)), (len(start), len(self.cells.atoms))
            )

    def at(self, theta: Floats, log_steps: Floats) -> tuple[Floats, Floats, Floats]:
        """The log rates, the cumulatives until last seen alive, and the hazard within intervals."""
        o, at, start = self.o, self.o.moments[a.AT].copy(), self.o.intervals[a.START]
        level, log_shape, *_ = own = theta.T[o.first : o.first + a.EFFECTS + len(o.x)]
        scores, rates = np.exp(o.x.T @ own[a.EFFECTS :]), self.exact_x @ own[a.EFFECTS :]
        if self.number:
            at[o.owners[1]] = start
        if self.cells:
            steps = np.vstack([np.exp(log_steps.T, dtype=float), np.zeros(len(theta))])
            cell = at.astype(np.int64)
            before = np.vstack([steps[-1], np.cumsum(steps[:-1], axis=0)])
            reached = before[cell] + (at - cell)[:, None] * steps[cell]
            rates, within = rates + log_steps.T[self.exact_cell], self.overlaps @ steps[:-1]
        else:
            shape = np.exp(log_shape)
            reached = np.exp(level + shape * at[:, None])
            rates += level + log_shape + shape * self.exact_at[:, None]
            stop = o.intervals[a.STOP, :, None]
            within = -np.exp(level + shape * stop) * np.expm1(shape * (start[:, None] - stop))
        total = self.by_exact @ rates + self.constant[:, None]
        if self.number:
            within *= scores[o.owners[1]]
        else:
            total += self.by_count @ (np.log(within) + self.counted_x @ own[a.EFFECTS :])
        return total, np.maximum(self.by_unit @ (scores * reached), 0), within


def log_likelihoods(layout: Layout, kept: Draws) -> Floats:
    """As (draw, subject). An exact process gives the chance of the events at its atoms."""
    if layout.is_cost:
        return as_piecewise(layout, kept)
    terms = [_Terms(layout, number) for number in range(len(layout.parts))]
    mixing, units = mixing_for(layout.problem, layout.parts, None, FULL_DEPTH), layout.state.units
    vague, deaths = layout.outcomes[1].owners[0], units[a.DEATHS].copy()
    deaths[vague] = 0
    found = np.empty((len(kept.theta), layout.state.subjects))
    batch = max(1, _CELLS // (layout.problem.table.n_rows + kept.log_events.shape[1]))
    for first in range(0, len(found), batch):
        some = kept.rows(at := slice(first, first + batch))
        values = _values(layout, some.theta)

        def log_k(history: Histories, values: dict[str, Floats] = values) -> Floats:
            return mixing.mix(values, history, 0 * history.events).log_k

        with np.errstate(all="ignore"):
            rates, mu, _ = terms[0].at(some.theta, some.log_events)
            more, hazard, within = (
                terms[1].at(some.theta, some.log_death) if terms[1:] else (0, 0 * mu, mu[:0])
            )
            history = Histories(units[a.EVENTS], deaths, np.log(mu.T), np.log(hazard.T))
            total = log_k(history)
            if len(vague):
                before, within, hazard = history.take(vague), within.T, hazard[vague].T
                drop = log_k(before._replace(log_h=np.log(hazard + within))) - total[:, vague]
                # Where the two integrals nearly cancel, the midpoint rule has more digits.
                middle = before._replace(
                    deaths=1 + before.deaths, log_h=np.log(hazard + within / 2)
                )
                wide = total[:, vague] + np.log(-np.expm1(drop))
                total[:, vague] = np.where(drop < -1e-7, wide, log_k(middle) + np.log(within))
        found[at] = (total + (rates + more).T)[:, layout.unit]
        found[at, layout.late] -= total[:, layout.state.subjects : -1]
    return found


def as_piecewise(layout: Layout, kept: Draws) -> Floats:
    """The same on grids, which costs always have, by the parametric model with piecewise rates."""
    problem, values = layout.problem, _values(layout, kept.theta)
    mapping = problem.model.to_mapping() | {"priors": {}}
    for number, (key, cells) in enumerate(zip(TABLES, layout.cells, strict=True)):
        if cells:
            cuts, widths = tuple(cells.knots[1:-1].tolist()), np.diff(cells.knots)
            mapping[key]["baseline"] = Piecewise(cuts=cuts, rates=(1,) * len(widths)).to_mapping()
            shift = layout.parameters.shift(number, kept.theta)[:, None]
            rates = np.exp(kept[2 + number] - shift) / widths
            values |= {f"{key}.baseline.rates[{j}]": rate for j, rate in enumerate(rates.T)}
    designs = problem.event_covariates, problem.death_covariates
    model = problem.model.from_mapping(mapping)
    return Likelihood(Problem(problem.table, model, *designs, problem.fixed)).pointwise(values)


class _OwnCells:
    """The pairs of a unit and a cell that holds `count` of the unit's occurrences for certain."""

    def __init__(self, layout: Layout, number: int) -> None:
        terms, o = _Terms(layout, number), layout.outcomes[number]
        assert terms.cells is not None
        self.cells, self.number, width = terms.cells, number, o.cells.shape[1]
        interval, cell = terms.overlaps.nonzero()
        alone = np.bincount(interval)[interval] == 1
        keys = o.owners[0, interval] * width + cell
        certain = np.append(terms.exact_unit * width + terms.exact_cell, keys[alone])
        counts = np.append(np.ones(len(terms.exact_unit)), o.intervals[a.AMOUNT, interval[alone]])
        clear = ~np.isin(certain, keys[~alone])
        pairs, which = np.unique(certain[clear], return_inverse=True)
        self.count, (self.unit, self.cell) = (
            np.bincount(which, counts[clear]),
            np.divmod(pairs, width),
        )
        lengths = np.diff(o.starts)[self.unit]
        self.pair = np.repeat(np.arange(len(pairs)), lengths)
        self.moment = (
            np.arange(len(self.pair))
            + (o.starts[self.unit] - np.cumsum(lengths) + lengths)[self.pair]
        )

    def correction(self, chain: Chain) -> Floats:
        """By unit, the sum of log E[increment**count | the others] - count log increment."""
        o, state, cell = chain.outcomes[self.number], chain.state, self.cell
        power, level = state.theta[a.ALPHA] if self.number else 1, state.theta[o.first]
        sign, at, _, score = o.moments[: a.RATE, self.moment]
        own = sign * np.exp(score + power * state.units[a.U, self.unit[self.pair]])
        own = np.bincount(self.pair, own * np.clip(at - cell[self.pair], 0, 1), len(cell))
        rate = o.precision * np.exp(level - chain.priors.offsets[o.first] @ state.theta)
        rate = rate + np.maximum(o.cells[a.RISK, cell] - own, 0)
        shape = o.cells[a.SEEN, cell] - self.count
        if self.cells.is_exact:  # an atom that nobody else met is new, and has a density
            fresh = np.log(o.precision * self.cells.mean_rate(self.cells.knots[cell + 1]))
            known = np.where(shape > 0, -special.gammaln(np.maximum(shape, 1)), fresh)
        else:
            shape += o.cells[a.SHAPE, cell]
            known = -special.gammaln(shape)
        known += special.gammaln(shape + self.count)
        known -= self.count * (np.log(rate) + o.cells[a.LOG_STEP, cell])
        return np.bincount(self.unit, known, state.subjects).astype(float)


def leave_one_out(layout: Layout, kept: Draws, rng: np.random.Generator) -> Floats:
    """What to add to each log-likelihood so that its harmonic mean has a finite variance.

    An increment that one subject alone met has a posterior near Ga(1, r), and 1 / increment has no
    mean to speak of. Each power of an increment is therefore replaced by its mean given the other
    subjects, which leaves the harmonic mean's expectation as it was.
    """
    numbers = [k for k, cells in enumerate(layout.cells) if cells and (k or not layout.is_cost)]
    owned, chain = [_OwnCells(layout, number) for number in numbers], Chain(layout)
    found = np.zeros((len(kept.theta), layout.state.subjects))
    for row in range(len(found) if owned else 0):
        chain.move_to(kept.rows(slice(row, row + 1)), rng)
        found[row] = sum(own.correction(chain) for own in owned)
    return found[:, layout.unit]
