"""What the cells of a column mean: numbers, labels or nothing."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray

from ..model.errors import InputError, shown
from ..model.symbols import Floats

pc: Any = pyarrow.compute  # its functions are generated on import, so they have no types

MISSING = ("", ".", "na", "n/a", "#n/a", "nan", "null", "<na>")
TRUTH = {"true": 1.0, "false": 0.0}
INDICATORS = TRUTH | {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_WITH_COMMA = r"(?i)^[+-]?\d*,\d+(e[+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}([.,]\d{3})$"
_SPECIAL = rf"[\s=+@-]|({'|'.join(map(re.escape, MISSING))})$"
_NUMERIC = r"([\d.,]+(e[+-]?\d+)?|inf|infinity|true|false)$"
PROBABLY_COMMA = "probably ,"
"""The decimal mark of a file with semicolons and commas, in which a point is then in doubt."""


def text(column: pd.Series) -> Any:
    """A column as Arrow text, trimmed; null where it is empty."""
    try:
        values = pa.array(column, from_pandas=True).cast(pa.large_string())
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types
        values = pa.array(column.map(str, na_action="ignore"), pa.large_string(), from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return pc.utf8_trim_whitespace(values)


def among(values: Any, words: Any) -> NDArray[np.bool_]:
    found = pc.is_in(pc.utf8_lower(values), pa.array(list(words), values.type))
    return found.to_numpy(zero_copy_only=False)


def matching(values: Any, pattern: str) -> NDArray[np.bool_]:
    found = pc.match_substring_regex(values, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def numbers(
    column: pd.Series, decimal: str | None, words: Mapping[str, float] = TRUTH
) -> tuple[Floats, NDArray[np.bool_]]:
    """A column's numbers, NaN where there is none; and which cells hold something else."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    values = text(column)
    if decimal in (None, ".") and matching(values[:100].drop_null(), NUMBER).all():
        try:
            return np.array(values.cast(pa.float64())), np.zeros(len(column), bool)
        except pa.ArrowInvalid:
            pass
    coded = values.fill_null("").dictionary_encode()
    cells, index = coded.dictionary, coded.indices.to_numpy()
    cells = _with_points(cells, decimal, str(column.name))
    is_number = matching(cells, NUMBER)
    parsed = np.full(len(cells), np.nan)
    parsed[is_number] = cells.filter(is_number).cast(pa.float64()).to_numpy()
    for word, value in words.items():
        parsed[among(cells, [word])] = value
    return parsed[index], (np.isnan(parsed) & ~among(cells, MISSING))[index]


def _with_points(cells: Any, decimal: str | None, name: str) -> Any:
    """Decimal commas as points. A mark that may also separate thousands is never guessed."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    for mark, other in [(",", r"\."), (r"\.", ","), (r"[ \xa0\x{202f}]", "[.,]")]:
        decimals = rf"({other}\d+)" + ("?" if decimal == other[-1] or len(mark) > 2 else "")
        thousands = matching(cells, rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+{decimals}$")
        if thousands.any():
            cells = pc.if_else(thousands, pc.replace_substring_regex(cells, mark, ""), cells)
    if decimal == ".":
        return cells
    commas, grouped = matching(cells, _WITH_COMMA), matching(cells, _GROUPED)
    points = matching(cells, NUMBER) & matching(cells, r"\.")
    if decimal != ",":
        ours, theirs = (commas, points) if decimal == PROBABLY_COMMA else (points, commas)
        if theirs.any() and (ours.any() or grouped[theirs].all()):
            example = cells.filter(theirs)[0].as_py()
            raise InputError(
                f"column {name!r}: the mark in {shown(example)} may separate decimals or "
                "thousands; give the decimal mark as decimal=',' or decimal='.'"
            )
    return pc.if_else(commas, pc.replace_substring(cells, ",", "."), cells)


def covariate(column: pd.Series, decimal: str | None) -> Floats | pd.Categorical:
    """Floats if every cell is a number or missing, else a factor with its levels sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    values, other = numbers(column, decimal)
    if not other.any():
        return values
    index, levels = _distinct(text(column))
    order = pc.sort_indices(levels).to_numpy()
    return pd.Categorical.from_codes(_reordered(index, order), levels.take(order).to_pylist())


