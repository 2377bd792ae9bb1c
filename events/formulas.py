"""Users' formulas: parsed by formulaic, and held against a whitelist before it evaluates any."""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from ..model.errors import InputError, shown, suggestion
from ..model.expressions import MAX_CHARACTERS

Terms: TypeAlias = str | Sequence[str] | None
"""A formula, a list of the names of terms, or nothing."""

ELEMENTARY = ("I", "abs", "exp", "log", "log10", "log2", "sqrt")
SIZED = ("bs", "cr", "poly")
FUNCTIONS = (*ELEMENTARY, *SIZED, "center", "scale", "C", "contr.treatment", "Treatment")
MAX_LEVELS = 1000
MAX_TERMS = 10_000
MAX_POWER = 10
MAX_DEGREE = 50
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd)
_RELATIONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""
_NAME = r"[^\W\d][\w.]*"


@dataclass(frozen=True)
class Parsed:
    text: str
    """The formula as formulaic is to see it."""
    columns: tuple[str, ...]
    plain: bool
    """Whether it is a sum of columns and no more."""
    as_factors: frozenset[str] = frozenset()
    """The columns inside a C()."""
    terms: tuple[tuple[str | int, ...], ...] = ()
    """What multiplies each term's width: its columns, and the sizes of its splines."""


def find(name: str, known: Sequence[str], absent: str = "there is no covariate") -> str:
    """The column or level of this name, in whatever letter case."""
    alike = [name] if name in known else [x for x in known if x.lower() == name.lower()]
    if len(alike) != 1:
        raise InputError(f"{absent} {shown(name)}; {suggestion(name, known)}")
    return alike[0]


@lru_cache(maxsize=256)
def parse(formula: str, known: tuple[str, ...]) -> Parsed:
    if len(formula) > MAX_CHARACTERS:
        raise InputError(f"a formula may have {MAX_CHARACTERS:,} characters; give a list of terms")
    text = " ".join(formula.strip().removeprefix("~").splitlines())
    names = [part.strip() for part in text.split("+") if part.strip() != "1"]
    if not text.strip() or all(re.fullmatch(_NAME, name) for name in names):
        found = [find(name, known) for name in names if name]
        return Parsed(text, tuple(dict.fromkeys(found)), plain=True)

    def quoted(match: re.Match[str]) -> str:
        return f"`{match[0]}`" if "." in match[0] and match[0] in known else match[0]

    text = re.sub(f"{_QUOTED}|{_NAME}", quoted, text)
    try:
        return _checked(text, known)
    except InputError as error:
        raise InputError(f"formula {shown(formula)}: {error}") from None


def _checked(text: str, known: tuple[str, ...]) -> Parsed:
    from formulaic import Formula

    bare = re.sub(_QUOTED, "x", text)
    if "~" in bare or "|" in bare:
        raise InputError("give only the covariates, with no ~ or |")
    _refuse_explosion(bare)
    try:
        with warnings.catch_warnings(action="ignore"):
            terms: Any = Formula.from_spec(text)
    except Exception as error:  # formulaic's parser has no one error for a malformed formula
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot be parsed: {reason}") from None
    if not any(str(term) == "1" for term in terms):
        raise InputError("the baseline is the intercept, so it cannot be removed")
    checkers = [_Checker(known) for _ in terms]
    for term, checker in zip(terms, checkers, strict=True):
        for factor in term.factors:
            if factor.eval_method.value == "lookup":
                checker.column(factor.expr)
            elif factor.eval_method.value == "python":
                checker.expression(factor.expr)
            elif factor.expr != "1":
                raise InputError(f"{factor.expr} is not a covariate; put arithmetic inside I()")
    columns = tuple(dict.fromkeys(name for x in checkers for name in x.columns))
    as_factors = frozenset(name for x in checkers for name in x.as_factors)
    return Parsed(text, columns, False, as_factors, tuple((*x.columns, *x.sizes) for x in checkers))


def _refuse_explosion(bare: str) -> None:
    """Crossing multiplies terms, and formulaic would expand them all before any other check."""
    while (shorter := re.sub(rf"{_NAME}\([^()]*\)|\{{[^{{}}]*\}}", "x", bare)) != bare:
        bare = shorter
    bare = re.sub(r"%in%|[:/\0]", "*", bare).replace("^", "**")
    bare = re.sub(r"[\w.]+", lambda word: word[0] if word[0].isdecimal() else "x", bare)
    try:
        with warnings.catch_warnings(action="ignore"):
            count = _most_terms(ast.parse(bare.strip(), mode="eval").body)
    except (SyntaxError, UnicodeError):
        return  # formulaic refuses it, before it expands anything
    except (RecursionError, MemoryError):
        raise InputError("it is nested too deeply") from None
    if count > MAX_TERMS:
        raise InputError(f"it expands into too many terms: the limit is {MAX_TERMS:,}")


