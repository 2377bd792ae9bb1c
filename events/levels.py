"""The levels of a factor: their spelling, and their order in files that have no types."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..model.errors import InputError
from .cells import NUMBER


def check_twins(name: str, labels: Iterable[str], advice: str = "correct the data") -> None:
    """Refuse labels that differ only by a slip in typing, which would change the model unseen."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).lower().rstrip("."), label)
        if twin != label and not re.match(NUMBER, label):
            raise InputError(f"{name} has both {twin!r} and {label!r}: {advice}")


def order_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """For each factor whose levels are not sorted, a column of their ranks."""
    found = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype) and name != "cause":
            levels = [str(level) for level in column.cat.categories]
            if levels != sorted(levels):
                found[_order_of(name)] = (column.cat.codes + 1).where(column.notna())
    return found


def in_stated_order(covariates: dict[str, Any]) -> dict[str, Any]:
    """The covariates with each column `order(name)` spent on ordering the levels of `name`."""
    found = dict(covariates)
    for name, factor in covariates.items():
        if isinstance(factor, pd.Categorical) and (header := _order_of(name)) in covariates:
            given = found.pop(header)
            ranks = pd.Series(given).groupby(factor, observed=False)
            if isinstance(given, pd.Categorical) or np.any(ranks.nunique() != 1):
                raise InputError(f"{header} must give each level of {name} one number")
            order = np.argsort(ranks.first().to_numpy(), kind="stable")
            found[name] = factor.reorder_categories(factor.categories[order])
    return found


def _order_of(name: object) -> str:
    """A header may stand behind an apostrophe, which is no part of the name."""
    return "order({})".format(str(name).lstrip("'"))
