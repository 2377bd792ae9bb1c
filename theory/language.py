"""Reading the quantity language, and checking the point at which it is evaluated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ..model import Model, expressions
from ..model.domains import NON_NEGATIVE, POSITIVE, REAL, Domain
from ..model.errors import InputError, shown, suggestion
from ..model.expressions import ELEMENTARY, RELATIONS, Call, Node
from ..model.symbols import COUNT, TIME, Floats, Formula
from .laws import Law, law_of
from .nodes import VARIANCE, Unavailable
from .quantities import CONSTANTS, DECLARED, QUANTITIES

FUNCTIONS = {**ELEMENTARY, **{name: len(q.arguments) for name, q in QUANTITIES.items()}}
MAX_COUNT = 1e6


def parse(model: Model, text: str | Node, relation: bool = False) -> Node:
    """The tree of a formula, or with `relation` of a comparison. A tree is passed through."""
    if not isinstance(text, Call | Fraction):
        return expressions.parse(text, [*law_of(model).symbols, *CONSTANTS], FUNCTIONS, relation)
    if relation != (isinstance(text, Call) and text.name in RELATIONS):
        raise InputError(f"expected {'a comparison' if relation else 'a formula, no comparison'}")
    return text


def names_in(node: Node) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from names_in(argument)


def checked_point(law: Law, point: Mapping[str, Any]) -> dict[str, Floats]:
    """The given values as arrays under their full names, each within its domain."""
    checked: dict[str, Floats] = {}
    for given, value in point.items():
        name = VARIANCE.name if given == "variance" else given
        if name not in law.symbols:
            if given in CONSTANTS:
                raise InputError(f"{given} cannot be set: this model has no such parameter")
            raise InputError(f"unknown name {shown(given)}; {suggestion(given, law.symbols)}")
        if name in checked:
            raise InputError(f"variance and {name} are one parameter: give it once")
        checked[name] = _numbers(given, value)
        if name in law.parameters:
            _check_domain(given, checked[name], law.parameters[name].domain)
        else:
            check_argument(law.symbols[name], checked[name])
    try:
        np.broadcast_shapes(*(value.shape for value in checked.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {value.shape}" for name, value in checked.items())
        raise InputError(f"the arguments do not broadcast together: {shapes}") from None
    _check_custom_families(law.model, checked)
    return checked


def full_point(law: Law, node: Node, point: Mapping[str, Any]) -> dict[str, Floats]:
    """A value for every name: those given, else the model's, and 0 for a covariate."""
    defaults = dict.fromkeys(law.covariates, 0.0)
    defaults |= {name: parameter.value for name, parameter in law.parameters.items()}
    values = {name: np.asarray(value) for name, value in defaults.items()}
    values |= checked_point(law, point)
    for name in names_in(node):
        if name in ("t", "m") and name not in values:
            raise InputError(f"the formula uses {name}, so give it a value")
    return values


def _numbers(name: str, value: Any) -> Floats:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biufO" and value is not None:
            return array.astype(float)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} = {shown(value)}: must be a number or an array of numbers")


def checked_numbers(name: str, value: Any, domain: Domain) -> Floats:
    _check_domain(name, numbers := _numbers(name, value), domain)
    return numbers


def _check_domain(name: str, values: Floats, domain: Domain) -> None:
    for extreme in (np.min(values), np.max(values)) if np.size(values) else ():
        if float(extreme) not in domain:
            raise InputError(f"{name} = {extreme:g}: must be {domain}")


def check_argument(symbol: Formula, values: Floats) -> None:
    if symbol == COUNT:
        wrong = ~((values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values)))
        if wrong.any():
            raise InputError(
                f"m = {np.asarray(values)[wrong][0]:g}: "
                f"must be a whole number from 0 to {MAX_COUNT:,.0f}"
            )
    elif symbol.is_nonnegative:
        strict = symbol.is_positive and symbol != TIME
        _check_domain(symbol.name, values, POSITIVE if strict else NON_NEGATIVE)
    else:
        _check_domain(symbol.name, values, REAL)


def _check_custom_families(model: Model, point: Mapping[str, Floats]) -> None:
    """A user's formula has no declared domain: only the model's own checks can vouch for it."""
    names = [name for name in point if ".parameters." in name]
    if names:
        columns = np.broadcast_arrays(*(point[name] for name in names))
        for row in np.unique(np.stack([column.ravel() for column in columns], axis=1), axis=0):
            model.with_values(dict(zip(names, row.tolist(), strict=True)))


def interpret(
    law: Law,
    node: Node,
    number: Callable[[Fraction], Any],
    values: Mapping[str, Any],
    functions: Mapping[str, Callable[..., Any]],
    quantity: Callable[[str, dict[Formula, Any]], Any],
    floats: Callable[[Any], Floats | None],
) -> Any:
    """The value of a tree in one route's numbers.

    `quantity` gives a declared quantity at its arguments, and `floats` an argument's plain value
    if it has one, for checking.
    """

    def call(name: str, arguments: Sequence[Any]) -> Any:
        bound = dict(zip(DECLARED[name].arguments, arguments, strict=True))
        try:
            for symbol, argument in bound.items():
                if (plain := floats(argument)) is not None:
                    check_argument(symbol, plain)
                if symbol == COUNT and law.renews and (plain is None or plain.any()):
                    raise Unavailable("on the gap clock it is exact only for a count of 0")
            return quantity(name, bound)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from None

    # Names and functions are looked up apart, so that a covariate may be called h or gamma.
    def walk(node: Node) -> Any:
        if isinstance(node, Fraction):
            return number(node)
        if isinstance(node, str):
            return call(node, ()) if node in CONSTANTS else values[node]
        arguments = [walk(argument) for argument in node.arguments]
        if node.name in QUANTITIES:
            return call(node.name, arguments)
        return functions[node.name](*arguments)

    return walk(node)
