"""Saves a turn of any run, with the conversation before it, as a test case."""

from runs.save_as_test.previews import Preview, preview, save
from runs.save_as_test.requests import Saving

__all__ = ["Preview", "Saving", "preview", "save"]
