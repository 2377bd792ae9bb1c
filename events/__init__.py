"""The one checked event table, and reading and writing it."""

from .combining import concat
from .formulas import Terms
from .matrix import Covariates, covariates, drop_missing, groups
from .problems import DataError
from .reading import read
from .table import CENSORED, DEATH, EVENT, EventTable, Excluded
from .writing import write

__all__ = [
    "CENSORED",
    "DEATH",
    "EVENT",
    "Covariates",
    "DataError",
    "EventTable",
    "Excluded",
    "Terms",
    "concat",
    "covariates",
    "drop_missing",
    "groups",
    "read",
    "write",
]
