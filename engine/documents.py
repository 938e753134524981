"""Reads the text of a knowledge document from a text, Markdown or PDF file."""

from io import BytesIO

from engine import limits

_TOO_LONG = f"The file holds more than {limits.DOCUMENT_CHARACTERS:,} characters. Split it."


def text_of_file(data: bytes, mime_type: str) -> str:
    """The file's text, or a `ValueError` in plain words."""
    kind = mime_type.partition(";")[0].strip().lower()
    if kind == "application/pdf":
        text = _text_of_pdf(data)
    elif kind.startswith("text/") or kind == "application/json":
        text = _decode(data)
    else:
        raise ValueError(f"A document must be a text, Markdown or PDF file, not {kind}.")
    if len(text) > limits.DOCUMENT_CHARACTERS:
        raise ValueError(_TOO_LONG)
    if not text.strip():
        raise ValueError("The file holds no text. A scanned PDF needs text recognition first.")
    # The same document must have the same hash, whichever system saved it.
    return text.replace("\r\n", "\n")


def _decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    text = from_bytes(data).best()
    if text is None:
        raise ValueError("The file cannot be read as text. Save it as UTF-8.")
    return str(text)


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
