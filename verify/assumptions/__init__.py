"""Does a model suit the data? The paper's theorems, turned into tests."""

from .outcome import Assessment, CheckResult
from .suite import check

__all__ = ["Assessment", "CheckResult", "check"]