def _distinct(values: Any) -> tuple[NDArray[np.int64], Any]:
    """Each cell's position among the distinct labels (-1 if it is missing), and those labels."""
    cells = values.fill_null("").dictionary_encode()
    absent = among(cells.dictionary, MISSING)
    labels = pc.if_else(absent, None, unescaped(cells.dictionary)).dictionary_encode()
    return labels.indices.fill_null(-1).to_numpy()[cells.indices.to_numpy()], labels.dictionary


def _reordered(index: NDArray[np.int64], order: NDArray[Any]) -> NDArray[np.int64]:
    rank = np.full(len(order) + 1, -1)
    rank[order] = np.arange(len(order))
    return rank[index]


def subjects(column: pd.Series) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Each row's position among the distinct labels (-1 for none), and those in natural order."""
    if column.dtype.kind in "iuf":
        floats = column.to_numpy(float, na_value=np.nan)
        if ((floats == np.floor(floats)) & (np.abs(floats) < 2**63)).all():
            return _ranked(column.to_numpy(np.int64))
    values = text(column)
    if not values.null_count and pc.all(pc.ascii_is_decimal(values)).as_py():
        length = pc.binary_length(values).to_numpy()
        padded = pc.starts_with(values, "0").to_numpy(zero_copy_only=False) & (length > 1)
        if length.max() < 19 and not padded.any():
            return _ranked(values.cast(pa.int64()).to_numpy())
    index, labels = _distinct(values)
    key = _natural_key(labels)
    keys = [("key", "ascending"), ("label", "ascending")]
    order = pc.sort_indices(pa.table({"key": key, "label": labels}), keys).to_numpy()
    return _reordered(index, order), labels.take(order).to_numpy(zero_copy_only=False)


def _natural_key(labels: Any) -> Any:
    """What sorts p9 before p10."""
    stems = pc.ascii_rtrim(labels, "0123456789")
    if len(stem := stems.unique()) == 1:  # the usual case, which needs no slow substitution
        digits = pc.utf8_slice_codeunits(labels, len(stem[0].as_py()))
        lengths = pc.binary_length(digits).to_numpy()
        if lengths.min() > 0 and lengths.max() < 19:
            return digits.cast(pa.int64())
    # Runs of digits compare as numbers once they all have one width.
    key = pc.replace_substring_regex(labels, r"(\d+)", "0" * 20 + r"\1")
    return pc.replace_substring_regex(key, r"0*(\d{20})", r"\1")


def _ranked(ids: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if (ids[1:] >= ids[:-1]).all():
        new = np.append(True, ids[1:] != ids[:-1])
        return np.cumsum(new) - 1, ids[new]
    distinct, position = np.unique(ids, return_inverse=True)
    return position, distinct


def as_text(labels: NDArray[Any]) -> NDArray[np.object_]:
    return labels if labels.dtype == object else labels.astype(str).astype(object)


def escaped(labels: Any, numbers_too: bool = False) -> Any:
    """Text behind an apostrophe, where a spreadsheet would run it or `read` would misread it."""
    special = matching(labels, f"(?i)^'*({_SPECIAL})|^'{'*' if numbers_too else '+'}({_NUMERIC})")
    return pc.if_else(special, pc.utf8_replace_slice(labels, 0, 0, "'"), labels)


def unescaped(labels: Any) -> Any:
    special = matching(labels, f"(?i)^'+({_SPECIAL}|{_NUMERIC})")
    return pc.if_else(special, pc.utf8_slice_codeunits(labels, 1), labels)
