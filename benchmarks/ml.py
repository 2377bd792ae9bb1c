"""Maximum likelihood with standard errors, beside surpyval's JointFrailty, in CPU time.

Usage: python benchmarks/ml.py [READMISSION.csv]
       python benchmarks/ml.py --variants [N ...]    each model by ML and Bayes, against the GMPP
"""

import sys
import time
import tomllib
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from recurra import events, fit, model, sim

EXAMPLES = Path(__file__).parents[1] / "examples"
GMPP = model.load(EXAMPLES / "gmpp.toml")
POSITIVE = {"family": "lognormal", "meanlog": 0.5, "sdlog": 1}


def timed(work: Callable[[], Any], repeats: int) -> tuple[Any, float]:
    """The result, and the median time."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        times.append(time.process_time() - began)
    return result, float(np.median(times))


def ours(
    table: events.EventTable, structure: Any, formula: Any = None, **options: Any
) -> fit.MLFit:
    result = fit.ml(table, structure, formula, **options)
    result.summary()
    assert result.converged, result.message
    return result


def compare(name: str, table: events.EventTable, formula: str) -> None:
    from surpyval.recurrent import JointFrailty

    design = events.covariates(table, formula).by_row(table)
    closes, dies = table.status != events.EVENT, table.status == events.DEATH
    data = {"Z": design, "i": table.subject, "c": closes.astype(int), "terminal": dies.astype(int)}
    with warnings.catch_warnings(action="ignore"):
        theirs, peer = timed(partial(JointFrailty.fit, table.stop, **data), 1)
    result, own = timed(partial(ours, table, "gmpp", formula), 9)
    print(
        f"{name}: {own * 1e3:.1f} ms; surpyval {peer:.2f} s; ratio {peer / own:.0f}; "
        f"log-likelihoods {result.loglik:.4f} and {theirs.log_likelihood:.4f}"
    )


def variants() -> dict[str, model.Model]:
    def changed(kind: str = "gmpp", recurrent: Any = (), design: Any = (), **more: Any) -> Any:
        mapping = GMPP.to_mapping() | {"kind": kind} | more
        mapping["recurrent"] |= dict(recurrent)
        mapping["design"] |= dict(design)
        return model.load(mapping)

    def custom(kind: str, **formula: str) -> model.Model:
        baseline = {"family": "custom", "parameters": {"a": 3, "b": 0.7}} | formula
        priors = {f"recurrent.baseline.parameters.{name}": POSITIVE for name in "ab"}
        return changed(kind, {"baseline": baseline}, priors=priors)

    def lifetime(family: str, **shapes: float) -> model.Model:
        mapping = examples["survival"].to_mapping()
        mapping["terminal"]["baseline"] = {"family": family, "mu": 0.8, "sigma": 0.9} | shapes
        return model.load(mapping)

    examples = {
        path.stem: model.load(path)
        for path in sorted(EXAMPLES.glob("*.toml"))
        if tomllib.loads(path.read_text()).get("kind") not in (None, "hs-msite")
    }
    visits = {"visits": [0.5, 1, 2, 3, 4, 5]}
    pieces = {"family": "piecewise", "cuts": [1, 2, 3], "rates": [1, 2, 1, 1]}
    log_logistic = {"family": "custom", "density": "k*w**(k-1)/(1+w**k)**2", "parameters": {"k": 4}}
    return (
        {"gmpp": GMPP}
        | examples
        | {
            "transplant": model.load(EXAMPLES / "transplant/model.toml"),
            "lognormal frailty": changed(frailty={"family": "lognormal", "variance": 0.5}),
            "custom frailty": changed(
                frailty=log_logistic, priors={"frailty.parameters.k": POSITIVE}
            ),
            "no frailty in truth": GMPP.with_values({"frailty.variance": 0}),
            "piecewise baseline": changed(recurrent={"baseline": pieces}),
            "rate-only baseline": custom("gmpp", rate="a*exp(b*sin(3*t))"),
            "gap clock": changed(recurrent={"clock": "gap"}),
            "accelerated, custom": custom("accelerated", cumulative="a*log(1+b*t)"),
            "panel counts": changed(design=visits),
            "cost at visits": changed("cost", {"precision": 3}, visits),
            "generalised gamma": lifetime("generalised_gamma", q=0.5),
            "generalised F": lifetime("generalised_f", q=0.5, p=1),
        }
    )


def time_variants(sizes: list[int]) -> None:
    """Each fit's time over the GMPP's, which is timed beside it as the machine's speed drifts."""
    warnings.simplefilter("ignore")
    print(f"{'':20}" + "".join(f"{f'{x} {n:,}':>20}" for n in sizes for x in ("ml", "bayes")))
    for name, variant in variants().items():
        print(f"{name:20}", end="")
        for n in sizes:
            tables = [(sim.simulate(x, n, seed=n), x) for x in (variant, GMPP)]
            for method, repeats in ((fit.ml, 3), (fit.bayes, 1)):
                if n == sizes[0]:  # leaves out the generating of code
                    method(*tables[0])
                own, plain = (timed(partial(method, *given), repeats)[1] for given in tables)
                print(f"{own * 1e3:10,.0f} ms {own / plain:5.1f}x", end="", flush=True)
        print()


def main(readmission: str | None = None) -> None:
    if readmission:
        table = events.read(readmission, columns={"start": "t.start", "stop": "t.stop"})
        compare("readmission", table, "chemo + sex + dukes")
    for n in (500, 5000):
        compare(f"n = {n:,}", sim.simulate(GMPP, n, seed=n), "x")
    for n in (10_000, 100_000):
        seconds = timed(partial(ours, sim.simulate(GMPP, n), GMPP), 3)[1]
        print(f"n = {n:,}: {seconds * 1e3:.0f} ms, {seconds / n * 1e6:.1f} microseconds a subject")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--variants"]:
        time_variants([*map(int, sys.argv[2:])] or [100, 500, 5000])
    else:
        main(*sys.argv[1:])
