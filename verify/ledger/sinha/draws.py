"""Simulated subjects, as values for the symbols of `joint.ANYONE`."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import sim
from ....model import Model
from ....model.symbols import Floats
from .joint import GMPP
from .setting import DEATH, EVENTS

Draws = Callable[[int, int], Mapping[str, Any]]
"""Given n and a seed, values by the name of their symbol."""

VISITS = (1, 2)
_DESIGN = {"covariates": {"x": {"family": "bernoulli", "p": 0.5}}, "horizon": VISITS[-1]}


@cache
def designed(model: Model, panel: bool = False) -> Model:
    return model.replace(design=_DESIGN | {"visits": VISITS} if panel else _DESIGN)


def cumulative(table: Mapping[str, Any], t: Any) -> Floats:
    return table["baseline"]["rate"] * np.asarray(t, dtype=float) ** table["baseline"]["shape"]


def _common(table: sim.Simulation, model: Model) -> dict[str, Any]:
    values, H = model.values, cumulative(DEATH, table.exit)
    return {
        "alpha": values["alpha"],
        "eta": 1 / values["frailty.variance"],
        "beta_1": values["recurrent.effects.x"],
        "beta_2": values["terminal.effects.x"],
        "w": table.latent["frailty"].to_numpy(),
        "x": table.fixed["x"].to_numpy(),
        "delta": table.died,
        "H_0": H,
        "h_0": DEATH["baseline"]["shape"] * H / table.exit,
    }


def exact(n: int, seed: int) -> dict[str, Any]:
    table = sim.simulate(designed(GMPP), n, seed, latent=True)
    return _common(table, GMPP) | {"m": table.counts, "mu_0": cumulative(EVENTS, table.exit)}


def panel(n: int, seed: int, model: Model = GMPP) -> dict[str, Any]:
    """Counts or costs by interval. The baseline hazard is that at the true time of exit."""
    table = sim.simulate(designed(model, panel=True), n, seed, latent=True)
    assert table.amount is not None
    drawn, grid = _common(table, model), [0, *VISITS]
    drawn["H_0"] = cumulative(DEATH, np.minimum(table.latent["death_time"], VISITS[-1]))
    increments, risks = np.diff(cumulative(EVENTS, grid)), np.diff(cumulative(DEATH, grid))
    for j, visit in enumerate(VISITS, 1):
        amount = np.full(n, np.nan)
        amount[table.subject[table.stop == visit]] = table.amount[table.stop == visit]
        drawn |= {f"V_{j}": ~np.isnan(amount), f"N_{j}": np.nan_to_num(amount)}
        drawn |= {f"mu_{j}": increments[j - 1], f"h_0{j}": np.exp(-risks[j - 1])}
    return drawn


def scaled_times(model: Model, m: int, n: int, seed: int) -> tuple[Floats, NDArray[np.bool_]]:
    """mu0(t_j) / mu0(exit) in order, as (m, subject), for those with m events; and who died."""
    table = sim.simulate(model, n, seed)
    chosen = table.counts == m
    times = table.stop[table.offsets[:-1][chosen] + np.arange(m)[:, None]]
    return cumulative(EVENTS, times) / cumulative(EVENTS, table.exit[chosen]), table.died[chosen]
