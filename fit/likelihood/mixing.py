"""Integrating the frailty out of each subject's likelihood, and drawing it back in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.symbols import Floats, Formula
from ...theory import kernel_loops as loops
from ...theory.kernel import log_integrals, log_masses
from ..gradients import Gradient, Values, pull_back, stacked

_BY_LAW = [loops.BY_POWER, loops.BY_B, loops.BY_C, loops.BY_D]
_NO_FRAILTY = np.array([0.0, loops.STIFFEST, 0.0, 0.0])


class Histories(NamedTuple):
    """What the frailty meets: w**(events + alpha deaths) exp(-w mu - w**alpha H), by unit."""

    events: Floats
    deaths: Floats
    log_mu: Floats
    log_h: Floats
    subject: NDArray[np.int64] | None = None
    """Whose events each unit has, or -1, where they do not come down to a count and mu."""

    def take(self, units: NDArray[np.int64] | slice) -> "Histories":
        return Histories._make(None if x is None else x[..., units] for x in self)


class Gaps(NamedTuple):
    """For units that died within an interval, what it adds to log H, as (batch, gap)."""

    units: NDArray[np.int64]
    log_h: Floats


class Mixed(NamedTuple):
    """log K for each (batch, unit), and if asked for its derivatives by log mu and log H."""

    log_k: Floats
    by_log_mu: Any = None
    by_log_h: Any = None


class Unmixed:
    """For a model with no frailty."""

    def mix(
        self,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> Mixed:
        """log K. Its weighted sum's direct dependence on parameters is added to `gradient`.

        `weights` is by unit, or by (batch, unit).
        """
        mu, hazard = np.exp(histories.log_mu), np.exp(histories.log_h)
        return Mixed(-mu - hazard, -mu, -hazard)

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        """A frailty for each (batch, unit), from its law given the history."""
        return np.ones_like(histories.log_mu)

    def mix_between(
        self,
        values: Values,
        histories: Histories,
        gaps: Gaps,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> tuple[Mixed, Floats | None]:
        """`mix` where some units died in gaps, and the derivative by the log of each gap.

        Such a unit's K is the difference of K at the two ends, and needs every digit of both.
        """
        at, ends = gaps.units, _ends(histories, gaps)
        if not len(at):
            return self.mix(values, histories, weights, gradient), gaps.log_h
        log_k = self.mix(values, histories, 0 * weights).log_k
        survival = self.mix(values, ends, 0 * ends.events).log_k - log_k[:, at]
        log_k[:, at] += np.log(-np.expm1(survival))
        if gradient is None:
            return Mixed(log_k), None
        odds, shares = 1 / np.expm1(-survival), np.ones_like(log_k)
        shares[:, at] += odds
        first = self.mix(values, histories, weights * shares, gradient)
        last = self.mix(values, ends, -weights[..., at] * odds, gradient)
        by_log_mu, by_log_h = shares * first.by_log_mu, shares * first.by_log_h
        by_end = -odds * last.by_log_h
        by_log_mu[:, at] -= odds * last.by_log_mu
        by_log_h[:, at] += by_end * np.exp(histories.log_h[:, at] - ends.log_h)
        return Mixed(log_k, by_log_mu, by_log_h), by_end * np.exp(gaps.log_h - ends.log_h)

    def draw_between(
        self, values: Values, histories: Histories, gaps: Gaps, rng: np.random.Generator
    ) -> Floats:
        """`draw`, once the cumulative hazard at each death in a gap has been drawn by inversion."""
        before, after = histories.take(gaps.units), _ends(histories, gaps)

        def log_k(log_h: Floats) -> Floats:
            return self.mix(values, before._replace(log_h=log_h), 0 * before.events).log_k

        share = rng.random(before.log_h.shape)
        first, last = log_k(before.log_h), log_k(after.log_h)
        target = np.logaddexp(first + np.log(share), last + np.log1p(-share))
        low, high = np.maximum(before.log_h, after.log_h - 500), after.log_h
        for _ in range(32):
            later = log_k(middle := (low + high) / 2) > target
            low, high = np.where(later, middle, low), np.where(later, high, middle)
        log_h, deaths = histories.log_h.copy(), histories.deaths.copy()
        log_h[:, gaps.units], deaths[gaps.units] = high, 1
        return self.draw(values, histories._replace(deaths=deaths, log_h=log_h), rng)


def _ends(histories: Histories, gaps: Gaps) -> Histories:
    starts = histories.take(gaps.units)
    return starts._replace(log_h=np.logaddexp(starts.log_h, gaps.log_h))


class StandardMixing(Unmixed):
    """For gamma, lognormal, inverse Gaussian and other laws that the compiled kernel takes."""

    def __init__(self, form: tuple[Formula, ...], alpha: Formula, depth: float) -> None:
        self._formulas, self._depth = (*form, alpha), depth

    def _inputs(self, values: Values, histories: Histories) -> tuple[Floats, Floats, Floats]:
        """Each member's law and alpha, and the power of w by (member, unit)."""
        table = stacked(self._formulas, values, len(histories.log_mu))
        laws, alpha = table[:, :4], table[:, 4]
        laws = np.where(laws[:, 1:].sum(axis=1, keepdims=True) > loops.STIFFEST, _NO_FRAILTY, laws)
        laws[(laws[:, 1:] < 0).any(axis=1)] = np.nan
        return laws, alpha, histories.events + alpha[:, None] * histories.deaths

    def mix(
        self,
        values: Values,
        histories: Histories,
        weights: Floats,
        gradient: Gradient | None = None,
    ) -> Mixed:
        laws, alpha, power = self._inputs(values, histories)
        logs = histories.log_mu, histories.log_h
        out = log_integrals(laws, alpha, power, *logs, self._depth, gradient is not None)
        return self._mixed(values, histories, laws, out, weights, gradient)

    def _mixed(
        self,
        values: Values,
        histories: Histories,
        laws: Floats,
        out: Floats,
        weights: Floats,
        gradient: Gradient | None,
    ) -> Mixed:
        """`mix`, from what the kernel gave."""
        masses = log_masses(laws, self._depth, gradient is not None)
        log_k = out[loops.VALUE] - masses[loops.VALUE, :, None]
        if gradient is None:
            return Mixed(log_k)
        out[loops.BY_ALPHA] += out[loops.BY_POWER] * histories.deaths
        sums = (out[..., None, :] @ weights[..., None])[..., 0, 0]
        by_law = [sums[by] - masses[by] * weights.sum(axis=-1) for by in _BY_LAW]
        by_alpha = sums[loops.BY_ALPHA]
        pull_back(self._formulas, values, [*by_law, by_alpha], gradient)
        return Mixed(log_k, out[loops.BY_LOG_MU], out[loops.BY_LOG_H])

    def draw(self, values: Values, histories: Histories, rng: np.random.Generator) -> Floats:
        laws, alpha, power = self._inputs(values, histories)
        logs = histories.log_mu, histories.log_h
        out = log_integrals(laws, alpha, power, *logs, self._depth, derivatives=True)
        mean = out[loops.BY_POWER]
        sd = np.sqrt(np.maximum(-2 * out[loops.BY_D] - mean**2, 1e-30))
        a, b, c, d = laws.T[:, :, None]
        given = power + a, b, c, d, alpha[:, None], *logs
        columns = np.stack([x.ravel() for x in np.broadcast_arrays(*given)])
        return np.exp(_draw_log_concave(columns, mean.ravel(), sd.ravel(), rng)).reshape(mean.shape)


