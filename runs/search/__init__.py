"""Searches runs by what was said, the tools that were called, the outcome and the time."""

from runs.search.requests import RunSearch
from runs.search.scanning import Found, search_runs

__all__ = ["Found", "RunSearch", "search_runs"]
