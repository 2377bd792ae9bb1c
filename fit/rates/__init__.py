"""The analyses of event rates that trials report beside Cox regression."""

from .ghosh_lin import ghosh_lin
from .ipcw import ipcw_rate
from .negative_binomial import negative_binomial
from .result import RateFit
from .while_alive import while_alive

__all__ = ["RateFit", "ghosh_lin", "ipcw_rate", "negative_binomial", "while_alive"]
