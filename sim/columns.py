"""Joining blocks into a table as they arrive, so that each block's memory serves the next."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..model.symbols import Floats
from .limits import MAX_ROWS
from .rows import Rows


class Block(NamedTuple):
    rows: Rows
    fixed: Mapping[str, Floats]
    varying: Mapping[str, Floats]
    latent: Mapping[str, Any]


class Columns:
    """The arrays of a table of n subjects, with room for those still to come."""

    def __init__(self, n: int) -> None:
        self.n, self.subjects, self.rows = n, 0, 0
        self._groups: dict[str, dict[str, Any]] = {group: {} for group in Block._fields}
        self._offsets = np.zeros(n + 1, dtype=np.int64)

    def append(self, block: Block) -> None:
        by_row = {name: part for name, part in vars(block.rows).items() if part is not None}
        lengths = by_row.pop("lengths")
        first, self.subjects = self.subjects, self.subjects + len(lengths)
        self._offsets[first + 1 : self.subjects + 1] = self.rows + np.cumsum(lengths)
        for group, parts in (block._asdict() | {"rows": by_row}).items():
            for name, part in parts.items():
                is_by_row = group == "varying" or (group == "rows" and name != "death_after")
                self._write(self._groups[group], name, part, self.rows if is_by_row else first)
        self.rows += len(block.rows.stop)

    def table_fields(self) -> dict[str, Any]:
        fields = {name: array[: self.rows] for name, array in self._groups["rows"].items()}
        if "death_after" in fields:
            fields["death_after"] = fields["death_after"][: self.n]
        fields |= {"offsets": self._offsets, "fixed": frame_of(self._groups["fixed"], self.n)}
        if varying := self._groups["varying"]:
            fields["varying"] = frame_of(varying, self.rows)
        return fields

    def latent(self) -> pd.DataFrame:
        truth = {name: array[: self.n] for name, array in self._groups["latent"].items()}
        return pd.DataFrame(truth, copy=False)

    def _write(self, arrays: dict[str, Any], name: str, part: Any, start: int) -> None:
        if start == 0 and self.subjects == self.n:
            arrays[name] = part
            return
        end, array = start + len(part), arrays.get(name, part[:0])
        if end > len(array):
            # Spare room costs nothing until it is written to.
            foreseen = int(1.1 * end * self.n / self.subjects)
            arrays[name] = np.empty(min(foreseen, end + MAX_ROWS), part.dtype)
            arrays[name][:start] = array[:start]
        arrays[name][start:end] = part


@lru_cache(maxsize=64)
def labels(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


def frame_of(arrays: Mapping[str, Floats], length: int) -> pd.DataFrame:
    # One matrix and ready-made labels: from a dict, pandas takes as long as a small simulation.
    parts = [array[:length] for array in arrays.values()]
    matrix = parts[0] if len(parts) == 1 else np.array(parts)
    names = labels(tuple(arrays)).view()
    return pd.DataFrame(matrix.reshape(len(parts), length).T, columns=names, copy=False)
