"""Means over what a design draws: covariates and the time of censoring."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import special

from ..model import Bernoulli, Constant, Distribution, Model, Uniform
from ..model.symbols import Floats
from .laws import law_of
from .nodes import Unavailable
from .numeric import evaluate

TOLERANCE = 1e-5
MAX_VALUES = 10_000_000
_NEGLIGIBLE = 1e-10


def settled(model: Model, treatment: str, compute: Callable[["Trial"], float]) -> float:
    """A number of the trial, on which two successive quadratures agree."""
    last = math.nan
    for order in (6, 8, 12, 20):
        with np.errstate(all="ignore"):
            value = float(compute(Trial(model, treatment, order)))
        if not math.isfinite(value):
            raise Unavailable("it is not a finite number")
        if abs(value - last) < TOLERANCE * max(1, abs(value)):
            return value
        last = value
    raise Unavailable("its mean over the design does not settle, and may be infinite")


@dataclass(frozen=True)
class Trial:
    """Two arms, in which the treatment is 0 and 1, observed as the model's design says."""

    model: Model
    treatment: str
    order: int
    """The number of nodes in a panel of time. A covariate gets twice as many."""

    @cached_property
    def shares(self) -> Floats:
        law = self.model.design.covariates.get(self.treatment)
        if not isinstance(law, Bernoulli):
            raise Unavailable("the treatment is not a bernoulli covariate, so there are no arms")
        return np.array([1 - law.p, law.p])

    @cached_property
    def _others(self) -> tuple[Mapping[str, Floats], Floats]:
        """Values of the other covariates that have an effect, and the weight of each set."""
        effects = [x for x in self.model.parameters.values() if x.path[1:2] == ("effects",)]
        active = {x.path[-1] for x in effects if x.value} - {self.treatment}
        laws = {name: law for name, law in self.model.design.covariates.items() if name in active}
        rules = [_rule(law, 2 * self.order) for law in laws.values()]
        _check_size(100 * math.prod(len(weights) for _, weights in rules))
        nodes, weights = (np.array(list(product(*(x[i] for x in rules)))) for i in (0, 1))
        return dict(zip(laws, nodes.T, strict=True)), weights.prod(axis=1)

    def mean(self, formula: str, **point: Any) -> Floats:
        """A formula's mean within each arm. The arms are the last axis."""
        others, weights = self._others
        arms = np.arange(len(self.shares))[:, None]
        given = {name: np.asarray(value)[..., None, None] for name, value in point.items()}
        shape = np.broadcast_shapes(*(x.shape for x in given.values()), (2, len(weights)))
        _check_size(math.prod(shape))
        if self.treatment in self.model.covariates:
            given[self.treatment] = arms
        return np.broadcast_to(evaluate(self.model, formula, **given, **others), shape) @ weights

    @cached_property
    def _dropout(self) -> Any:
        law = self.model.design.dropout
        return None if law is None or isinstance(law, Constant) else _frozen(law)

    @cached_property
    def end(self) -> float:
        """The time after which next to nobody is both alive and followed."""
        design = self.model.design
        for key in ("visits", "failures", "first_look"):
            if getattr(design, key):
                raise Unavailable(f"the design has {key}")
        ends = [design.horizon or math.inf, design.dropout.support[1] if design.dropout else 1e300]
        ends += [self._dropout.isf(_NEGLIGIBLE)] if self._dropout else []
        if min(ends) < 1e300:
            return min(ends)
        for time in 2.0 ** np.arange(-20, 40):
            if self.mean("survival(t)", t=time).max() < _NEGLIGIBLE:
                return time
        raise Unavailable("follow-up has no end, and some live too long")

    @cached_property
    def times(self) -> tuple[Floats, Floats]:
        """Nodes and weights up to the `end`. Panels shrink towards 0, where a rate may explode."""
        powers = np.append(np.arange(1, 16), np.arange(16, 90, 2))
        edges = [0, *self.end * 0.5**powers, *np.linspace(0, self.end, 9)]
        edges += law_of(self.model).breaks
        if self._dropout:
            edges += [*self._dropout.ppf([0, 1e-6, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-6])]
        cuts = np.unique(np.minimum(np.array(edges, float), self.end))
        nodes, weights = special.roots_sh_legendre(self.order)
        widths = np.diff(cuts)[:, None]
        return (cuts[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()

    def followed(self, t: Floats) -> Floats:
        """The chance of no dropout before t."""
        return self._dropout.sf(t) if self._dropout else np.ones_like(t)

    def leaving(self, t: Floats) -> Floats:
        """The density of dropout."""
        return self._dropout.pdf(t) if self._dropout else np.zeros_like(t)


def _check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise Unavailable("there are too many covariates or counts to average over")


def _rule(law: Distribution, size: int) -> tuple[Floats, Floats]:
    if isinstance(law, Constant):
        return np.array([law.value]), np.ones(1)
    if isinstance(law, Bernoulli):
        return np.array([0.0, 1.0]), np.array([1 - law.p, law.p])
    if isinstance(law, Uniform):
        nodes, weights = special.roots_sh_legendre(size)
        return law.low + (law.high - law.low) * nodes, weights
    z, weights = special.roots_hermitenorm(size)
    frozen, tail = _frozen(law), special.ndtr(-np.abs(z))
    return np.where(z < 0, frozen.ppf(tail), frozen.isf(tail)), weights / weights.sum()


def _frozen(law: Any) -> Any:
    from scipy import stats

    match law.family:
        case "uniform":
            return stats.uniform(law.low, law.high - law.low)
        case "normal":
            return stats.norm(law.mean, law.sd)
        case "half_normal":
            return stats.halfnorm(scale=law.sd)
        case "lognormal":
            return stats.lognorm(law.sdlog, scale=math.exp(law.meanlog))
        case "gamma":
            return stats.gamma(law.shape, scale=1 / law.rate)
        case "exponential":
            return stats.expon(scale=1 / law.rate)
    raise Unavailable(f"theory cannot average over a {law.family} covariate")
