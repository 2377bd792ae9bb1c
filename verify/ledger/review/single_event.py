"""The lifetimes of the review's chapter 2, in its symbols, and checks of their laws."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from .... import sim, theory
from ....model import Model, load
from ....model.spec import dotted
from ....model.symbols import Floats, Formula, compute
from ...claims import Check, Mean, Notation, Shown, together, without_display

_NOTATION = Notation()
symbol, algebra = _NOTATION.symbol, _NOTATION.algebra
USUAL: dict[str, float] = {}
"""The value at which each parameter is simulated."""


def parameter(name: str, low: float, high: float, usual: float) -> Formula:
    USUAL[name] = usual
    return symbol(name, low, high)


t, u = symbol("t", 0.05, 2), symbol("u", 0.05, 2)
lam, alpha = parameter("lambda", 0.2, 3, 1.5), parameter("alpha", 0.3, 3, 2)
lam_0, lam_1 = parameter("lambda_0", 0.2, 3, 0.5), parameter("lambda_1", 0.2, 3, 2)
mu, sigma = parameter("mu", -2, 2, -0.5), parameter("sigma", 0.5, 2, 0.8)
beta, x = parameter("beta", -2, 2, 0.7), parameter("x", -2, 2, 1)
p = parameter("p", 0.05, 0.95, 0.3)
S, h = sp.Function("S"), sp.Function("h")
TIMES = np.array([0.25, 0.5, 0.75])
AT_TIMES = [f"t = {time:g}" for time in TIMES]


def usual(formula: Formula, **values: Any) -> Floats:
    return compute(formula, USUAL | values)


class Law:
    """A single-event model whose parameters are formulas in the review's symbols."""

    def __init__(
        self,
        family: str,
        regression: str | None = None,
        period: float | None = None,
        **baseline: Any,
    ) -> None:
        self.terminal: dict[str, Any] = {
            "baseline": {"family": family, **baseline},
            "period": period,
        }
        if regression:
            self.terminal |= {"regression": regression, "effects": {"x": beta}}
        self.formulas: dict[str, Formula] = {}
        """By the parameter's dotted name."""
        self._numbers = self._in_numbers(self.terminal, "terminal")

    def _in_numbers(self, part: Any, *path: str | int) -> Any:
        if isinstance(part, dict):
            return {key: self._in_numbers(item, *path, key) for key, item in part.items()}
        if isinstance(part, list):
            return [self._in_numbers(item, *path, key) for key, item in enumerate(part)]
        if not isinstance(part, sp.Basic):
            return part
        self.formulas[dotted(path)] = part
        return float(usual(part))

    @cached_property
    def model(self) -> Model:
        return load({"kind": "survival", "terminal": self._numbers})

    def derive(self, quantity: str = "survival(t)", at: Formula = t) -> Formula:
        """What theory derives from the model's definition."""
        derived = _derived(self.model, quantity)
        named = self.formulas | {"x": x, "t": at}
        return derived.xreplace({s: sp.sympify(named[s.name]) for s in derived.free_symbols})

    def survival(self, at: Formula = t) -> Formula:
        return self.derive("survival(t)", at)

    def hazard(self, at: Formula = t) -> Formula:
        return self.derive("marginal_hazard(t)", at)

    def density(self) -> Formula:
        return -self.survival().diff(t)

    def values(self, point: Mapping[str, Any]) -> dict[str, Floats]:
        """The model's parameters, with some symbols away from their usual values."""
        columns = [usual(self.formulas[name], **point) for name in self.model.parameters]
        spread = np.broadcast_arrays(*map(np.atleast_1d, columns))
        return {name: np.array(x) for name, x in zip(self.model.parameters, spread, strict=True)}

    def simulate(
        self, n: int, seed: int, x: float = 1, method: Any = "auto", **design: Any
    ) -> sim.Simulation:
        if self.model.covariates:
            design.setdefault("covariates", {"x": {"family": "constant", "value": x}})
        return sim.simulate(self.model.replace(design=design), n, seed, method=method)

    def times(self, n: int, seed: int) -> Floats:
        return self.simulate(n, seed).exit

    def thinned(self, n: int, seed: int) -> Floats:
        """Lifetimes drawn from the hazard alone, with no use of its integral. They stop at 3."""
        return self.simulate(n, seed, method="thinning", horizon=3).exit


@cache
def _derived(model: Model, quantity: str) -> Formula:
    return theory.derive(model, quantity, symbolic=True)


EXPONENTIAL = Law("exponential", rate=lam)
WEIBULL = Law("weibull", rate=lam, shape=alpha)
LOGNORMAL = Law("lognormal", meanlog=mu, sdlog=sigma)
PROPORTIONAL = Law("weibull", "proportional", rate=lam, shape=alpha)
ACCELERATED = Law("weibull", "accelerated", rate=lam, shape=alpha)
CURE = Law("cure", cured=p, lifetime=WEIBULL.terminal["baseline"])
MIXTURE = Law(
    "mixture",
    components=[{"family": "exponential", "rate": rate} for rate in (lam_0, lam_1)],
    shares=[p],
)

Draw = Callable[[int, int], Floats]


def outlive(draw: Draw, survival: Callable[[], Formula], times: Floats = TIMES) -> Check:
    """The share of simulated lifetimes above each time, against a formula in t."""
    return Mean(
        "the share who outlive t",
        lambda n, seed: draw(n, seed) > times[:, None],
        lambda: usual(survival(), t=times),
        [f"t = {time:g}" for time in times],
    )


def shown(text: str, left: Formula, right: Callable[[], Formula], *routes: Check) -> Check:
    """One equation in the report, and the routes that test it."""
    check = without_display(together(*routes))
    return Shown(text, lambda: sp.Eq(left, right(), evaluate=False), check)


def survives(
    text: str, law: Law, printed: Callable[[], Formula], draw: Draw | None = None, **where: Any
) -> Check:
    """`printed` is the survival function of `law`, by derivation and by simulation."""

    def sides() -> tuple[Formula, Formula]:
        return law.survival().rewrite(sp.uppergamma, sp.lowergamma), printed()

    same = algebra("the model's survival is this formula", sides, **where)
    return shown(text, S(t), printed, same, outlive(draw or law.times, printed))


def integral(integrand: Callable[[Floats], Floats], end: Floats) -> Floats:
    """From 0 to each end, by Gauss's rule. A power at 0 is flattened by u = s**6."""
    nodes, weights = (item[:, None] / 2 for item in np.polynomial.legendre.leggauss(64))
    s = nodes + 0.5
    return end * (6 * s**5 * weights * integrand(end * s**6)).sum(axis=0)
