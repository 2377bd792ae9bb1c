"""E[W**n exp(-u W)] for the laws that are known by their Laplace transform psi.

With k1 = -psi'/psi and r = spread / (base + spread u), it is psi(u) times the sum over k of
C(n, k) k1**k r**(n - k), where C(n + 1, k) = C(n, k - 1) + (n - k + k decay) C(n, k). Every term is
positive and is kept as a logarithm, so that no count loses digits.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import sympy as sp
from scipy import special

from ..model import Model
from ..model.frailties import power_form
from ..model.symbols import Floats, Formula
from .arrays import Numbers
from .nodes import Unavailable
from .terms import Term
from .wide import Wide

MAX_ORDER = 10_000
_MAX_PRECISE_ORDER, _MAX_WRITTEN_ORDER = 1000, 6

Tilted: Any = sp.Function("tilted_moment", positive=True)
"""Tilted(n, u, decay, level, base, spread) is (-1)**n times the nth derivative of psi at u."""


class Law(NamedTuple):
    """A batch of laws with one base, as columns. See `PowerDensity`."""

    decay: Floats
    log_level: Floats
    log_spread: Floats
    base: float

    def at(self, log_u: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """log(base + spread u), -log psi, log k1 and log r."""
        log_x, index = self.log_spread + log_u, 1 - self.decay
        if self.base:
            g = np.logaddexp(0, log_x)
            grown = np.where(index == 0, g, np.expm1(index * g) / index)
            scaled = np.where(log_x > -40, grown * np.exp(-self.log_spread), np.exp(log_u))
        else:
            g, scaled = log_x, np.exp(index * log_x - self.log_spread) / index
        log_mean = self.log_level - np.where(self.decay == 0, 0, self.decay * g)
        return g, np.exp(self.log_level) * scaled, log_mean, self.log_spread - g


def expansion(
    decay: Floats, n: Floats, log_mean: Floats, log_r: Floats, slopes: bool = False
) -> Iterator[tuple[Any, Floats, Floats]]:
    """For each order above 1: its cells of the (batch, unit) arrays, and their log terms by k.

    Last comes, if asked for, each log coefficient's derivative by the decay.
    """
    n, units = np.broadcast_to(n, log_mean.shape).ravel(), log_mean.shape[1]
    if n.max(initial=0) > MAX_ORDER:
        raise Unavailable(f"with this frailty law, a count is limited to {MAX_ORDER:,}")
    cells = np.flatnonzero(n > 1)
    cells = cells[np.argsort(n[cells], kind="stable")]
    ends = np.searchsorted(n[cells], np.arange(n.max(initial=0) + 1), side="right")
    row, by_decay = np.zeros((2, len(decay), 1))
    none = np.full_like(row, -np.inf)
    for order in range(2, len(ends)):
        k = np.arange(1, order)
        factor = order - 1 - k + k * decay
        stay, move = np.hstack([row + np.log(factor), none]), np.hstack([none, row])
        row = np.logaddexp(stay, move)
        if slopes:
            stayed = np.exp(stay - row)[:, :-1] * (by_decay + k / factor)
            by_decay = np.hstack([0 * k[:1] * decay, np.exp(move - row)[:, 1:] * by_decay])
            by_decay[:, :-1] += stayed
        if ends[order] > ends[order - 1]:
            at = np.divmod(cells[ends[order - 1] : ends[order]], units)
            terms = row[at[0]] + np.arange(1, order + 1) * log_mean[at][:, None]
            terms[:, :-1] += np.where(row[at[0], :-1] > -np.inf, k[::-1] * log_r[at][:, None], 0)
            yield at, terms, by_decay[at[0]]


def log_tilted(law: Law, n: Floats, log_u: Floats) -> Floats:
    """log E[W**n exp(-u W)], as (batch, unit)."""
    _, exponent, log_mean, log_r = law.at(log_u)
    logs = np.where(n == 1, log_mean, 0)
    for at, terms, _ in expansion(law.decay, n, log_mean, log_r):
        logs[at] = np.logaddexp.reduce(terms, axis=1)
    return logs - exponent


def tilted_slopes(law: Law, n: Floats, log_u: Floats) -> tuple[Floats, ...]:
    """`log_tilted`, and its derivatives by log u, the decay, the log level and the log spread."""
    g, exponent, log_mean, log_r = law.at(log_u)
    logs, mean_k, by_decay = np.where(n == 1, log_mean, 0), n + np.zeros_like(g), np.zeros_like(g)
    for at, terms, slopes in expansion(law.decay, n, log_mean, log_r, slopes=True):
        logs[at] = np.logaddexp.reduce(terms, axis=1)
        shares = np.exp(terms - logs[at][:, None])
        mean_k[at] = shares @ np.arange(1, terms.shape[1] + 1)
        by_decay[at] = (shares * slopes).sum(axis=1)
    index, seen = 1 - law.decay, log_u > -np.inf
    by_log_u = -np.exp(log_mean + log_u) - np.exp(log_r + log_u) * (n - index * mean_k)
    by_log_u, x = np.where(seen, by_log_u, 0), index * g
    if law.base:  # the mean of y over (0, g), weighted by exp(index y)
        centre = g * np.where(np.abs(x) < 1e-3, 0.5 + x / 12, (1 / special.exprel(-x) - 1) / x)
    else:
        centre = g - 1 / index
    by_decay += np.where(seen, exponent * centre - g * mean_k, 0)
    return logs - exponent, by_log_u, by_decay, mean_k - exponent, by_log_u + exponent + n - mean_k


def refusal(model: Model) -> Unavailable:
    return Unavailable(
        f"a {model.frailty.family} frailty is known by its Laplace transform, which gives whole "
        "powers of w alone: it needs alpha fixed at 0 or 1, and rates that w only multiplies"
    )


def kernel(numbers: Numbers, formula: Formula) -> Wide:
    """A `Kernel` node in doubles."""
    p, a, b, alpha = map(numbers.of, formula.args[1:])
    n, power, nothing = p.floats, alpha.floats, b.value == 0
    if not np.all((n >= 0) & (n % 1 == 0) & ((power == 0) | (power == 1) | nothing)):
        raise refusal(numbers.law.model)
    decay, level, base, spread = (numbers.of(x).floats for x in formula.args[0].args[1:])
    log_u = np.logaddexp(a.log().value, np.where(power == 1, b.log().value, -np.inf))
    law = np.broadcast_arrays(decay, np.log(level), np.log(spread))
    n, log_u, *each = np.broadcast_arrays(n, log_u, *law)
    # With one law, all the points share its coefficients.
    law, shape = (law, (1, -1)) if law[0].size == 1 else (each, (-1, 1))
    decay, log_level, log_spread = (x.reshape(-1, 1) for x in law)
    logs = log_tilted(
        Law(decay, log_level, log_spread, float(base)), n.reshape(shape), log_u.reshape(shape)
    )
    return Wide.from_log(logs.reshape(n.shape) - np.where(power == 0, b.floats, 0))


def tilted(model: Model, density: Formula, term: Term) -> Formula:
    """The mean of a `Term` in w, for a derivation."""
    form, decay = power_form(density) or (), dict(term.decay)
    u, n = decay.pop(sp.S.One, sp.S.Zero), term.power
    fractional = n.is_number and not (n.is_integer and n >= 0)
    if decay or term.bell != 0 or term.rest != 1 or fractional or "alpha" in map(str, n.atoms()):
        raise refusal(model)
    return term.constant * Tilted(n, u, *form)


def written(n: Formula, u: Formula, *form: Formula) -> Formula:
    """A `Tilted` of low order as the derivative of the transform."""
    if not (n.is_Integer and n <= _MAX_WRITTEN_ORDER):
        return Tilted(n, u, *form)
    (decay, level, base, spread), x = form, sp.Dummy(positive=True)
    if base == 0 and u == 0 and decay != 0:
        return sp.oo if n else sp.S.One
    index = sp.factor(1 - decay)
    psi = x ** (-level / spread)
    if index != 0:
        psi = sp.exp(sp.factor(level / (index * spread)) * (base - x**index))
    return sp.factor_terms((-spread) ** n * sp.diff(psi, x, n)).subs(x, base + spread * u)


def precise(n: Any, u: Any, decay: Any, level: Any, base: Any, spread: Any) -> Any:
    """A `Tilted` in mpmath, by the recursion from cumulants to moments."""
    if n < 0 or n != int(n) or n > _MAX_PRECISE_ORDER:
        raise Unavailable(f"this frailty law needs a whole count up to {_MAX_PRECISE_ORDER:,}")
    if not (spread and decay):
        return mp.exp(-u)
    if not (x := base + spread * u):
        return mp.inf if n else mp.mpf(1)
    g, index = mp.log1p(spread * u) if base else mp.log(x), 1 - decay
    grown = (mp.expm1(index * g) + (1 - base)) / index if index else g
    cumulants, moments = [level * x**-decay], [mp.mpf(1)]  # each over a factorial
    for j in range(1, int(n) + 1):
        moments.append(mp.fdot(cumulants, moments[::-1]) / j)
        cumulants.append(cumulants[-1] * spread / x * (decay + j - 1) / j)
    exponent = level * grown / spread
    return moments[-1] * mp.factorial(n) * (mp.exp(-exponent) if exponent < 1e30 else 0)
