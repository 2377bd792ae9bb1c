"""Occurrences seen and expected in any number of tables, by count, time and covariate."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product

import numpy as np

from ...events.table import CENSORED, DEATH, EVENT, EventTable
from ...model import Model
from ...model.symbols import Floats
from ..montecarlo.cells import Cells
from ..montecarlo.paths import BATCHES
from ..montecarlo.rescaling import CLOCK, log_e_value
from ..montecarlo.tally import jackknife, leave_one_out
from .histories import Indices, Stretches, covariates_of, stretches

_COUNTS = ("m = 0", "m = 1", "m = 2", "m from 3 to 5", "m above 5")
_COUNT_EDGES = (0, 1, 2, 5)
_ON_THE_CLOCK = [
    f"occurrences from {low:g} to {high:g} rescaled units after the last event"
    for low, high in pairwise(CLOCK)
]


class Totals:
    """The first table sets the periods and the splits of the covariates, and is not yet added."""

    def __init__(self, model: Model, first: EventTable) -> None:
        self.model = model
        self.outcomes = ["events", "deaths"] if model.definition.death else ["events"]
        times = first.stop[first.status != CENSORED]
        self.edges = np.unique(np.quantile(times, [1 / 3, 2 / 3]) if len(times) else [])
        self.splits = {name: x.mean() for name, x in covariates_of(model, first).items()}
        self.sums: dict[str, Floats] = {}
        """By cell and batch: events, deaths, deaths expected among these, and exposure."""
        self.clock = np.zeros((2, len(_ON_THE_CLOCK)))
        self.subjects = self.rows = 0
        self.impossible = ""
        """The first occurrence that the model rules out, in words."""

    def add(self, table: EventTable) -> None:
        covariates = covariates_of(self.model, table)
        found = stretches(self.model, table, covariates, self.edges)
        # The rows' residuals are martingale differences, so they need no batches of whole subjects.
        batch = (self.rows + found.row) % BATCHES
        measures = found.status == EVENT, found.status == DEATH, found.fatal, found.exposure
        for labels, cell in self._partitions(found, covariates):
            place, size = cell * BATCHES + batch, len(labels) * BATCHES
            sums = np.array([np.bincount(place, measure, size) for measure in measures])
            for label, part in zip(labels, sums.T.reshape(len(labels), BATCHES, -1), strict=True):
                self.sums[label] = self.sums.get(label, 0.0) + part.astype(float)
        until = found.since_event + found.exposure
        self.clock[0] += np.histogram(until[found.status != CENSORED], CLOCK)[0]
        for j, (low, high) in enumerate(pairwise(CLOCK)):
            self.clock[1, j] += (until.clip(low, high) - found.since_event.clip(low, high)).sum()
        for row in found.row[found.impossible][: not self.impossible]:
            what = "a death" if table.status[row] == DEATH else "an event"
            subject = table.ids[table.subject[row]]
            self.impossible = f"Subject {subject} has {what} at t = {table.stop[row]:g}"
        self.subjects += table.n_subjects
        self.rows += table.n_rows

    def _partitions(
        self, found: Stretches, covariates: Mapping[str, Floats]
    ) -> Iterator[tuple[list[str], Indices]]:
        ends = pairwise([0, *self.edges, np.inf])
        periods = [f"t from {low:.6g} to {high:.6g}" for low, high in ends]
        count = np.searchsorted(_COUNT_EDGES, found.m)
        yield ["in all"], np.zeros_like(count)
        yield [f"at {label}" for label in _COUNTS], count
        yield [f"at {label}" for label in periods], found.period
        both = [f"at {m}, {t}" for m, t in product(_COUNTS, periods)]
        yield both, count * len(periods) + found.period
        for name, split in self.splits.items():
            above = (covariates[name][found.row] > split).astype(np.intp)
            yield [f"at {name} {sign} {split:.3g}" for sign in ("<=", ">")], above

    @property
    def seen(self) -> Floats:
        """The number of occurrences of each outcome."""
        return self.sums["in all"].sum(axis=0)[: len(self.outcomes)]

    def cells(self) -> Cells:
        """Seen against expected. The first cells are those of each outcome in all."""
        sums = leave_one_out(np.stack(list(self.sums.values()), axis=1))
        events, deaths, fatal, exposure = np.moveaxis(sums, -1, 0)
        with np.errstate(all="ignore"):
            share = fatal / (events + deaths)
        sides = np.array([[events, deaths], [(1 - share) * exposure, share * exposure]])
        kept = np.moveaxis(sides[:, : len(self.outcomes)], 1, -1)
        seen, expected = kept.reshape(2, BATCHES + 1, -1)
        labels = [f"{outcome} {label}" for label in self.sums for outcome in self.outcomes]
        error, support = jackknife(seen - expected)[1], np.fmax(seen[0], expected[0])
        return Cells(labels, seen[0], expected[0], error, support, self.subjects, BATCHES - 1)

    def rescaled(self) -> tuple[float, str]:
        """The log e-value of time rescaling and of the kinds of occurrence, and its worst term."""
        events, deaths, fatal, _ = self.sums["in all"].sum(axis=0)
        seen, expected = np.hstack(
            [self.clock, [[events, deaths], [events + deaths - fatal, fatal]]]
        )
        statistic, worst = log_e_value(seen, expected)
        what = [*_ON_THE_CLOCK, "events among the occurrences", "deaths among the occurrences"]
        return statistic, (
            f"There are {seen[worst]:,.0f} {what[worst]}, "
            f"where the model expects {expected[worst]:,.0f}."
        )
