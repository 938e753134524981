"""Measures a workbook before calamine sees it.

calamine sets aside memory for every cell between a sheet's corners, and copies a shared text into
each cell that uses it. A file of a few kilobytes could end the process, so it gets a new archive
with only the parts that were measured.
"""

import io
import posixpath
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from engine import limits
from engine.errors import Invalid
from testcases.imports.formats.number_formats import BUILT_IN
from testcases.imports.formats.parsed_file import Diagnostic, check_count
from testcases.imports.formats.rows import check_size

NOT_A_WORKBOOK = (
    "This is not a workbook that can be read. Save it as .xlsx without a password, or as CSV."
)

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_STRINGS, _STYLES, _ROOT = "xl/sharedstrings.xml", "xl/styles.xml", "_rels/.rels"
_DIGITS = "0123456789"

Attributes = dict[str, str]


class Sheet(NamedTuple):
    part: str
    is_hidden: bool


class SheetDetails(NamedTuple):
    """Holds the details of a sheet that calamine does not report. Rows and columns count from 1."""

    faults: dict[int, list[Diagnostic]]
    """The cells that hold no usable value, by column."""
    hidden_rows: list[int]
    formats: dict[tuple[int, int], str]
    """The format of each formatted number, by row and column. An unknown format is empty."""


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, expat.ExpatError, EOFError, OverflowError, RuntimeError,
            LookupError, ValueError):  # fmt: skip
        raise Invalid.at("file", NOT_A_WORKBOOK) from None


def _check_bytes(size: int) -> None:
    if size > limits.IMPORT_EXPANDED_BYTES:
        most = limits.IMPORT_EXPANDED_BYTES // limits.MB
        raise Invalid.at("file", f"Unpacked, the workbook is larger than {most} MB.", "too_large")


def _parser() -> expat.XMLParserType:
    def refuse(*_: object) -> None:
        raise ValueError("A workbook declares no entities.")

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    return parser


@lru_cache(maxsize=256)
def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


@lru_cache(maxsize=2048)
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        if not "A" <= letter <= "Z" or number > 26**3:
            raise ValueError("Not a column.")
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


class Package:
    def __init__(self, data: bytes) -> None:
        with _refusing_damage():
            self._archive = ZipFile(io.BytesIO(data))
            self._parts = {
                each.filename.replace("\\", "/").lower(): each for each in self._archive.infolist()
            }
            _check_bytes(sum(p.file_size for n, p in self._parts.items() if "/media/" not in n))
            links = {link["Id"]: link["Target"] for link in self._all(_LINKS, "Relationship")}
            self.sheets: dict[str, Sheet] = {}
            for sheet in self._all(_BOOK, "sheet"):
                target = links[next(sheet[key] for key in [*sheet, "id"] if _local(key) == "id")]
                part = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()
                is_hidden = sheet.get("state", "visible") != "visible"
                if "chartsheets/" not in part:
                    self.sheets[sheet["name"]] = Sheet(part, is_hidden)

    def _read(self, name: str) -> bytes:
        part = self._parts[name]
        _check_bytes(part.file_size)
        if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError("Other methods cannot be unpacked a piece at a time.")
        with self._archive.open(part) as stream:
            # This reads no more bytes than the archive declares.
            return stream.read(part.file_size)

    def _each(self, name: str, visit: Callable[[str, Attributes], None]) -> None:
        parser = _parser()
        parser.StartElementHandler = visit
        parser.Parse(self._read(name), True)

    def _all(self, name: str, wanted: str) -> list[Attributes]:
        found: list[Attributes] = []

        def visit(tag: str, attributes: Attributes) -> None:
            if _local(tag) == wanted:
                found.append(attributes)
                check_size(0, len(found) * 100)

        self._each(name, visit)
        return found

    def _formats(self) -> dict[str, str]:
        """Map the index of each cell style that changes how numbers look to its format's code."""
        if _STYLES not in self._parts:
            return {}
        codes, section = dict(BUILT_IN), ""
        used: list[int] = []

        def visit(tag: str, attributes: Attributes) -> None:
            nonlocal section
            tag = _local(tag)
            if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
                section = tag
            elif (section, tag) == ("numFmts", "numFmt"):
                codes[int(attributes["numFmtId"])] = attributes["formatCode"]
            elif (section, tag) == ("cellXfs", "xf"):
                used.append(int(attributes.get("numFmtId", 0)))
            check_size(0, len(used) + len(codes))

        self._each(_STYLES, visit)
        by_index = {str(index): codes.get(number, "") for index, number in enumerate(used)}
        return {at: code for at, code in by_index.items() if code.lower() not in ("general", "@")}

    def check_sheets(self, names: list[str]) -> tuple[bytes, dict[str, SheetDetails]]:
        """Check these sheets against the limits.

        Return an archive that holds only them, and each one's details.
        """
        with _refusing_damage():
            parts = [self.sheets[name].part for name in names]
            if len(set(parts)) < len(parts) or any("worksheets/" not in part for part in parts):
                raise ValueError("Each sheet has a part of its own.")
            scanner, details, packed = _SheetScanner(self._formats()), {}, io.BytesIO()
            with ZipFile(packed, "w") as archive:
                for name, part in zip(names, parts, strict=True):
                    content = self._read(part)
                    details[name] = scanner.sheet(content)
                    archive.writestr(self._parts[part].filename, content)
                for part in self._parts.keys() & {_BOOK, _LINKS, _STRINGS, _STYLES, _ROOT}:
                    content = self._read(part)
                    if part == _STRINGS:
                        scanner.strings(content)
                    archive.writestr(self._parts[part].filename, content)
            return packed.getvalue(), details


