import codecs

import pytest

from engine.formats.decoding import decode_body, decode_file
from engine.formats.documents import read_document

pytestmark = pytest.mark.standalone

PRICE = "Delivery costs £5"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["Temp: 20°C ± 2°C", PRICE, "é", "“5 €”"])
def test_a_short_document_is_unchanged_and_only_windows_1252_gives_a_warning(text, encoding):
    found = read_document(text.encode(encoding), "text/plain")
    assert (found.text, bool(found.warning)) == (text, encoding == "cp1252")


def test_a_named_encoding_comes_first_and_is_never_replaced_by_another():
    assert decode_file("Łódź".encode("cp1250"), "cp1250") == ("Łódź", "cp1250", None)
    assert decode_file(codecs.BOM_UTF16_BE + PRICE.encode("utf-16-be"), "utf-16").text == PRICE
    with pytest.raises(ValueError, match="not utf-8 text"):
        decode_file(PRICE.encode("cp1252"), "utf-8")
    with pytest.raises(ValueError, match="name its encoding"):
        decode_file("はい。".encode("cp932"))


def test_an_answer_is_read_in_the_charset_that_it_declares():
    page = '<meta charset="windows-1250">Łódź'
    assert decode_body(page.encode("cp1250"), "text/html") == page
    assert decode_body(page.encode(), "text/html; charset=utf-8") == page
    assert decode_body(PRICE.encode("cp1252"), "text/plain") == PRICE
    assert decode_body(rb"\x41", "text/plain; charset=unicode_escape") == r"\x41"
