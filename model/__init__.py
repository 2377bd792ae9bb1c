"""What a model is: baselines, frailties, designs, priors, the kinds and the model file."""

from .base import Model
from .baselines import Baseline, CustomBaseline, Exponential, Piecewise, Weibull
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
    CustomFrailty,
    Frailty,
    GammaFrailty,
    InverseGaussianFrailty,
    LognormalFrailty,
)
from .kinds.car import CAR
from .kinds.gmpp import GMPP, Accelerated, Cost, CountTerminal, Model1, Spending, Transformation
from .kinds.li import LI, LIMSite, Marking
from .kinds.mpp import MPP
from .kinds.msite import HSMSite, MSite
from .tables import Recurrent, Sites, Terminal

__all__ = [
    "CAR",
    "GMPP",
    "LI",
    "MPP",
    "Accelerated",
    "Baseline",
    "Bernoulli",
    "Constant",
    "Cost",
    "CountTerminal",
    "CustomBaseline",
    "CustomFrailty",
    "Design",
    "Distribution",
    "Exponential",
    "ExponentialTime",
    "Frailty",
    "Gamma",
    "GammaFrailty",
    "HSMSite",
    "HalfNormal",
    "InputError",
    "InverseGaussianFrailty",
    "LIMSite",
    "Lognormal",
    "LognormalFrailty",
    "MSite",
    "Marking",
    "Model",
    "Model1",
    "Normal",
    "Piecewise",
    "Recurrent",
    "Sites",
    "Spending",
    "Switch",
    "Terminal",
    "Transformation",
    "Uniform",
    "Weibull",
    "dumps",
    "load",
    "save",
]
