"""Generates the secrets that the operator did not set, once, and keeps them in the data folder."""

import base64
import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def generated_secret(path: Path, size: int) -> str:
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(base64.urlsafe_b64encode(secrets.token_bytes(size)))
            draft.flush()
            os.fsync(draft.fileno())
            # Of several processes that start together, one link wins and all read that one.
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
