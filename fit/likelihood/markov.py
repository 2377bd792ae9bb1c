"""The likelihood of a Markov model: each move's hazard when it is made, less its time at risk."""

from dataclasses import replace

import numpy as np

from ...model.errors import InputError
from ...model.symbols import Floats
from ..gradients import Gradient, Values
from ..markov import MarkovProblem
from ..problem import Problem
from .joint import CELLS, SAMPLING_DEPTH, Likelihood
from .risk import Exposure, concatenate, log_rate, row_moments


class MarkovLikelihood(Likelihood):
    """A subject is at risk over their rows alone, which for a Markov model allows late entry."""

    @classmethod
    def serves(cls, problem: Problem) -> bool:
        return isinstance(problem, MarkovProblem)

    def __init__(self, problem: Problem, depth: float = SAMPLING_DEPTH) -> None:
        assert isinstance(problem, MarkovProblem)
        table, design, self._moves = problem.table, problem.death_covariates, []
        for move, process in zip(problem.model.moves, problem.model.rates(), strict=True):
            at_risk, made = problem.rows_of(move.source, move.target)
            rows = np.flatnonzero(at_risk & (table.stop > table.start))
            ends, start = row_moments(table, rows), table.start[rows]
            moments = concatenate(ends, replace(ends, time=start)[start > 0])
            signs = np.where(np.arange(len(moments.time)) < len(rows), 1.0, -1.0)
            exposed, unit = np.unique(moments.subject, return_inverse=True)
            exposure = Exposure(process, design, moments, signs, unit, len(exposed))
            when = row_moments(table, np.flatnonzero(made))
            if (when.time <= 0).any():
                raise InputError(
                    f"id {table.ids[when.subject[when.time.argmin()]]} moves at time 0"
                )
            rates = when.terms(log_rate(process), design, process.baseline.breaks)
            self._moves.append((rates, when.subject, exposure, exposed))
        self._subjects, self._batch = table.n_subjects, max(1, CELLS // table.n_rows)

    def _total(self, values: Values, size: int, gradient: Gradient | None) -> Floats:
        total = np.zeros(size)
        for rates, _, exposure, _ in self._moves:
            cumulative = np.exp(exposure.log(values, size))
            total += rates.total(values, size) - cumulative.sum(axis=1)
            if gradient:
                rates.pull_back(values, None, gradient)
                exposure.pull_back(values, -cumulative, gradient)
        return total

    def pointwise(self, values: Values) -> Floats:
        total = np.zeros((len(next(iter(values.values()))), self._subjects))
        with np.errstate(all="ignore"):
            for at, part, size in self._batches(values):
                for rates, movers, exposure, exposed in self._moves:
                    np.add.at(total[at].T, movers, rates.at(part, size).T)
                    total[at, exposed] -= np.exp(exposure.log(part, size))
        return total
