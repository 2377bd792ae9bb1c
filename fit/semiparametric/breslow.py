"""The likelihood of section 3, maximised over step baselines by accelerated EM.

For given parameters, the E-step takes E[w] and E[w**alpha] from the frailty integral, and the
M-step is Breslow's estimate. The parameters then climb this profile likelihood by Newton steps.
"""

from typing import Any, cast

import numpy as np

from ...events import DEATH
from ...model.symbols import Floats
from ...theory.kernel import FULL_DEPTH
from ..gradients import Gradient, Values
from ..likelihood import Likelihood
from ..likelihood.mixing import Histories, Mixed
from ..likelihood.parts import Part, parts_of
from ..likelihood.routes import mixing_for
from .layout import design_at, observed
from .parameters import effect_names
from .pointwise import summing
from .problem import SemiProblem

_SETTLED = 1e-10
"""The largest relative change in a jump at which EM has converged."""
_MAX_STEPS = 200
_MEMORY = 6
_CELLS = 400_000


class Steps:
    """One outcome's jumps, at the mean covariates. Arrays are (moment, subject or jump, batch)."""

    def __init__(self, problem: SemiProblem, part: Part, unit: np.ndarray) -> None:
        seen, number = observed(problem, part), int(part.status == DEATH)
        self.names = effect_names(problem, number)
        x, self.exact_x = (design_at(problem, part, at) for at in (seen.moments, seen.exact))
        self.centre = x.mean(axis=0)
        self.x, self.exact_x = x - self.centre, self.exact_x - self.centre
        self.times, self.jump, self.counts = np.unique(
            seen.exact.time, return_inverse=True, return_counts=True
        )
        self.passed = np.searchsorted(self.times, seen.moments.time, side="right")
        self.unit, self.signs = unit[seen.moments.subject], seen.signs
        self.by_unit = summing(self.unit, len(unit), seen.signs)
        self.by_jump = summing(self.passed, len(self.times) + 1, seen.signs)
        self.by_exact = summing(unit[seen.exact.subject], len(unit))

    def effects(self, values: Values, size: int) -> Floats:
        return np.reshape([values[name] for name in self.names], (-1, size))

    def reached(self, log_jumps: Floats) -> Floats:
        """The cumulative baseline before the first jump, and after each."""
        return np.vstack([np.zeros(log_jumps.shape[1]), np.cumsum(np.exp(log_jumps), axis=0)])

    def breslow(self, rates: Floats) -> Floats:
        """The log jumps, given the rate that each moment's subject is expected to have."""
        risk = np.cumsum((self.by_jump @ rates)[:0:-1], axis=0)[::-1]
        return np.log(self.counts[:, None] / risk)