def _most_terms(node: ast.expr) -> float:
    """A bound on the terms formed on the way, with every interaction taken as a crossing."""
    match node:
        case ast.BinOp(left, ast.Pow(), ast.Constant(int() as power)) if power <= MAX_POWER:
            base = _most_terms(left)
            return max(base, min(base, MAX_TERMS) ** power)
        case ast.BinOp(op=ast.Pow()):
            raise InputError(f"a power outside I() must be a whole number up to {MAX_POWER}")
        case ast.BinOp(left, ast.Mult(), right):
            return (_most_terms(left) + 1) * (_most_terms(right) + 1) - 1
    return sum(_most_terms(x) for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)) or 1.0


class _Checker:
    """Walks one of formulaic's Python factors, and refuses all that is not known to be harmless."""

    def __init__(self, known: tuple[str, ...]) -> None:
        self.known = known
        self.columns: dict[str, None] = {}
        self.as_factors: set[str] = set()
        self.sizes: list[int] = []
        self.aliases: dict[str, str] = {}

    def column(self, name: str) -> None:
        name = self.aliases.get(name, name)
        if name not in self.known:
            raise InputError(f"there is no covariate {shown(name)}; {suggestion(name, self.known)}")
        self.columns[name] = None

    def expression(self, code: str) -> None:
        def alias(match: re.Match[str]) -> str:
            if not match[0].startswith("`"):
                if "`" in match[0] or "\\" in match[0]:
                    raise InputError("quoted text cannot hold a backtick or a backslash")
                return match[0]
            name = f"_quoted_{len(self.aliases)}"
            self.aliases[name] = match[0][1:-1]
            return name

        try:
            used = self.check(ast.parse(re.sub(_QUOTED, alias, code).strip(), mode="eval").body)
        except (SyntaxError, UnicodeError, RecursionError):
            raise InputError(f"{shown(code)} cannot be parsed") from None
        if not used:
            raise InputError(f"{shown(code)} uses no covariate")

    def check(self, node: ast.expr) -> bool:
        """Whether the expression uses a column."""
        match node:
            case ast.Name(name):
                self.column(name)
                return True
            case ast.Constant(int() | float()):
                return False
            case ast.UnaryOp(operator, operand) if isinstance(operator, _OPERATORS):
                return self.check(operand)
            case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
                used = self.check(left) | self.check(right)
                if used or not isinstance(operator, ast.Pow):  # 9**9**9 would never finish
                    return used
            case ast.Compare(left, [test], [right]) if isinstance(test, _RELATIONS):
                return self.check(left) | (not _literal(right) and self.check(right))
            case ast.Call(function, arguments, keywords):
                return self._call(ast.unparse(function), arguments, keywords)
            case ast.Attribute():
                self.column(ast.unparse(node))
        raise InputError(f"{shown(ast.unparse(node))} is not allowed")

    def _call(self, name: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> bool:
        if name in ("strata", "cluster", "offset"):
            raise InputError(f"{name} is given as an option or a column role, not as a term")
        if name not in FUNCTIONS:
            raise InputError(f"unknown function {shown(name)}; {suggestion(name, FUNCTIONS)}")
        values = [*arguments, *(keyword.value for keyword in keywords)]
        if name in ELEMENTARY and len(values) != 1:
            raise InputError(f"{name} takes one argument")
        for size in values[1:] if name in SIZED else []:
            number = size.value if isinstance(size, ast.Constant) else 0
            if not _literal(size) or (isinstance(number, int) and number > MAX_DEGREE):
                raise InputError(f"{name} takes plain settings, and degrees up to {MAX_DEGREE}")
            self.sizes += [number] if isinstance(number, int) and number > 1 else []
        if name == "C" and arguments and isinstance(column := arguments[0], ast.Name):
            self.as_factors.add(self.aliases.get(column.id, column.id))
        return sum(self.check(value) for value in values if not _literal(value)) > 0


def _literal(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return True
        case ast.List(items) | ast.Tuple(items):
            return all(map(_literal, items))
    return False
