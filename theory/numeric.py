"""The numeric route: formulas as arrays of doubles."""

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from ..model import Model
from ..model.expressions import Node
from ..model.symbols import Floats, Formula
from . import forward, integrals, lifelong, nodes, pairs, serial
from .arrays import FUNCTIONS, Numbers
from .language import full_point, interpret, parse
from .laws import law_of
from .nodes import VARIANCE, Unavailable
from .quantities import formula_of
from .wide import Wide

Numbers.special |= {
    sp.Integral: integrals.integral,
    nodes.Kernel: integrals.kernel,
    nodes.Mean: integrals.mean,
    nodes.Final: integrals.final,
    nodes.Alive: forward.alive,
    nodes.Lifelong: lifelong.lifelong,
    nodes.CorrelatedTau: pairs.correlated_tau,
    nodes.Promoted: serial.promoted,
}
_LARGEST_LOG = 1e9
"""A ratio of two numbers beyond exp(1e9) has fewer than seven digits left."""


def evaluate(model: Model, text: str | Node, /, **point: ArrayLike) -> Floats:
    """The value of a formula of the quantity language. All arguments broadcast.

    `point` gives t, m, covariates (0 by default) and parameters (the model's by default).
    """
    law, node = law_of(model), parse(model, text)
    given = full_point(law, node, point)
    named = {name: Wide(value) for name, value in given.items()}
    values = {law.symbols[name]: value for name, value in named.items()}
    shape = np.broadcast_shapes(*(value.shape for value in given.values()))
    if 0 in shape:
        return np.empty(shape)
    with np.errstate(all="ignore"):
        result = interpret(
            law,
            node,
            lambda number: Wide.of(float(number)),
            named,
            FUNCTIONS,
            lambda name, bound: _quantity(Numbers(law, values | bound), formula_of(law, name)),
            lambda argument: argument.floats,
        )
        return np.asarray(result.floats + np.zeros(shape))


def _quantity(numbers: Numbers, formula: Formula) -> Wide:
    value = numbers.of(formula)
    if value.scale is not None and not formula.has(sp.Integral):
        ordinary = (np.abs(value.scale) < 800) & (numbers.values.get(VARIANCE, value).value != 0)
        for mean in formula.atoms(nodes.Kernel, nodes.Mean):
            if np.any(ordinary & (np.abs(numbers.of(mean).parts[1]) > _LARGEST_LOG)):
                raise Unavailable("the history is too unlikely for doubles; use theory.precise")
    return value
