"""Theory, likelihoods and predictions against simulation, over models with special values.

Usage: python benchmarks/agreement.py theory|likelihood|prediction|limits [MODELS [SEED]].
It exits with 1 if any value disagrees. With correct code a comparison fails with chance about 1e-7.
Theory takes shortcuts at values such as alpha = 1, so its numbers are also held against those of a
model a hair away.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import stats
from special_models import SpecialModels

from recurra import fit, model, sim, theory
from recurra.fit.objective import LogLikelihood
from recurra.fit.problem import Problem
from recurra.model.frailties import power_form

TIME, FAR, SUBJECTS = 1.5, 200.0, 40_000
LEVEL = 1e-7
SMOOTH = ("hazard(t, 2)", "intensity(t, 1)", "mean_count_at_death(t)", "count_variance(t)")
SMOOTH += ("mean_lifetime()", "lifetime_count_dead()", "never_dies()")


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


def is_mean_of(sample: np.ndarray, mean: float) -> bool:
    # No law on [0, 1] with this mean has much longer tails than the binomial.
    law = stats.binom(len(sample), np.clip(mean, 1e-9, 1 - 1e-9))
    return law.ppf(LEVEL / 2) - 1 <= sample.sum() <= law.isf(LEVEL / 2) + 1


def of_theory(built: model.Model, seed: int, tally: Counter[str]) -> Iterator[str]:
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
                if not is_mean_of(sample, mean):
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


def of_likelihood(built: model.Model, seed: int, tally: Counter[str]) -> Iterator[str]:
    """At the true values, the subjects' scores have mean 0."""
    built = built.replace(design=SpecialModels(seed).design())
    on_edge = {
        k: x.value for k, x in built.parameters.items() if x.value in (x.domain.low, x.domain.high)
    }
    if power_form(built.definition.density) and "alpha" in built.values:
        on_edge["alpha"] = built.values["alpha"]  # these laws allow no other than 0 and 1
    table = sim.simulate(built, SUBJECTS // 10, seed)
    problem = Problem.build(table, built, fixed=on_edge)
    objective = LogLikelihood(problem)
    truth = {name: np.array([x]) for name, x in built.values.items()}
    scores = objective.scores(objective.coordinates.standardised(truth)[0])
    tally["scores"] += scores.shape[1]
    for name, score in zip(problem.names, scores.T, strict=True):
        if not abs(z := score.sum() / np.sqrt(score @ score + 1)) < stats.norm.isf(LEVEL / 2):
            yield f"the score of {name} is {z:.1f} errors from 0 under {built.design.to_mapping()}"


def of_prediction(built: model.Model, seed: int, tally: Counter[str]) -> Iterator[str]:
    """What becomes of those who are alive and free of events at a third of the time."""
    table = sim.simulate(built.with_values({"design.horizon": TIME}), SUBJECTS, seed)
    first = table.stop[table.offsets[:-1]]
    kept = np.flatnonzero(first > TIME / 3)[:: 2 if built.kind == "correlated" else 1]
    varied = built.replace(design={"covariates": {"x": {"family": "bernoulli", "p": 0.5}}})
    data = sim.simulate(varied.with_values({"design.horizon": TIME}), 200, seed)
    known = fit.ml(data, built, fixed=built.values)
    predicted = known.predict([TIME], {"x": 1}, alive_at=TIME / 3)["estimate"].droplevel("time")
    counts = table.counts[kept]
    for name, sample in {"death": table.died[kept], "new_event": counts > 0}.items():
        if name in predicted.index and len(kept):
            tally["predictions"] += 1
            if not is_mean_of(sample, predicted[name]):
                yield f"{name} is {predicted[name]:.6g}, but {sample.mean():.6g} by simulation"


def of_limits(built: model.Model, seed: int, tally: Counter[str]) -> Iterator[str]:
    """What the simple estimators tend to, against their values in one large trial."""
    design = SpecialModels(seed).design()
    design["covariates"] = {"x": {"family": "bernoulli", "p": 0.4}}
    table = sim.simulate(built := built.replace(design=design), SUBJECTS, seed)
    for name, estimator in {
        "cox-death": partial(fit.cox, outcome="death", robust=True),
        "lwyy": partial(fit.cox, outcome="event", robust=True),
        "negative-binomial": fit.negative_binomial,
        "ghosh-lin": fit.ghosh_lin,
    }.items():
        with suppress(model.InputError):
            limit, found = theory.limit(built, name), estimator(table, "x")
            tally["limits"] += 1
            if abs(found.estimates[0] - limit) > stats.norm.isf(LEVEL / 2) * found.se[0]:
                yield f"{name} tends to {limit:.4f}, but is {found.estimates[0]:.4f}"


def main(part: str, count: int = 200, seed: int = 1) -> int:
    parts = (of_theory, of_likelihood, of_prediction, of_limits)
    compare = {function.__name__: function for function in parts}[f"of_{part}"]
    models, tally, refusals = SpecialModels(seed), Counter[str](), Counter[str]()
    for number in range(count):
        built = models.draw()
        try:
            for problem in compare(built, number, tally):
                tally["wrong"] += 1
                print(problem, built.to_mapping(), flush=True)
        except model.InputError as error:
            refusals[str(error)[:70]] += 1
    for reason, times in refusals.most_common():
        print(f"{times} refused: {reason}")
    print(f"{count} models:", dict(tally))
    return int(tally["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
