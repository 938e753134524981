"""Save as test: a turn of any run, with the conversation before it, becomes a case."""

from runs.saving.previews import Preview, preview, save
from runs.saving.requests import Saving

__all__ = ["Preview", "Saving", "preview", "save"]
