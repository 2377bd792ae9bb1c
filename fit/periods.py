"""A discretised lifetime, as the intervals that hold the continuous one behind it."""

from dataclasses import replace

import numpy as np

from ..events import EventTable
from ..events.problems import listed
from ..model.errors import InputError
from ..model.process import whole_periods
from ..model.symbols import Floats


def in_periods(table: EventTable, period: float) -> EventTable:
    """A death lies in the period that it ends, and the living outlast whole periods."""

    def floor(times: Floats) -> Floats:
        return whole_periods(times / period) * period

    exits = floor(table.exit)
    after = (whole_periods(table.exit / period) - 1) * period
    vague = np.full(len(exits), np.nan) if table.death_after is None else floor(table.death_after)
    exact = table.died & np.isnan(vague)
    if (wrong := (exact & (table.exit > exits * (1 + 1e-9))) | (vague == exits)).any():
        raise InputError(
            f"terminal.period = {period:g}: id {listed(table.ids[wrong])} did not die at a "
            "multiple of it"
        )
    return replace(
        table,
        stop=floor(table.stop),
        given_start=None if table.given_start is None else floor(table.given_start),
        death_after=np.where(exact, after, vague),
    )
