"""A study's CSV files."""

import csv
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...events.cells import escaped
from ...model.files import replacing


@contextmanager
def csv_rows(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[Any]], object]]:
    """A function that writes one row. The file takes its place only once it is whole."""
    for draft in path.parent.glob(f".????????-{path.name}"):  # left by a run that was killed
        draft.unlink()
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_cell, header))
        yield lambda row: writer.writerow(map(_cell, row))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return _text(value)
    return "" if isinstance(value, float) and math.isnan(value) else value


@lru_cache(maxsize=1024)
def _text(text: str) -> str:
    return text and escaped(pa.array([text]), numbers_too=True)[0].as_py()
