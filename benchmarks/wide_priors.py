"""Fit data sets drawn from the wide default priors, and judge each fit by other means.

Usage: python benchmarks/wide_priors.py [DATA SETS] [--seed S] [--only NUMBER ...]

The judge shares the likelihood with the fit, but none of its search: scipy's BFGS climbs from the
truth, from the answer and from a random point, and curvatures come from the likelihood's values.
Mixture baselines are left out, since a spike on one death makes their likelihood unbounded.
The exit status is 1 if any fit crashes, hangs or is wrong.
"""

import argparse
import signal
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from recurra import fit, model, sim
from recurra.events import EventTable
from recurra.fit.objective import LogLikelihood, LogPosterior
from recurra.model.priors import Prior
from recurra.model.scales import Reference
from recurra.model.seeds import child_seed, stream
from recurra.model.symbols import Floats

EXAMPLES = Path(__file__).parents[1] / "examples"
FEWEST, MOST, MOST_IF_SLOW = 20, 1000, 200
MAX_ROWS = 10_000
HANG = 60
"""CPU seconds for one fit."""
HIGHER = 0.01
"""A gain in log-likelihood that makes another point a better answer."""
BAYES_EVERY = 19
RANDOM_STARTS = 1


def variant(example: str, frailty: Any = None, design: Any = (), **baselines: Any) -> model.Model:
    mapping = model.load(EXAMPLES / f"{example}.toml").to_mapping()
    if frailty:
        mapping["frailty"] = frailty
    mapping["design"] |= dict(design)
    for outcome, keys in baselines.items():
        mapping[outcome] |= {"baseline": keys} if "family" in keys else keys
    return model.load(mapping)


def structures() -> dict[str, model.Model]:
    """Only the structure counts: every value is drawn from the default priors."""

    def of(family: str, keys: str, **more: Any) -> dict[str, Any]:
        return {"family": family} | dict.fromkeys(keys.split(), 0.5) | more

    lognormal, inverse = of("lognormal", "variance"), of("inverse_gaussian", "variance")
    flat, gompertz = of("exponential", "rate"), of("gompertz", "rate growth")
    pieces = of("piecewise", "", cuts=[1, 2.5], rates=[1, 1, 1])
    loglogistic, stable = of("loglogistic", "scale shape"), of("positive_stable", "tau")
    kinds = "gmpp mpp li msite li-msite model1 car transformation accelerated cost survival"
    kinds += " shared correlated competing multistate"
    return {kind: variant(kind) for kind in kinds.split()} | {
        "gmpp, lognormal frailty": variant("gmpp", lognormal),
        "gmpp, inverse Gaussian frailty": variant("gmpp", inverse),
        "gmpp, two-point frailty": variant("gmpp", of("two_point", "share log_ratio")),
        "gmpp, exponential": variant("gmpp", recurrent=flat, terminal=flat),
        "gmpp, piecewise": variant("gmpp", recurrent=pieces, terminal=flat),
        "gmpp, Gompertz": variant("gmpp", lognormal, recurrent=gompertz, terminal=gompertz),
        "gmpp, log-logistic": variant("gmpp", recurrent=loglogistic),
        "gmpp, gap clock": variant("gmpp", recurrent={"clock": "gap"}),
        "gmpp, panel": variant("gmpp", design={"visits": [0.5, 1, 2, 3, 4, 5]}),
        "mpp, power variance frailty": variant("mpp", of("power_variance", "variance", power=2)),
        "shared, stable frailty": variant("shared", stable),
        "survival, gamma": variant("survival", terminal=of("gamma", "rate shape")),
        "survival, generalised gamma": variant(
            "survival", terminal=of("generalised_gamma", "mu sigma q")
        ),
        "survival, cure": variant(
            "survival", terminal=of("cure", "cured", lifetime=of("weibull", "rate shape"))
        ),
    }


def is_slow(structure: model.Model) -> bool:
    """These get smaller data sets, and a quarter as many."""
    costly = structure.kind in ("accelerated", "cost") or bool(structure.design.visits)
    return costly or structure.frailty.family == "power_variance"


def rota() -> list[tuple[str, model.Model]]:
    every = list(structures().items())
    return every + 3 * [(name, x) for name, x in every if not is_slow(x)]


class Case(NamedTuple):
    structure: model.Model
    truth: Mapping[str, Floats]
    table: EventTable
    seed: int


def drawn(structure: model.Model, seed: int) -> Case:
    """The first draw whose data are not too large, with no time that has underflowed."""
    sizes = FEWEST, MOST_IF_SLOW if is_slow(structure) else MOST
    n = round(np.exp(stream(seed, "size").uniform(*np.log(sizes))))
    prior = Prior(structure, Reference.of_design(structure))
    for attempt in count():
        truth = prior.draw(stream(seed, "truth", attempt), 1)
        true_model = structure.with_values({name: float(x[0]) for name, x in truth.items()})
        with suppress(sim.SizeError):
            table = sim.simulate(true_model, n, seed=child_seed(seed, "data", attempt))
            lengths = (table.stop - table.start)[table.status > 0]
            if table.n_rows <= MAX_ROWS and (lengths > 1e-100).all():
                return Case(structure, truth, table, seed)
    raise AssertionError


