"""Reads and writes the text files that a suite is made of."""

import json
import re
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from greenroom.errors import UsageError
from greenroom.yaml_text.reading import Node, YamlError, parse
from greenroom.yaml_text.writing import dump_quickly

_LARGEST_MB = 25
_JSON_STRING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?')


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > _LARGEST_MB * 2**20:
        raise UsageError(f"{path} is larger than {_LARGEST_MB} MB.")
    return path.read_bytes()


@dataclass
class TextFile:
    """Holds a file's text with LF line breaks, so that a checkout on Windows gives the
    same hashes.
    """

    path: Path
    text: str = ""
    encoding: str = "utf-8"
    newline: str = "\n"

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        data = read_bytes(path)
        encoding = json.detect_encoding(data)
        try:
            text = data.decode(encoding)
        except UnicodeError:
            raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        return cls(path, re.sub("\r\n?", "\n", text), encoding, "\r\n" if "\r\n" in text else "\n")

    def parse(self) -> Node:
        try:
            is_json = self.path.suffix.lower() == ".json"
            return parse(_JSON_STRING.sub(_for_yaml, self.text) if is_json else self.text)
        except YamlError as error:
            raise UsageError(f"{self.path}:{error.line}: {error}") from None


def _for_yaml(string: re.Match[str]) -> str:
    """Rewrite a JSON string for the YAML parser, which cannot read an emoji that is written as two
    escapes.
    """
    try:
        return dump_quickly(json.loads(string[0]).encode().decode())
    except ValueError:
        return string[0]


def write_together(texts: Sequence[tuple[TextFile, str]]) -> None:
    """Write the files, each in its own encoding and line breaks.

    None is replaced until all have been written.
    """
    fresh: dict[Path, Path] = {}
    try:
        for file, text in texts:
            real = file.path.resolve()
            real.parent.mkdir(parents=True, exist_ok=True)
            fresh[real] = real.with_name(f".{real.name}.{uuid.uuid4().hex}")
            fresh[real].write_text(text, file.encoding, newline=file.newline)
            if real.exists():
                shutil.copymode(real, fresh[real])
        for real, written in fresh.items():
            written.replace(real)
    finally:
        for written in fresh.values():
            written.unlink(missing_ok=True)
