"""The cells of a CSV, TSV, Parquet or xlsx file."""

import csv
import importlib.util
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ..model.errors import InputError, suggestion
from . import cells
from .problems import listed
from .roles import ROLES, Columns, folded

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50
MAX_WORKBOOK_BYTES = 2_000_000_000
PARQUET = (".parquet", ".pq")


def load(path: Path, columns: Columns, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    """A file's cells, indexed by the row numbers that a spreadsheet would show."""
    names = {folded(name) for name in (*ROLES, *columns.values())}
    try:
        if path.suffix.lower() in PARQUET:
            frame = pd.read_parquet(path)
            return frame if any(frame.index.names) else frame.set_axis(range(1, len(frame) + 1))
        if path.suffix.lower() == ".xlsx":
            return _load_sheet(path, names, sheet)
        return _load_text(path, names, columns, decimal)
    except OSError as error:
        raise InputError(str(error.strerror or error)) from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as CSV UTF-8, xlsx or Parquet") from None
    except (
        pa.ArrowException,
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        SyntaxError,
    ) as error:
        hint = "; save it as UTF-8" if "UTF8" in str(error) else ""
        raise InputError(f"cannot be read: {str(error)[:300]}{hint}") from None


def _header(rows: Iterable[Sequence[Any]], names: set[str]) -> tuple[int, int, int]:
    """The row that names the most roles: their number, its width, and minus its position."""
    scores = (
        (
            len(names.intersection(map(folded, row))),
            sum(x not in ("", None) for x in row),
            -position,
        )
        for position, row in enumerate(rows)
    )
    return max(scores, default=(0, 0, 0))


def _load_text(path: Path, names: set[str], columns: Columns, decimal: str | None) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig") as file:
        top = list(islice(iter(lambda: file.readline(1_000_000), ""), HEADER_SEARCH_ROWS))
    if not "".join(top).strip():
        raise InputError("the file is empty")
    split = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in top]
        for mark in SEPARATORS
    }
    separator = max(SEPARATORS, key=lambda mark: _header(split[mark], names))
    above = -_header(split[separator], names)[2]
    headers = split[separator][above]
    commas = re.search(r'(^|;)[ "+-]*\d+,\d+[ "]*(;|$)', "".join(top), re.M)
    if decimal is None and separator == ";" and commas:
        decimal = cells.PROBABLY_COMMA
    # Numbers are parsed much faster on the way in than afterwards. Ids must stay as typed.
    labels = {folded(columns.get(role, role)) for role in ("id", "cluster", "cause")}
    sample = [row for row in split[separator][above + 1 :] if len(row) == len(headers)]
    numeric = [
        decimal in (None, ".")
        and folded(header) not in labels
        and all(re.match(cells.NUMBER, row[at] or "0") for row in sample)
        for at, header in enumerate(headers)
    ]
    try:
        frame = _parse(path, separator, above, numeric)
    except pa.ArrowInvalid:  # text further down
        frame = _parse(path, separator, above, [False] * len(headers))
    frame.attrs["decimal"] = decimal
    return frame.set_axis(headers, axis=1)


def _parse(path: Path, separator: str, above: int, numeric: list[bool]) -> pd.DataFrame:
    types = {str(at): pa.float64() if x else pa.large_string() for at, x in enumerate(numeric)}
    skipped, ragged = [], []

    def uneven(row: Any) -> str:
        (ragged if row.text.strip(f'{separator} \t"') else skipped).append(row.number)
        return "skip"

    table = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(skip_rows=above + 1, column_names=list(types), use_threads=False),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=uneven,
        ),
        arrow_csv.ConvertOptions(
            column_types=types, null_values=["", "NA"], strings_can_be_null=True
        ),
    )
    if ragged:
        raise InputError(f"the header has {len(types)} cells, unlike row {listed(ragged)}")
    as_text = {pa.large_string(): pd.ArrowDtype(pa.large_string())}.get
    frame = table.to_pandas(types_mapper=as_text, split_blocks=True, self_destruct=True)
    rows = pd.RangeIndex(above + 2, above + 2 + len(frame) + len(skipped))
    return frame.set_axis(rows.difference(skipped) if skipped else rows)


def need_openpyxl() -> None:
    if importlib.util.find_spec("openpyxl") is None:
        raise InputError("xlsx files need openpyxl: pip install openpyxl")


def _load_sheet(path: Path, names: set[str], sheet: str | None) -> pd.DataFrame:
    """Not through pandas, which would pass off an error such as #DIV/0! as an empty cell."""
    need_openpyxl()
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes")
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions
        closing(load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        sheets: dict[str, Any] = {page.title: page for page in book.worksheets}
        if sheet is not None and sheet not in sheets:
            raise InputError(f"there is no sheet {sheet!r}; {suggestion(sheet, sheets)}")
        scores = {
            title: _header(islice(_rows(sheets[title]), HEADER_SEARCH_ROWS), names)
            for title in (sheets if sheet is None else [sheet])
        }
        if len(full := [title for title in scores if scores[title][0] > 1]) > 1:
            raise InputError(f"the sheets {listed(full)} all hold data: choose one with `sheet`")
        title = max(scores, key=scores.__getitem__)
        frame = pd.DataFrame(_rows(sheets[title]), dtype=object)
    if frame.empty:
        raise InputError("the sheet is empty")
    above = -scores[title][2]
    body = frame.iloc[above + 1 :].set_axis(
        [x if x is not None else "" for x in frame.iloc[above]], axis=1
    )
    return body.set_axis(body.index + 1)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state a wrong size
    for row in sheet.values:
        yield [
            int(x) if isinstance(x, float) and x.is_integer() and abs(x) < 2**53 else x for x in row
        ]
