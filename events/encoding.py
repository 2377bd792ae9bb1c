"""Turning covariates into columns of numbers, the same way for new subjects as for the data."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..model.errors import InputError, shown, suggestion
from ..model.symbols import Floats
from . import formulas
from .cells import NUMBER
from .formulas import MAX_LEVELS, MAX_TERMS, Parsed, Terms
from .levels import check_twins
from .problems import listed

Data: TypeAlias = Mapping[str, Any]
"""By name, floats or a pandas Categorical, all of one length."""
Product: TypeAlias = tuple[tuple[str, str | None], ...]
"""Columns to multiply. One that comes with a level stands for the indicator of that level."""

_LEVEL = r"\[T\.(.*?)\](?=:|$)"


@dataclass(frozen=True)
class Request:
    """What a formula or a list of terms asks for, before any data are seen."""

    columns: tuple[str, ...]
    names: tuple[str, ...] | None = None
    products: tuple[Product, ...] | None = None
    parsed: Parsed | None = None


def request(terms: Terms, known: tuple[str, ...]) -> Request:
    if terms is None or isinstance(terms, str):
        parsed = formulas.parse(terms or "", known)
        return Request(parsed.columns, parsed=None if parsed.plain else parsed)
    if not pd.api.types.is_list_like(terms) or not all(isinstance(x, str) for x in terms):
        raise InputError(f"a formula is text or a list of terms, not {shown(terms)}")
    names = tuple(dict.fromkeys(terms))
    if any("(" in re.sub(_LEVEL, "", name) and name not in known for name in names):
        parsed = formulas.parse(" + ".join(re.sub(_LEVEL, "", name) for name in names), known)
        return Request(parsed.columns, names, parsed=parsed)
    products = tuple(_product(name, known) for name in names)
    columns = dict.fromkeys(column for product in products for column, _ in product)
    return Request(tuple(columns), names, products)


def _product(name: str, known: tuple[str, ...]) -> Product:
    if name in known:
        return ((name, None),)
    parts = list(re.finditer(rf"([^:]+?)(?:{_LEVEL}|(?=:|$))", name))
    return tuple((formulas.find(x[1], known), x[2]) for x in parts) or (
        (formulas.find("", ()), ""),
    )


def level_name(level: object) -> str:
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


@dataclass(frozen=True)
class Encoder:
    """Plain terms are multiplied out here, since formulaic takes milliseconds to start."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]]
    """The levels of each factor, the reference first."""
    products: tuple[Product, ...] = ()
    spec: Any = None
    as_factors: frozenset[str] = frozenset()

    def encode(self, data: Data, size: int) -> Floats:
        if self.spec is not None:
            return _selected(_through_formulaic(self.spec, data, self.as_factors), self.names)
        matrix = np.empty((size, len(self.products)))
        # Blocks that fit the cache, since each term is written across the rows.
        terms = [[_numbers(data[name], name, level) for name, level in x] for x in self.products]
        for low in range(0, size, 4096):
            block = slice(low, low + 4096)
            for at, (head, *rest) in enumerate(terms):
                matrix[block, at] = head[block]
                for factor in rest:
                    matrix[block, at] *= factor[block]
        return matrix

    def prepared(self, new: pd.DataFrame) -> Data:
        """New subjects' covariates, checked against what the data had."""
        data = {}
        for name in self.columns:
            if name not in new or bool(new[name].isna().any()):
                raise InputError(f"each new subject needs a value of {name}")
            if name in self.levels:
                levels, absent = self.levels[name], f"{name} has no level"
                labels = [formulas.find(level_name(x), levels, absent) for x in new[name]]
                if name not in self.as_factors:
                    data[name] = pd.Categorical(labels, levels)
                    continue
            try:
                data[name] = new[name].to_numpy(float)
            except (TypeError, ValueError):
                raise InputError(
                    f"{name} must be a number, not {shown(new[name].iloc[0])}"
                ) from None
        return data


def _numbers(values: Any, name: str, level: str | None) -> Any:
    if not isinstance(values, pd.Categorical):
        if level is not None and not re.match(NUMBER, level):
            raise InputError(f"{name} holds numbers, so it has no level {level!r}")
        return values if level is None else values == float(level)
    levels = list(values.categories)
    if level is None:
        raise InputError(f"{name} is a factor: name a level, as in {name}[T.{levels[-1]}]")
    return values.codes == levels.index(formulas.find(level, levels, f"{name} has no level"))


