"""Estimators and samplers."""
