"""Maximum likelihood for parametric models."""

from .result import MLFit, ml

__all__ = ["MLFit", "ml"]
