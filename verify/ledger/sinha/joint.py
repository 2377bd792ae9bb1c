"""The joint density of a small study, built from a model's definition, in the paper's symbols.

Densities are logarithms. A baseline's values are free symbols, so results hold for any baseline.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp

from ....model import Model
from ....model.process import Process
from ....model.symbols import Formula
from ...claims import Notation
from .setting import gmpp

GMPP = gmpp(1)
_NOTATION = Notation()
symbol, algebra = _NOTATION.symbol, _NOTATION.algebra

alpha, eta, c = symbol("alpha", -2, 2), symbol("eta", 0.25, 20), symbol("c", 0.1, 5)
beta_1, beta_2, beta_3 = (symbol(f"beta_{k}", -1, 1) for k in (1, 2, 3))
INCREMENTS = tuple(symbol(f"mu_{j}", 0.1, 3) for j in (1, 2))
"""Of mu0, over the two intervals of a panel."""
SURVIVALS = tuple(symbol(f"h_0{j}", 0.05, 0.95) for j in (1, 2))
"""The paper's h_0j: exp(-increment of H0)."""


@dataclass(frozen=True)
class Subject:
    w: Formula
    x: Formula
    mu: Formula
    H: Formula
    h: Formula
    """The baselines mu0, H0 and h0 at exit."""
    delta: Formula
    """1 for a death."""
    m: Formula
    jumps: Formula
    """The product of dmu0 over the events."""
    N: Sequence[Formula]
    V: Sequence[Formula]
    """By interval of a panel: the count, and 1 if the subject was examined at its end."""
    events: Sequence[tuple[Formula, Formula, Formula]] = ()
    """dmu0, mu0 and H0 at each event."""

    @property
    def at_risk(self) -> Sequence[Formula]:
        """By interval: 1 if the subject entered it alive."""
        return (1, *self.V[:-1])


def subject(label: str, m: int, delta: int, examined: Sequence[int] = (1, 1)) -> Subject:
    events = [
        tuple(symbol(x.format(f"{label}t{j + 1}"), 0.1, 2) for x in ("mu_{}'", "mu_{}", "H_{}"))
        for j in range(m)
    ]
    mu, H, h = (symbol(f"{name}_0{label and 's'}{label}", 0.1, 3) for name in ("mu", "H", "h"))
    return Subject(
        symbol(f"w_{label}".rstrip("_"), 0.2, 3),
        symbol(f"x_{label}".rstrip("_"), -1, 1),
        mu,
        H,
        h,
        delta,
        m,
        sp.prod(event[0] for event in events),
        [symbol(f"N_{label}{j}", 0, 6, whole=True) for j in (1, 2)],
        examined,
        events,
    )


STUDY = (subject("1", 2, 1, (1, 0)), subject("2", 3, 0, (1, 1)), subject("3", 0, 1, (0, 0)))
"""Each fate once: death in the second interval, survival, and death in the first."""
ANYONE = replace(
    subject("", 0, 0, [symbol(f"V_{j}", 0, 1, whole=True) for j in (1, 2)]),
    delta=symbol("delta", 0, 1, whole=True),
    m=symbol("m", 0, 7, whole=True),
    jumps=symbol("Pi", 0.1, 3),
)
"""A subject whose history is symbols too, for display and for simulated values."""

Factor = Callable[[Subject], Formula]


def log(density: Formula) -> Formula:
    return sp.expand_log(sp.log(density), force=True)


def in_paper(formula: Formula, s: Subject = ANYONE, count: Formula = 0) -> Formula:
    """A formula of a model's definition, for this subject at this count."""
    names = {"w": s.w, "x": s.x, "m": count, "alpha": alpha, "frailty.variance": 1 / eta}
    names |= {"recurrent.effects.x": beta_1, "terminal.effects.x": beta_2}
    names |= {"terminal.count_effect": beta_3}
    return formula.xreplace({x: names[x.name] for x in formula.free_symbols if x.name in names})


