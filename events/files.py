"""Files of rows and columns: CSV, TSV, Parquet and xlsx."""

import csv
import importlib.util
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ..model.errors import InputError, suggestion
from ..model.files import FilePath, replacing
from . import cells
from .problems import listed
from .roles import ROLES, Columns, folded
from .table import EventTable

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 50
MAX_SHEET_ROWS = 1_048_575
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
    except (pa.ArrowException, csv.Error, zipfile.BadZipFile, KeyError) as error:
        hint = "; save it as UTF-8" if "UTF8" in str(error) else ""
        raise InputError(f"cannot be read: {str(error)[:300]}{hint}") from None


def _header(rows: Iterable[Sequence[Any]], names: set[str]) -> tuple[int, int, int]:
    """The row that names the most roles: their number, its width, and minus its position."""
    scores = (
        (len(names.intersection(map(folded, row))), sum(cell != "" for cell in row), -position)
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


def _need_openpyxl() -> None:
    if importlib.util.find_spec("openpyxl") is None:
        raise InputError("xlsx files need openpyxl: pip install 'recurra[xlsx]'")


def _load_sheet(path: Path, names: set[str], sheet: str | None) -> pd.DataFrame:
    _need_openpyxl()
    with pd.ExcelFile(path, engine="openpyxl") as book:
        titles = [str(title) for title in book.sheet_names]
        if sheet is not None and sheet not in titles:
            raise InputError(f"there is no sheet {sheet!r}; {suggestion(sheet, titles)}")
        options: dict[str, Any] = {"header": None, "dtype": object, "na_filter": False}
        sheets = {
            title: pd.read_excel(book, title, **options) for title in ([sheet] if sheet else titles)
        }
    scores = {
        title: _header(frame.head(HEADER_SEARCH_ROWS).to_numpy().tolist(), names)
        for title, frame in sheets.items()
    }
    with_data = [title for title in sheets if scores[title][0] > 1]
    if len(with_data) > 1:
        raise InputError(f"the sheets {listed(with_data)} all hold data: choose one with `sheet`")
    title = max(sheets, key=scores.__getitem__)
    frame, above = sheets[title], -scores[title][2]
    if frame.empty:
        raise InputError("the sheet is empty")
    body = frame.iloc[above + 1 :].set_axis(frame.iloc[above].tolist(), axis=1)
    return body.set_axis(body.index + 1)


def write(table: EventTable, path: FilePath) -> None:
    """Save a table as CSV, or as TSV, Parquet or xlsx if the name ends so. `read` gets it back."""
    suffix = Path(path).suffix.lower()
    ids = np.arange(1, table.n_subjects + 1) if table.given_ids is None else table.given_ids
    frame = table.labelled_frame(ids, taken=set(ROLES) - {"time"})
    _escape(frame, keep_factors=suffix in PARQUET)
    with replacing(path) as draft:
        if suffix in PARQUET:
            frame.to_parquet(draft, index=False)
        elif suffix == ".xlsx":
            _need_openpyxl()
            if len(frame) > MAX_SHEET_ROWS:
                raise InputError(f"a sheet holds {MAX_SHEET_ROWS:,} rows: write CSV or Parquet")
            _save_sheet(frame, draft)
        else:
            _save_text(frame, draft, "\t" if suffix == ".tsv" else ",")


def _escape(frame: pd.DataFrame, keep_factors: bool) -> None:
    for name in frame.columns:
        column, label = frame[name], name in ("id", "cluster", "cause")
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        if column.dtype.kind in "biuf" or (is_factor and keep_factors):
            continue
        index, levels = pd.factorize(column)
        levels = pa.array(pd.Series(levels).astype(str), pa.large_string())
        # One level that is plainly text is enough to keep a column from being read as numbers.
        numeric = not label and not cells.matching(cells.escaped(levels, True), "^[^']").any()
        safe = pd.array(cells.escaped(levels, numeric), "string[pyarrow]")
        frame[name] = safe.take(index, allow_fill=True)
    frame.columns = cells.escaped(pa.array(list(frame.columns))).to_pylist()


def _save_text(frame: pd.DataFrame, path: Path, separator: str) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(frame.columns)
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, batch_size=16384)
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        arrow_csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), file, options)


def _save_sheet(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook(write_only=True)
    sheet = book.create_sheet("events")

    def cell(value: Any) -> Any:
        if pd.isna(value):
            return None
        if not isinstance(value, float) or np.isinf(value):
            return str(value) if isinstance(value, float) else value
        exact = WriteOnlyCell(sheet, repr(value))  # openpyxl alone would keep 16 digits of 17
        exact.data_type = "n"
        return exact

    try:
        sheet.append(list(frame.columns))
        for row in frame.itertuples(index=False):
            sheet.append([cell(value) for value in row])
    except IllegalCharacterError:
        raise InputError("a sheet cannot hold control characters: write CSV or Parquet") from None
    book.save(path)
