"""Ways to make a right simulator wrong."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ... import sim
from ...events.table import CENSORED, DEATH, EVENT, EventTable
from ...model import Model
from ...model.seeds import child_seed, stream
from ..montecarlo.paths import Simulator, simulate


def misreading(parameter: str, read: Callable[[float], float]) -> Simulator:
    """A simulator that gets one parameter wrong."""

    def faulty(model: Model, n: int, seed: int) -> EventTable:
        return simulate(model.with_values({parameter: read(model.values[parameter])}), n, seed)

    return faulty


def scaling(parameter: str, factor: float) -> Simulator:
    return misreading(parameter, lambda value: value * factor)


def swapping(**tables: Any) -> Simulator:
    """A simulator of a model that has these tables, or this kind, in place of its own."""

    def faulty(model: Model, n: int, seed: int) -> EventTable:
        return simulate(Model.from_mapping(model.to_mapping() | tables), n, seed)

    return faulty


def _without(table: EventTable, lost: np.ndarray) -> EventTable:
    """The table with these rows' events never recorded."""
    kept = ~(lost & (table.status == EVENT))
    offsets = np.append(0, np.cumsum(kept))[table.offsets]
    return EventTable(offsets, table.stop[kept], table.status[kept], table.fixed)


def losing_events(model: Model, n: int, seed: int) -> EventTable:
    table = simulate(model, n, seed)
    return _without(table, stream(seed, "lost").random(table.n_rows) < 0.03)


def capping_events(model: Model, n: int, seed: int) -> EventTable:
    table = simulate(model, n, seed)
    return _without(table, table.earlier_events >= 5)


def merging_close_events(model: Model, n: int, seed: int) -> EventTable:
    table = simulate(model, n, seed)
    return _without(table, (table.start > 0) & (table.stop - table.start < 0.01))


def losing_deaths_after_events(model: Model, n: int, seed: int) -> EventTable:
    table = simulate(model, n, seed)
    lost = (table.status == DEATH) & (table.start > 0) & (table.stop - table.start < 0.05)
    return replace(table, status=np.where(lost, CENSORED, table.status).astype(np.int8))


def rounding_times_up(model: Model, n: int, seed: int) -> EventTable:
    table = simulate(model, n, seed)
    return replace(table, stop=np.ceil(table.stop * 12) / 12)


def _ended(table: EventTable, end: np.ndarray, status: int) -> EventTable:
    """Each history that goes on past its subject's `end` stops there, with this status."""
    limit = end[table.subject]
    kept, over = table.start < limit, table.stop > limit
    offsets = np.append(0, np.cumsum(kept))[table.offsets]
    statuses = np.where(over, status, table.status).astype(np.int8)
    return EventTable(offsets, np.minimum(table.stop, limit)[kept], statuses[kept], table.fixed)


def dropping_out_the_frail(model: Model, n: int, seed: int) -> EventTable:
    table = sim.simulate(model, n, seed, latent=True)
    wait = stream(seed, "dropout").exponential(5, n)
    return _ended(table, wait / table.latent["frailty"].to_numpy(), CENSORED)


def drawing_the_frailty_twice(model: Model, n: int, seed: int) -> EventTable:
    other = sim.simulate(model, n, child_seed(seed, "death"), latent=True)
    paths = sim.simulate(model, n, seed, latent=True).unstopped
    return _ended(paths, other.latent["death_time"].to_numpy(), DEATH)


def switching_from_the_start(model: Model, n: int, seed: int) -> EventTable:
    """Rates use the value that a covariate will have, and the table shows the one it has."""
    table = simulate(model.with_values({"design.covariates.x.time.rate": 1e9}), n, seed)
    switched = table.start > stream(seed, "switch").exponential(2, n)[table.subject]
    return replace(table, varying=table.row_covariates().assign(x=switched * 1.0))