@cache
def _over_baseline(process: Process) -> Formula:
    return sp.powsimp(process.rate / process.baseline.rate_formula)


def event_risk(s: Subject, count: int = 0, of: Model = GMPP) -> Formula:
    """The intensity over its baseline."""
    return in_paper(_over_baseline(of.definition.events), s, count)


def death_risk(s: Subject, count: int = 0, of: Model = GMPP) -> Formula:
    """The hazard over its baseline."""
    return in_paper(_over_baseline(of.definition.death), s, count)


def _quiet(risk: Callable[[int], Formula], levels: Sequence[Formula]) -> Formula:
    """Nothing happens in any gap, at the rate that the count in that gap gives."""
    gaps = zip([0, *levels], levels, strict=False)
    return -sum(risk(count) * (end - start) for count, (start, end) in enumerate(gaps))


def event_times(s: Subject, of: Model = GMPP) -> Formula:
    """The density of the ordered event times, given w and the exit."""
    occur = sum(log(event_risk(s, k, of) * event[0]) for k, event in enumerate(s.events))
    return occur + _quiet(lambda k: event_risk(s, k, of), [*(e[1] for e in s.events), s.mu])


def exact_death(s: Subject, of: Model = GMPP) -> Formula:
    dies = s.delta * log(death_risk(s, len(s.events), of) * s.h)
    return dies + _quiet(lambda k: death_risk(s, k, of), [*(e[2] for e in s.events), s.H])


def poisson(count: Formula, mean: Formula) -> Formula:
    return count * log(mean) - mean - sp.log(sp.factorial(count))


def total_count(s: Subject) -> Formula:
    return poisson(s.m, event_risk(s) * s.mu)


def panel_counts(s: Subject) -> Formula:
    intervals = zip(s.V, s.N, INCREMENTS, strict=True)
    return sum(seen * poisson(count, event_risk(s) * mu) for seen, count, mu in intervals)


def grouped_death(s: Subject) -> Formula:
    """The chance of being alive at the last visit made, less that of being alive at the next."""

    def alive(through: Sequence[Formula]) -> Formula:
        cumulative = -sum(k * sp.log(h) for k, h in zip(through, SURVIVALS, strict=True))
        return exact_death(replace(s, delta=0, H=cumulative, events=()))

    last = alive(s.V)
    if not s.delta:
        return last
    fall = sp.expand(alive(s.at_risk) - last)
    return last + sp.log(1 - sp.Mul(*(h ** fall.coeff(sp.log(h)) for h in SURVIVALS)))


def frailty(s: Subject) -> Formula:
    return log(in_paper(GMPP.definition.density, s))


EXACT: Sequence[Factor] = (event_times, exact_death, frailty)
PANEL: Sequence[Factor] = (panel_counts, grouped_death, frailty)
PANEL_WITH_EXACT_DEATHS: Sequence[Factor] = (panel_counts, exact_death, frailty)


def joint(factors: Sequence[Factor], study: Sequence[Subject] = STUDY) -> Formula:
    """Of the data and the frailties, given the parameters."""
    return sum(factor(s) for s in study for factor in factors)


def gamma_law(value: Formula, shape: Formula, rate: Formula) -> Formula:
    return shape * log(rate) + (shape - 1) * sp.log(value) - rate * value - sp.log(sp.gamma(shape))


def gamma_kernel(density: Formula, value: Formula) -> tuple[Formula, Formula]:
    """The shape and rate of a gamma density. For any other they are not free of `value`."""
    slope = sp.expand(density.diff(value))
    power = sp.expand(-(value**2) * slope.diff(value))
    return power + 1, sp.expand(power / value - slope)


def gamma_moment(density: Formula, value: Formula, order: int) -> Formula:
    shape, rate = gamma_kernel(density, value)
    return sp.rf(shape, order) / rate**order
