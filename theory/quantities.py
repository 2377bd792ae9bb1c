"""The quantities of the language. Each is declared once, and all routes read its formula."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from ..model.symbols import COUNT, FRAILTY, TIME, Formula
from . import pairs
from .laws import FOREVER, ONE, ZERO, Law
from .nodes import VARIANCE, H, Kernel, Spread, Unavailable, dmu, h, mu

t, m, w = TIME, COUNT, FRAILTY
p: Formula = sp.Dummy("p", real=True)
a, b, u, s = (sp.Dummy(name, nonnegative=True) for name in "abus")
shape, rate = (sp.Dummy(name, positive=True) for name in ("shape", "rate"))


@dataclass(frozen=True)
class Quantity:
    """The assumptions of each argument's symbol say which values it may take."""

    arguments: tuple[Formula, ...]
    meaning: str
    formula: Callable[[Law], Formula]


def _given_count(law: Law, weight: Formula) -> Formula:
    return law.alive(weight, m) / law.alive(ONE, m)


def _at_death(law: Law, weight: Formula, *count: Formula) -> Formula:
    if law.death is None:
        raise Unavailable("nobody dies in this model")
    return law.alive(weight * law.hazard, *count) / law.alive(law.hazard)


def _variance(law: Law, until: Formula) -> Formula:
    return Spread(law.moment(2, until), law.moment(1, until))


def _variance_alive(law: Law) -> Formula:
    return Spread(law.alive(m**2) / law.alive(), law.alive(m) / law.alive())


def _cost_rate(law: Law) -> Formula:
    of_survivors = law.moment(1, FOREVER) - law.moment(1, t) + law.alive(m)
    return law.accrued(m * law.hazard / t, t) + of_survivors / t


def _gamma_mean(law: Law) -> Formula:
    density = rate**shape * w ** (shape - 1) * sp.exp(-rate * w) / sp.gamma(shape)
    return Kernel(density, p, ZERO, b, law.alpha)


def _frailty_variance(law: Law) -> Formula:
    return VARIANCE if VARIANCE.name in law.symbols else Spread(law.mean(w**2), law.mean(w))


QUANTITIES: dict[str, Quantity] = {
    "hazard": Quantity(
        (t, m),
        "the hazard of death at t, given alive and N(t-) = m",
        lambda law: _given_count(law, law.hazard),
    ),
    "intensity": Quantity(
        (t, m),
        "the intensity of events at t, given alive and N(t-) = m",
        lambda law: _given_count(law, law.intensity),
    ),
    "survival": Quantity((t,), "P(T > t)", lambda law: law.alive()),
    "marginal_hazard": Quantity(
        (t,), "the hazard of death, given alive", lambda law: law.alive(law.hazard) / law.alive()
    ),
    "marginal_intensity": Quantity(
        (t,),
        "the intensity of events, given alive",
        lambda law: law.alive(law.intensity) / law.alive(),
    ),
    "count_pmf": Quantity(
        (t, m), "P(N(t) = m given T > t)", lambda law: law.alive(ONE, m) / law.alive()
    ),
    "count_pmf_at_death": Quantity(
        (t, m), "P(N(t) = m given T = t)", lambda law: _at_death(law, ONE, m)
    ),
    "mean_count": Quantity((t,), "E[N(min(t, T))]", lambda law: law.moment(1, t)),
    "count_variance": Quantity((t,), "Var N(min(t, T))", lambda law: _variance(law, t)),
    "mean_count_alive": Quantity(
        (t,), "E[N(t) given T > t]", lambda law: law.alive(m) / law.alive()
    ),
    "count_variance_alive": Quantity((t,), "Var(N(t) given T > t)", _variance_alive),
    "mean_count_at_death": Quantity((t,), "E[N(t) given T = t]", lambda law: _at_death(law, m)),
    "rmst": Quantity((t,), "E[min(t, T)]", lambda law: law.accrued(ONE, t)),
    "mean_lifetime": Quantity((), "E[T]", lambda law: law.accrued(ONE, FOREVER)),
    "never_dies": Quantity((), "P(T is infinite)", lambda law: law.never_dies()),
    "lifetime_count": Quantity((), "E[N(T)]", lambda law: law.moment(1, FOREVER)),
    "lifetime_count_dead": Quantity(
        (), "E[N(T); T finite]", lambda law: law.accrued(m * law.hazard, FOREVER)
    ),
    "lifetime_variance": Quantity((), "Var N(T)", lambda law: _variance(law, FOREVER)),
    "lifetime_pmf": Quantity(
        (m,), "P(N(T) = m, T finite)", lambda law: law.accrued(law.hazard, FOREVER, m)
    ),
    "lifetime_tail": Quantity(
        (m,), "P(N(T) > m)", lambda law: law.accrued(law.intensity, FOREVER, m)
    ),
    "cost_rate": Quantity((t,), "E[N(T) / min(t, T)]", _cost_rate),
    "joint_survival": Quantity(
        (s, t), "P(T1 > s, T2 > t) in a cluster", lambda law: pairs.joint_survival(law, s, t)
    ),
    "cross_ratio": Quantity(
        (s, t),
        "the hazard at s given the other's death at t, over that given their survival to t",
        lambda law: pairs.cross_ratio(law, s, t),
    ),
    "kendall_tau": Quantity((), "Kendall's tau in a cluster", pairs.kendall_tau),
    "mu": Quantity((t,), "the cumulative intensity at frailty 1", lambda law: mu(t)),
    "dmu": Quantity((t,), "the intensity at frailty 1", lambda law: dmu(t)),
    "H": Quantity(
        (t,), "the cumulative hazard at frailty 1", lambda law: H(t) if law.death else ZERO
    ),
    "h": Quantity((t,), "the hazard at frailty 1", lambda law: h(t) if law.death else ZERO),
    "K": Quantity(
        (p, a, b),
        "E[W**p exp(-W a - W**alpha b)]",
        lambda law: law.mean(w**p * sp.exp(-w * a - w**law.alpha * b)),
    ),
    "gamma_mean": Quantity(
        (shape, rate, p, b), "E[V**p exp(-V**alpha b)] for V ~ Ga(shape, rate)", _gamma_mean
    ),
    "psi": Quantity((u,), "E[exp(-u W)]", lambda law: law.mean(sp.exp(-u * w))),
    "dpsi": Quantity((u,), "psi'(u)", lambda law: law.mean(sp.exp(-u * w).diff(u))),
    "d2psi": Quantity((u,), "psi''(u)", lambda law: law.mean(sp.exp(-u * w).diff(u, 2))),
}
QUANTITIES |= {
    "mean_cost": QUANTITIES["mean_count"],
    "cost_variance": QUANTITIES["count_variance"],
    "lifetime_cost": QUANTITIES["lifetime_count"],
}
CONSTANTS: dict[str, Quantity] = {
    "alpha": Quantity((), "the power of w in the hazard of death", lambda law: law.alpha),
    "variance": Quantity((), "the variance of the frailty", _frailty_variance),
}
"""Written without brackets."""
DECLARED = QUANTITIES | CONSTANTS


@lru_cache(maxsize=4096)
def formula_of(law: Law, name: str) -> Formula:
    """A quantity in its own argument symbols, the parameters and the pieces of nodes.py."""
    formula = DECLARED[name].formula(law)
    if law.death and law.death.period and formula.has(h, sp.Integral):
        raise Unavailable("a discretised lifetime has no density: work from survival(t)")
    return formula
