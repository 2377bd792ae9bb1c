"""How each kind of model makes its points: the rates of a block of subjects, spell by spell."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ..model import Baseline, Cost, GammaFrailty, HSMSite, LIMSite, Model, MSite, Survival
from ..model.curves import Curve
from ..model.errors import InputError
from ..model.kinds.li import MarkedModel
from ..model.process import Process, whole_periods
from ..model.symbols import COUNT, LEVEL, TIME, Floats, Formula, compute
from .envelope import envelope
from .kernels import Flags, Ints
from .limits import MAX_SITES
from .rates import HEAVIEST, Link, Method, Rate, Who, cumulative
from .subjects import Subjects

Marks = Callable[[np.random.Generator, Ints, Floats], tuple[Flags, Flags]]
"""Given points' subjects and times, says which points are events and which are fatal."""


@dataclass(frozen=True)
class Spell:
    """The rates over a time in which no covariate changes."""

    points: Rate | None
    death: Rate | None
    death_factor: Callable[[Ints], Floats] | None = None
    """How the count multiplies the hazard."""
    marks: Marks | None = None
    """If given, death is the first fatal point."""
    gap_clock: bool = False
    period: float | None = None
    """If given, death falls only at its multiples."""
    event_factor: Callable[[Ints], Floats] | None = None
    """How the count multiplies the intensity, where `points.growth` cannot say."""

    def first_death(
        self, rng: np.random.Generator, who: Who, start: Floats, stop: Floats
    ) -> Floats:
        """Each subject's death in (start, stop]; infinite if there is none."""
        assert self.death
        hazard, period = self.death.take(who), self.period
        if period is None:
            return hazard.first(rng, start, stop)
        first, last = whole_periods(start / period), whole_periods(stop / period)
        time = hazard.first(rng, first * period, last * period)
        periods = np.clip(np.ceil(time / period), first + 1, last)
        return np.where(
            (time < np.inf) & (first < last), np.minimum(periods * period, stop), np.inf
        )


class Mechanism:
    """Events and death at the conditional rates of the model's definition."""

    def __init__(
        self, model: Any, subjects: Subjects, method: Method, rng: np.random.Generator
    ) -> None:
        self.model, self.subjects, self.method = model, subjects, method
        self.latent: dict[str, Any] = {"frailty": subjects.frailty}
        self.changes: list[Floats] = list(subjects.switches.values())
        """Times at which a spell ends."""
        self._prepare(rng)

    def spell(self, start: Floats) -> Spell:
        """The rates just after these times."""
        return Spell(
            self.event_rate(start),
            self._death_rate(start),
            self._factor(self.death),
            gap_clock=self.events.clock == "gap",
            event_factor=self._factor(self.events) if self.events.count_slope is None else None,
        )

    def event_rate(self, start: Floats) -> Rate:
        rate = self._rate(self.events, self.model.recurrent.effects, start)
        if self.events.count_factor == 1 or self.events.count_slope is None:
            return rate
        # A factor that is linear in the count lets one kernel draw all the events.
        first, second = self._number(self.events.count_factor, np.arange(2)) + np.zeros(2)
        return replace(rate, weight=first * rate.weight, growth=(second - first) * rate.weight)

    def _prepare(self, rng: np.random.Generator) -> None:
        definition = self.model.definition
        self.events: Process = definition.events
        self.death: Process | None = definition.death
        self.values = definition.events.baseline.values

    def _death_rate(self, start: Floats) -> Rate | None:
        return self.death and self._rate(self.death, self.model.terminal.effects, start)

    def _factor(self, process: Process | None) -> Callable[[Ints], Floats] | None:
        factor = process.count_factor if process else 1
        return None if factor == 1 else lambda count: self._number(factor, count)

    def _number(self, formula: Formula, count: Any = 0) -> Floats:
        return compute(formula, {**self.values, COUNT.name: count})

    def _rate(self, process: Process, effects: Mapping[str, float], start: Floats) -> Rate:
        frailty, score = self.subjects.frailty, self.subjects.score(effects, start)
        weight = frailty ** float(self._number(process.frailty_power))
        speed = None
        if process.regression == "accelerated":
            return self._on(process.baseline, weight, speed=1 / score)
        if process.time_power != 0:
            speed = frailty ** float(self._number(process.time_power))
        if process.link == LEVEL:
            return self._on(process.baseline, weight * score, speed=speed)
        return self._on(
            process.baseline, weight, speed=speed, link=Link(_link(process.link), score)
        )

    def _on(self, curve: Curve, weight: Floats, **parts: Any) -> Rate:
        bound = envelope(curve) if self.method == "thinning" else None
        if self.method == "auto" and curve.cumulative_formula is None:
            with suppress(InputError):  # with no valid bound, quadrature and inversion are left
                bound = envelope(curve)
        return Rate(curve, np.minimum(weight, HEAVIEST), envelope=bound, **parts)


