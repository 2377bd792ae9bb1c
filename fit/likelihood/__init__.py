"""The likelihood of a parametric model, with its frailties integrated out."""

from .clusters import ClusterLikelihood
from .joint import Likelihood

__all__ = ["ClusterLikelihood", "Likelihood"]
