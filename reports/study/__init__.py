"""The report of a simulation study."""

from .pages import study_document

__all__ = ["study_document"]
