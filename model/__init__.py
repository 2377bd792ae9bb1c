"""What a model is: baselines, frailties, designs, priors, the kinds and the model file."""

from .base import Model
from .baselines import Baseline, CustomBaseline, Exponential, Piecewise, Weibull
from .composites import ChangePoint, Cure, Mixture
from .design import Design
from .distributions import (
    Bernoulli,
    Constant,
    Distribution,
    ExponentialTime,
    Gamma,
    HalfNormal,
    Lognormal,
    Normal,
    Switch,
    Uniform,
)
from .errors import InputError
from .files import dumps, load, save
from .frailties import (
    CompoundPoissonFrailty,
    CustomFrailty,
    Frailty,
    GammaFrailty,
    InverseGaussianFrailty,
    LognormalFrailty,
    PositiveStableFrailty,
    PowerVarianceFrailty,
    TwoPointFrailty,
)
from .kinds.car import CAR
from .kinds.clustered import Correlated, Shared
from .kinds.gmpp import GMPP, Accelerated, Cost, CountTerminal, Model1, Spending, Transformation
from .kinds.li import LI, LIMSite, Marking
from .kinds.markov import CompetingRisks, MarkovModel, MultiState, Transition
from .kinds.mpp import MPP
from .kinds.msite import HSMSite, MSite
from .kinds.survival import Lifetime, Survival
from .lifetimes import (
    GammaLifetime,
    GeneralisedF,
    GeneralisedGamma,
    Gompertz,
    LinearHazard,
    LogLogistic,
    LognormalLifetime,
    Pareto,
    PolynomialHazard,
)
from .tables import Recurrent, Sites, Terminal

__all__ = [
    "CAR",
    "GMPP",
    "LI",
    "MPP",
    "Accelerated",
    "Baseline",
    "Bernoulli",
    "ChangePoint",
    "CompetingRisks",
    "CompoundPoissonFrailty",
    "Constant",
    "Correlated",
    "Cost",
    "CountTerminal",
    "Cure",
    "CustomBaseline",
    "CustomFrailty",
    "Design",
    "Distribution",
    "Exponential",
    "ExponentialTime",
    "Frailty",
    "Gamma",
    "GammaFrailty",
    "GammaLifetime",
    "GeneralisedF",
    "GeneralisedGamma",
    "Gompertz",
    "HSMSite",
    "HalfNormal",
    "InputError",
    "InverseGaussianFrailty",
    "LIMSite",
    "Lifetime",
    "LinearHazard",
    "LogLogistic",
    "Lognormal",
    "LognormalFrailty",
    "LognormalLifetime",
    "MSite",
    "Marking",
    "MarkovModel",
    "Mixture",
    "Model",
    "Model1",
    "MultiState",
    "Normal",
    "Pareto",
    "Piecewise",
    "PolynomialHazard",
    "PositiveStableFrailty",
    "PowerVarianceFrailty",
    "Recurrent",
    "Shared",
    "Sites",
    "Spending",
    "Survival",
    "Switch",
    "Terminal",
    "Transformation",
    "Transition",
    "TwoPointFrailty",
    "Uniform",
    "Weibull",
    "dumps",
    "load",
    "save",
]
