"""Points from which a climb may reach another peak than the first."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...model.symbols import Floats
from ..objective import LogLikelihood
from ..problem import ALPHA, VARIANCE

_TRIALS = [(1.5, 1.0), (5.0, 0.15), (30.0, 0.003)]
"""Sizes of alpha, each with a variance. The last is on the ridge where death alone is frail."""
_STRONG = 4.0
"""An SD of alpha log w at which the frailty explains 90% of the variance of log time to death."""
_BENT = frozenset({ALPHA, "frailty", "sites", "components", "shares", "parameters"})


def moved(objective: LogLikelihood, z: Floats, values: Mapping[str, float]) -> Floats:
    """z with alpha or the variance at these values, if they are free."""
    z, names = z.copy(), objective.problem.names
    for name, value in values.items():
        if name in names:
            z[names.index(name)] = np.arcsinh(value) if name == ALPHA else np.log(value)
    return z


class Starts:
    def __init__(self, objective: LogLikelihood) -> None:
        self.objective, problem = objective, objective.problem
        self.names, self.held = problem.names, problem.held
        self.paths = paths = [problem.parameters[name].path for name in self.names]
        self.bent = np.array(
            [not _BENT.isdisjoint(x) or x[-1] in ("cured", "q", "p") for x in paths], bool
        )
        """The coordinates in which the likelihood may be far from concave."""
        self._death_shape = self._of_death("shape")

    def _of_death(self, *keys: str) -> NDArray[np.bool]:
        return np.array([x[0] == "terminal" and any(k in x for k in keys) for x in self.paths])

    def frailty_at(self, z: Floats) -> tuple[float, float]:
        """Alpha if it is free, and the variance."""
        at = dict(zip(self.names, z.tolist(), strict=True))
        with np.errstate(over="ignore"):
            alpha = np.sinh(at.get(ALPHA, 0.0))
            return alpha, np.exp(at[VARIANCE]) if VARIANCE in at else self.held.get(VARIANCE, 1.0)

    def spread_out(self, start: Floats) -> Iterator[Floats]:
        """Points that owe nothing to any peak."""
        if ALPHA in self.names:
            for sign in (1, -1):
                for alpha, variance in _TRIALS:
                    yield moved(self.objective, start, {ALPHA: sign * alpha, VARIANCE: variance})
                # A large alpha and a steep hazard together let the frailty time the death.
                yield moved(self.objective, start + 1.5 * self._death_shape, {ALPHA: sign * 6})
        else:
            scale = max(1, self.held.get(ALPHA, 0) ** 2)  # keeps the spread of w**alpha in range
            for variance in (0.03 / scale, 6 / scale) if VARIANCE in self.names else ():
                yield moved(self.objective, start, {VARIANCE: variance})
        varied = self.bent & ~np.isin(self.names, [ALPHA, VARIANCE])
        if "frailty.share" in self.names:  # an effect can pass for the step between two frailties
            varied |= np.array([x[:2] == ("recurrent", "effects") for x in self.paths])
        for step in np.eye(len(start))[varied]:
            yield from (start + 1.5 * step, start - 1.5 * step)
        if (cured := self._of_death("cured")).any():
            # Most may be cured and the rest die soon, in either group of an effect.
            soon = start + 2 * cured + 3 * self._of_death("rate", "rates")
            for step in np.eye(len(start))[self._of_death("effects")]:
                yield from (soon + 1.5 * step, soon - 1.5 * step)

    def look_alikes(self, z: Floats) -> Iterator[Floats]:
        """Points with other alphas, at which times of death have much the same law as at z.

        Death comes when log H(t) = log E - alpha log w, for an exponential E. A new alpha changes
        the mean and SD of the right side, so the left is shifted and stretched to match.
        """
        if ALPHA not in self.names:
            return
        alpha, variance = self.frailty_at(z)
        variance = np.clip(variance, 1e-6, 1e3)
        mean, square = -np.log1p(variance) / 2, np.log1p(variance)
        if self.objective.problem.model.frailty.family == "gamma":
            mean = special.digamma(1 / variance) + np.log(variance)
            square = special.zeta(2, 1 / variance)
        levels = self._of_death("rate", "rates")
        slopes = self._of_death("effects", "count_effect", "growth") & ~levels
        for other in (-alpha, _STRONG / square**0.5, -_STRONG / square**0.5):
            before, after = (-np.euler_gamma - x * mean for x in (alpha, other))
            spreads = np.hypot(np.pi / 6**0.5, np.array([alpha, other]) * square**0.5)
            stretch = spreads[1] / spreads[0]
            like = np.where(slopes, stretch * z, z + np.log(stretch) * self._death_shape)
            like = np.where(levels, stretch * (z - before) + after, like)
            yield moved(self.objective, like, {ALPHA: other})

    def off_the_edge(self, z: Floats) -> Floats:
        """At variance 0 every alpha is the same model, and for one of them the slope may rise."""
        if not {ALPHA, VARIANCE} <= set(self.names) or self.frailty_at(z)[1] > 1e-6:
            return np.empty((0, len(z)))
        angles, radii = (np.arange(48) + 0.5) * np.pi / 48, np.array([[0.03], [0.3]])
        trials = np.tile(z, (radii.size * angles.size, 1))
        trials[:, self.names.index(ALPHA)] = np.tile(np.arcsinh(1 / np.tan(angles)), radii.size)
        trials[:, self.names.index(VARIANCE)] = 2 * np.log(radii * np.sin(angles)).ravel()
        return trials