class ProfileLikelihood(Likelihood):
    """Where EM does not converge, the likelihood is NaN: no fit can then end there."""

    def __init__(self, problem: SemiProblem) -> None:
        table, parts = problem.table, parts_of(problem)
        died = table.died & (len(parts) > 1)
        order = np.lexsort([table.exit, died, table.counts])
        self._unit, self._seen = np.argsort(order), (1.0 * table.counts[order], 1.0 * died[order])
        self._mixing = mixing_for(problem, parts, None, FULL_DEPTH)
        self.steps = [Steps(problem, part, self._unit) for part in parts]
        self._split = np.cumsum([len(x.times) for x in self.steps])[:-1]
        self._crude = np.vstack([x.breslow(np.ones((len(x.x), 1))) for x in self.steps])
        self._guess, self._batch = self._crude, max(1, _CELLS // table.n_rows)

    def __call__(self, values: Values, gradient: Gradient | None = None) -> Floats:
        totals = []
        for at, part, size in self._batches(values):
            own = gradient and {name: slopes[at] for name, slopes in gradient.items()}
            totals.append(self._at(part, self._solve(part, size), own or {})[0].sum(axis=0))
        return np.concatenate(totals)

    def pointwise(self, values: Values) -> Floats:
        batches = self._batches(values)
        each = [self._at(part, self._solve(part, size), {})[0] for _, part, size in batches]
        return np.hstack(each)[self._unit].T

    def baselines(self, values: Values) -> list[tuple[Floats, Floats]]:
        """For one set of values: each outcome's jump times, and its cumulative at covariates 0."""
        jumps = np.split(self._solve(values, 1), self._split)
        return [
            (x.times, x.reached(log_jumps - x.centre @ x.effects(values, 1))[:, 0])
            for x, log_jumps in zip(self.steps, jumps, strict=True)
        ]

    @np.errstate(all="ignore")
    def _at(self, values: Values, jumps: Floats, gradient: Gradient) -> tuple[Floats, Floats]:
        """Each subject's log-likelihood, and the jumps after one step of EM.

        At the fixed point, the derivatives with the jumps held are those of the profile.
        """
        size, total, kept = jumps.shape[1], 0, []
        logs = [np.full((size, len(self._unit)), -np.inf)] * 2
        for k, (x, log_jumps) in enumerate(
            zip(self.steps, np.split(jumps, self._split), strict=True)
        ):
            effects = x.effects(values, size)
            scores, reached = np.exp(x.x @ effects), x.reached(log_jumps)[x.passed]
            exposure = np.maximum(x.by_unit @ (scores * reached), 0)
            logs[k] = np.log(exposure.T)
            total += x.by_exact @ (log_jumps[x.jump] + x.exact_x @ effects)
            kept.append((scores, reached, exposure))
        history, weights = Histories(*self._seen, logs[0], logs[1]), np.ones(len(self._unit))
        mixed: Mixed = self._mixing.mix(values, history, weights, gradient)
        following = []
        for x, (scores, reached, exposure), slope in zip(self.steps, kept, mixed[1:], strict=False):
            assert slope is not None
            rates = scores * np.where(exposure > 0, -slope.T / exposure, 0)[x.unit]
            following.append(x.breslow(rates))
            by_effect = x.exact_x.sum(axis=0)[:, None] - (x.x.T * x.signs) @ (rates * reached)
            for name, part in zip(x.names, by_effect, strict=True):
                if name in gradient:
                    gradient[name] += part
        return total + mixed.log_k.T, np.vstack(following)

    @np.errstate(all="ignore")
    def _solve(self, values: Values, size: int) -> Floats:
        """EM with Anderson's extrapolation, which is undone whenever it lowers the likelihood."""
        jumps = np.repeat(self._guess, size, axis=1)
        solved, active = np.full_like(jumps, np.nan), np.arange(size)
        safe, best = np.repeat(self._crude, size, axis=1), np.full(size, -np.inf)
        images, changes = np.zeros((2, size, _MEMORY, len(jumps)))
        known, is_plain = np.zeros((size, _MEMORY), bool), np.zeros(size, bool)
        for step in range(_MAX_STEPS):
            each, image = self._at({x: y[active] for x, y in values.items()}, jumps, {})
            height, change = each.sum(axis=0), image - jumps
            length = np.abs(change).max(axis=0, initial=0)
            rose = np.isfinite(height + length) & (height >= best - 1e-11 * np.abs(height))
            done = rose & (length < _SETTLED)
            solved[:, active[done]] = image[:, done]
            safe[:, rose], best[rose] = image[:, rose], height[rose]
            slot = step % _MEMORY
            images[rose, slot], changes[rose, slot] = image.T[rose], change.T[rose]
            known[:, slot] = True
            known[~rose] = False
            # A step of EM never falls, so one that does has left the range of numbers.
            if not (going := ~done & (rose | ~is_plain)).any():
                break
            state = active, best, images, changes, known, ~rose
            if not going.all():
                state, safe = tuple(x[going] for x in state), safe[:, going]
            active, best, images, changes, known, is_plain = cast(Any, state)
            jumps = np.where(is_plain, safe, _extrapolated(images, changes, known).T)
        if np.isfinite(solved[:, 0]).all():
            self._guess = solved[:, :1]
        return solved


def _extrapolated(images: Floats, changes: Floats, known: np.ndarray) -> Floats:
    """The mean of the known images whose weights make the same mean of the changes smallest."""
    products = changes @ changes.transpose(0, 2, 1) * known[:, None] * known[:, :, None]
    sizes = np.sqrt(np.einsum("bkk->bk", products)) + ~known
    scaled = products / (sizes[:, None] * sizes[:, :, None]) + 1e-12 * np.eye(_MEMORY)
    weights = np.linalg.solve(scaled, (known / sizes)[..., None])[..., 0] / sizes
    return np.einsum("bk,bkj->bj", weights / weights.sum(axis=1, keepdims=True), images)
