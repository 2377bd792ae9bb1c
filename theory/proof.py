"""Proofs: both sides become one rational function of a few atoms, which is then 0 or has a sign.

An atom stands for an integral, a power or a function value. Treating atoms as unrelated can only
lose a proof, never make a false one.
"""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import sympy as sp

from ..model import Model
from ..model.expressions import Call, Node, is_long
from ..model.symbols import FRAILTY, Floats, Formula, exact
from .language import checked_point, parse
from .laws import ONE, ZERO, law_of
from .nodes import Lifelong, Unavailable
from .symbolic import Derivation, fixed_values, lowered_gammas
from .terms import Term, terms

MAX_TERMS = 3000
MAX_FACTORED = 120

_TRUE_SIGNS = {"==": {0}, "<": {-1}, ">": {1}, "<=": {-1, 0}, ">=": {0, 1}}


class _TooLarge(Exception):
    pass


def prove(
    model: Model,
    relation: str | Node,
    fixed: Mapping[str, float] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> bool | None:
    """True if the relation holds everywhere, False if it holds nowhere, None if neither is shown.

    Every name not in `fixed` is a symbol inside its domain, so t > 0 and variance > 0. `ranges`
    narrows names to closed intervals, of which the proof uses the end that decides their sign.
    """
    node = parse(model, relation, relation=True)
    assert isinstance(node, Call)
    bounds = checked_point(law_of(model), ranges or {})
    values = _narrowed(model, bounds) | fixed_values(model, fixed or {}, symbolic=True)
    symbols = law_of(model).symbols
    touches_zero = any(symbols[n].is_positive and ends.min() == 0 for n, ends in bounds.items())
    true = _TRUE_SIGNS[node.name]
    for abstract in (True, False):
        route = Derivation(model, values, abstract, guarded=False)
        try:
            sides = sp.Tuple(*(route.of(side) for side in node.arguments))
            numbers = route.finished(sides)
            signs = _signs(*sides)
            if len(signs) > 1 and numbers != sides:
                signs &= _signs(*numbers)
        except (_TooLarge, Unavailable):
            continue
        # An abstract baseline is taken as positive, but a real one may be 0 over a stretch.
        # A symbol is positive too, so at the end of a range only the limit of a sign is known.
        if abstract or touches_zero:
            signs |= {0}
        if signs <= true or not signs & true:
            return signs <= true
    return None


def _narrowed(model: Model, bounds: Mapping[str, Floats]) -> dict[str, Formula]:
    narrowed = {}
    for name, ends in bounds.items():
        low, high = exact(ends.min()), exact(ends.max())
        if name == "m":
            narrowed[name] = low + sp.Dummy(name, integer=True, nonnegative=True)
        elif not law_of(model).symbols[name].is_positive and (low >= 0 or high <= 0):
            strict = {"positive" if low * high > 0 else "nonnegative": True}
            narrowed[name] = (1 if low >= 0 else -1) * sp.Dummy(name, **strict)
    return narrowed


def _signs(left: Formula, right: Formula) -> set[int]:
    """The signs that left - right may take."""
    anything = {-1, 0, 1}
    sides = sp.Tuple(left, right)
    if sides.has(sp.nan, sp.zoo, sp.I, sp.Float):
        return anything
    if any(side in (sp.oo, -sp.oo) for side in sides):
        return anything
    atoms = _Atoms()
    sides = sides.replace(sp.log, lambda x: sp.expand_log(sp.log(x), deep=False))
    sides = sides.replace(sp.factorial, lambda n: sp.gamma(n + 1))
    left, right = (atoms.rational(side) for side in lowered_gammas(sides))
    numerator, denominator = _fraction(left - right)
    numerator = _expanded(numerator)
    if numerator == 0:
        return {0}
    if atoms.may_be_infinite:
        return anything
    numerator = atoms.by_log_convexity(numerator)
    return min(
        (_sign(atoms.spread(numerator, k) / atoms.spread(denominator, k)) for k in (0, 1)), key=len
    )


def _sign(formula: Formula) -> set[int]:
    def possible(f: Formula) -> set[int]:
        excluded = {-1: f.is_nonnegative, 0: f.is_nonzero, 1: f.is_nonpositive}
        return {sign for sign, known in excluded.items() if not known}

    signs = possible(formula)
    if len(signs) > 1 and sp.count_ops(formula) < MAX_FACTORED:
        signs &= possible(sp.factor(formula))
    return signs


def _size(formula: Formula) -> int:
    """A bound on the number of terms after multiplying out."""
    sizes = [_size(argument) for argument in formula.args]
    if formula.is_Pow and formula.exp.is_Rational and sizes[0] > 1:
        n = min(int(abs(formula.exp)), MAX_TERMS)
        size = int(sp.binomial(sizes[0] + n - 1, n))
    else:
        size = sum(sizes) if formula.is_Add else int(sp.prod(sizes))
    if size > MAX_TERMS:
        raise _TooLarge
    return size


def _expanded(formula: Formula) -> Formula:
    _size(formula)
    return sp.expand(formula, power_base=False, power_exp=False, log=False)


def _fraction(formula: Formula) -> tuple[Formula, Formula]:
    joined: Formula = sp.together(formula)
    return joined.as_numer_denom()


def _normal(formula: Formula) -> Formula:
    """One way of writing a rational function, so that equal ones are seen to be equal."""
    numerator, denominator = map(_expanded, _fraction(formula))
    quotient = numerator / denominator
    if sp.count_ops(quotient) > 2 * MAX_FACTORED or any(
        is_long(p.exp) for p in quotient.atoms(sp.Pow)
    ):
        return quotient
    return sp.factor(quotient)


class _Atoms:
    def __init__(self) -> None:
        self._atoms: dict[Any, Formula] = {}
        self._above_one: set[Formula] = set()
        self._logarithms: dict[Formula, Formula] = {}
        self._moments: dict[Formula, tuple[Formula, ...]] = {}
        self.may_be_infinite = False

    def _atom(self, key: Any, **assumptions: Any) -> Formula:
        if key not in self._atoms:
            self._atoms[key] = sp.Dummy(**{k: True for k, known in assumptions.items() if known})
        return self._atoms[key]

    def spread(self, formula: Formula, wanted: int) -> Formula:
        """The formula, and if `wanted` with its atoms that exceed 1 written as 1 + a positive."""
        if not wanted or any(is_long(p.exp) or abs(p.exp) > 6 for p in formula.atoms(sp.Pow)):
            return formula
        return formula.xreplace({atom: 1 + atom for atom in self._above_one})

    def rational(self, formula: Formula) -> Formula:
        if formula.is_Atom:
            self.may_be_infinite |= formula in (sp.oo, -sp.oo)
            return self._exp(ONE) if formula == sp.E else formula
        if formula.is_Add or formula.is_Mul:
            return formula.func(*map(self.rational, formula.args))
        if formula.func == sp.exp:
            return self._exp(self.rational(formula.args[0]))
        if formula.is_Pow:
            return self._power(*map(self.rational, formula.args))
        if isinstance(formula, sp.Integral) and formula.variables == [FRAILTY]:
            return sp.Add(*map(self._integral, terms(formula.function, FRAILTY)))
        if isinstance(formula, sp.Integral | sp.Limit | sp.Piecewise) or formula.func == Lifelong:
            self.may_be_infinite |= formula.has(sp.oo, Lifelong) or not formula.is_Piecewise
            return self._atom(formula, real=True, nonnegative=formula.is_nonnegative)
        positive_argument = formula.args[0].is_positive
        arguments = tuple(_normal(self.rational(argument)) for argument in formula.args)
        positive = formula.is_positive or (
            formula.func == sp.besselk and formula.args[1].is_positive
        )
        signs = {"real": formula.is_real, "nonnegative": formula.is_nonnegative}
        atom = self._atom((formula.func, arguments), positive=positive, **signs)
        if formula.func == sp.log and positive_argument:
            self._logarithms[atom] = arguments[0]
        return atom

    def _exp(self, exponent: Formula) -> Formula:
        return self._raised(sp.E, exponent)

    def _raised(self, base: Formula, exponent: Formula) -> Formula:
        """A positive base to a power: the product of an atom for each term of the exponent."""
        product = ONE
        for term in sp.Add.make_args(_expanded(exponent)):
            number, rest = term.as_coeff_Mul(rational=True)
            if is_long(number):
                number, rest = ONE, term
            elif rest == 1 and base != sp.E:
                product *= base**number
                continue
            if base == sp.E and (logs := self._logarithms.keys() & sp.Mul.make_args(rest)):
                log = min(logs, key=sp.default_sort_key)
                product *= self._power(self._logarithms[log], term / log)
                continue
            atom = self._atom((base, rest), positive=True, real=True)
            if rest.is_positive and (base - 1).is_positive:
                self._above_one.add(atom)
            product *= atom**number
        return product

    def _power(self, base: Formula, exponent: Formula) -> Formula:
        if exponent.is_Integer:
            return base**exponent
        if any(map(is_long, exponent.atoms(sp.Rational))):
            return self._atom((base, exponent), positive=base.is_positive and exponent.is_real)
        product, unsigned = ONE, ONE
        for factor in sp.Mul.make_args(_normal(base)):
            root, times = factor.as_base_exp()
            if root.is_negative and times.is_Integer:
                root, unsigned = -root, unsigned * (-1) ** times
            if not (root.is_positive or self.spread(root, 1).is_positive):
                unsigned *= root**times
            elif root.is_Rational:
                primes: Any = sp.factorrat(root, limit=1000)
                for prime, count in primes.items():
                    product *= self._raised(sp.Integer(prime), count * times * exponent)
            else:
                product *= self._raised(root, times * exponent)
        if unsigned == 1:
            return product
        return product * self._atom(
            (unsigned, _normal(exponent)), nonnegative=unsigned.is_nonnegative
        )

    def _integral(self, term: Term) -> Formula:
        self.may_be_infinite |= not _converges(term)

        def normal(formula: Formula) -> Formula:
            return _normal(self.rational(formula))

        decay = frozenset((normal(e), normal(b)) for e, b in term.decay.items())
        key = (normal(term.power), decay, normal(term.bell), term.rest)
        positive = term.rest.is_positive
        atom = self._atom(key, real=True, positive=positive)
        self._moments[atom] = key
        return self.rational(term.constant) * atom

    def by_log_convexity(self, formula: Formula) -> Formula:
        """Use that J(p) J(p+a+b) - J(p+a) J(p+b) is a b times a positive (Chebyshev's inequality).

        J(p) is the integral of w**p against any one density, where all four are finite.
        """
        present = [atom for atom in self._moments if formula.has(atom)]
        if len(present) not in (3, 4) or len({self._moments[j][1:] for j in present}) > 1:
            return formula
        for first, last in permutations(present, 2):
            middle = [atom for atom in present if atom not in (first, last)]
            p, both, one, other = (
                self._moments[j][0] for j in (first, last, middle[0], middle[-1])
            )
            if _normal(p + both - one - other) == 0:
                gap = _normal((one - p) * (other - p)) * sp.Dummy(positive=True)
                return _expanded(formula.xreplace({last: (middle[0] * middle[-1] + gap) / first}))
        return formula


def _converges(term: Term) -> bool:
    """Whether the integral is surely finite at both ends, using that y**2 exp(-y) is bounded."""
    if term.rest != 1 or not all(b.is_nonnegative for b in term.decay.values()):
        return False
    steep = [e for e, b in term.decay.items() if b.is_positive]
    orders = [term.power + 1 - k * e for e in [ZERO, *steep] for k in (1, 2)]
    at_zero = any(e.is_negative for e in steep) or any(order.is_positive for order in orders)
    return bool(term.bell.is_positive or (at_zero and any(e.is_positive for e in steep)))
