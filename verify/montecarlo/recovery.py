"""The frailty's Laplace transform, from L-I histories alone and with no family assumed."""

import numpy as np

from ...model.symbols import Floats
from ...theory.laplace import invert
from .cells import Cells
from .paths import BATCHES, Paths
from .tally import AT_RISK, DEATHS, EVENTS, EXPOSURE, Tally, jackknife, tally

_BINS = 48
_FEWEST, _SMALLEST_SHARE = 200, 0.002


def recovered_psi(paths: Paths, look: int, u: Floats, claimed: Floats) -> Cells:
    """Estimates of psi at `u`, from paths that are observed up to a horizon."""
    # Bins narrow toward 0, where a rate may be steep. Every second time is a bin's middle.
    end = 0.999 * (paths.model.design.horizon or 1)
    counted = tally(paths, tuple(end * np.linspace(0, 1, 2 * _BINS + 1) ** 2), 2, look)
    estimates = _estimates(counted, u, step=2)
    (coarse,) = _estimates(counted.whole(), u, step=4)
    estimate, error = jackknife(estimates)
    free = counted.sums[0, :-1, 0, AT_RISK] / counted.subjects[0]
    support = np.interp(-estimate, -free, counted.sums[0, :-1, 1, EVENTS])
    labels, size = [f"u = {value:g}" for value in u], int(counted.subjects[0])
    bias = abs(coarse - estimates[0])
    return Cells(labels, estimate, claimed, error, support, size, BATCHES - 1, bias)


def _estimates(counted: Tally, u: Floats, step: int) -> Floats:
    """Events and deaths have the same ratio zeta between counts 1 and 0, so both are used."""
    binned = np.diff(counted.sums[:, :-1:step, :2], axis=1)
    with np.errstate(all="ignore"):
        rates = (binned[..., EVENTS] + binned[..., DEATHS]) / binned[..., EXPOSURE]
        zeta = rates[..., 1] / rates[..., 0]
    free = counted.sums[:, step // 2 : -1 : step, 0, AT_RISK] / counted.subjects[:, None]
    # At the very start few have had an event, and one of them could dominate the estimate.
    at_risk = counted.sums[0, : -1 - step : step, :2, AT_RISK].min(axis=1)
    kept = at_risk >= max(_FEWEST, _SMALLEST_SHARE * counted.subjects[0])
    kept &= np.isfinite(zeta).all(axis=0)
    if kept.sum() < 2:
        return np.full((len(free), len(u)), np.nan)
    estimates = []
    for v, ratios in zip(free[:, kept], zeta[:, kept], strict=True):
        chances, first = np.unique(v, return_index=True)
        estimates.append(invert(chances, ratios[first], u))
    return np.array(estimates)