def _log_integrand(u: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """The log density of u = log w given a history, up to a constant, and its slope."""
    linear, b, c, d, alpha, log_mu, log_h = columns
    above, below = (np.expm1(np.minimum(x, loops.LARGEST)) for x in (u, -u))
    mu, hazard = (np.exp(np.minimum(x, loops.LARGEST)) for x in (log_mu + u, log_h + alpha * u))
    value = (linear - d * u / 2) * u - b * (above - u) - c * (below + u) - mu - hazard
    return value, linear - d * u - b * above + c * below - mu - alpha * hazard


def _draw_log_concave(
    columns: Floats, mean: Floats, sd: Floats, rng: np.random.Generator
) -> Floats:
    """Exact draws by rejection under two tangents, which a concave log density never exceeds."""
    left, right = mean - 1.75 * sd, mean + 1.75 * sd  # the mode is within sqrt(3) SD of the mean
    (low, rise), (high, fall) = _log_integrand(left, columns), _log_integrand(right, columns)
    apex = left + (high - low - fall * (right - left)) / (rise - fall)
    top = np.where(rise < -fall, low + rise * (apex - left), high + fall * (apex - right))
    drawn = np.full(len(mean), np.nan)
    waiting = np.flatnonzero(np.isfinite(top) & (rise > 0) & (fall < 0))
    while waiting.size:
        up, down, drop = rise[waiting], fall[waiting], rng.standard_exponential(waiting.size)
        u = apex[waiting] - drop / np.where(rng.random(waiting.size) < down / (down - up), up, down)
        gap = top[waiting] - drop - _log_integrand(u, columns[:, waiting])[0]
        kept = rng.standard_exponential(waiting.size) > gap
        drawn[waiting[kept]], waiting = u[kept], waiting[~kept]
    return drawn
