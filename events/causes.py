"""The column that says what each subject died of."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import cells
from .histories import Rows
from .levels import check_twins
from .problems import Problems

_ALIVE = ("0", "censored")


def decode(column: pd.Series) -> tuple[NDArray[np.int64], pd.Index]:
    """Each row's position among the causes, or -1 for none; and the causes."""
    index, labels = cells.subjects(column)
    # A column of numbers with empty cells is saved as 1.0, 2.0.
    names = pd.Series(cells.as_text(labels), dtype=object).str.replace(
        r"^(\d+)[.,]0+$", r"\1", regex=True
    )
    position, causes = pd.factorize(names.mask(names.str.lower().isin(_ALIVE)))
    check_twins(str(column.name), causes)
    return np.append(position, -1)[index], pd.Index(causes, dtype=str)


def check(rows: Rows, problems: Problems) -> None:
    """A subject's earlier rows may repeat the cause of their death, and say nothing else."""
    own = np.full(rows.subject[-1] + 1, -1)
    own[rows.subject[rows.death]] = rows.cause[rows.death]
    stray = (rows.cause >= 0) & (rows.cause != own[rows.subject])
    if ((rows.death & (rows.cause < 0)) | stray).any():
        problems.add("a death with no cause", rows.source[rows.death & (rows.cause < 0)])
        problems.add("a cause with no such death", rows.source[stray])
        problems.hints.append(
            "Give an unknown cause a label of its own. If this column is a covariate, pass "
            "columns={'cause': None}."
        )