class Dying(Mechanism):
    """Death, and no points."""

    def spell(self, start: Floats) -> Spell:
        period = self.death.period if self.death else None
        return Spell(None, self._death_rate(start), period=period)


class Spending(Dying):
    """Cost has no points: it is drawn afterwards, over the rows of the table."""

    def costs(self, rng: np.random.Generator, owner: Ints, start: Floats, stop: Floats) -> Floats:
        """The gamma process's increments over rows."""
        rows = self.subjects.take(owner)
        curve, table = self.events.baseline, self.model.recurrent
        accrued = np.maximum(cumulative(curve, stop) - cumulative(curve, start), 0)
        mean = rows.frailty * rows.score(table.effects, start) * accrued
        if not mean.max() < np.inf:
            raise InputError("a subject's mean cost overflows: lower the rate or its effects")
        return rng.gamma(table.precision * mean, 1 / table.precision)


class Promotion(Mechanism):
    """Each subject has M sites. Their promotion times are drawn in order, earliest first."""

    def event_rate(self, start: Floats) -> Rate:
        # With m of M sites promoted, the next promotion has M - m times the hazard of one site.
        speed_up = self._speed_up(start)
        return self._on(self.promotion, self.latent["sites"] * speed_up, growth=-speed_up)

    def _prepare(self, rng: np.random.Generator) -> None:
        super()._prepare(rng)
        self._draw_sites(rng, self.subjects.frailty * self._site_score())

    def _site_score(self) -> Floats:
        return self.subjects.score(self.model.recurrent.effects)

    def _speed_up(self, start: Floats) -> Floats:
        return np.ones(len(start))

    def _draw_sites(self, rng: np.random.Generator, multiplier: Floats) -> None:
        self.promotion = self.model.recurrent.promotion.curve()
        mean = self.model.recurrent.sites * multiplier
        if not mean.max() < MAX_SITES:
            raise InputError(f"a subject's mean number of sites passes the limit of {MAX_SITES:g}")
        self.latent["sites"] = rng.poisson(mean)


class SerialPromotion(Promotion):
    """Henderson and Shimakura's sites, whose promotion rate has a frailty for each piece."""

    def spell(self, start: Floats) -> Spell:
        return Spell(self.event_rate(start), self._death_rate(start))

    def _prepare(self, rng: np.random.Generator) -> None:
        model, n = self.model, len(self.subjects)
        self.values, terminal = model.values, model.symbolic().terminal
        self.death = terminal and terminal.process(frailty_power=sp.S.Zero).at(self.values)
        self.cuts = model.recurrent.promotion.cuts
        self.changes += [np.full(n, cut) for cut in self.cuts]
        chain = [self.subjects.frailty]
        for _ in self.cuts:
            chain.append(_next_frailty(model, rng, chain[-1]))
        self.chain = np.array(chain)
        self.latent |= {f"frailty[{piece}]": frailty for piece, frailty in enumerate(chain)}
        self._draw_sites(rng, self._site_score())

    def _speed_up(self, start: Floats) -> Floats:
        return self.chain[np.searchsorted(self.cuts, start, side="right"), np.arange(len(start))]


