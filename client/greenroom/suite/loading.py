"""Reads a suite file, and follows its `{file: PATH}` references."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from greenroom.errors import Problem, UsageError
from greenroom.suite.files import TextFile, read_bytes
from greenroom.yaml_text.reading import Node

_KEYS = ("assistant", "spec", "tests")
_MOST_TEXT_MB = 20
_DEEPEST_INCLUDE = 16


@dataclass(frozen=True)
class Place:
    """A value in one of the suite's YAML files."""

    file: TextFile
    root: Node
    path: str = ""

    def at(self, *steps: object) -> "Place":
        return Place(self.file, self.root, ".".join(filter(None, [self.path, *map(str, steps)])))

    @property
    def line(self) -> int:
        return self.root.line_of(self.path)

    def says(self, message: str) -> str:
        return f"{self.file.path}:{self.line}: {self.path}{': ' if self.path else ''}{message}"


@dataclass
class Suite:
    """A loaded suite file.

    `spec` and `tests` are in the form that the server takes, or None if the file leaves them out.
    """

    top: Place
    assistant: str = ""
    spec: dict[str, Any] | None = None
    tests: list[dict[str, Any]] | None = None
    places: list[Place] = field(default_factory=list)
    """Where each of `tests` is written."""
    written: list[dict[str, Any]] = field(default_factory=list)
    """Each of `tests`, with its references as they are written."""
    included: list[Place] = field(default_factory=list)
    uploads: dict[str, Path] = field(default_factory=dict)
    """Maps each `file_uri` to the file to upload."""
    texts: dict[int, TextFile] = field(default_factory=dict)
    """Maps the `id` of each reference to the text file that it names."""
    uses: Counter[Path] = field(default_factory=Counter)

    @property
    def files(self) -> list[TextFile]:
        return [self.top.file, *(place.file for place in self.included), *self.texts.values()]

    def only(self, indexes: Sequence[int]) -> "Suite":
        """Return the suite with only these cases."""
        return replace(
            self,
            tests=[(self.tests or [])[index] for index in indexes],
            places=[self.places[index] for index in indexes],
            written=[self.written[index] for index in indexes],
        )

    def locate(self, problem: Problem) -> str:
        """Return the server's message about a field, with the file and line that hold the field."""
        part, _, rest = (problem.attr or "").partition(".")
        number, _, inner = rest.partition(".")
        if part == "tests" and number.isdecimal() and int(number) < len(self.places):
            return self.places[int(number)].at(inner).says(problem.detail)
        if part in ("spec", "draft", "slug") or problem.attr == "tests":
            key = {"draft": "spec", "slug": "assistant"}.get(part, part)
            return self.top.at(key, rest).says(problem.detail)
        return str(problem)


def load_suite(path: Path, unsaved: Mapping[Path, str] | None = None) -> Suite:
    """Load a suite file. The texts in `unsaved` are read in place of their files."""
    return _Loader(path, unsaved or {}).load()


def named_suite(path: Path, assistant: str | None = None) -> Suite:
    """Load a suite and set its `assistant` to the given one, or else to the one that the file
    names.
    """
    suite = load_suite(path)
    suite.assistant = assistant or suite.assistant
    if not suite.assistant:
        raise UsageError(suite.top.at("assistant").says("Give the assistant's slug."))
    return suite


def load_variants(path: Path) -> list[dict[str, Any]]:
    """Load a matrix's list of `{name, spec}`. Each `spec` may refer to files, as a suite's does."""
    return _Loader(path, {}).load_variants()


def is_reference(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"file"}


