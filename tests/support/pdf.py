"""Makes a real PDF of one page."""

from io import BytesIO

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def pdf_with(text):
    writer, file = PdfWriter(), BytesIO()
    page = writer.add_blank_page(600, 800)
    font = _names({"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"})
    page[NameObject("/Resources")] = _names({"/Font": {"/F1": font}})
    content = ContentStream(None, writer)
    content.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(file)
    return file.getvalue()


def _names(value):
    if isinstance(value, dict):
        return DictionaryObject({NameObject(key): _names(item) for key, item in value.items()})
    return NameObject(value)
