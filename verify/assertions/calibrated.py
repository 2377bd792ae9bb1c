"""This sampler is calibrated."""

from ...fit.problem import Structure
from ...model.errors import InputError, shown
from ...model.seeds import DEFAULT_SEED
from ..calibration.judge import TOLERANCE
from ..calibration.parametric import Sampler
from ..calibration.suite import SUBJECTS, calibrate
from ..evidence import CalibrationResult
from .failure import FALSE_ALARM, failure, fraction, name_of


def assert_calibrated(
    model: Structure,
    sampler: Sampler,
    replicates: int = 1000,
    *,
    n: int = SUBJECTS,
    false_alarm: float = FALSE_ALARM,
    tolerance: float = TOLERANCE,
    seed: int = DEFAULT_SEED,
    jobs: int = 1,
) -> CalibrationResult:
    """Fail unless `sampler(table, model, seed)` passes simulation-based calibration.

    A correct sampler is refuted with probability at most `false_alarm`. It passes only if the
    run could have caught a shift of `tolerance` posterior SDs.
    """
    __tracebackhide__ = True
    if not callable(sampler):
        raise InputError(f"the sampler must be a function, not {shown(sampler)}")
    chance = fraction("false_alarm", false_alarm, 1e-12)
    found = calibrate(
        model,
        replicates,
        n=n,
        sampler=sampler,
        false_alarm=chance,
        tolerance=tolerance,
        seed=seed,
        jobs=jobs,
    )
    if found.passed:
        return found
    finding = f"Calibration is {found.verdict}. {found.summary}"
    for first in found.failures[:1]:
        finding += f" The first failure, in replicate {first['replicate']}: {first['error']}"
    smallest = min(found.p_values.values(), default=1)
    raise failure(
        finding,
        f"smallest p-value {smallest:.2g}, which refutes below {found.threshold:.2g}",
        seed,
        f"verify.assert_calibrated(model, {name_of(sampler, 'sampler')}, {replicates}, n={n}, "
        f"false_alarm={chance!r}, tolerance={tolerance!r}, seed={seed})",
    )
