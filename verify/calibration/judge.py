"""Run an experiment's replicates, account for every one, and reach a verdict."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...model.errors import whole_number
from ...model.seeds import child_seed
from ..charts import Chart, Panel, Series
from ..evidence import CalibrationResult, Verdict
from ..runner import Jobs, Progress, run_tasks, silent
from . import uniformity
from .experiment import DRAWS, Experiment, Replicate

MAX_REPLICATES = 1_000_000
TOLERANCE = 0.5
"""In posterior SDs. A shift of this size brings a 95% interval's coverage down to 92%."""
MAX_FAILED_SHARE = 0.01
"""A failure depends on the data alone, so it biases no rank, but it leaves those data untested."""
_PANELS_PER_CHART = 12


def run_experiment(
    experiment: Experiment,
    id: str,
    title: str,
    replay: str,
    replicates: int,
    seed: int,
    false_alarm: float,
    jobs: Jobs = 1,
    progress: Progress = silent,
    tolerance: float = TOLERANCE,
) -> CalibrationResult:
    """A correct sampler is refuted with probability at most `false_alarm`.

    It holds only if the run would have caught a shift of `tolerance` SDs nine times in ten.
    """
    count = whole_number("replicates", replicates, 1, MAX_REPLICATES)
    seeds = [child_seed(seed, "calibration", index) for index in range(count)]
    done = list(run_tasks(experiment.replicate, seeds, jobs, id, progress, key=str))
    ranked = [replicate for replicate in done if replicate.error is None]
    ranks = {
        name: [one.ranks[name] for one in ranked] for name in (ranked[0].ranks if ranked else ())
    }
    p_values = {name: uniformity.p_value(some, DRAWS) for name, some in ranks.items()}
    threshold = false_alarm / max(len(ranks), 1)
    verdict, finding = _verdict(p_values, threshold, len(ranked), count, tolerance)
    rejected = sum(replicate.rejected for replicate in done)
    accounts = (
        f"Of {count:,} replicates, {len(ranked):,} were ranked and {count - len(ranked):,} failed."
    )
    if rejected:
        accounts += (
            f" A rule on the data turned down {rejected / (rejected + count):.1%} of data sets,"
            " which were drawn again."
        )
    return CalibrationResult(
        id=id,
        title=title,
        verdict=verdict,
        summary=f"{finding} {accounts}",
        draws=DRAWS,
        ranks=ranks,
        p_values=p_values,
        threshold=threshold,
        requested=count,
        rejected=rejected,
        failures=[
            {"replicate": index, "seed": one.seed, "error": one.error}
            for index, one in enumerate(done)
            if one.error is not None
        ],
        contraction=_contraction(ranked),
        priors=experiment.priors,
        detectable=_detectable(threshold, len(ranked)),
        replay=replay,
        charts=_charts(ranks, threshold),
    )


def _verdict(
    p_values: Mapping[str, float], threshold: float, ranked: int, requested: int, tolerance: float
) -> tuple[Verdict, str]:
    worst = min(p_values, key=p_values.__getitem__, default="")
    if off := [name for name, p in p_values.items() if p <= threshold]:
        return Verdict.REFUTED, (
            f"The ranks of {len(off)} of {len(p_values)} quantities are not uniform; the worst is "
            f"{worst}, with p = {p_values[worst]:.2g} against a threshold of {threshold:.2g}."
        )
    if requested - ranked > math.ceil(MAX_FAILED_SHARE * requested):
        return Verdict.INCONCLUSIVE, f"More than {MAX_FAILED_SHARE:.0%} of the fits failed."
    if not ranked:
        return Verdict.INCONCLUSIVE, "No fit gave ranks."
    if not uniformity.catches(threshold, ranked, DRAWS, shift=tolerance):
        return Verdict.INCONCLUSIVE, (
            f"No error was found, but so few replicates could miss a shift of {tolerance:g} "
            f"posterior SD: run {_enough(threshold, ranked, tolerance):,} or more, or give a wider "
            "tolerance."
        )
    return Verdict.HOLDS, (
        f"The ranks of all {len(p_values)} quantities stay inside their bands; the smallest "
        f"p-value is {p_values[worst]:.2g}, against a threshold of {threshold:.2g}. A shift of "
        f"{tolerance:g} posterior SD would have shown."
    )


def _enough(threshold: float, too_few: int, tolerance: float) -> int:
    """A round number of replicates that catches the shift."""
    rounded = (x * 10**power for power in range(5) for x in (10, 15, 20, 25, 30, 40, 50, 70))
    enough = (
        n for n in rounded if n > too_few and uniformity.catches(threshold, n, DRAWS, tolerance)
    )
    return next(enough, MAX_REPLICATES)


def _contraction(ranked: Sequence[Replicate]) -> dict[str, float]:
    contraction = {}
    with np.errstate(all="ignore"):
        for name in ranked[0].truths if len(ranked) > 1 else ():
            prior = np.var([one.truths[name] for one in ranked], ddof=1)
            contraction[name] = float(1 - np.mean([one.variances[name] for one in ranked]) / prior)
    return contraction


def _detectable(threshold: float, ranked: int) -> str:
    if not (ranked and uniformity.catches(threshold, ranked, DRAWS, uniformity.GROSS_SHIFT)):
        return "Too few replicates were ranked to catch any but the grossest error."
    shift, narrowing = uniformity.detectable(threshold, ranked, DRAWS)
    return (
        f"Nine times in ten, a run of this size catches a normal posterior that is shifted by "
        f"{shift:.2f} SD, or that is {narrowing:.0%} too narrow, in any one quantity."
    )


def _charts(ranks: Mapping[str, Sequence[int]], threshold: float) -> list[Chart]:
    panels = []
    for name, some in ranks.items():
        n, levels = len(some), uniformity.levels(DRAWS)
        lower, upper = (limit / n - levels for limit in uniformity.band(threshold, n, DRAWS))
        found, x = uniformity.ecdf_counts(some, DRAWS) / n - levels, levels.tolist()
        series = [
            Series("simultaneous band", x, None, lower=lower.tolist(), upper=upper.tolist()),
            Series("ranks", x, found.tolist(), "step", group=1),
        ]
        panels.append(Panel(name, "fractional rank", "ECDF minus uniform", series))
    caption = (
        "The distribution of the truth's rank among the posterior draws, less the uniform. A "
        "correct sampler stays inside every band. A hump or a dip means bias; a wave means the "
        "wrong width."
    )
    firsts = range(0, len(panels), _PANELS_PER_CHART)
    return [Chart(caption, panels[first : first + _PANELS_PER_CHART]) for first in firsts]
