"""Sends a file to import, with the files that a promptfoo config names.

The server says which references it needs. One is sent only if a file that was already sent spells
it out, and only from inside the config's folder, so neither a config nor a server can reach
anything else.
"""

import base64
import glob
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from greenroom.api import Api, assistant_path
from greenroom.errors import ApiError, UsageError, listed

_LARGEST_MB = 50
_PREFIX = "file://"


def import_file(api: Api, slug: str, path: Path, options: Mapping[str, Any]) -> Any:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    bundle = _Bundle(path)
    while True:
        try:
            return api.call(
                "POST",
                f"{assistant_path(slug)}/test-cases/import",
                file=(path.name, bundle.main),
                more_files=bundle.parts(),
                form={name: value for name, value in options.items() if value},
            )
        except ApiError as error:
            if error.code == "missing_file":
                bundle.add([str(p.attr).removeprefix("attachments.") for p in error.problems])
            elif error.status == 400:
                faults = listed([f"{path}: {problem.detail}" for problem in error.problems])
                raise UsageError(f"Nothing was imported.\n{faults}") from None
            else:
                raise


class _Bundle:
    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, path.parent.resolve()
        self._room = _LARGEST_MB * 2**20
        self.main = self._read(path)
        self._attached: dict[str, dict[str, bytes]] = {}

    def parts(self) -> dict[str, tuple[str, bytes]]:
        encoded = {
            reference: {name: base64.b64encode(data).decode() for name, data in files.items()}
            for reference, files in self._attached.items()
        }
        part = ("attachments.json", json.dumps(encoded).encode())
        return {"attachments": part} if encoded else {}

    def add(self, references: list[str]) -> None:
        sent = [self.main, *(data for each in self._attached.values() for data in each.values())]
        text = b"\n".join(sent).decode(errors="replace")
        faults = []
        for reference in references:
            try:
                if reference in self._attached or not _is_spelt_out(reference, text):
                    raise UsageError("is not written out in the config or its UTF-8 files")
                found = self._files(reference)
            except UsageError as error:
                faults.append(f"{self._path}: {reference} {error}.")
            else:
                self._attached[reference] = {
                    each.relative_to(self._folder).as_posix(): self._read(each) for each in found
                }
        if faults:
            raise UsageError(f"Nothing was imported.\n{listed(faults)}")

    def _files(self, reference: str) -> list[Path]:
        """Find the files that a reference names. The part after `#` names a sheet."""
        name = reference.removeprefix(_PREFIX).partition("#")[0]
        found = [self._inside(self._folder / name)]
        if not found[0].is_file():
            names = sorted(glob.glob(name, root_dir=self._folder, recursive=True))
            found = [self._inside(self._folder / each) for each in names]
        if not (files := [each for each in found if each.is_file()]):
            raise UsageError("names no file")
        return files

    def _inside(self, path: Path) -> Path:
        if not path.resolve().is_relative_to(self._folder):
            raise UsageError("is outside the config's folder. Copy it there")
        return path.resolve()

    def _read(self, path: Path) -> bytes:
        self._room -= path.stat().st_size
        if self._room < 0:
            raise UsageError(f"An import takes at most {_LARGEST_MB} MB, and {path} passes that.")
        return path.read_bytes()


def _is_spelt_out(reference: str, text: str) -> bool:
    """Tell whether a sent file holds the whole reference, so that `.env` is not found in
    `process.env` or `.env.example`.
    """
    for found in re.finditer(re.escape(reference) + r"(?![\w./*-])", text):
        if not re.fullmatch(r"[\w./*-]", text[found.start() - 1 : found.start()]):
            return "\0" not in reference
    return False
