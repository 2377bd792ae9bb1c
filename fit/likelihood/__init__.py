"""The likelihood of a parametric model, with its frailties integrated out."""

from .clusters import ClusterLikelihood
from .joint import Likelihood
from .markov import MarkovLikelihood

__all__ = ["ClusterLikelihood", "Likelihood", "MarkovLikelihood"]
