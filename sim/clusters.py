"""Frailties that the members of a cluster have in common."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..model import Correlated, Model, Shared
from ..model.symbols import Floats


def cluster_size(model: Model) -> int:
    return model.cluster_size if isinstance(model, Shared) else 1


def cluster_labels(model: Model, n: int) -> NDArray[np.object_]:
    """Subjects join clusters in order, so the last cluster may be short."""
    size = cluster_size(model)
    return np.repeat(np.fromiter(map(str, range(1, n // size + 2)), object), size)[:n]


def in_clusters(
    model: Model, draw: Callable[[int], Floats], rng: np.random.Generator, n: int
) -> Floats:
    """n subjects' frailties, given a way to draw independent ones."""
    if (size := cluster_size(model)) == 1:
        return draw(n)
    clusters = -(-n // size)
    if isinstance(model, Correlated) and (variance := model.frailty.variance) > 1e-40:
        common = rng.gamma(model.correlation / variance, variance, clusters)
        own = rng.gamma((1 - model.correlation) / variance, variance, n)
        return np.repeat(common, size)[:n] + own
    return np.repeat(draw(clusters), size)[:n]
