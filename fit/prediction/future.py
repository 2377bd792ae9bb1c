"""A patient's chances, for each of a batch of parameter values."""

import numpy as np
from scipy import special

from ...events import EVENT
from ...events.matrix import EARLIER_EVENTS
from ...model import Cost
from ...model.process import NO_EVENTS
from ...model.symbols import COUNT, FRAILTY, TIME, Floats, compute
from ..diagnostics.subjects import picked, size_of
from ..gradients import Values, crossed
from ..likelihood.parts import Part, parts_of
from ..likelihood.risk import Exposure, Moments
from ..likelihood.routes import frailty_power
from ..problem import Problem
from .counts import follow
from .frailty import TransformGiven, frailty_given

QUANTITIES = ("death", "new_event", "events")
_NODES, _STEPS, _LEVELS = 20, 10, 6
_AGREEMENT = 2e-3
"""Between two grids. What is extrapolated from both is far closer than that to the truth."""
_MAX_COUNTS = 2000
_CELLS = 250_000


def defined(patient: Problem) -> list[str]:
    """Past the next event, rates can be followed only if it acts through `count_factor`."""
    events, *death = parts = parts_of(patient)
    events_known, *death_known = (EARLIER_EVENTS not in x.covariates.encoder.columns for x in parts)
    events_known &= not (events.process.clock == "gap" and events.process.rate.has(TIME))
    has_events = patient.model.definition.has_events
    known = {
        "death": death_known == [True]
        and (events_known or not death[0].process.count_factor.has(COUNT)),
        "new_event": has_events and not isinstance(patient.model, Cost),
        "events": has_events and events_known and all(death_known),
    }
    return [name for name in QUANTITIES if known[name]]


def clock_origin(patient: Problem, part: Part) -> float:
    events = patient.table.stop[patient.table.status == EVENT]
    return float(events.max(initial=0)) if part.process.clock == "gap" else 0.0


class Future:
    """From the end of the patient's record, with the covariates held as they last were."""

    def __init__(self, patient: Problem, times: Floats) -> None:
        self._patient, self._table, self._times = patient, patient.table, times
        self._parts, self._frailty = parts_of(patient), frailty_given(patient)
        self._now, self._count = float(self._table.exit[0]), int(self._table.counts[0])
        self._by_count = any(part.process.count_factor.has(COUNT) for part in self._parts)
        self.defined = defined(patient)

    def __call__(self, values: Values) -> Floats:
        """As (quantity, batch, time); NaN for a member at which the grids never agreed."""
        wanted = [QUANTITIES.index(name) for name in self.defined]
        waiting = np.arange(size_of(values))
        found = np.full((len(wanted), len(waiting), len(self._times)), np.nan)
        with np.errstate(all="ignore"):
            rough = self._on_grid(values, 0)[wanted]
            for level in range(1, _LEVELS):
                fine = self._on_grid(picked(values, waiting), level)[wanted]
                gap = np.abs(fine - rough) / (0.05 + np.abs(fine))
                same = fine == rough  # as where the frailty's mean, and so the count, is infinite
                agreed = (same | (gap < _AGREEMENT)).all(axis=(0, 2))
                limit = np.where(same, fine, fine + (fine - rough) / 3)
                found[:, waiting[agreed]] = limit[:, agreed]
                again = ~agreed & ~np.isnan(fine + rough).any(axis=(0, 2))
                waiting, rough = waiting[again], fine[:, again]
                if not len(waiting):
                    break
        most = [np.inf if name == "events" else 1 for name in self.defined]
        return np.clip(found, 0, np.array(most)[:, None, None])

    def _edges(self, level: int) -> Floats:
        """Cells that shrink towards the start, where a rate may be infinite."""
        span = self._times.max() - self._now
        breaks = [
            x + clock_origin(self._patient, part)
            for part in self._parts
            for x in part.process.baseline.breaks
        ]
        cuts = np.clip((np.append(self._times, breaks) - self._now) / span, 0, 1) ** (1 / 3)
        coarse = np.union1d(np.linspace(0, 1, _STEPS + 1), cuts)
        steps = np.arange((len(coarse) - 1) * 2**level + 1) / 2**level
        return self._now + span * np.interp(steps, np.arange(len(coarse)), coarse) ** 3

    def _on_grid(self, values: Values, level: int) -> Floats:
        edges, nodes, found = self._edges(level), _NODES * 2**level, []
        at = np.abs(edges - self._times[:, None]).argmin(axis=1)
        batch = max(_CELLS // (nodes * len(edges)), 1)
        for first in range(0, size_of(values), batch):
            some = picked(values, slice(first, first + batch))
            u, weights = self._frailty.nodes(some, nodes)
            events, *death = (self._increments(part, some, u, edges) for part in self._parts)
            by_cell = self._by_cell(some, weights, events, death[0] if death else 0 * events)
            found.append(np.pad(by_cell.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])[..., at])
        return np.concatenate(found, axis=1)

    def _increments(self, part: Part, values: Values, u: Floats, edges: Floats) -> Floats:
        """The cumulative rate with no count factor, over each (batch, node, cell)."""
        process, times = part.process, edges - clock_origin(self._patient, part)
        if process == NO_EVENTS:
            return np.zeros((*u.shape, len(edges) - 1))
        begun = np.flatnonzero(times > 0)
        moments = Moments(0 * begun, times[begun], 0 * begun + self._table.n_rows - 1, 0 * begun)
        if (power := frailty_power(process)) is None:
            given = {name: x[:, None, None] for name, x in values.items()}
            given |= moments.columns(part.covariates) | {FRAILTY.name: np.exp(u)[..., None]}
            levels, factor = compute(process.cumulative, given), np.ones_like(u)
        else:
            each = np.ones(len(begun)), np.arange(len(begun)), len(begun)
            exposure = Exposure(process, part.covariates, moments, *each)
            levels = np.exp(exposure.log(values, len(u)))[:, None]
            factor = np.exp(np.minimum(compute(power, crossed(values)) * u, 200))
        levels = np.pad(levels, [(0, 0), (0, 0), (len(times) - len(begun), 0)])
        return np.maximum(np.diff(levels), 0) * factor[..., None]

    def _by_cell(self, values: Values, weights: Floats, events: Floats, deaths: Floats) -> Floats:
        """What each cell adds to each quantity, if the two rates are in proportion within it."""

        def mean(amounts: Floats) -> Floats:
            return (weights[:, None] @ amounts)[:, 0]

        if isinstance(self._frailty, TransformGiven):
            return self._frailty.by_cell(values, events[:, 0], deaths[:, 0])
        if not self._by_count:
            stay = _stay(deaths)
            first = mean(events * _stay(events + deaths))
            return np.stack([mean(deaths * stay), first, mean(events * stay)])
        given = crossed(values) | {COUNT.name: self._count + np.arange(_MAX_COUNTS)}
        births, risks = (
            np.minimum(compute(x.process.count_factor, given), 1e100)
            + np.zeros((len(weights), _MAX_COUNTS))
            for x in self._parts
        )
        now = events * births[:, :1, None]
        first = mean(now * _stay(now + deaths * risks[:, :1, None]))
        death, count = follow(weights, events, deaths, births, risks)
        return np.stack([death, first, count])


def _stay(leaving: Floats) -> Floats:
    """The mean share of each cell that passes before leaving, at these cumulative rates."""
    before = np.zeros_like(leaving)
    np.cumsum(leaving[..., :-1], axis=-1, out=before[..., 1:])
    return np.exp(-before) * special.exprel(-leaving)
