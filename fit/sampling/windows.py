"""A proposal for funnels, ridges and several modes: many local Laplace approximations.

Given alpha and the frailty variance, the posterior is nearly normal; what bends is how the rest
move with those two *hubs*. Gaussian windows on a grid over the hubs sum to a constant, so they cut
the posterior into pieces that are each nearly normal. Pieces are found outwards from the mode until
their mass is negligible.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ...model.symbols import Floats
from ..objective import Objective
from ..optimise import Peak, surveys
from .mixture import Mixture

Cell = tuple[int, ...]

_WIDTH = 0.6
"""A window's SD in grid steps. The windows then sum to a constant within 0.2%."""
_REACH = 6.5
"""Neighbours are explored while a piece's log mass is within this of the largest."""
_MAX_PIECES = 400
_MAX_STEPS = 25


@dataclass
class _Piece:
    """The search for the peak of the posterior times one window."""

    centre: Floats
    here: Peak
    """The log posterior without the window."""
    radius: float = 2.0
    steps: int = 0


def patchwork(objective: Objective, starts: Floats, spacing: Floats) -> Mixture:
    """The mixture of pieces. `spacing` is the grid step of each hub, and infinite elsewhere."""
    hubs, precision = np.flatnonzero(np.isfinite(spacing)), 1 / (_WIDTH * spacing) ** 2
    active: dict[Cell, _Piece] = {}
    found: dict[Cell, tuple[float, Floats, Floats]] = {}

    def begin(cell: Cell, here: Peak) -> None:
        if cell not in active and cell not in found and len(active) + len(found) < _MAX_PIECES:
            centre = starts[0].copy()
            centre[hubs] += spacing[hubs] * cell
            active[cell] = _Piece(centre, here)

    for here in filter(None, surveys(objective, starts)):
        cell = np.round((here.z - starts[0])[hubs] / spacing[hubs])
        begin(tuple(int(x) for x in cell), here)

    best = -np.inf
    while active:
        cells, pieces = list(active), list(active.values())
        z, values, slopes, curvatures = map(np.array, zip(*(p.here for p in pieces), strict=True))
        apart = z - np.array([p.centre for p in pieces])
        heights, slopes = values - apart**2 @ precision / 2, slopes - apart * precision
        sizes, axes = np.linalg.eigh(curvatures + np.diag(precision))
        sizes, pulls = np.maximum(np.abs(sizes), 1e-3), np.einsum("kij,ki->kj", axes, slopes)
        radii = np.array([p.radius for p in pieces])[:, None]
        trials = z + np.einsum("kij,kj->ki", axes, np.clip(pulls / sizes, -radii, radii))
        gaps = (pulls**2 / sizes).sum(axis=1) / 2
        log_masses = heights + np.minimum(gaps, 0.3) - np.log(sizes).sum(axis=1) / 2

        searching = []
        for at, (cell, piece) in enumerate(zip(cells, pieces, strict=True)):
            hopeless = piece.steps > 1 and log_masses[at] + 4 * gaps[at] < best - _REACH
            if gaps[at] > 0.15 and piece.steps < _MAX_STEPS and not hopeless:
                searching.append(at)
                continue
            peak = trials[at] if gaps[at] <= 0.15 else piece.here.z
            found[cell] = log_masses[at], peak, axes[at] / sizes[at] @ axes[at].T
            best = max(best, log_masses[at])
            del active[cell]
            if log_masses[at] > best - _REACH:
                for hub, side in product(range(len(hubs)), (-1, 1)):
                    beside = (*cell[:hub], cell[hub] + side, *cell[hub + 1 :])
                    begin(beside, piece.here)
        if not searching:
            continue
        for at, there in zip(searching, surveys(objective, trials[searching]), strict=True):
            piece = pieces[at]
            piece.steps += 1
            if there and there.value - (there.z - piece.centre) ** 2 @ precision / 2 > heights[at]:
                piece.here, piece.radius = there, piece.radius * 2
            else:
                piece.radius = float(np.abs((trials[at] - piece.here.z) @ axes[at]).max()) / 3

    kept = [piece for piece in found.values() if piece[0] > best - _REACH]
    log_masses, means, covariances = (np.array(part) for part in zip(*kept, strict=True))
    # Small pieces get more than their due, because a tail that is proposed too rarely is sticky.
    shares = np.exp(0.8 * (log_masses - best))
    return Mixture.guarded(shares / shares.sum(), means, covariances)
