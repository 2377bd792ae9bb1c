"""Figures and PDF reports."""
