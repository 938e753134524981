"""Lists the file formats that cases are imported from.

To add one, write a module here and list it below.
"""

from typing import Protocol

from engine.errors import Invalid
from testcases.imports.formats import (
    chat,
    check_list,
    delimited,
    flat_objects,
    otlp,
    promptfoo,
    suite,
    workbook,
)
from testcases.imports.formats.parsed_file import ParsedFile
from testcases.imports.formats.source import Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> ParsedFile: ...


_SCRIPTS = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".py")
# The first format that recognises a file reads it. The last one accepts any file.
FORMATS: list[Format] = [
    promptfoo,
    workbook,
    delimited,
    otlp,
    check_list,
    chat,
    flat_objects,
    suite,
]


def read_cases(source: Source) -> ParsedFile:
    if not source.data:
        raise Invalid.at("file", "The file is empty.", "empty")
    if source.suffix in _SCRIPTS:
        message = "The file is a script, and scripts never run. Save the config as YAML or JSON."
        raise Invalid.at("file", message)
    if source.syntax != "xlsx" and source.text.startswith("```"):
        raise Invalid.at("file", "Line 1: Remove the code fence, ```, here and at the end.")
    return next(each for each in FORMATS if each.recognises(source)).read(source)