class _Loader:
    def __init__(self, path: Path, unsaved: Mapping[Path, str]) -> None:
        self._unsaved = unsaved
        file = self._open(path)
        self._suite = Suite(Place(file, file.parse()))
        self._folder = path.parent.resolve()
        self._yaml_files = {path.resolve()}
        self._uris: dict[Path, str] = {}
        self._characters = 0

    def load_variants(self) -> list[dict[str, Any]]:
        top = self._suite.top
        listed = top.root.value
        if isinstance(listed, dict) and listed.keys() == {"variants"}:
            top, listed = top.at("variants"), listed["variants"]
        if not listed or not isinstance(listed, list):
            raise UsageError(top.says("Must be a list of variants, each with a name and a spec."))
        variants = []
        for number, variant in enumerate(listed):
            if not isinstance(variant, dict) or variant.get("spec") is None:
                raise UsageError(top.at(number).says("Give a name and a spec, which may be {}."))
            spec = self._spec(variant["spec"], top.at(number, "spec"))
            variants.append(variant | {"spec": spec})
        if self._suite.uploads:
            raise UsageError(top.says("A variant cannot upload a file. Give the document's text."))
        return variants

    def load(self) -> Suite:
        suite, top = self._suite, self._suite.top
        data = top.root.value
        if not isinstance(data, dict):
            raise UsageError(top.says("A suite file holds the keys assistant, spec and tests."))
        for key in data:
            # Editors read `$schema`, and users keep YAML anchors under `x-` keys.
            if key not in _KEYS and key != "$schema" and not key.startswith("x-"):
                close = get_close_matches(key[:100].lower(), _KEYS, n=1)
                hint = f'Did you mean "{close[0]}"?' if close else f"Use {', '.join(_KEYS)}."
                raise UsageError(top.at(key).says(f"Unknown field. {hint}"))
        if isinstance(slug := data.get("assistant"), dict | list):
            raise UsageError(top.at("assistant").says("Must be the assistant's slug."))
        suite.assistant = "" if slug is None else str(slug).strip()
        if data.get("spec") is not None:
            suite.spec = self._spec(data["spec"], top.at("spec"))
        if data.get("tests") is not None:
            if not isinstance(data["tests"], list):
                raise UsageError(
                    top.at("tests").says('Must be a list. Begin each entry with "- ".')
                )
            suite.tests = self._cases(data["tests"], top.at("tests"), 0)
        return suite

    def _spec(self, written: Any, place: Place) -> dict[str, Any]:
        spec = dict(_fields(written, place))
        if is_reference(spec.get("prompt")):
            spec["prompt"] = self._text(spec["prompt"], place.at("prompt"))
        if isinstance(spec.get("knowledge"), list):
            spec["knowledge"] = [
                self._document(document, place.at("knowledge", index))
                for index, document in enumerate(spec["knowledge"])
            ]
        return spec

    def _document(self, document: Any, place: Place) -> Any:
        if not isinstance(document, dict) or not is_reference(document.get("text")):
            return self._part(document, place)
        source = document["text"]
        if str(source["file"]).lower().endswith(".pdf") and "file_uri" not in document:
            return document | {"text": "", "file_uri": self._upload(source, place.at("text"))}
        return document | {"text": self._text(source, place.at("text"))}

    def _cases(self, written: Any, place: Place, depth: int) -> list[dict[str, Any]]:
        if isinstance(written, list):
            entries = [(entry, place.at(index)) for index, entry in enumerate(written)]
        else:
            entries = [(written, place)]
        cases = []
        for entry, where in entries:
            if is_reference(entry):
                cases += self._include(entry, where, depth + 1)
                continue
            case = self._message(_fields(entry, where), where)
            if isinstance(case.get("transcript"), list):
                messages = enumerate(case["transcript"])
                said = [self._message(each, where.at("transcript", n)) for n, each in messages]
                case = case | {"transcript": said}
            cases.append(case)
            self._suite.places.append(where)
            self._suite.written.append(entry)
        return cases

    def _include(self, reference: Any, place: Place, depth: int) -> list[dict[str, Any]]:
        path = self._path(reference, place)
        if path.suffix.lower() not in (".yaml", ".yml", ".json"):
            advice = "Bring other formats in with `greenroom import`."
            raise UsageError(place.says(f"{path} must be a YAML or JSON file. {advice}"))
        if path.resolve() in self._yaml_files:
            raise UsageError(place.says(f"{path} is already part of this suite."))
        if depth > _DEEPEST_INCLUDE:
            raise UsageError(place.says(f"Files are nested more than {_DEEPEST_INCLUDE} deep."))
        self._yaml_files.add(path.resolve())
        file = self._read(path, place)
        top = Place(file, file.parse())
        self._suite.included.append(top)
        return self._cases(top.root.value, top, depth)

    def _message(self, message: Any, place: Place) -> Any:
        if not isinstance(message, dict) or not isinstance(message.get("content"), list):
            return message
        parts = enumerate(message["content"])
        return message | {"content": [self._part(p, place.at("content", n)) for n, p in parts]}

    def _part(self, part: Any, place: Place) -> Any:
        if isinstance(part, dict) and is_reference(part.get("file_uri")):
            return part | {"file_uri": self._upload(part["file_uri"], place.at("file_uri"))}
        return part

    def _upload(self, reference: Any, place: Place) -> str:
        path = self._path(reference, place)
        if path not in self._uris:
            self._uris[path] = f"upload:{hashlib.sha256(read_bytes(path)).hexdigest()}"
            self._suite.uploads[self._uris[path]] = path
        return self._uris[path]

    def _text(self, reference: Any, place: Place) -> str:
        file = self._suite.texts[id(reference)] = self._read(self._path(reference, place), place)
        self._suite.uses[file.path.resolve()] += 1
        return file.text

    def _open(self, path: Path) -> TextFile:
        return TextFile(path, self._unsaved[path]) if path in self._unsaved else TextFile.read(path)

    def _read(self, path: Path, place: Place) -> TextFile:
        file = self._open(path)
        self._characters += len(file.text)
        if self._characters > _MOST_TEXT_MB * 2**20:
            raise UsageError(place.says(f"The suite's files hold more than {_MOST_TEXT_MB} MB."))
        return file

    def _path(self, reference: Any, place: Place) -> Path:
        """Resolve a reference within the suite's folder, so that a pull request cannot send other
        files of the CI machine.
        """
        name = reference["file"]
        if not isinstance(name, str) or "\0" in name:
            raise UsageError(place.says("file must be a path."))
        path = Path(os.path.normpath(place.file.path.parent / name.replace("\\", "/")))
        if not (real := Path(os.path.realpath(path))).is_relative_to(self._folder):
            raise UsageError(place.says(f"{name} is outside the suite file's folder."))
        # A checkout's .git folder holds the job's token, and .env its other secrets.
        if any(part.startswith(".") for part in real.relative_to(self._folder).parts):
            raise UsageError(place.says(f"{name} is hidden, or in a hidden folder. Move it."))
        if not os.path.isfile(path):
            raise UsageError(place.says(f"There is no file {path}."))
        return path


def _fields(value: Any, place: Place) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(place.says("Must be an object with named fields."))
    return value