def _next_frailty(model: HSMSite, rng: np.random.Generator, frailty: Floats) -> Floats:
    """One step of a stationary Markov chain with the frailty's law and the given correlation."""
    variance, rho = model.values["frailty.variance"], model.correlation
    if rho == 1 or variance < 1e-40:
        return frailty
    if isinstance(model.frailty, GammaFrailty):
        # A sum of squared Gaussian AR(1) series has this step, which exists for any real shape.
        scale = (1 - rho) * variance / 2
        return scale * rng.noncentral_chisquare(2 / variance, rho * frailty / scale)
    spread = np.log1p(variance)
    shock = rng.normal((rho - 1) * spread / 2, np.sqrt(spread * (1 - rho**2)), len(frailty))
    return frailty**rho * np.exp(shock)


class Marking(Mechanism):
    """Lancaster and Intrator's one process N*, each of whose points is fatal or not."""

    def spell(self, start: Floats) -> Spell:
        harmless, fatal = self._scores(start)
        frailty, death = self.subjects.frailty, self._death_rate(start)
        assert self.death
        if not isinstance(self.model.terminal.ratio, Baseline):
            fatal *= self.model.terminal.ratio
            points = self._on(self.events.baseline, frailty * (harmless + fatal))
            return Spell(points, death, marks=_constant_marks(harmless, fatal))
        # The rate of N* has a different shape for each covariate value, so its points are
        # picked from those of one shape, at the larger of the two scores.
        ours, theirs, larger = self.events.baseline, self.death.baseline, np.fmax(harmless, fatal)
        ratio = self.model.terminal.ratio.curve()

        def marks(rng: np.random.Generator, who: Ints, times: Floats) -> tuple[Flags, Flags]:
            odds = ratio.rate(times)
            share = 1 / (1 + odds)
            draw = rng.random(len(who)) * larger[who]
            return draw < harmless[who] * share, larger[who] - draw <= fatal[who] * (1 - share)

        return Spell(self._on(ours.plus(theirs), frailty * larger), death, marks=marks)

    def _scores(self, start: Floats | float) -> tuple[Floats, Floats]:
        score, model = self.subjects.score, self.model
        return score(model.recurrent.effects, start), score(model.terminal.effects, start)


class MarkedPromotion(Promotion, Marking):
    """N* is made of sites, and the first promotion of a fatal site is death."""

    def spell(self, start: Floats) -> Spell:
        harmless, fatal = self._scores(start)
        marks = _constant_marks(harmless, self.model.terminal.ratio * fatal)
        return Spell(self.event_rate(start), None, marks=marks)

    def _site_score(self) -> Floats:
        harmless, fatal = self._scores(0.0)
        return harmless + self.model.terminal.ratio * fatal


def _constant_marks(harmless: Floats, fatal: Floats) -> Marks:
    chance = fatal / (harmless + fatal)

    def marks(rng: np.random.Generator, who: Ints, times: Floats) -> tuple[Flags, Flags]:
        is_fatal = rng.random(len(who)) < chance[who]
        return ~is_fatal, is_fatal

    return marks


@lru_cache(maxsize=8)
def _link(formula: Formula) -> Curve:
    return Curve.from_cumulative(formula.subs(LEVEL, TIME))


def mechanism_of(model: Model) -> type[Mechanism]:
    match model:
        case Cost():
            return Spending
        case Survival():
            return Dying
        case HSMSite():
            return SerialPromotion
        case MSite():
            return Promotion
        case LIMSite() if not isinstance(model.terminal.ratio, Baseline):
            return MarkedPromotion
        case MarkedModel():
            return Marking
    return Mechanism
