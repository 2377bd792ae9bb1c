"""Claims, Monte Carlo tests and calibration."""