def learn(asked: Request, data: Data, size: int) -> tuple[Encoder, Floats]:
    """The encoder that these data define, and their matrix."""
    data = {name: _factor(name, values, asked) for name, values in data.items()}
    levels = {k: tuple(v.categories) for k, v in data.items() if isinstance(v, pd.Categorical)}
    if asked.parsed is not None:
        numeric = asked.parsed.as_factors.difference(levels)
        levels |= {k: tuple(map(level_name, np.unique(data[k]).tolist())) for k in numeric}
        _check_levels(levels)
        _check_width(asked.parsed, levels)
        frame = _through_formulaic(asked.parsed.text, data, numeric)
        names = asked.names or tuple(name for name in frame.columns if name != "Intercept")
        encoder = Encoder(names, asked.columns, levels, (), frame.model_spec, numeric)
        return encoder, _selected(frame, names)
    names, products = asked.names, asked.products
    if names is None or products is None:
        _check_levels(levels)
        pairs = [(x, y) for x in asked.columns for y in (levels[x][1:] if x in levels else [None])]
        names = tuple(name if level is None else f"{name}[T.{level}]" for name, level in pairs)
        products = tuple((pair,) for pair in pairs)
    encoder = Encoder(names, asked.columns, levels, products)
    return encoder, encoder.encode(data, size)


def _factor(name: str, values: Any, asked: Request) -> Any:
    """A factor with text levels, and with only those that occur unless terms were named."""
    if not isinstance(values, pd.Categorical):
        return values
    labels = [level_name(level) for level in values.categories.tolist()]
    if asked.names is None and not (asked.parsed and name in asked.parsed.as_factors):
        _check_spelling(name, labels)
    if labels != values.categories.tolist():
        values = values.rename_categories(labels)
    if asked.names is None and not np.bincount(values.codes, minlength=len(labels)).all():
        return values.remove_unused_categories()
    return values


def _check_spelling(name: str, labels: list[str]) -> None:
    """Refuse levels that a slip in typing made, since they would change the model unseen."""
    advice = f"correct the data, or write C({name}) if these are the levels of a factor"
    odd = [label for label in labels if not re.match(NUMBER, label)]
    numbers = set(labels).difference(odd)
    measured = len(numbers) > 8 or any("." in number for number in numbers)
    if odd and measured and len(numbers) > len(odd):
        raise InputError(f"{name} holds numbers, but also {listed([*map(repr, odd)], 5)}: {advice}")
    check_twins(name, odd, advice)


def _check_levels(levels: Mapping[str, Sequence[str]]) -> None:
    for name, some in levels.items():
        if len(some) == 1:
            raise InputError(f"{name} is constant ({some[0]}), so its effect cannot be estimated")
        if len(some) > MAX_LEVELS:
            raise InputError(f"{name} has {len(some):,} levels; the limit is {MAX_LEVELS:,}")


def _check_width(parsed: Parsed, levels: Mapping[str, Sequence[str]]) -> None:
    def width(part: str | int) -> int:
        return part if isinstance(part, int) else len(levels[part]) - 1 if part in levels else 1

    if (count := sum(math.prod(map(width, term)) for term in parsed.terms)) > MAX_TERMS:
        raise InputError(f"the formula gives {count:,} terms; the limit is {MAX_TERMS:,}")


def _through_formulaic(spec: Any, data: Data, as_factors: frozenset[str]) -> Any:
    from formulaic import model_matrix
    from formulaic.errors import FormulaicError

    frame = pd.DataFrame(dict(data))
    for name in as_factors:  # so that a level is called 2, not 2.0
        if not np.any(data[name] % 1):
            frame[name] = frame[name].astype(np.int64)
    context = {"abs": np.abs, "sqrt": np.sqrt}
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            matrix: Any = model_matrix(spec, frame, context=context, na_action="ignore")
    except (FormulaicError, ValueError, TypeError, ArithmeticError, NotImplementedError) as error:
        raise InputError(f"the formula cannot be evaluated: {str(error).splitlines()[0]}") from None
    matrix.__wrapped__.columns = [name.replace("`", "") for name in matrix.columns]
    return matrix


def _selected(frame: Any, names: tuple[str, ...]) -> Floats:
    for name in set(names).difference(frame.columns):
        raise InputError(f"there is no term {shown(name)}; {suggestion(name, frame.columns[1:])}")
    return np.array(frame[list(names)].to_numpy(float), order="C")
