"""The analyses that a study can apply. Defining a subclass of `Method` registers it."""

from . import cox, frailty, function, rates
from .base import TREATMENT, Estimate, Method, Setting

__all__ = ["TREATMENT", "Estimate", "Method", "Setting", "cox", "frailty", "function", "rates"]