@contextmanager
def watched() -> Iterator[None]:
    """A hang is an error, and so is a warning from numpy."""

    def stop(*_: object) -> None:
        raise TimeoutError(f"still running after {HANG} s")

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG)
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", fit.ConvergenceWarning)
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def rival(objective: LogLikelihood, start: Floats, subjects: int) -> tuple[float, Floats]:
    """The highest point that BFGS meets."""
    best = -np.inf, start

    def loss(z: Floats) -> tuple[float, Floats]:
        nonlocal best
        if np.abs(z - start).max() < 12:  # a wild trial step costs much and shows nothing
            (value,), (slope,) = objective.with_gradient(z[None])
            if np.isfinite(value) and np.isfinite(slope).all():
                best = max(best, (value, z.copy()), key=lambda x: x[0])
                return -value, -slope
        return 1e100, 0 * z

    options = {"gtol": 1e-3, "maxiter": 60, "hess_inv0": np.eye(len(start)) / subjects}
    optimize.minimize(loss, start, jac=True, method="BFGS", options=options)
    return best


def quadratic(objective: LogLikelihood, z: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """The slope and minus the Hessian along the rows of `axes`, from values alone."""
    size, step = len(z), 0.003
    first, second = np.triu_indices(size)
    moves = step * np.vstack([axes, axes[first] + axes[second]])
    heights = objective(np.vstack([z, z + moves, z - moves]))
    up, down = (heights[1:] - heights[0]).reshape(2, -1)
    bends, curvature = -(up + down) / step**2, np.zeros((size, size))
    curvature[first, second] = (bends[size:] - bends[first] - bends[second]) / 2
    curvature[second, first] = curvature[first, second]
    return (up - down)[:size] / (2 * step), curvature


def is_interior_peak(objective: LogLikelihood, z: Floats) -> bool:
    """Whether z is a top at which no coordinate has an error above 10."""
    slope, curvature = quadratic(objective, z, np.eye(len(z)))
    if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature)[0] < 0.01:
        return False
    return bool(slope @ np.linalg.solve(curvature, slope) < 1e-4)


def wrong_errors(result: fit.MLFit) -> str:
    objective, z = result.objective, result.peak.z
    sizes, directions = np.linalg.eigh(result.spread)
    axes = (directions * np.sqrt(np.minimum(sizes, 1))).T
    slope, curvature = quadratic(objective, z, axes)
    if not slope @ np.linalg.solve(curvature, slope) < 1e-4:
        return "the slope is not 0"
    se = np.sqrt(np.diagonal(axes.T @ np.linalg.inv(curvature) @ axes))
    worst = np.abs(se / np.sqrt(result.spread.diagonal()) - 1).max()
    return "" if worst < 0.02 else f"an error is off by {worst:.0%}"


def judge_ml(case: Case, result: fit.MLFit) -> tuple[str, str]:
    """What the fit said, and what is wrong with that."""
    objective, n = result.objective, case.table.n_subjects
    truth = objective.coordinates.standardised(case.truth)[0]
    jumps = 1.5 * stream(case.seed, "starts").standard_normal((RANDOM_STARTS, len(truth)))
    starts = [truth, result.peak.z, *(truth + jumps)]
    rivals = sorted((rival(objective, z, n) for z in starts), key=lambda x: -x[0])
    gain = rivals[0][0] - result.loglik
    higher = f"a point is higher by {gain:.3g}" * bool(gain > HIGHER)
    if result.converged and result.notes:
        return "converged on a boundary", higher
    if result.converged:
        return "converged", higher or wrong_errors(result)
    if "no finite estimate" in result.notes.values():
        return "no finite estimate", higher
    if gain > -1e-6 and is_interior_peak(objective, rivals[0][1]):
        return "a peak, but not confirmed", higher
    return "no maximum reached", ""  # on a ridge, so a higher point is what the fit foretold


def judge_bayes(case: Case, posterior: fit.Posterior) -> tuple[str, str]:
    """Chains that miss the truth's region leave it far more probable than any of their draws."""
    if not posterior.converged:
        return "warned", ""
    density = LogPosterior(posterior.problem)
    heights = density(density.coordinates.standardised(posterior.values))
    (truth,) = density(density.coordinates.standardised(case.truth))
    # Under a normal posterior of a dozen parameters, either has a chance below 1e-7.
    stray = truth > heights.max() + 5 or truth < np.median(heights) - 25
    return "converged", f"the truth's log density is {truth - heights.max():+.3g} off" * bool(stray)


def outcome(method: str, case: Case) -> tuple[str, str, float]:
    began = time.process_time()
    try:
        with watched():
            result: Any = getattr(fit, method)(case.table, case.structure)
            repr(result)
    except model.InputError as error:
        lacking = ("there are no ", "nobody moves", "is constant")
        return "refused", str(error) * (not any(x in str(error) for x in lacking)), 0
    except Exception as error:
        return "crashed or hung", repr(error), 0
    seconds = time.process_time() - began
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return *(judge_ml if method == "ml" else judge_bayes)(case, result), seconds


def main(numbers: list[int], seed: int) -> int:
    every, said, wrong, times = rota(), Counter(), Counter(), []
    for number in numbers:
        name, structure = every[number % len(every)]
        case = drawn(structure, child_seed(seed, number))
        for method in ("ml", "bayes")[: 1 + (number % BAYES_EVERY == 0)]:
            verdict, fault, seconds = outcome(method, case)
            said[method, verdict] += 1
            wrong[method, verdict] += bool(fault)
            times.append(seconds)
            if fault:
                about = f"{number} ({name}, n = {case.table.n_subjects})"
                print(f"{about}: {method} {verdict}, but {fault}", flush=True)
    for (method, verdict), total in sorted(said.items()):
        print(f"{method:6}{verdict:26}{total:6,} fits, {wrong[method, verdict]} wrong")
    print(f"CPU seconds a fit: median {np.median(times):.3f}, longest {max(times):.1f}")
    return int(wrong.total() > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=2400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+")
    given = parser.parse_args()
    sys.exit(main(given.only or list(range(given.size)), given.seed))
