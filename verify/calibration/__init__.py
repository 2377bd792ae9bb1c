"""Simulation-based calibration: is the truth's rank among posterior draws uniform?"""

from .suite import calibrate, run_calibrations

__all__ = ["calibrate", "run_calibrations"]
