"""The one checked event table, and reading and writing it."""

from .table import CENSORED, DEATH, EVENT, EventTable

__all__ = ["CENSORED", "DEATH", "EVENT", "EventTable"]
