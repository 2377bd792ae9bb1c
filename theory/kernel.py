"""The one integral, K(p) = E[W**p exp(-W mu - W**alpha H)], for the laws that allow it quickly."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..model.symbols import FRAILTY, Floats, Formula, compute
from .kernel_loops import STIFFEST, VALUE, integrate, integrate_extended

FULL_DEPTH = 36.0
"""Asks for a relative error near exp(-36), which is rounding."""


class StandardForm(NamedTuple):
    """The density of u = log w, up to a constant: exp(a u - b E(u) - c E(-u) - d u**2 / 2).

    E(z) = exp(z) - 1 - z. Written so, no large terms cancel as the variance goes to 0.
    """

    a: Formula
    b: Formula
    c: Formula
    d: Formula


@lru_cache(maxsize=256)
def standard_form(density: Formula) -> StandardForm | None:
    """The coefficients of a density in w, or None if it is not of that form."""
    w, u = FRAILTY, sp.Dummy("u")
    logarithm = sp.expand_log(sp.log(density * w), force=True)
    slope = sp.expand_mul(sp.expand_mul(w * sp.diff(logarithm, w)).subs(sp.log(w), u))
    terms: dict[Formula, Formula] = dict.fromkeys((sp.S.One, w, 1 / w, u), sp.S.Zero)
    for term in sp.Add.make_args(sp.expand_mul(sp.expand_multinomial(slope))):
        factor, basis = term.as_independent(w, u, as_Add=False)
        if basis not in terms:
            return None
        terms[basis] += factor
    return StandardForm(
        terms[sp.S.One] + terms[w] + terms[1 / w], -terms[w], terms[1 / w], -terms[u]
    )


def log_integrals(
    laws: Floats,
    alphas: Floats,
    power: Floats,
    log_mu: Floats,
    log_h: Floats,
    depth: float = FULL_DEPTH,
    derivatives: bool = False,
) -> Floats:
    """`kernel_loops.integrate`, which leaves out the density's constant, with its output made."""
    out = np.empty((8 if derivatives else 1, *power.shape))
    arrays = (np.require(x, float, ["C", "W"]) for x in (laws, alphas, power, log_mu, log_h))
    integrate(*arrays, float(depth), out)  # pyright: ignore[reportCallIssue]
    return out


def _with_kappas(kappas: Floats, *inputs: Floats) -> Floats:
    out, no_gaps = np.empty((1, *inputs[-1].shape)), np.full(inputs[-1].shape, np.inf)
    arrays = (np.require(x, float, ["C", "W"]) for x in inputs)
    integrate_extended(*arrays, FULL_DEPTH, out, kappas, no_gaps, None, None)  # pyright: ignore[reportCallIssue]
    return out


def log_masses(laws: Floats, depth: float = FULL_DEPTH, derivatives: bool = False) -> Floats:
    """The constant that `log_integrals` leaves out: its value for a subject never observed."""
    zero, never = np.zeros((len(laws), 1)), np.full((len(laws), 1), -np.inf)
    return log_integrals(laws, zero[:, 0], zero, never, never, depth, derivatives)[..., 0]


def log_kernel(
    form: StandardForm,
    values: Mapping[str, ArrayLike],
    p: ArrayLike,
    mu: ArrayLike,
    H: ArrayLike,
    alpha: ArrayLike,
    kappa: ArrayLike | None = None,
) -> Floats:
    """log K(p), or infinity where it diverges. Arguments and parameter values all broadcast.

    With a positive `kappa`, it is W**kappa that multiplies mu. NaN leaves a case to other methods.
    """
    law = np.stack(np.broadcast_arrays(*(compute(term, values) for term in form)), axis=-1)
    # Variance 0 gives an infinite coefficient. A negative one is outside the method.
    certain = law[..., 1:].sum(axis=-1) > STIFFEST
    unusable = ~certain & ~(law[..., 1:] >= 0).all(axis=-1)
    law = np.where((certain | unusable)[..., None], [0.0, 1.0, 0.0, 0.0], law)
    log_mass = log_masses(law.reshape(-1, 4))[VALUE].reshape(certain.shape)

    given = (np.asarray(x, dtype=float) for x in (p, mu, H, alpha, 1 if kappa is None else kappa))
    p, mu, H, alpha, k, a, b, c, d = np.broadcast_arrays(*given, *np.moveaxis(law, -1, 0))
    tail = p + a + b - c
    open_left = (c == 0) & (d == 0) & ((alpha >= 0) | (H == 0)) & (tail <= 0)
    open_right = (b + mu == 0) & (d == 0) & ((alpha <= 0) | (H == 0)) & (tail >= 0)
    vanishes, unusable = np.isposinf(mu) | np.isposinf(H), unusable | ~(k > 0)
    finite = ~(open_left | open_right | vanishes | unusable)

    with np.errstate(divide="ignore", invalid="ignore"):
        columns = [x[finite] for x in (p, np.log(mu), np.log(H))]
    if law.size == 4 and all(np.all(x == x.flat[:1]) for x in (alpha, k)):  # they can share nodes
        laws, shape = law.reshape(1, 4), (1, -1)
        alphas, kappas = np.resize(alpha, 1), np.resize(k, 1)
    else:
        laws, shape = np.stack([a, b, c, d], axis=-1)[finite], (-1, 1)
        alphas, kappas = alpha[finite], k[finite]
    result = np.where(vanishes, -np.inf, np.inf)
    if finite.any():
        power, log_mu, log_h = (x.reshape(shape) for x in columns)
        inputs = laws, alphas, power, log_mu, log_h
        logs = log_integrals(*inputs) if kappa is None else _with_kappas(kappas, *inputs)
        result[finite] = logs.ravel()
    return np.where(certain, -mu - H, np.where(unusable, np.nan, result - log_mass))
