"""Saving the event table as CSV, TSV, Parquet or xlsx."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ..model.errors import InputError
from ..model.files import FilePath, replacing
from . import cells
from .files import PARQUET, need_openpyxl
from .levels import order_columns
from .roles import ROLES
from .table import EventTable

MAX_SHEET_ROWS = 1_048_575
_FOREIGN = (".xls", ".ods", ".rds", ".rdata", ".dta", ".sav", ".feather", ".json", ".gz", ".zip")


def check_format(path: FilePath) -> None:
    """Refuse a name that promises a format which the file would not have."""
    if (suffix := Path(path).suffix.lower()) in _FOREIGN:
        raise InputError(f"cannot write {suffix} files: use .csv, .tsv, .parquet or .xlsx")
    if suffix == ".xlsx":
        need_openpyxl()


def write(table: EventTable, path: FilePath) -> None:
    """Save a table as CSV, or as TSV, Parquet or xlsx if the name ends so. `read` gets it back."""
    check_format(path)
    suffix = Path(path).suffix.lower()
    ids = np.arange(1, table.n_subjects + 1) if table.given_ids is None else table.given_ids
    frame = table.labelled_frame(ids, taken=set(ROLES) - {"time"})
    if suffix not in PARQUET:
        frame = frame.assign(**order_columns(frame))
    _escape(frame, keep_factors=suffix in PARQUET)
    with replacing(path) as draft:
        if suffix in PARQUET:
            frame.to_parquet(draft, index=False)
        elif suffix == ".xlsx":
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
