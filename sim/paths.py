"""Following a block of subjects through time, a batch of points at a time."""

from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ..model.symbols import Floats
from .kernels import EARLIEST, Ints, earliest
from .limits import MAX_ROWS, Allowance, endless
from .mechanisms import Mechanism, Spell
from .rates import Points, Rate, Who, owners

PATIENCE = 1000
"""Over how many events after censoring a death that depends on the count is sought."""
_BATCH = 1 << 18

Goal: TypeAlias = Literal["observe", "events", "death"]
"""Both processes; the events alone, as if nobody died; or the time of death alone."""


class Batch(NamedTuple):
    """Rows that follow the earlier rows of some subjects."""

    who: Ints
    counts: Ints
    times: Floats
    are_events: bool


@dataclass
class Paths:
    """Where each subject of a block has got to. Any path can be taken up again from there."""

    mechanism: Mechanism
    allowance: Allowance
    now: Floats
    death: Floats
    """Infinite while the subject lives."""
    count: Ints
    """The points so far, fatal ones included."""
    last: Floats
    """The time of the latest event."""
    batches: list[Batch] = field(default_factory=list)

    @classmethod
    def start(cls, mechanism: Mechanism, allowance: Allowance) -> Self:
        n = len(mechanism.subjects)
        counts = np.zeros(n, dtype=np.int64)
        return cls(mechanism, allowance, np.zeros(n), np.full(n, np.inf), counts, np.zeros(n))

    def observe(self, rng: np.random.Generator) -> None:
        """Go on to death or censoring."""
        self._follow(rng, self.mechanism.subjects.censoring, "observe")

    def past_death(self, rng: np.random.Generator) -> Self:
        """A copy in which the events of the dead go on to the censoring time."""
        paths = self._copy(self.batches)
        paths._follow(rng, self.mechanism.subjects.censoring, "events")
        return paths

    def lifetimes(self, rng: np.random.Generator) -> Floats:
        """Death times, with the censored followed on. NaN for one who outlasts our `PATIENCE`."""
        paths = self._copy([])
        paths.allowance = Allowance(MAX_ROWS, MAX_ROWS)
        paths._follow(rng, np.full(len(self.now), np.inf), "death")
        return paths.death

    def _copy(self, batches: list[Batch]) -> Self:
        arrays = {name: getattr(self, name).copy() for name in ("now", "death", "count", "last")}
        return replace(self, batches=list(batches), allowance=replace(self.allowance), **arrays)

    def _follow(self, rng: np.random.Generator, until: Floats, goal: Goal) -> None:
        changes, n = self.mechanism.changes, len(until)
        edges = [np.zeros(n), *(np.sort(changes, axis=0) if changes else ()), until]
        for start, end in pairwise(edges):
            stop = np.minimum(end, until)
            going = self.now < stop
            if goal != "events":
                going &= self.death == np.inf
            if not going.any():
                continue
            who = slice(None) if going.all() else np.flatnonzero(going)
            self._run(rng, self.mechanism.spell(start), who, stop[who], goal)
            for switch in self.mechanism.subjects.switches.values():
                switched = going & (switch == stop) & (self.now == stop) & (stop < until)
                going &= ~switched
                (rows,) = np.nonzero(switched & ((self.death == np.inf) | (goal == "events")))
                self.batches.append(Batch(rows, np.ones_like(rows), stop[rows], are_events=False))

    def _run(
        self, rng: np.random.Generator, spell: Spell, who: Who, stop: Floats, goal: Goal
    ) -> None:
        """Take some subjects through one spell."""
        if goal == "events":
            spell = replace(spell, death=None, death_factor=None)
        elif goal == "death" and spell.death_factor is None and (spell.death or not spell.marks):
            spell = Spell(None, spell.death, period=spell.period)
        stepped = goal != "events" and bool(spell.marks or spell.death_factor)
        if spell.death and not stepped:
            self.death[who] = death = spell.first_death(rng, who, self.now[who], stop)
            stop = np.minimum(stop, death)
        # Where death depends on the points, only a hazard of 0 rules it out beforehand.
        if goal == "observe" and stop.max() == np.inf and (not stepped or _is_nil(spell.death)):
            raise endless()
        if spell.points is None:
            self.now[who] = stop
            return
        most = drawn = 0
        for batch in count():
            rate, start = spell.points.take(who).after(self.count[who]), self.now[who]
            most = max(4, min(2 * most, _BATCH // len(start)))
            if spell.event_factor:
                rate, most = rate.times(spell.event_factor(self.count[who])), 1
            if spell.gap_clock:
                self.allowance.spend(most * len(start), foreseen=False)
                points = rate.renewals(rng, self.last[who], start, stop, most)
            else:
                limit = float(most) if stepped or spell.event_factor else np.inf
                points = rate.points(rng, start, stop, limit, self.allowance)
            going = self._record(rng, spell, who, points, goal) < stop
            if stepped:
                going &= self.death[who] == np.inf
            if not going.any():
                return
            who, stop, drawn = np.arange(len(self.now))[who][going], stop[going], drawn + most
            if goal == "death" and spell.death_factor and drawn >= PATIENCE:
                self.death[who] = np.nan
                return
            self.allowance.spend(batch, foreseen=False)  # so that a loop that crawls ends too

    def _record(
        self, rng: np.random.Generator, spell: Spell, who: Who, points: Points, goal: Goal
    ) -> Floats:
        """Keep a batch up to any death that it brings about. Returns the times reached."""
        counts, times, reached = points
        index = np.arange(len(self.now))[who]
        if spell.marks or spell.death_factor:
            owner, death = owners(counts), np.full(len(counts), np.inf)
            times = np.maximum(times, EARLIEST)
            if spell.marks:
                kept, fatal = spell.marks(rng, index[owner], times)
                fatal = np.flatnonzero(fatal)
                if goal == "events":
                    self.count[who] += np.bincount(owner[fatal], minlength=len(counts))
                else:
                    earliest(times[fatal], owner[fatal], death)
                    self.count[who] += death < np.inf
                kept &= times <= death[owner]
            else:
                self._die_between(rng, spell, index, points, death)
                kept = times <= death[owner]
            kept = np.flatnonzero(kept)
            counts, times = np.bincount(owner[kept], minlength=len(counts)), times[kept]
            reached = np.minimum(reached, death)
            self.death[who] = np.minimum(self.death[who], death)
        if spell.gap_clock:
            some = np.flatnonzero(counts)
            self.last[index[some]] = times[np.cumsum(counts)[some] - 1]
        self.now[who] = reached
        self.count[who] += counts
        if goal != "death":
            self.batches.append(Batch(index, counts, times, are_events=True))
        return reached

    def _die_between(
        self, rng: np.random.Generator, spell: Spell, who: Ints, points: Points, death: Floats
    ) -> None:
        """Give death its chance between each pair of events, at the count that holds there."""
        assert spell.death and spell.death_factor
        counts, times, reached = points
        ends = np.cumsum(counts + 1)
        firsts, owner = ends - counts - 1, owners(counts + 1)
        stop = np.empty(len(owner))
        stop[np.arange(len(times)) + owners(counts)] = times
        stop[ends - 1] = reached
        start = np.roll(stop, 1)
        start[firsts] = self.now[who]
        earlier = np.arange(len(owner)) + (self.count[who] - firsts)[owner]
        hazard = spell.death.take(who[owner]).times(spell.death_factor(earlier))
        earliest(hazard.first(rng, start, stop), owner, death)


def _is_nil(hazard: Rate | None) -> bool:
    return hazard is not None and (hazard.curve.total() == 0 or not hazard.weight.any())
