"""The trial on which built-in calibrations run."""

from typing import Any

from ...model import Model, load


def trial_model(kind: str = "gmpp", frailty: str = "gamma", **tables: Any) -> Model:
    """A two-arm trial with Weibull baselines and the default priors."""
    outcome = {"baseline": {"family": "weibull", "rate": 1, "shape": 1}, "effects": {"x": 0}}
    design = {
        "covariates": {"x": {"family": "bernoulli", "p": 0.5}},
        "dropout": {"family": "uniform", "low": 1, "high": 6},
        "horizon": 5,
    }
    usual = {"alpha": 1, "recurrent": outcome, "terminal": outcome, "design": design}
    mapping = {"kind": kind, "frailty": {"family": frailty, "variance": 1}} | usual | tables
    return load({key: value for key, value in mapping.items() if value is not None})
