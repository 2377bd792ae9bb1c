"""Integrating the frailty out of each subject's likelihood, and drawing it back in."""

from typing import NamedTuple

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

    def take(self, units: NDArray[np.int64]) -> "Histories":
        return Histories._make(None if x is None else x[..., units] for x in self)


class Mixed(NamedTuple):
    """log K for each (batch, unit), and if asked for its derivatives by log mu and log H."""

    log_k: Floats
    by_log_mu: Floats | None = None
    by_log_h: Floats | None = None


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
    left, right = mean - 1.5 * sd, mean + 1.5 * sd  # the mode is within one SD of the mean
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
