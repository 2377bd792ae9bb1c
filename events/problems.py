"""Everything that is wrong with a data set, gathered into one error."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..model.errors import InputError

MAX_ROWS_SHOWN = 200


class DataError(InputError):
    """Rows that cannot be read. `problems` has each one's id, row and problem."""

    problems: pd.DataFrame


def listed(items: Sequence[Any] | NDArray[Any], most: int = 50) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item)[:70] for item in items[:most]) + more


class Problems:
    """Collects faults by position in the source, and reports them by id and row."""

    def __init__(self, rows: pd.Index, ids_at: Callable[[NDArray[np.int64]], Any]) -> None:
        self.rows, self.ids_at = rows, ids_at
        self.found: dict[str, NDArray[np.int64]] = {}
        self.hints: list[str] = []

    def add(self, problem: str, where: NDArray[Any]) -> bool:
        """Note a problem at these positions, or under this mask, and say if there are any."""
        positions = np.flatnonzero(where) if where.dtype == bool else np.unique(where)
        if len(positions):
            self.found[problem] = positions
        return len(positions) > 0

    def raise_any(self) -> None:
        if not self.found:
            return
        lines, parts = [], []
        for problem, positions in self.found.items():
            ids, rows = self.ids_at(positions), self.rows[positions]
            parts.append(pd.DataFrame({"id": ids, "row": rows, "problem": problem}))
            shown = zip(ids[:MAX_ROWS_SHOWN], rows, strict=False)
            places = [f"id {id_[:40]} (row {row})" if id_ else f"row {row}" for id_, row in shown]
            more = len(positions) - len(places)
            lines.append(f"{problem}: {', '.join(places)}" + (f" and {more:,} more" * (more > 0)))
        error = DataError("\n".join(lines + self.hints))
        error.problems = pd.concat(parts, ignore_index=True)
        raise error
