"""Reads CSV and TSV files, with whichever separator the header uses."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from engine import limits
from engine.errors import Invalid
from engine.formats.csv_text import unguarded
from testcases.imports.formats.headings import Headings
from testcases.imports.formats.parsed_file import ParsedFile
from testcases.imports.formats.rows import HEADER_WITHIN, Row, check_size, filled_rows
from testcases.imports.formats.source import Source
from testcases.imports.formats.table import read_table

_SEPARATORS = ",;\t|"
_HEAD = 256 * 1024
# Excel names the separator in this way, on a line above the table.
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)
# Lines are cut as they are needed: StringIO would first copy all the text at four bytes a letter.
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")

csv.field_size_limit(limits.IMPORT_BYTES)


def recognises(source: Source) -> bool:
    return source.syntax == "table"


def read(source: Source) -> ParsedFile:
    separator = separator_of(source, Headings(source).score)
    parsed_file = ParsedFile("tsv" if separator == "\t" else "csv")
    read_table(source, parsed_file, rows_of(source, separator))
    return parsed_file


def separator_of(source: Source, score: Callable[[Sequence[str]], int]) -> str:
    """Choose the separator that gives the best header by `score`, or else the widest first row."""
    if (declared := _DECLARED.match(source.text)) and declared[1] in _SEPARATORS:
        return declared[1]

    def merit(separator: str) -> tuple[int, int]:
        rows = first_rows(source, separator)
        return max(((score(row), len(row)) for row in rows if score(row)), default=(0, 0))

    def width(separator: str) -> int:
        return source.text[:_HEAD].lstrip().partition("\n")[0].count(separator)

    usual = "\t" if source.suffix in (".tsv", ".tab") else ","
    return max(usual + _SEPARATORS, key=lambda each: (merit(each), width(each)))


def first_rows(source: Source, separator: str) -> list[list[str]]:
    """Return the first rows, in which the header is looked for, even if the rest is malformed."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        head = io.StringIO(source.text[:_HEAD], newline="")
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        rows += islice(filter(any, reader), HEADER_WITHIN)
    return rows


def rows_of(source: Source, separator: str) -> list[Row]:
    # The reader would make every cell of an endless header before any could be counted.
    unquoted = source.text[:_HEAD].partition('"')[0].splitlines()
    check_size(max((line.count(separator) for line in unquoted), default=0), 0)
    return filled_rows(_rows(source.text, separator))


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines = (found[0] for found in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    is_guarded, line = "'" in text, 1
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells) and not (number == 1 and _DECLARED.match(text)):
                place = f"Line {line}" if line == number else f"Line {line} (row {number})"
                yield Row(place, list(map(unguarded, cells)) if is_guarded else cells)
            line = reader.line_num + 1
    except csv.Error:
        message = (
            f"Line {line}: A cell that begins with a double quote must end with one. "
            'Put the whole cell in quotes, and write each quote inside it twice, as "".'
        )
        raise Invalid.at("file", message, "invalid_csv") from None
