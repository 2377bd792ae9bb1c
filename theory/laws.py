"""What a model says about a living subject's count. Every quantity follows from `Law.alive`."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy as sp

from ..model import Cost, HSMSite, Model
from ..model.errors import InputError, shown
from ..model.frailties import atoms_of
from ..model.process import Process
from ..model.symbols import COUNT, FRAILTY, TIME, Formula, covariate
from .nodes import (
    SPAN,
    STATE,
    VARIANCE,
    Alive,
    Final,
    H,
    Kernel,
    Lifelong,
    Mean,
    Promoted,
    Unavailable,
    dmu,
    h,
    mu,
)
from .terms import terms

ZERO: Formula = sp.S.Zero
ONE: Formula = sp.S.One
FOREVER: Formula = sp.oo
ANY_COUNT: Formula = sp.S.NegativeOne


class Law:
    """A model's rates given w and the count, in terms of the functions mu, dmu, H and h."""

    def __init__(
        self, model: Model, events: Process, death: Process | None, density: Formula | None
    ) -> None:
        self.model, self.events, self.death, self.density = model, events, death, density
        self.parameters = model.parameters
        self.symbols: dict[str, Formula] = {"t": TIME, "m": COUNT}
        self.covariates = model.covariates
        self.symbols |= {name: covariate(name) for name in self.covariates}
        self.symbols |= {name: p.domain.symbol(name) for name, p in self.parameters.items()}
        self.alpha = self.symbols.get("alpha", death.frailty_power if death else ZERO)
        self.breaks = sorted({*events.baseline.breaks, *(death.baseline.breaks if death else ())})
        self.curves: dict[Any, Formula] = {}
        self.intensity, self.exposure = self._rates(events, dmu, mu)
        self.hazard, self.risk = self._rates(death, h, H) if death else (ZERO, ZERO)
        self.renews = events.clock == "gap" and self.curves[dmu].has(TIME)
        self.dispersion = ONE
        """The variance of an increment over its mean, given w."""
        if isinstance(model, Cost):
            self.dispersion = 1 / self.symbols["recurrent.precision"]

    def _rates(self, process: Process, rate: Any, cumulative: Any) -> tuple[Formula, Formula]:
        unit = {FRAILTY: 1, SPAN: sp.Symbol("r", positive=True)}
        uncounted = replace(process, count_factor=ONE)
        self.curves[rate] = uncounted.rate.xreplace(unit)
        self.curves[cumulative] = uncounted.cumulative.xreplace(unit)
        speed = FRAILTY**process.time_power
        factor = process.count_factor * FRAILTY**process.frailty_power
        return factor * speed * rate(speed * TIME), factor * cumulative(speed * TIME)

    def concrete(self, formula: Formula) -> Formula:
        """The formula with the model's baselines written out."""

        def written(call: Formula) -> Formula:
            curve = self.curves[call.func]
            if call.has(SPAN, FRAILTY):
                curve = _unbranched(curve)
            return curve.xreplace({TIME: call.args[0]})

        return formula.xreplace({call: written(call) for call in formula.atoms(*self.curves)})

    def mean(self, formula: Formula) -> Formula:
        """The mean over the frailty, as a kernel wherever the formula has that shape."""
        if self.density is None:
            return formula.subs(FRAILTY, 1)
        if (atoms := atoms_of(self.density)) and formula.has(FRAILTY):
            return sp.Add(*(mass * formula.xreplace({FRAILTY: place}) for place, mass in atoms))
        total = ZERO
        for term in terms(formula, FRAILTY):
            decay = dict(term.decay)
            a, b = decay.pop(ONE, ZERO), decay.pop(self.alpha, ZERO)
            if term.varying == 1:
                total += term.constant
            elif decay or term.bell != 0 or term.rest != 1:
                total += term.constant * Mean(self.density, term.varying)
            else:
                total += term.constant * Kernel(self.density, term.power, a, b, self.alpha)
        return total

    def alive(self, weight: Formula = ONE, count: Formula = ANY_COUNT) -> Formula:
        """E[weight; T > t, N(t) = count], for a weight in t, w and the count m."""
        raise NotImplementedError

    def accrued(self, weight: Formula, until: Formula, count: Formula = ANY_COUNT) -> Formula:
        """The integral of `alive` over time."""
        integrand = self.alive(weight, count).xreplace({TIME: SPAN})
        return ZERO if integrand == 0 else sp.Integral(integrand, (SPAN, 0, until))

    def moment(self, order: int, until: Formula) -> Formula:
        """The first or second moment of N(min(until, T)), from the rate at which it grows."""
        growth = ONE if order == 1 else 2 * COUNT + self.dispersion
        return self.accrued(growth * self.intensity, until)

    def never_dies(self) -> Formula:
        ever = Final(H(SPAN))
        return self.mean(sp.exp(-self.risk.xreplace({H(TIME): ever})))


