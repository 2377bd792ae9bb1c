"""An analysis as a record for JSON."""

from typing import Any

import pandas as pd

from ..fit import Posterior
from ..fit.diagnostics.subjects import Fitted
from ..verify.analysis import Analysis


def fit_record(analysis: Analysis, command: str = "") -> dict[str, Any]:
    part, table, checks = analysis.part, analysis.fit.problem.table, analysis.part("checks")
    loo, scores = part("loo"), part("scores")
    columns: Any = [loo.pointwise if loo else None if scores is None else scores.rename("loglik")]
    if (residuals := part("residuals")) is not None:
        columns.append(residuals.add_prefix("residual_"))
    if (influence := part("influence")) is not None:
        columns.append(influence["divergence"])
    subjects = pd.concat([pd.DataFrame(index=pd.Index(table.ids, name="id")), *columns], axis=1)
    return {
        "command": command,
        "seed": analysis.seed,
        "method": "bayes" if analysis.is_bayesian else "ml",
        "data": {
            "subjects": table.n_subjects,
            "events": table.counts.sum(),
            "deaths": table.died.sum(),
        },
        **_fit(analysis.fit),
        "lpml": loo and loo.lpml,
        "rival": analysis.rival and _fit(analysis.rival),
        "subjects": subjects.reset_index().to_dict("list"),
        "checks": _rows(checks and checks.statistics),
        **{x: _rows(part(x)) for x in ("cox", "comparison", "expected", "lifetime", "risks")},
        "omitted": analysis.omitted,
    }


def _fit(fit: Fitted) -> dict[str, Any]:
    record = {"kind": fit.problem.model.kind, "converged": fit.converged}
    record |= {"notes": fit.remarks()[1], "parameters": _rows(fit.summary())}
    if isinstance(fit, Posterior):
        return record | {"warnings": fit.warnings, "priors": fit.prior.describe(list(fit.draws))}
    return record | {
        "warnings": [*filter(None, [fit.message])],
        "loglik": fit.loglik,
        "aic": fit.aic,
    }


def _rows(frame: pd.DataFrame | None) -> Any:
    if frame is None:
        return None
    return frame.reset_index(drop=frame.index.name is None).to_dict("records")
