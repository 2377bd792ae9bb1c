"""How names are typeset: Greek letters, subscripts, and the symbols of a model's parameters."""

import re
from typing import NamedTuple

import sympy as sp
from sympy.printing.latex import latex_escape

from ..model.symbols import Formula
from .text import printable

_GREEK_NAMES: str = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK: dict[str, str] = dict(
    zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστυϕχψωΓΔΘΛΞΠΣΦΨΩ", strict=True)
)
# As in the paper's beta_1 and beta_2, index 1 belongs to the events and index 2 to death.
_PARAMETERS = {
    "frailty.variance": "theta",
    "recurrent.baseline.rate": "lambda_1",
    "recurrent.baseline.shape": "nu_1",
    "recurrent.promotion.rate": "lambda_G",
    "recurrent.promotion.shape": "nu_G",
    "recurrent.sites": "gamma_0",
    "recurrent.precision": "rho",
    "terminal.baseline.rate": "lambda_2",
    "terminal.baseline.shape": "nu_2",
    "terminal.count_effect": "beta_3",
    "terminal.ratio": "gamma",
}
_FAMILIES = {
    "recurrent.effects.": "beta_1",
    "terminal.effects.": "beta_2",
    "recurrent.baseline.rates": "lambda_1",
    "recurrent.promotion.rates": "lambda_G",
    "terminal.baseline.rates": "lambda_2",
}
_DERIVATIVES = {"dmu": "mu'", "dpsi": "psi'", "d2psi": "psi''"}
_SUBSCRIPTED = re.compile(r"([A-Za-z]+?)(?:_?(\d+)|_([A-Za-z0-9]{1,3}))?(?:_?(prime)|('+))?")


class Letter(NamedTuple):
    """A Latin letter or the name of a Greek one, with its marks."""

    base: str
    primes: str
    indices: tuple[str, ...]


def is_parameter(name: str) -> bool:
    """Whether a name is typeset as a symbol that a reader must look up."""
    return name in _PARAMETERS or name.startswith(tuple(_FAMILIES))


def _is_letter(name: str) -> bool:
    return name in GREEK or bool(re.fullmatch("[A-Za-z]|[0-9]+", name))


def as_letter(name: str) -> Letter | None:
    """The conventional symbol for a name, or None if it is to be set as a word."""
    for prefix, symbol in _FAMILIES.items():
        if name.startswith(prefix):
            base, index = symbol.split("_")
            term = name.removeprefix(prefix)
            return Letter(base, "", (index, term if prefix.endswith(".") else term.strip("[].")))
    if match := _SUBSCRIPTED.fullmatch((_PARAMETERS | _DERIVATIVES).get(name, name)):
        base, digits, word, prime, primes = match.groups("")
        if _is_letter(base):
            return Letter(base, "'" if prime else primes, tuple(filter(None, [digits, word])))
    return None


def letters(formula: Formula) -> dict[str, Letter | None]:
    """Each symbol's letter. A parameter gives way: a covariate theta is not the variance."""
    found = {symbol.name: as_letter(symbol.name) for symbol in formula.atoms(sp.Symbol)}
    taken = set()
    for name in sorted(found, key=lambda name: (is_parameter(name), name)):
        if found[name] in taken:
            found[name] = None
        taken.add(found[name])
    return found


def _quoted(text: str) -> str:
    """A Typst string, in which nothing is markup."""
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ")
    return f'"{escaped}"'


def typst_name(name: str, letter: Letter | None) -> str:
    if letter is None:
        return f"upright({_quoted(name)})"
    below = " \\, ".join(GREEK.get(x, x) if _is_letter(x) else _quoted(x) for x in letter.indices)
    return GREEK.get(letter.base, letter.base) + letter.primes + (below and f"_({below})")


def typst_function(name: str) -> str:
    letter = as_letter(name)
    return typst_name(name, letter) if letter else f"op({_quoted(name)})"


def to_latex(formula: Formula) -> str:
    """sympy's LaTeX, with the same symbols as a report."""
    found = letters(formula)
    names = {x: _latex_name(x.name, found[x.name]) for x in formula.atoms(sp.Symbol)}
    return sp.latex(formula, symbol_names=names)


def _latex_name(name: str, letter: Letter | None) -> str:
    def part(word: str) -> str:
        if word in GREEK:
            return f"\\{word}"
        return word if _is_letter(word) else f"\\text{{{latex_escape(word)}}}"

    if letter is None:
        return f"\\text{{{latex_escape(name)}}}"
    below = ",".join(map(part, letter.indices))
    return part(letter.base) + letter.primes + (below and f"_{{{below}}}")
