"""Resolves the files that a config names.

The client sends them along, so the server never opens a path.
"""

from functools import cache
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from engine import limits
from engine.errors import Invalid, Problem
from engine.wording import clip
from testcases.imports.formats.parsed_file import ParsedFile
from testcases.imports.formats.promptfoo.templates import ExpansionBudget, Unsupported
from testcases.imports.formats.source import ImportOptions, Source

PREFIX = "file://"

_LONGEST_PATH = 4096
_SCRIPTS = {".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".py", ".rb", ".go", ".sh"}
_MEDIA = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".mp3", ".wav", ".mp4", ".webm"}


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(PREFIX)


def suffix_of(reference: str) -> str:
    """Return a reference's file extension, ignoring a final `:function` or `#sheet`."""
    name = PurePosixPath(reference.removeprefix(PREFIX)).name
    return PurePosixPath(name.partition("#")[0].partition(":")[0]).suffix.lower()


def is_script(reference: str) -> bool:
    return suffix_of(reference) in _SCRIPTS or reference.startswith(("exec:", "package:"))


def in_file(source: Source, error: Invalid) -> Invalid:
    return Invalid(
        Problem("file", f"{clip(source.filename)}: {each.message}", each.code)
        for each in error.problems
    )


class Files:
    """Holds a config, the files that it names, and the parsed file that its cases are added to."""

    def __init__(self, source: Source, parsed_file: ParsedFile, config: dict[str, Any]) -> None:
        self.source, self.parsed_file, self.config = source, parsed_file, config
        self.budget = ExpansionBudget()
        self.sources = cache(self._sources)
        self._missing: dict[str, None] = {}
        self._opened: dict[str, Source] = {}

    def check_complete(self) -> None:
        """Report all missing files at once. The client responds by sending them."""
        advice = "Run greenroom import on the config, which sends its files along."
        if self._missing:
            raise Invalid(
                Problem(
                    f"attachments.{reference[:_LONGEST_PATH]}",
                    f"The config names {clip(reference)}, and the server opens no paths. {advice}",
                    "missing_file",
                )
                for reference in islice(self._missing, limits.IMPORT_REMARKS)
            )

    def warn_of_encodings(self) -> None:
        for source in self._opened.values():
            if doubt := source.encoding_warning:
                self.parsed_file.warn(doubt, place=clip(source.filename))

    def _sources(self, reference: str) -> list[Source]:
        """Return the files for a reference. A pattern such as `tests/*.yaml` may give several."""
        if is_script(reference):
            raise Unsupported(f"{clip(reference)} is a script, which never runs")
        if suffix_of(reference) in _MEDIA:
            raise Unsupported(f"{clip(reference)} is not text; add it to the case as an upload")
        if "://" in reference.removeprefix(PREFIX) or "{{" in reference:
            raise Unsupported(f"{clip(reference)} is not a plain path beside the config")
        found = (self.source.attachments or {}).get(reference)
        if not found:
            self._missing[reference] = None
            raise Unsupported(f"{clip(reference)} was not sent")
        sheet = reference.partition("#")[2].strip()[:200] or self.source.options.sheet
        options = ImportOptions.model_construct(sheet=sheet, encoding=self.source.options.encoding)
        sources = {name: Source(name, data, options) for name, data in found.items()}
        self._opened |= sources
        return list(sources.values())

    def content(self, source: Source) -> Any:
        """Return the data of a JSON or YAML file, or the text of any other file."""
        try:
            if source.suffix in (".json", ".jsonl", ".yaml", ".yml"):
                return source.document
            return source.text.replace("\r\n", "\n").strip()
        except Invalid as error:
            raise in_file(source, error) from None

    def resolved(self, value: Any) -> Any:
        """Resolve a `file://` reference, or a `$ref` within the config.

        Other values are returned unchanged.
        """
        if is_reference(value):
            found = [self.content(source) for source in self.sources(value)]
            return found[0] if len(found) == 1 else found
        if not isinstance(value, dict) or value.keys() != {"$ref"}:
            return value
        pointer, target = str(value["$ref"]), self.config
        for key in pointer.removeprefix("#/").split("/"):
            if not pointer.startswith("#/") or not isinstance(target, dict) or key not in target:
                raise Unsupported(f"the $ref {clip(pointer)} names nothing in the config")
            target = target[key]
        return target
