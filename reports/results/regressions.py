"""Charts of Cox and rate regressions."""

from typing import Any

import numpy as np

from ...fit import CoxFit, CoxFrailtyFit, RateFit
from ...verify.charts import Chart, Panel, Series
from .curves import baseline_chart
from .shapes import dots, forest, level

_MOST_TERMS, _BINS, _PER_BIN = 12, 8, 15


def hazard_ratios(fit: CoxFit) -> Chart:
    caption = f"Cox regression: hazard ratios with 95%{' robust' * fit.robust} intervals."
    return forest(caption, "hazard ratio", {"": fit.summary()}, ratios=True)


def rate_ratios(fit: RateFit) -> Chart:
    caption = f"{fit.title.replace('log ', '')}, with 95% intervals."
    return forest(caption, "ratio", {"": fit.summary()}, ratios=True)


def schoenfeld(fit: CoxFit) -> Chart:
    """Grambsch and Therneau's scaling, under which the mean at a time is the effect then."""
    residuals = fit.residuals("schoenfeld")
    times = residuals.index.get_level_values("time").to_numpy(float)
    scaled = fit.estimates + len(times) * residuals.to_numpy() @ fit.model_covariance
    bins = np.array_split(np.arange(len(times)), np.clip(len(times) // _PER_BIN, 1, _BINS))
    panels, skewed = [], bool(times[0] > 0 and times[-1] > 5 * np.median(times))
    for name, effect, y in zip(fit.names[:_MOST_TERMS], fit.estimates, scaled.T, strict=False):
        at, mean = (np.array([x[some].mean() for some in bins]) for x in (times, y))
        half = 1.96 * y.std() / np.sqrt([len(some) for some in bins])
        limits = (mean - half).tolist(), (mean + half).tolist()
        series = [
            dots("an event", times, y, 5, "cloud"),
            level(times, float(effect), "fitted effect"),
            Series("mean, with 95% interval", at.tolist(), mean.tolist(), "points", *limits, 1),
        ]
        panels.append(Panel(name, "time", "log hazard ratio", series, log_x=skewed))
    caption = "Scaled Schoenfeld residuals. If hazards are proportional, their means do not drift."
    cut = f" The first {_MOST_TERMS} terms are drawn." * (len(fit.names) > _MOST_TERMS)
    return Chart(caption + cut, panels)


def deviance(fit: CoxFit) -> Chart:
    residuals = fit.residuals("deviance").to_numpy()
    order = np.arange(1, len(residuals) + 1)
    series = [level(order, 0), dots("", order, residuals, style="cloud")]
    caption = "Deviance residuals. One beyond 3 either way marks a subject whom the model misses."
    return Chart(caption, [Panel("", "subject, in the table's order", "residual", series)])


def cox_baseline(fit: CoxFit) -> Chart:
    frame: Any = fit.baseline_hazard()
    strata = frame.groupby("stratum", sort=False) if "stratum" in frame else [("", frame)]
    curves = {str(name): (own["time"], own["cumulative_hazard"]) for name, own in strata}
    return baseline_chart("The cumulative hazard where every term is 0.", curves)


def frailty_baseline(fit: CoxFrailtyFit) -> Chart:
    steps = fit.baseline()
    caption = "The cumulative hazard at frailty 1, where every term is 0."
    return baseline_chart(caption, {"": (steps.index, steps)})
