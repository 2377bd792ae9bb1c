"""Theory against simulation over random models whose values sit on special cases.

Usage: python benchmarks/agreement.py [MODELS [SEED]]. It exits with 1 if any value disagrees.
Shortcuts are taken at values such as alpha = 1 or shape = 1, so each number is also held against
that of a model a hair away. With correct code a comparison fails with chance about 1e-7.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from recurra import model, sim, theory

TIME, FAR, SUBJECTS = 1.5, 200.0, 40_000
LEVEL = 1e-7
SMOOTH = ("hazard(t, 2)", "intensity(t, 1)", "mean_count_at_death(t)", "count_variance(t)")
SMOOTH += ("mean_lifetime()", "lifetime_count_dead()", "never_dies()")
RATES = ("exp(-1/t)", "1 + sin(6*t)", "exp(-t**2)", "5*exp(-100*(t - 1)**2)", "1/sqrt(t + t**2)")
CUMULATIVES = ("t + log(1 + t)", "t/(1 + t)", "sqrt(t) + t**2", "1 - exp(-t)")


class Models:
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
            sim.simulate(built.with_values({"design.horizon": TIME}), 10)
        except model.InputError:  # not every part goes with every kind
            return self.draw()
        # Members of a cluster are not independent, as the comparisons need them to be.
        return built.replace(cluster_size=1) if kind == "shared" else built


def samples(built: model.Model, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Quantities, each with independent values in [0, 1] of which it is the mean."""
    step = 2 if built.kind == "correlated" else 1
    table = sim.simulate(built.with_values({"design.horizon": TIME}), SUBJECTS, seed)
    alive, counts = ~table.died[::step], table.counts[::step]
    yield "survival(t)", alive
    yield "rmst(t)/t", table.exit[::step] / TIME
    for m in (0, 1, 3):
        yield f"survival(t) * count_pmf(t, {m})", alive & (counts == m)
    table = sim.simulate(built.with_values({"design.horizon": FAR}), SUBJECTS // 20, seed)
    if table.died.all():
        yield "lifetime_pmf(1)", table.counts[::step] == 1
        yield "lifetime_tail(1)", table.counts[::step] > 1


def disagreements(built: model.Model, seed: int, tally: Counter[str]) -> Iterator[str]:
    def value(text: str, **point: float) -> float | None:
        try:
            return float(theory.evaluate(built, text, t=TIME, x=1, **point))
        except theory.Unavailable:
            tally["refused"] += 1
            return None

    try:
        for text, sample in samples(built, seed):
            if (mean := value(text)) is not None:
                tally["simulated"] += 1
                # No law on [0, 1] with this mean has longer tails than the binomial.
                law = stats.binom(len(sample), np.clip(mean, 1e-9, 1 - 1e-9))
                if not law.ppf(LEVEL / 2) - 1 <= sample.sum() <= law.isf(LEVEL / 2) + 1:
                    yield f"{text} is {mean:.6g}, but {sample.mean():.6g} by simulation"
    except model.InputError:
        tally["too large to simulate"] += 1
    # A rate of 0 is a real jump: any more, and everybody dies in the end.
    near = {
        name: x - 1e-8 if name == "correlation" and x else x + 1e-8
        for name, x in built.values.items()
        if x or not any(word in name for word in ("rates[", "intercept", "growth"))
    }
    for text in SMOOTH:
        if (at := value(text)) is not None and (beside := value(text, **near)) is not None:
            tally["continuous"] += 1
            if min(at, beside) < 1e5 and not np.isclose(at, beside, rtol=1e-4, atol=1e-6):
                yield f"{text} is {at:.6g}, but {beside:.6g} a hair away"


def main(count: int = 200, seed: int = 1) -> int:
    models, tally = Models(seed), Counter[str]()
    for number in range(count):
        built = models.draw()
        for problem in disagreements(built, number, tally):
            tally["wrong"] += 1
            print(problem, built.to_mapping(), flush=True)
    print(f"{count} models:", dict(tally))
    return int(tally["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
