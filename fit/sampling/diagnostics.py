"""Whether chains can be trusted, by the rules of Vehtari et al. (2021)."""

from typing import NamedTuple, Self

import numpy as np

from ...model.symbols import Floats

RHAT_LIMIT = 1.01
ESS_PER_CHAIN = 100


class ConvergenceWarning(UserWarning):
    """A fit has not converged, so its numbers should not be used."""


class Diagnostics(NamedTuple):
    """For each parameter: rank-normalised split R-hat, and bulk and tail effective sizes."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    chains: int

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """From draws as (parameter, chain, draw)."""
        from arviz_stats.base.array import array_stats  # slow to import

        size, chains, length = draws.shape
        compared = draws if chains > 1 else draws[..., length % 2 :].reshape(size, 2, -1)
        with np.errstate(all="ignore"):
            return cls(
                np.atleast_1d(array_stats.rhat(compared)),
                np.atleast_1d(array_stats.ess(draws, method="bulk")),
                np.atleast_1d(array_stats.ess(draws, method="tail", prob=(0.05, 0.95))),
                chains,
            )

    @property
    def smallest_ess(self) -> float:
        return float(np.nan_to_num(np.minimum(self.ess_bulk, self.ess_tail)).min())

    def faults(self, names: tuple[str, ...]) -> list[str]:
        """A line for each parameter that has not converged."""
        needed, lines = ESS_PER_CHAIN * self.chains, []
        for name, rhat, bulk, tail in zip(
            names, self.rhat, self.ess_bulk, self.ess_tail, strict=True
        ):
            if not rhat <= RHAT_LIMIT:
                lines.append(f"{name} has R-hat {rhat:.3f}, above {RHAT_LIMIT}")
            elif not (bulk >= needed and tail >= needed):
                lines.append(f"{name} has effective size {min(bulk, tail):.0f}, below {needed}")
        return lines
