"""Baselines without a formula: gamma-process priors, and Breslow's estimate."""
