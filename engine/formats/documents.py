"""Reads the text of a knowledge document from a text, Markdown or PDF file."""

from io import BytesIO

from engine import limits
from engine.formats.decoding import Decoded, decode_file

_TOO_LONG = f"The file holds more than {limits.DOCUMENT_CHARACTERS:,} characters. Split it."


def read_document(data: bytes, mime_type: str, encoding: str | None = None) -> Decoded:
    """Gives the file's text, or raises a `ValueError` in plain words."""
    kind = mime_type.partition(";")[0].strip().lower()
    if kind == "application/pdf":
        found = Decoded(_text_of_pdf(data), "utf-8")
    elif kind.startswith("text/") or kind in ("application/json", "application/octet-stream"):
        # An upload has no known type if it is text in an encoding that must be named.
        found = decode_file(data, encoding)
        if "\0" in found.text:
            raise ValueError("A document must be a text, Markdown or PDF file. This one is binary.")
    else:
        raise ValueError(f"A document must be a text, Markdown or PDF file, not {kind}.")
    text = found.text
    if len(text) > limits.DOCUMENT_CHARACTERS:
        raise ValueError(_TOO_LONG)
    if not text.strip():
        raise ValueError("The file holds no text. A scanned PDF needs text recognition first.")
    # The same document must have the same hash, whichever system saved it.
    return found._replace(text=text.replace("\r\n", "\n"))


def _text_of_pdf(data: bytes) -> str:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    pages: list[str] = []
    length = 0
    try:
        reader = PdfReader(BytesIO(data))
        too_many = len(reader.pages) > limits.DOCUMENT_PAGES
        for page in () if too_many else reader.pages:
            pages.append(page.extract_text())
            length += len(pages[-1])
            if length > limits.DOCUMENT_CHARACTERS:
                break
    except FileNotDecryptedError:
        raise ValueError("The PDF needs a password. Save a copy without one.") from None
    except Exception:  # A damaged file makes pypdf raise nearly any built-in error.
        raise ValueError("The PDF is damaged and cannot be read.") from None
    if too_many:
        raise ValueError(f"The PDF has more than {limits.DOCUMENT_PAGES:,} pages. Split it.")
    # A font's own character map can yield lone surrogates, which cannot be stored.
    return "\n\n".join(pages).encode(errors="replace").decode()