def _unbranched(curve: Formula) -> Formula:
    """Pieces as a sum of steps. Under an integral, sympy would multiply all their cases out."""

    step: Any = sp.Heaviside

    def steps(*cases: Formula) -> Formula:
        ends = [case.cond.gts - case.cond.lts for case in cases[:-1]]
        after = [ONE, *(step(-end, 0) for end in ends)]
        until = [*(step(end, 1) for end in ends), ONE]
        return sp.Add(*(c.expr * a * b for c, a, b in zip(cases, after, until, strict=True)))

    return curve.replace(sp.Piecewise, steps)


class PoissonLaw(Law):
    """Given w, the events ignore each other and death ignores them."""

    def given_frailty(self, weight: Formula, count: Formula) -> Formula:
        if count == ANY_COUNT:
            if self.renews and weight.has(COUNT, dmu):
                raise Unavailable("on the gap clock the count has no exact moments")
            moments = [ONE, self.exposure, self.exposure * (self.exposure + self.dispersion)]
            orders = (weight.diff(COUNT, k).subs(COUNT, 0) / sp.factorial(k) for k in range(3))
            mean = sp.Add(*(c * moment for c, moment in zip(orders, moments, strict=True)))
            return mean * sp.exp(-self.risk)
        if isinstance(self.model, Cost):
            raise Unavailable("a cost is continuous, so there is no count to condition on")
        poisson = self.exposure**count * sp.exp(-self.exposure) / sp.factorial(count)
        return weight.subs(COUNT, count) * poisson * sp.exp(-self.risk)

    def alive(self, weight: Formula = ONE, count: Formula = ANY_COUNT) -> Formula:
        return self.mean(self.given_frailty(weight, count))

    def moment(self, order: int, until: Formula) -> Formula:
        if self.death is None and until == TIME:
            return self.alive(COUNT**order)
        return super().moment(order, until)


class CountingLaw(Law):
    """The count changes the rates, so its law comes from the forward equations."""

    def alive(self, weight: Formula = ONE, count: Formula = ANY_COUNT) -> Formula:
        if self.renews:
            raise Unavailable("on the gap clock the count alone has no forward equations")
        if any(process and process.time_power != 0 for process in (self.events, self.death)):
            raise Unavailable("the forward equations need a frailty that does not speed up time")
        weight = weight.subs(COUNT, STATE if count == ANY_COUNT else count)
        if weight == 0:
            return ZERO
        (term,) = terms(weight, FRAILTY)
        constant, by_count = term.constant.as_independent(STATE, as_Add=False)
        return constant * Alive(TIME, count, term.power, by_count)

    def accrued(self, weight: Formula, until: Formula, count: Formula = ANY_COUNT) -> Formula:
        integral = super().accrued(weight, until, count)
        return Lifelong(count, weight.subs(COUNT, STATE)) if until == FOREVER else integral

    def never_dies(self) -> Formula:
        self.alive()
        return Lifelong(ANY_COUNT, ZERO) if self.death else ONE


class SerialLaw(Law):
    """The Henderson-Shimakura model: a Poisson count whose mean has a frailty for each piece."""

    def alive(self, weight: Formula = ONE, count: Formula = ANY_COUNT) -> Formula:
        if count != ANY_COUNT or weight.has(dmu):
            raise Unavailable("an hs-msite model gives only the mean and variance of its count")
        sites = self.symbols["recurrent.sites"] * self.events.score
        once, twice = Promoted(TIME, 1), Promoted(TIME, 2)
        moments = {COUNT**2: sites * once + sites**2 * (2 * once - twice), COUNT: sites * once}
        return weight.xreplace(moments) * sp.exp(-self.risk)

    def moment(self, order: int, until: Formula) -> Formula:
        power = COUNT**order
        if until == FOREVER:
            raise Unavailable("an hs-msite model gives its moments up to a finite time only")
        return self.alive(power) + self.accrued(power * self.hazard, until)


def law_of(model: Model) -> Law:
    """The law, with the frailty kept even at variance 0, which a point may override."""
    if not isinstance(model, Model):
        raise InputError(f"{shown(model)} is not a model: read one with model.load")
    return _law_of(model)  # pyright: ignore[reportArgumentType]


@lru_cache(maxsize=256)
def _law_of(model: Model) -> Law:
    at_zero = model.values.get(VARIANCE.name) == 0
    general = model.with_values({VARIANCE.name: 1.0}) if at_zero else model
    if isinstance(model, HSMSite):
        tables = model.symbolic()
        death = tables.terminal and tables.terminal.process(frailty_power=ZERO)
        return SerialLaw(model, tables.recurrent.process(), death, general.mixing_density())
    definition = general.definition
    events, death = definition.events, definition.death
    counting = any(process and process.count_factor != 1 for process in (events, death))
    return (CountingLaw if counting else PoissonLaw)(model, events, death, definition.density)
