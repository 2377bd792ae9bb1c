"""Assertions for other people's tests, each with a stated chance of a false alarm."""

from .calibrated import assert_calibrated
from .follows import assert_follows, check_paths

__all__ = ["assert_calibrated", "assert_follows", "check_paths"]
