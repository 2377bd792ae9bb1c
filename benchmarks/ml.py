"""Maximum likelihood with standard errors, beside surpyval's JointFrailty, in CPU time.

Usage: python benchmarks/ml.py [READMISSION.csv]
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from surpyval.recurrent import JointFrailty

from recurra import events, fit, model, sim

GMPP = model.load(Path(__file__).parents[1] / "examples/gmpp.toml")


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

    def custom(**formula: str) -> dict[str, Any]:
        return {"family": "custom", "parameters": {"a": 3, "b": 0.7}} | formula

    visits = {"visits": [0.5, 1, 2, 3, 4, 5]}
    pieces = {"family": "piecewise", "cuts": [1, 2, 3], "rates": [1, 2, 1, 1]}
    log_logistic = {"density": "k*w**(k-1)/(1+w**k)**2", "parameters": {"k": 4}}
    return {
        "lognormal frailty": changed(frailty={"family": "lognormal", "variance": 0.5}),
        "custom frailty": changed(frailty={"family": "custom"} | log_logistic),
        "no frailty in truth": GMPP.with_values({"frailty.variance": 0}),
        "piecewise baseline": changed(recurrent={"baseline": pieces}),
        "rate-only baseline": changed(recurrent={"baseline": custom(rate="a*exp(b*sin(3*t))")}),
        "gap clock": changed(recurrent={"clock": "gap"}),
        "car": changed("car"),
        "model1": changed("model1", terminal=GMPP.terminal.to_mapping() | {"count_effect": 0.1}),
        "transformation": changed("transformation"),
        "accelerated": changed("accelerated"),
        "accelerated, custom": changed(
            "accelerated", {"baseline": custom(cumulative="a*log(1+b*t)")}
        ),
        "panel counts": changed(design=visits),
        "cost": changed("cost", {"precision": 3}),
        "cost at visits": changed("cost", {"precision": 3}, visits),
    }


def main(readmission: str | None) -> None:
    if readmission:
        table = events.read(readmission, columns={"start": "t.start", "stop": "t.stop"})
        compare("readmission", table, "chemo + sex + dukes")
    for n in (500, 5000):
        compare(f"n = {n:,}", sim.simulate(GMPP, n, seed=n), "x")
    for n in (10_000, 100_000):
        seconds = timed(partial(ours, sim.simulate(GMPP, n), GMPP), 3)[1]
        print(f"n = {n:,}: {seconds * 1e3:.0f} ms, {seconds / n * 1e6:.1f} microseconds a subject")
    table = sim.simulate(GMPP, 500)
    plain = timed(partial(ours, table, GMPP), 9)[1]
    works = {name: partial(fit.ml, sim.simulate(x, 500), x) for name, x in variants().items()}
    for name, work in (works | {"strata": partial(fit.ml, table, strata="x")}).items():
        seconds = timed(work, 3)[1]
        print(f"{name}, n = 500: {seconds * 1e3:.0f} ms, {seconds / plain:.1f} times the plain fit")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
