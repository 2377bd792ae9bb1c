"""One replicate of calibration: draw from the prior, simulate, fit, and rank the truth."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ...events import EventTable
from ...model.errors import InputError
from ...model.seeds import child_seed, stream
from ...model.symbols import Floats

DRAWS = 99
"""The truth is ranked among this many draws."""
MAX_REDRAWS = 200


@dataclass(frozen=True)
class Replicate:
    seed: int
    rejected: int
    ranks: Mapping[str, int] = field(default_factory=dict)
    truths: Mapping[str, float] = field(default_factory=dict)
    variances: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None


class Experiment(ABC):
    """A way to draw parameters with data, and a sampler to be judged on them."""

    @property
    @abstractmethod
    def priors(self) -> Mapping[str, str]:
        """Each parameter's prior, in words."""

    @abstractmethod
    def generate(self, seed: int) -> tuple[Mapping[str, Floats], EventTable] | None:
        """The truth and its data; None if a rule on the data alone turns them down."""

    @abstractmethod
    def quantities(
        self, truth: Mapping[str, Floats], table: EventTable, seed: int
    ) -> Mapping[str, Floats]:
        """Fit without the truth, then give each quantity at the truth and at the `DRAWS` draws.

        A quantity named as in `priors` is that parameter, on an unbounded scale.
        """

    def usable_data(self, seed: int) -> tuple[int, tuple[Mapping[str, Floats], EventTable]]:
        """How many data sets were turned down, and the first that was not."""
        # Parameters are drawn again with the data, which leaves each posterior unchanged.
        for rejected in range(MAX_REDRAWS):
            if generated := self.generate(child_seed(seed, "data", rejected)):
                return rejected, generated
        raise InputError(
            f"{MAX_REDRAWS} data sets in a row were too large or too extreme to fit: "
            "give the model narrower [priors]"
        )

    def replicate(self, seed: int) -> Replicate:
        """The replicate of this seed. A fit that fails is recorded, never retried."""
        rejected, generated = self.usable_data(seed)
        try:
            found = self.quantities(*generated, child_seed(seed, "fit"))
            ranks = {name: _rank(name, x, stream(seed, "ties", name)) for name, x in found.items()}
        except Exception as error:  # the sampler under test may fail in any way
            return Replicate(seed, rejected, error=f"{type(error).__name__}: {error}")
        parameters = {name: found[name] for name in self.priors if name in found}
        truths = {name: float(values[0]) for name, values in parameters.items()}
        with np.errstate(all="ignore"):
            variances = {name: float(x[1:].var(ddof=1)) for name, x in parameters.items()}
        return Replicate(seed, rejected, ranks, truths, variances)


def _rank(name: str, values: Floats, rng: np.random.Generator) -> int:
    truth, draws = values[0], values[1:]
    if len(draws) != DRAWS:
        raise ValueError(f"{name} has {len(draws)} draws in place of {DRAWS}")
    if np.isnan(values).any():
        raise ValueError(f"{name} is not a number")
    return int(np.sum(draws < truth) + rng.integers(np.sum(draws == truth) + 1))


def thinned(name: str, draws: ArrayLike) -> Floats:
    """`DRAWS` evenly spaced draws from all chains."""
    flat = np.asarray(draws, dtype=float).ravel()
    if len(flat) < DRAWS:
        raise ValueError(f"{name} has {len(flat)} draws in place of {DRAWS}")
    return flat[np.linspace(0, len(flat) - 1, DRAWS).round().astype(int)]
