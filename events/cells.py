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
    if decimal != ",":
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
    if decimal == ".":
        return pc.if_else(matching(cells, _GROUPED), pc.replace_substring(cells, ",", ""), cells)
    commas, grouped = matching(cells, _WITH_COMMA), matching(cells, _GROUPED)
    points = matching(cells, NUMBER) & matching(cells, r"\.")
    if decimal == ",":
        cells = pc.if_else(grouped, pc.replace_substring(cells, ".", ""), cells)
    elif commas.any() and (points.any() or grouped[commas].all()):
        example = cells.filter(commas)[0].as_py()
        raise InputError(
            f"column {name!r}: the comma in {shown(example)} may mark decimals or thousands; "
            "give the decimal mark as decimal=',' or decimal='.'"
        )
    return pc.if_else(commas, pc.replace_substring(cells, ",", "."), cells)


def covariate(column: pd.Series, decimal: str | None) -> Floats | pd.Categorical:
    """Floats if every cell is a number or missing, else a factor with its levels sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    # A failed cast is slow on a long column, so look at the top of it first.
    if not numbers(column.iloc[:100], ".")[1].all():
        values, other = numbers(column, decimal)
        if not other.any():
            return values
    index, cells = pd.factorize(pd.Series(text(column), dtype="string[pyarrow]"))
    labels = [None if cell.lower() in MISSING else unescaped(cell) for cell in cells]
    levels = pd.Categorical([*labels, None])
    return levels.take(index, allow_fill=True)


def subjects(column: pd.Series) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Each row's position among the distinct labels (-1 for none), and those in natural order."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        return _ranked(column.to_numpy())
    values = text(column)
    if not values.null_count and pc.all(pc.ascii_is_decimal(values)).as_py():
        length = pc.binary_length(values).to_numpy()
        padded = pc.starts_with(values, "0").to_numpy(zero_copy_only=False) & (length > 1)
        if length.max() < 19 and not padded.any():
            return _ranked(values.cast(pa.int64()).to_numpy())
    absent = among(values, MISSING)
    values = pc.if_else(absent, None, pc.replace_substring_regex(values, "^'", ""))
    coded = values.dictionary_encode()
    labels = coded.dictionary
    # Runs of digits compare as numbers once they all have one width.
    key = pc.replace_substring_regex(labels, r"(\d+)", "0" * 20 + r"\1")
    key = pc.replace_substring_regex(key, r"0*(\d{20})", r"\1")
    keys = [("key", "ascending"), ("label", "ascending")]
    order = pc.sort_indices(pa.table({"key": key, "label": labels}), keys).to_numpy()
    rank = np.append(np.argsort(order), -1)
    ordered = labels.take(order).to_numpy(zero_copy_only=False)
    return rank[coded.indices.fill_null(-1).to_numpy()], ordered


def _ranked(ids: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    if (ids[1:] >= ids[:-1]).all():
        new = np.append(True, ids[1:] != ids[:-1])
        return np.cumsum(new) - 1, ids[new]
    distinct, position = np.unique(ids, return_inverse=True)
    return position, distinct


def as_text(labels: NDArray[Any]) -> NDArray[np.object_]:
    return labels if labels.dtype == object else labels.astype(str).astype(object)


def escaped(label: str, factor: bool = False) -> str:
    """Text behind an apostrophe, if a spreadsheet would run it or a reader take it for less."""
    plain = label == label.strip() and label[:1] not in "=+-@'" and label.lower() not in MISSING
    if factor and (label.lower() in TRUTH or re.match(f"{NUMBER}|{_WITH_COMMA[4:]}", label)):
        plain = False
    return label if plain else f"'{label}"


def unescaped(label: str) -> str:
    return label.removeprefix("'")
