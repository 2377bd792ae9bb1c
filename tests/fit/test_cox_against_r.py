import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from recurra import events, fit

SCRIPT = """
if (!suppressWarnings(require(survival, quietly = TRUE))) quit(status = 77)
d <- read.csv("data.csv")
f <- coxph(Surv(start, stop, event) ~ x + z + before + offset(o) + strata(g), data = d,
           weights = w, cluster = cluster, ties = commandArgs(TRUE), eps = 1e-11)
by_id <- function(...) rowsum(residuals(f, ...), d$id)
for (v in list(coef(f), f$var, f$naive.var, f$loglik, c(f$wald.test, f$score),
               # R leaves the offset out of its robust score test.
               if (any(d$o != 0)) numeric() else f$rscore,
               f$concordance["concordance"], by_id("martingale"), by_id("score", weighted = TRUE),
               by_id("dfbeta"),
               # R's formula for the deviance holds for at most one event.
               residuals(f, "deviance", collapse = d$id)[rowsum(d$event, d$id) < 2],
               sort(residuals(f, "schoenfeld")[, 1])))
  cat(format(as.vector(v), digits = 15), "\\n")
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize(("ties", "offset"), [("efron", 1), ("efron", 0), ("breslow", 0)])
def test_every_option_at_once(tmp_path, ties, offset):
    rng, ids = np.random.default_rng(1), np.arange(1, 81).repeat(4)
    frame = pd.DataFrame({"id": ids, "cluster": ids // 3, "g": ids % 3, "w": 0.5 + ids % 4})
    frame["stop"] = pd.Series(rng.integers(2, 7, 320)).groupby(ids).cumsum()
    frame["start"] = frame.groupby("id").stop.shift(fill_value=0) + (rng.random(320) < 0.2)
    frame["event"] = rng.integers(2, size=320)
    frame["before"] = frame.groupby("id").event.cumsum() - frame.event
    frame = frame.assign(x=rng.normal(size=81)[ids], z=rng.normal(size=320), o=rng.random(320))
    frame["o"] *= offset
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "fit.R").write_text(SCRIPT)
    run = subprocess.run(["Rscript", "fit.R", ties], cwd=tmp_path, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs R's survival package")
    assert run.returncode == 0, run.stderr
    options = {"strata": "g", "weights": "w", "offset": "o", "robust": True, "ties": ties}
    result = fit.cox(events.read(frame), "x + z + earlier_events", outcome="event", **options)
    found = [
        result.estimates,
        result.covariance,
        result.model_covariance,
        [result.null_loglik, result.loglik],
        result.tests().statistic[["wald", "score"]],
        [] if offset else result.tests().statistic["robust_score"],
        result.concordance,
        *map(result.residuals, ["martingale", "score", "dfbeta"]),
        result.residuals("deviance")[frame.groupby("id").event.sum().to_numpy() < 2],
        np.sort(result.residuals("schoenfeld").x),
    ]
    for ours, line in zip(found, run.stdout.splitlines(), strict=True):
        assert_allclose(np.ravel(ours, "F"), np.array(line.split(), float), rtol=1e-6, atol=1e-9)