class _SheetScanner:
    """Scans sheets, and raises as soon as they together exceed a limit."""

    def __init__(self, formats: dict[str, str]) -> None:
        self._formats = formats
        self._cells = 0
        self._uses: dict[str, int] = {}

    def sheet(self, content: bytes) -> SheetDetails:
        # Counting tags as most programs write them is a hundred times quicker than parsing.
        for cells in accumulate(map(content.count, (b"<c/", b"<c ", b"<c>"))):
            check_size(0, cells)
        check_count(sum(map(content.count, (b"</v></c></row>", b"</is></c></row>"))) - 1)
        found, is_hidden = SheetDetails({}, [], {}), False
        row = column = height = width = filled = last_filled = 0
        kind, cell, style, is_formula, shared = "", "", "", False, list[str]()
        parser = _parser()
        parser.buffer_text = True

        def fault(message: str) -> None:
            if len(faults := found.faults.setdefault(column, [])) < limits.IMPORT_REMARKS:
                faults.append(Diagnostic(message, place=f"Row {row}"))

        def start(tag: str, attributes: Attributes) -> None:
            nonlocal row, column, height, width, filled, last_filled, kind, cell, is_formula
            nonlocal is_hidden, style
            tag = _local(tag)
            if tag == "c":
                kind, cell = attributes.get("t", ""), attributes.get("r", "")
                style = attributes.get("s", "0")
                if letters := cell.rstrip(_DIGITS):
                    column, row = _column_number(letters), int(cell[len(letters) :])
                else:
                    column += 1
            elif tag == "row":
                row, column = int(attributes.get("r", row + 1)), 0
                is_hidden = attributes.get("hidden") in ("1", "true")
            elif tag == "f":
                is_formula = True
                parser.EndElementHandler = end
            elif tag in ("v", "is"):
                if row != last_filled:
                    filled, last_filled = filled + 1, row
                    check_count(filled - 1)
                    if is_hidden:
                        found.hidden_rows.append(row)
                if row > height or column > width:
                    height, width = max(row, height), max(column, width)
                    check_size(width, self._cells + height * width)
                if style in self._formats and kind in ("", "n", "d"):
                    found.formats[row, column] = self._formats[style]
                if kind == "e":
                    fault(f"The cell {cell} holds an error, such as #N/A.")
                if kind == "s" or is_formula:
                    parser.CharacterDataHandler, parser.EndElementHandler = shared.append, end

        def end(tag: str) -> None:
            nonlocal is_formula
            tag = _local(tag)
            if tag == "f":
                return
            value = "".join(shared)
            shared.clear()
            parser.CharacterDataHandler = parser.EndElementHandler = None
            if kind == "s":
                self._uses[value] = self._uses.get(value, 0) + 1
            elif is_formula and not value and kind != "str":
                advice = "Open the workbook in a spreadsheet program, and save it again."
                fault(f"The formula in {cell} has no saved value. {advice}")
            is_formula = False

        parser.StartElementHandler = start
        parser.Parse(content, True)
        self._cells += height * width
        return found

    def strings(self, content: bytes) -> None:
        starts: list[int] = []
        parser = _parser()

        def start(tag: str, attributes: Attributes) -> None:
            if _local(tag) == "si":
                starts.append(parser.CurrentByteIndex)
                check_size(0, len(starts))
            elif "uniqueCount" in attributes:
                check_size(0, int(attributes["uniqueCount"]))

        parser.StartElementHandler = start
        parser.Parse(content, True)
        starts.append(len(content))
        sizes = [after - at for at, after in pairwise(starts)]
        _check_bytes(sum(sizes[int(i) if i.isdecimal() else 0] * n for i, n in self._uses.items()))
