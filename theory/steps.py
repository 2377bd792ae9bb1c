"""A derivation written out for a reader. Every line is a formula that the derivation used."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy as sp

from ..model import Cost, Model
from ..model.expressions import Call, Node
from ..model.frailties import power_form
from ..model.symbols import COUNT, FRAILTY, TIME, Formula
from .exact import substitute
from .language import parse
from .laws import ANY_COUNT, FOREVER, ONE, CountingLaw, Law, PoissonLaw
from .nodes import NUMERIC_ONLY, SPAN, VARIANCE, Final, Kernel, Mean, Spread, Unavailable, dmu
from .quantities import QUANTITIES, formula_of
from .rules import integrand_of
from .symbolic import Derivation, fixed_values
from .transforms import written

_NAMES = ("f", "lambda_N", "h_T", "L", "P", "mu'", "t")
density, intensity, hazard, likelihood, chance, slope, event_time = (
    sp.Function(name) for name in _NAMES
)
_CONDITIONAL = ("hazard", "intensity")


class Step(NamedTuple):
    text: str
    formula: Formula


def equation(left: Formula, right: Formula) -> Formula:
    return sp.Eq(left, right, evaluate=False)


def derivation(
    model: Model, text: str | Node, /, symbolic: bool = True, abstract: bool = True, **point: Any
) -> list[Step]:
    """The steps from the model's definition to `derive`'s result, with the same options."""
    node = parse(model, text)
    route = Derivation(model, fixed_values(model, point, symbolic), abstract)
    law, names = route.law, list(dict.fromkeys(_quantities(node)))
    if not isinstance(law, PoissonLaw | CountingLaw):
        raise Unavailable(f"a {model.kind} model has no derivation to show; use evaluate")
    steps = list(_definition(route))
    if isinstance(law, CountingLaw):
        steps.append(_forward_equations(law))
    elif isinstance(law, PoissonLaw):
        steps += _given_frailty(law, names)
    for name in names:
        formula = formula_of(law, name)
        if formula.has(Kernel, Mean):
            meaning = QUANTITIES[name].meaning
            left = _named(route, name, {x: x for x in QUANTITIES[name].arguments})
            steps.append(Step(f"Mixing over w gives {meaning}.", equation(left, _mixed(formula))))
    steps = [Step(step.text, _displayed(route, step.formula)) for step in steps]

    result = route.finished(route.of(node))
    if result.has(*NUMERIC_ONLY):
        return steps
    how = (
        "What has no closed form stays an integral" if result.has(sp.Integral) else "In closed form"
    )
    return [*steps, Step(f"{how}:", equation(_written(route, node), result).replace(dmu, slope))]


def _quantities(node: Node) -> Iterator[str]:
    if isinstance(node, Call):
        if node.name in QUANTITIES:
            yield node.name
        for argument in node.arguments:
            yield from _quantities(argument)


def _definition(route: Derivation) -> Iterator[Step]:
    law = route.law
    rates = [equation(intensity(TIME, FRAILTY), law.intensity)]
    if law.death is not None:
        rates.append(equation(hazard(TIME, FRAILTY), law.hazard))
    yield Step("The model defines these rates, given the frailty w.", sp.Tuple(*rates))
    if law.density is None or route.values.get(VARIANCE) == 0:
        return
    if form := power_form(law.density):
        u = sp.Symbol("u", positive=True)
        mean = sp.Integral(sp.exp(-u * FRAILTY) * density(FRAILTY), (FRAILTY, 0, FOREVER))
        transform = written(sp.S.Zero, u, *(substitute(x, route.values) for x in form))
        yield Step("The frailty has this Laplace transform.", equation(mean, transform))
    else:
        yield Step("The frailty has this density.", equation(density(FRAILTY), law.density))


def _given_frailty(law: PoissonLaw, names: list[str]) -> Iterator[Step]:
    counted = any(COUNT in QUANTITIES[name].arguments for name in names)
    if not counted or law.renews or isinstance(law.model, Cost):
        alive = equation(chance(TIME, FRAILTY), law.given_frailty(ONE, ANY_COUNT))
        yield Step("Given w, a subject is alive at t with this chance.", alive)
        return
    j = sp.Symbol("j", integer=True)
    frail, timed = law.intensity.xreplace({TIME: event_time(j)}).as_independent(j, as_Add=False)
    times = sp.Product(timed, (j, 1, COUNT))
    yield Step(
        "Given w, this is the likelihood of being alive at t after m events at times t(j).",
        equation(likelihood(FRAILTY), frail**COUNT * times * sp.exp(-law.exposure - law.risk)),
    )
    if any(name in _CONDITIONAL for name in names) and not times.has(FRAILTY):
        yield Step(
            "The event times enter by a factor free of w. It cancels in Bayes' rule, so the past "
            "tells about w only through m.",
            equation(likelihood(FRAILTY) / times, frail**COUNT * sp.exp(-law.exposure - law.risk)),
        )
    else:
        yield Step(
            "Integrating over the ordered times gives the chance of m events and survival to t.",
            equation(chance(TIME, COUNT, FRAILTY), law.given_frailty(ONE, COUNT)),
        )


def _forward_equations(law: Law) -> Step:
    here, before = chance(TIME, COUNT, FRAILTY), chance(TIME, COUNT - 1, FRAILTY)
    flow = law.intensity.subs(COUNT, COUNT - 1) * before - (law.intensity + law.hazard) * here
    return Step(
        "The chance of being alive at t with m events obeys the forward equations.",
        equation(sp.Derivative(here, TIME), flow),
    )


def _mixed(formula: Formula) -> Formula:
    def integral(mean: Formula) -> Formula:
        return sp.Integral(integrand_of(mean) * density(FRAILTY), (FRAILTY, 0, FOREVER))

    def is_over_frailty(part: Formula) -> bool:
        return part.func in (Kernel, Mean)

    formula = formula.replace(is_over_frailty, integral)
    formula = formula.replace(Spread, lambda second, mean: second - mean**2)
    return formula.replace(Final, lambda rising: sp.Limit(rising, SPAN, FOREVER))


def _displayed(route: Derivation, formula: Formula) -> Formula:
    """The formula with the given values put in, on both sides of each equation separately."""
    if isinstance(formula, sp.Tuple | sp.Eq):
        parts = [_displayed(route, part) for part in formula.args]
        return sp.Tuple(*parts) if isinstance(formula, sp.Tuple) else equation(*parts)
    plain = {dummy: sp.Symbol(dummy.name) for dummy in formula.atoms(sp.Dummy)}
    formula = formula if route.abstract else route.law.concrete(formula)
    return route.finished(substitute(formula, route.values | plain)).replace(dmu, slope)


def _written(route: Derivation, node: Node) -> Formula:
    """The user's formula with its quantities left as names."""
    return route.finished(route.of(node, lambda name, bound: _named(route, name, bound)))


def _named(route: Derivation, name: str, bound: dict[Formula, Formula]) -> Formula:
    if name not in QUANTITIES:
        return route.quantity(name, bound)
    return sp.Function(name)(*bound.values()) if bound else sp.Symbol(name)
