"""Random models of every kind and family, whose values sit on special cases such as alpha = 1."""

from typing import Any

import numpy as np

from recurra import model, sim

RATES = ("exp(-1/t)", "1 + sin(6*t)", "exp(-t**2)", "5*exp(-100*(t - 1)**2)", "1/sqrt(t + t**2)")
CUMULATIVES = ("t + log(1 + t)", "t/(1 + t)", "sqrt(t) + t**2", "1 - exp(-t)")


class SpecialModels:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def pick(self, *options: Any) -> Any:
        return options[self.rng.integers(len(options))]

    def baseline(self, rate: float) -> dict[str, Any]:
        pick, constant = self.pick, {"family": "exponential", "rate": rate}
        rising = {"family": "weibull", "rate": rate, "shape": 2}
        family, keys = pick(
            *[("exponential", {"rate": rate})] * 3,
            *[("weibull", {"rate": rate, "shape": pick(0.5, 1, 1.3, 2)})] * 3,
            ("piecewise", {"cuts": [0.5, 1], "rates": [pick(0, rate), 2 * rate, pick(0, rate)]}),
            ("gompertz", {"rate": rate, "growth": pick(0, -0.5, 0.3)}),
            ("linear", {"intercept": pick(0, rate), "slope": rate}),
            ("loglogistic", {"scale": 1 / rate, "shape": pick(1, 2, 3)}),
            ("pareto", {"scale": 1 / rate, "shape": pick(1, 2, 3)}),
            ("lognormal", {"meanlog": 0, "sdlog": pick(0.2, 1)}),
            ("gamma", {"rate": rate, "shape": pick(0.3, 1, 2, 30)}),
            ("generalised_gamma", {"mu": 0, "sigma": 1, "q": pick(-1, 0, 1)}),
            ("generalised_f", {"mu": 0, "sigma": 1, "q": pick(0, 1), "p": pick(0, 1)}),
            ("cure", {"cured": 0.3, "lifetime": constant}),
            ("mixture", {"shares": [0.5], "components": [constant, rising]}),
            ("change_point", {"cuts": [0.7], "pieces": [constant, rising]}),
            ("custom", pick({"rate": pick(*RATES)}, {"cumulative": pick(*CUMULATIVES)})),
        )
        return {"family": family} | keys

    def frailty(self) -> dict[str, Any]:
        pick = self.pick
        variance = {"variance": pick(0, 0.25, 0.5, 1, 2)}
        family, keys = pick(
            *[(name, variance) for name in ["gamma"] * 4 + ["lognormal", "inverse_gaussian"]],
            ("two_point", {"share": 0.5, "log_ratio": pick(0, 1)}),
            ("power_variance", variance | {"power": pick(1.5, 2, 3)}),
            ("positive_stable", {"tau": 0.2}),
            ("custom", {"density": pick("exp(-w)", "3/(1 + w)**4", "w*exp(-w)")}),
        )
        return {"family": family} | keys

    def draw(self) -> model.Model:
        pick, kinds = self.pick, model.Model.choices
        kind = pick(*(x for x in kinds if not issubclass(kinds[x], model.MarkovModel)))
        events = {"baseline": self.baseline(1.5), "clock": pick("calendar", "calendar", "gap")}
        death: dict[str, Any] = {"baseline": self.baseline(0.5)}
        if "site" in kind:
            steps = {"family": "piecewise", "cuts": [0.5, 1], "rates": [1, 0.5, 1]}
            events = {"sites": 3, "promotion": steps if kind == "hs-msite" else self.baseline(1)}
        if kind.startswith("li"):
            death = {"ratio": pick(1, 0.3, self.baseline(0.3))}
        events |= {"precision": 2} if kind == "cost" else {}
        death |= {
            "model1": {"count_effect": pick(0, 0.3, -0.2)},
            "survival": pick({}, {"regression": "accelerated"}, {"period": 0.5}),
        }.get(kind, {})
        tables = {
            "kind": kind,
            "alpha": pick(-1, 0, 0.5, 1, 1, 2),
            "correlation": pick(0, 0.5, 1),
            "frailty": self.frailty(),
            "recurrent": events | {"effects": {"x": pick(0, 0.3)}},
            "terminal": death | {"effects": {"x": pick(0, -0.3)}},
            "design": {"covariates": {"x": {"family": "constant", "value": 1}}},
        }
        try:
            built = model.load({k: v for k, v in tables.items() if k in kinds[kind].model_fields})
            sim.simulate(built.with_values({"design.horizon": 1.0}), 10)
        except model.InputError:  # not every part goes with every kind
            return self.draw()
        # Members of a cluster are not independent, as the comparisons need them to be.
        return built.replace(cluster_size=1) if kind == "shared" else built

    def design(self) -> dict[str, Any]:
        pick, time = self.pick, {"family": "exponential", "rate": 1}
        x = pick({"family": "bernoulli", "p": 0.5}, {"family": "normal", "mean": 1, "sd": 1})
        return {"covariates": {"x": x}, "horizon": 2} | pick(
            {},
            {"dropout": time},
            {"visits": [0.4, 1, 1.5, 2], "dropout": time},
            {"covariates": {"x": {"family": "switch", "time": time}}},
            {"first_look": time},
            {"failures": 500},
        )
