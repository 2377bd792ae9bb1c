"""Estimates and tests that assume no form for the hazard."""

from .life_tables import life_table
from .means import CumulativeIncidence, aalen_johansen, mean_count
from .rank_tests import RankTest, log_rank
from .steps import StepEstimate
from .survival import KaplanMeier, empirical_survival, kaplan_meier, nelson_aalen

__all__ = [
    "CumulativeIncidence",
    "KaplanMeier",
    "RankTest",
    "StepEstimate",
    "aalen_johansen",
    "empirical_survival",
    "kaplan_meier",
    "life_table",
    "log_rank",
    "mean_count",
    "nelson_aalen",
]
