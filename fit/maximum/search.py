"""Finding the highest point of a likelihood that may have several peaks, ridges and edges."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...events.matrix import EARLIER_EVENTS
from ...model.errors import InputError
from ...model.symbols import Floats
from ..gradients import Values
from ..objective import LogLikelihood
from ..optimise import Peak, climb
from ..problem import ALPHA, VARIANCE

ROUGH, FINE = 1e-4, 1e-10
"""The gaps at which climbs stop: to compare peaks, and to report one."""
_SHARP = 0.4
"""A peak is trusted alone if no coordinate but the baselines' and effects' has a larger error."""
_TRIALS = [(1.5, 1.0), (5.0, 0.15), (30.0, 0.003)]
"""Sizes of alpha, each with a variance. The last is on the ridge where death alone is frail."""


def highest(objective: LogLikelihood, guess: Floats | None = None) -> Peak:
    """The best of one climb or, unless that ends on a sharp peak, of several."""
    search = _Search(objective)
    if not objective.problem.names:
        nothing = np.zeros((1, 0))
        return Peak(nothing[0], float(objective(nothing)[0]), nothing[0], np.zeros((0, 0)))
    start = objective.coordinates.start()
    best = (guess is not None and search.climb(guess)) or search.climb(start)
    if not best:
        raise InputError(
            "the likelihood is 0 or cannot be computed where the fit starts. Check the fixed "
            "values, and that a custom family is valid at and around its values in the model"
        )
    if not search.is_sharp(best):
        starts = [*search.other_starts(start), *[start] * (guess is not None)]
        peaks = [best, *map(search.climb, starts)]
        best = max(filter(None, peaks), key=lambda peak: peak.value)
    best = search.polish(best)
    if (way := search.way_off_the_edge(best)) is not None and (better := search.climb(way)):
        best = search.polish(better)
    return best


def nearby(objective: LogLikelihood, guess: Values) -> tuple[float, Values]:
    """The height and the parameters of the peak that one climb from these values reaches."""
    if not objective.problem.names:
        return highest(objective).value, guess
    start = objective.coordinates.standardised(guess)[0]
    peak = climb(objective, start, 1e-6, 40, _Search(objective).is_far)
    if peak is None:
        return -np.inf, guess
    return peak.value, objective.coordinates.natural(peak.z[None])[0]


def moved(objective: LogLikelihood, z: Floats, values: Mapping[str, float]) -> Floats:
    """z with alpha or the variance at these values, if they are free."""
    z, names = z.copy(), objective.problem.names
    for name, value in values.items():
        if name in names:
            z[names.index(name)] = np.arcsinh(value) if name == ALPHA else np.log(value)
    return z


class _Search:
    def __init__(self, objective: LogLikelihood) -> None:
        self.objective, problem = objective, objective.problem
        self.names, self.held = problem.names, problem.held
        paths = [problem.parameters[name].path for name in self.names]
        self.curved = np.array([x[0] in (ALPHA, "frailty") or "sites" in x for x in paths], bool)
        self.mixed = np.array(["components" in x or "shares" in x for x in paths], bool)
        self.curved |= self.mixed | np.array([x[-1] in ("cured", "q", "p") for x in paths], bool)
        self.custom = np.array(["parameters" in path for path in paths], bool)
        self.death_shape = np.array([x[0] == "terminal" and x[-1] == "shape" for x in paths], bool)

    def climb(self, start: Floats) -> Peak | None:
        return climb(self.objective, start, ROUGH, 60, self.is_far)

    def polish(self, peak: Peak) -> Peak:
        # The step is free, since the slope is known, and usually leaves nothing to do.
        step = peak.covariance @ peak.gradient
        start = peak.z + step if peak.gap < ROUGH and np.abs(step).max() < 0.02 else peak.z
        top = climb(self.objective, start, FINE, 100, self.is_far, central=True) or peak
        # That leaves up to 1e-5 of a standard error, which one more free step removes.
        step = top.covariance @ top.gradient
        if top.gap < FINE and np.abs(step).max() < 1e-4:
            return top._replace(z=top.z + step, value=top.value + top.gap, gradient=0 * step)
        return top

    def frailty_at(self, z: Floats) -> tuple[float, float]:
        at = dict(zip(self.names, z, strict=True))
        alpha = np.sinh(at[ALPHA]) if ALPHA in at else 0.0
        return alpha, np.exp(at[VARIANCE]) if VARIANCE in at else self.held.get(VARIANCE, 1.0)

    def is_far(self, z: Floats) -> bool:
        """Whether the frailty all but fixes the time of death, where integrals grow costly."""
        alpha, variance = self.frailty_at(z)
        return abs(alpha) * min(variance, 1) ** 0.5 > 60 or abs(alpha) > 1e6 or variance > 1e4

    def is_sharp(self, peak: Peak) -> bool:
        # Lesser peaks can be as sharp as the best: in a mixture, or if the count vies with frailty.
        counted = ALPHA in self.names and any(EARLIER_EVENTS in name for name in self.names)
        if counted or self.mixed.any():
            return False
        if peak.gap > ROUGH or np.linalg.eigvalsh(peak.curvature)[0] <= 0:
            return False
        errors = np.sqrt(peak.covariance.diagonal())
        return bool((errors[self.curved | self.custom] < _SHARP).all())

    def other_starts(self, start: Floats) -> Iterator[Floats]:
        if ALPHA in self.names:
            for sign in (1, -1):
                for alpha, variance in _TRIALS:
                    yield moved(self.objective, start, {ALPHA: sign * alpha, VARIANCE: variance})
                # A large alpha and a steep hazard together let the frailty time the death.
                yield moved(self.objective, start + 1.5 * self.death_shape, {ALPHA: sign * 6})
        else:
            scale = max(1, self.held.get(ALPHA, 0) ** 2)  # keeps the spread of w**alpha in range
            for variance in (0.03 / scale, 6 / scale) if VARIANCE in self.names else ():
                yield moved(self.objective, start, {VARIANCE: variance})
        usual = np.isin(self.names, [ALPHA, VARIANCE])
        for step in np.eye(len(start))[(self.curved | self.custom) & ~usual]:
            yield from (start + 1.5 * step, start - 1.5 * step)

    def way_off_the_edge(self, peak: Peak) -> Floats | None:
        """At variance 0 every alpha is the same model, and for one of them the slope may rise."""
        if not {ALPHA, VARIANCE} <= set(self.names) or self.frailty_at(peak.z)[1] > 1e-6:
            return None
        angles = (np.arange(48) + 0.5) * np.pi / 48
        trials = np.array(
            [
                moved(
                    self.objective, peak.z, {ALPHA: 1 / np.tan(x), VARIANCE: (r * np.sin(x)) ** 2}
                )
                for r in (0.03, 0.3)
                for x in angles
            ]
        )
        gains = self.objective(trials) - peak.value
        return trials[gains.argmax()] if gains.max() > 1e-7 else None
