"""Turns bytes into text: for imports, documents, uploads and the answers of other servers."""

import codecs
import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from engine.schema.base import Label

# Latin-1 takes any bytes, so the library never goes on to guess an encoding by its looks.
_TRIED = ["utf-8", "cp1252", "iso8859-1"]
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
# Python also has codecs such as punycode and unicode_escape, which a server must not get to pick.
_CHARSET = re.compile(
    r"charset=[\"']?((?:utf-?(?:8|16)|iso-?8859|latin|windows-|cp\d|shift|euc|gb|big5|koi8)[\w-]*)",
    re.IGNORECASE,
)
_HTML_HEAD = 1024  # HTML requires a page to declare its encoding within this many bytes.


class Decoded(NamedTuple):
    text: str
    encoding: str
    warning: str | None = None


def encoding_named(name: str) -> str:
    """Gives Python's name for an encoding that a user typed, or raises ValueError."""
    try:
        if (known := codecs.lookup(name).name) not in _NOT_FOR_FILES:
            return known
    except LookupError:
        pass
    raise ValueError("Unknown encoding. Give one such as utf-8 or cp1250.")


Encoding = Annotated[Label, AfterValidator(encoding_named)]


def decode(data: bytes, named: str | None = None) -> Decoded:
    """Tries the named encoding, then a byte order mark, then UTF-8, then Windows-1252."""
    from bs4.dammit import UnicodeDammit

    if not data.removeprefix(codecs.BOM_UTF8):
        return Decoded("", named or "utf-8")
    # The name "utf-16" leaves the byte order to the mark, which the library takes off first.
    is_left_to_mark = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    first = [named] if named and not is_left_to_mark else []
    found = UnicodeDammit(data, known_definite_encodings=first, user_encodings=_TRIED)
    encoding = codecs.lookup(found.original_encoding or "utf-8").name
    return Decoded(found.unicode_markup or "", encoding)


def decode_file(data: bytes, named: str | None = None) -> Decoded:
    """Raises ValueError if the file is not text in the named encoding, or in a usual one."""
    text, encoding, _ = decode(data, named)
    is_marked = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if encoding == named or (encoding.startswith("utf") and (is_marked or not named)):
        return Decoded(text, encoding)
    if named or is_marked or encoding != "cp1252":
        advice = "Save it as UTF-8, or name its encoding, such as encoding=cp1250."
        raise ValueError(f"The file is not {named or 'UTF-8'} text. {advice}")
    warning = (
        "The file is not UTF-8, and was read as cp1252 (Windows-1252). "
        "If any letters look wrong, name its encoding or save it as UTF-8."
    )
    return Decoded(text, encoding, warning)


def decode_body(body: bytes, content_type: str) -> str:
    """The text of an answer, in the charset that its type or its own HTML declares."""
    head = body[:_HTML_HEAD].decode("latin-1") if "html" in content_type.lower() else ""
    declared = _CHARSET.search(content_type) or _CHARSET.search(head)
    return decode(body, declared[1] if declared else None).text
