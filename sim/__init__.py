"""Paths drawn from a model's definition."""
