"""The one checked event table, and reading and writing it."""

from .combining import concat
from .files import write
from .formulas import Terms
from .matrix import Covariates, covariates, drop_missing, groups
from .problems import DataError
from .reading import read
from .table import CENSORED, DEATH, EVENT, EventTable, Excluded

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
