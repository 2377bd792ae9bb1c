"""Finding the highest point of a likelihood that may have several peaks, ridges and edges."""

from collections.abc import Iterable

import numpy as np

from ...events.matrix import EARLIER_EVENTS
from ...model.errors import InputError
from ...model.symbols import Floats
from ..gradients import Values
from ..objective import LogLikelihood
from ..optimise import Peak, climb, climbs
from ..problem import ALPHA, VARIANCE
from .starts import Starts

ROUGH, FINE = 1e-4, 1e-10
"""The gaps at which climbs stop: to compare peaks, and to report one."""
_DIRECT = 8
"""A climb with more steps than this crossed ground that is far from quadratic."""
_CERTAIN, _SHARP = 0.2, 0.4
"""Errors of the bent coordinates: under which a peak stands alone, or needs few rivals."""
_NO_GAIN = 0.003
_MIXTURES = frozenset({"components", "shares", "share", "cured"})


def highest(objective: LogLikelihood, guess: Floats | None = None) -> Peak:
    """The best of one climb and of others, which are more the less that one is to be trusted."""
    if not objective.problem.names:
        nothing = np.zeros((1, 0))
        return Peak(nothing[0], float(objective(nothing)[0]), nothing[0], np.zeros((0, 0)))
    search, start = _Search(objective), objective.coordinates.start()
    first = (guess is not None and search.best([guess])) or search.best([start])
    if not first:
        raise InputError(
            "the likelihood is 0 or cannot be computed where the fit starts. Check the fixed "
            "values, and that a custom family is valid at and around its values in the model"
        )
    doubt, starts = search.doubt(first), search.starts
    others = [*starts.look_alikes(first.z)] if doubt > _CERTAIN else []
    if doubt > _SHARP:
        others += [*starts.spread_out(start), *[start] * (guess is not None)]
    best = search.best(others, first) or first
    if best.value > first.value + 0.1:
        best = search.best(starts.look_alikes(best.z), best) or best
    best = search.polish(best)
    if len(ways := starts.off_the_edge(best.z)):
        gains = objective(ways) - best.value
        if gains.max() > 1e-7 and (better := search.best([ways[gains.argmax()]])):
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


class _Search:
    def __init__(self, objective: LogLikelihood) -> None:
        self.objective, self.starts, self.steps = objective, Starts(objective), 0
        problem = objective.problem
        self._gamma_is_free = VARIANCE in problem.names and problem.model.frailty.family == "gamma"

    def best(self, starts: Iterable[Floats], known: Peak | None = None) -> Peak | None:
        """The highest of the peak already known and those above these points."""
        record = known.value if known else -np.inf

        def is_done(here: Peak, gap: float) -> bool:
            nonlocal record
            self.steps += 1
            behind, record = record - here.value, max(record, here.value)
            # Under a concave cap, what is left to gain is seldom more than twice the gap.
            outrun = behind > 0 and 5 * gap < behind + _NO_GAIN and _is_concave(here)
            return gap < ROUGH or outrun or self.is_far(here.z)

        points, model = list(starts), self.objective.problem.model
        # These integrals share one grid across a batch, which unlike points would make huge.
        apart = model.kind in ("accelerated", "cost") or model.frailty.family == "custom"
        groups = [[point] for point in points] if apart or not points else [points]
        peaks = [peak for group in groups for peak in climbs(self.objective, group, is_done, 60)]
        return max(filter(None, [known, *peaks]), key=lambda peak: peak.value, default=None)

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

    def is_far(self, z: Floats) -> bool:
        """Whether the frailty all but fixes the time of death, where integrals grow costly."""
        alpha, variance = self.starts.frailty_at(z)
        # A gamma law's log has about its variance for an SD, so it spreads far sooner than others.
        widest = 500 / max(abs(alpha) / 2, 1) if self._gamma_is_free else 1e4
        return abs(alpha) > 1e6 or variance > widest or abs(alpha) * min(variance, 1) ** 0.5 > 60

    def doubt(self, first: Peak) -> float:
        """The largest error of a bent coordinate; infinite if sharpness shows nothing."""
        names, paths = self.starts.names, self.starts.paths
        # Lesser peaks can be as sharp as the best: in a mixture, or if the count vies with frailty.
        counted = ALPHA in names and any(EARLIER_EVENTS in name for name in names)
        mixed = any(not _MIXTURES.isdisjoint(path) for path in paths)
        if counted or mixed or self.steps > _DIRECT or first.gap > ROUGH or not _is_concave(first):
            return np.inf
        return float(np.sqrt(first.covariance.diagonal()[self.starts.bent].max(initial=0)))


def _is_concave(here: Peak) -> bool:
    return bool(np.linalg.eigvalsh(here.curvature)[0] > 0)
