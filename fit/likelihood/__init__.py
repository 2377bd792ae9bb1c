"""The likelihood of a parametric model, with its frailties integrated out."""

from .joint import Likelihood

__all__ = ["Likelihood"]
