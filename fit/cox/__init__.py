"""Cox regression and the Andersen-Gill model."""

from .from_arrays import cox_arrays
from .from_table import cox
from .result import CoxFit

__all__ = ["CoxFit", "cox", "cox_arrays"]
