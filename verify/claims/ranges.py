"""The box over which a statement is made, and the points in it that are worth trying."""

import itertools
import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ...model.symbols import Floats
from ..levels import Level

Where = Mapping[str, float | tuple[float, float] | range]
"""For each name a value, a closed range, or a `range` of whole numbers. `m` is always whole."""

_ROUND = (0, 1, 2, -1, 0.5, 3, -2, -0.5, 4, 5, -3, 1.5, 10, 0.1, 0.2, 0.25, 20, 50, 100, 0.01)
_MAX_CORNERS = 256
_CHOICES = 60
_AT_A_CUT = 4


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    whole: bool = False
    cuts: tuple[float, ...] = field(default=(), compare=False)
    """Where a formula changes. The stretch between two may be too short to be hit by chance."""

    @cached_property
    def round_values(self) -> list[float]:
        """Simplest first."""
        if self.whole:
            values = [*(self.low + i for i in range(12)), 20, 50, 100, 200, 500]
        else:
            unit = 10.0 ** math.floor(math.log10(self.high - self.low or 1))
            steps = (unit * (math.ceil(self.low / unit) + i) for i in range(10))
            values = [*_ROUND, *(_rounded(step, 12) for step in steps)]
        return self._within([*values, self.low, self.high])

    def simpler_than(self, value: float) -> list[float]:
        """Values to try in its place, simplest first and ending in itself."""
        values = self._within([*self.round_values, *(_rounded(value, d) for d in range(1, 16))])
        return [*itertools.takewhile(lambda other: other != value, values), value]

    def _within(self, values: list[float]) -> list[float]:
        return list(dict.fromkeys(float(x) for x in values if self.low <= x <= self.high))

    def clip(self, values: Floats) -> Floats:
        return np.clip(np.round(values) if self.whole else values, self.low, self.high)

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        """Evenly spread, crowded toward the low end, or on a face of the box."""
        even = rng.uniform(self.low - self.whole / 2, self.high + self.whole / 2, n)
        shift = 0 if self.low > 0 else (self.high - self.low) / 1000 - self.low or 1
        low, high = math.log(self.low + shift), math.log(self.high + shift)
        crowded = np.exp(rng.uniform(low, high, n)) - shift
        kinds = rng.choice(4, n, p=[0.3, 0.5, 0.1, 0.1])
        kinds[: round(0.6 * n)] = 0  # the same points on every axis, so they fill the box evenly
        return self.clip(np.choose(kinds, np.broadcast_arrays(even, crowded, self.low, self.high)))


def spans_of(where: Where) -> dict[str, Span]:
    spans = {}
    for name, given in where.items():
        if isinstance(given, range):
            spans[name] = Span(given[0], given[-1], whole=True)
        else:
            low, high = given if isinstance(given, tuple | list) else (given, given)
            spans[name] = Span(low, high, whole=name == "m")
    return spans


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def every_point(spans: list[Span], most: int) -> Floats | None:
    """A row for each point of the box, unless it has more than `most`."""
    sizes = [s.high - s.low + 1 if s.whole or s.low == s.high else math.inf for s in spans]
    if math.prod(sizes) > most:
        return None
    axes = (span.low + np.arange(size) for span, size in zip(spans, sizes, strict=True))
    return np.array(list(itertools.product(*axes)), dtype=float)


def starting_points(spans: list[Span], level: Level, seed: int, rng: np.random.Generator) -> Floats:
    """A row a point: the corners, round points, those that Hypothesis likes, random ones, cuts."""
    ends = (sorted({span.low, span.high}) for span in spans)
    corners = list(itertools.islice(itertools.product(*ends), _MAX_CORNERS))
    picks = rng.integers(_CHOICES, size=(level.points // 4, len(spans)))
    if level.examples:
        picks = np.concatenate([_hypothesis_picks(len(spans), level.examples, seed), picks])
    round_points = [np.resize(s.round_values, _CHOICES)[picks[:, i]] for i, s in enumerate(spans)]
    random_points = [span.draw(rng, level.points) for span in spans]
    points = [corners, np.transpose(round_points), np.transpose(random_points)]
    for axis, span in enumerate(spans):
        middles = [(low + high) / 2 for low, high in itertools.pairwise(span.cuts)]
        values = np.repeat([*span.cuts, *middles], _AT_A_CUT)
        moved = np.resize(points[2], (len(values), len(spans)))
        moved[:, axis] = span.clip(values)
        points.append(moved)
    return np.concatenate(points)


def nearby_points(spans: list[Span], centres: Floats, rng: np.random.Generator, n: int) -> Floats:
    """Steps from the centres, which come best first.

    Two in three follow the differences between centres, and so shrink as those close in. The
    others are on every scale from a third of the box to a millionth of it.
    """
    start = centres[(len(centres) * rng.random(n) ** 3).astype(int)]
    one, other = centres[rng.integers(len(centres), size=(2, n))]
    scales = 10 ** (-0.5 - 5.5 * rng.random((n, 1)) ** 2) * [s.high - s.low for s in spans]
    free = rng.normal(size=start.shape) * scales
    guided = (other - one) * rng.uniform(0.1, 0.8, start.shape)
    points = start + np.where(rng.random((n, 1)) < 1 / 3, free, guided)
    return np.transpose([span.clip(points[:, i]) for i, span in enumerate(spans)])


def rounded_points(spans: list[Span], point: Floats) -> Floats:
    """The point, to every number of digits."""
    points = np.array([[_rounded(x, digits) for x in point] for digits in range(1, 16)])
    return np.transpose([span.clip(points[:, i]) for i, span in enumerate(spans)])


@lru_cache(maxsize=64)
def _hypothesis_picks(size: int, examples: int, seed: int) -> NDArray[np.int64]:
    """Positions among the round values. Hypothesis favours extremes and coincidences.

    It is asked for small integers only, since it mixes into other draws the constants of whatever
    modules are loaded, and a search must not depend on those.
    """
    import hypothesis
    from hypothesis import strategies

    picks = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=[
            hypothesis.HealthCheck.too_slow,
            hypothesis.HealthCheck.nested_given,
        ],
    )
    @hypothesis.given(strategies.tuples(*[strategies.integers(0, _CHOICES - 1)] * size))
    def collect(pick: tuple[int, ...]) -> None:
        picks.append(pick)

    with _scratch_home():
        collect()
    return np.array(picks)


@contextmanager
def _scratch_home() -> Iterator[None]:
    """Keep Hypothesis from leaving a folder of its own in the user's directory."""
    from hypothesis import configuration

    before = vars(configuration).get("__hypothesis_home_directory")
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(before)
