"""Means and proportions of any simulated values, against what is claimed for them."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...model.seeds import child_seed
from .cells import LOOKS, Cells

Sampler = Callable[[int, int], ArrayLike]
"""Given n and a seed, a value for each of up to n subjects: one array, or one for each cell.

NaN leaves a subject out of a cell, which is how a mean is made conditional.
"""

_BLOCK = 200_000


class Means:
    """The running means of a sampler's cells. `cells` takes the looks in turn."""

    def __init__(
        self, sampler: Sampler, claimed: ArrayLike, labels: Sequence[str], subjects: int, seed: int
    ) -> None:
        self.sampler, self.labels, self.subjects, self.seed = sampler, labels, subjects, seed
        self.claimed = np.broadcast_to(np.asarray(claimed, dtype=float), len(labels))
        self.drawn = 0
        self.centre = np.zeros(len(labels))
        self.sums = np.zeros((4, len(labels)))

    def cells(self, look: int) -> Cells:
        while (n := min(round(self.subjects * LOOKS[look]) - self.drawn, _BLOCK)) > 0:
            drawn = self.sampler(n, child_seed(self.seed, self.drawn))
            self._add(np.asarray(drawn, dtype=float).reshape(len(self.labels), -1))
            self.drawn += n
        count, first, second, third = self.sums
        with np.errstate(all="ignore"):
            error = np.sqrt((second - first**2 / count) / (count - 1) / count)
            mean = self.centre + first / count
            # Lyapunov's ratio: about the count of a rare outcome, and small under a heavy tail.
            support = second**3 / third**2
        return Cells(self.labels, mean, self.claimed, error, support, self.drawn, np.inf)

    def _add(self, values: np.ndarray) -> None:
        seen = ~np.isnan(values)
        count = seen.sum(axis=1)
        if not self.drawn:
            self.centre = np.nansum(values, axis=1) / np.maximum(count, 1)
        deviation = np.where(seen, values - self.centre[:, None], 0)
        square = deviation * deviation
        powers = (deviation, square, square * abs(deviation))
        self.sums += [count, *(power.sum(axis=1) for power in powers)]
