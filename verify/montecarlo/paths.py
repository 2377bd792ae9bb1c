"""Simulated paths, in blocks that follow the schedule of looks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ... import sim
from ...events import EventTable
from ...model import InputError, Model
from ...model.seeds import child_seed
from .cells import LOOKS

Simulator = Callable[[Model, int, int], EventTable]
"""Given a model, a number of subjects and a seed, their histories."""

BATCHES = 100
"""Subjects are split into this many equal batches, whose spread gives standard errors."""
FOREVER = 1e12
"""The horizon for whole lifetimes in a model whose cumulative hazard is bounded."""
BLOCK_ROWS = 500_000
ROWS_PER_SUBJECT = 2.5
"""A model with longer histories than this gets fewer subjects, so that time stays bounded."""


def simulate(model: Model, n: int, seed: int) -> EventTable:
    """recurra's own simulator."""
    return sim.simulate(model, n=n, seed=seed)


@dataclass(frozen=True)
class Paths:
    """A sample that is fixed by the model and the seed, whichever claim asks for it."""

    model: Model
    subjects: int
    seed: int
    simulator: Simulator = simulate

    @cached_property
    def _rows_each(self) -> float:
        return self._block(2 * BATCHES, "pilot").n_rows / (2 * BATCHES)

    def added_at(self, look: int) -> Iterator[EventTable]:
        """The subjects that this look adds to those of the look before."""
        most = self.subjects * min(1, ROWS_PER_SUBJECT / self._rows_each) / BATCHES
        ends = [0, *(max(round(most * share), i + 1) for i, share in enumerate(LOOKS))]
        step = max(int(BLOCK_ROWS / self._rows_each / BATCHES), 1)
        for start, end in pairwise([*range(ends[look], ends[look + 1], step), ends[look + 1]]):
            yield self._block((end - start) * BATCHES, start)

    def _block(self, n: int, label: int | str) -> EventTable:
        table = self.simulator(self.model, n, child_seed(self.seed, "paths", label))
        if not isinstance(table, EventTable) or table.n_subjects != n:
            raise InputError(f"the simulator must return an EventTable of the {n:,} subjects asked")
        return table
