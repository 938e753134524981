import asyncio
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfReader, PdfWriter

from engine.formats.documents import read_document
from engine.play.tools.knowledge import search
from engine.play.tools.passages import PASSAGE_CHARACTERS, passages_of
from engine.schema.spec import Spec
from tests.support.pdf import pdf_with

pytestmark = pytest.mark.standalone

TEXT = "Rückgabe ist binnen 30 Tagen möglich.\nDafür gelten die üblichen Gebühren für Größe XL."
LIBRARY = {
    "Returns": "Unused items can be returned within 30 days, and we refund the price.",
    "Shipping": "The parcel is shipped by post, and it takes a week.",
    "Garantie": "La période de garantie est de deux années.",
    "退货": "商品可以在三十天内退货，运费不退还。",  # noqa: RUF001
    "配送": "ご注文の商品は五日以内に発送されます。",
    "Доставка": "Доставка занимает пять рабочих дней.",
    "वापसी": "सामान तीस दिनों में लौटाया जा सकता है।",
    "รับประกัน": "สินค้ามีการรับประกันสองปี",
    "환불": "환불은 영업일 기준 사흘이 걸립니다.",
    "الدفع": "نَقْبَلُ البطاقات فقط.",
}


def titles_found(query, library=LIBRARY):
    knowledge = [{"title": title, "text": text} for title, text in library.items()]
    spec = Spec.parse({"provider": "p", "model": "m", "prompt": "", "knowledge": knowledge})
    return [passage.title for passage in asyncio.run(search(spec, query))]


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("What is the policy on REFUNDS?", ["Returns"]),
        ("shipment", ["Shipping"]),
        ("periode", ["Garantie"]),
        ("运费退吗", ["退货"]),
        ("いつ発送されますか", ["配送"]),
        ("сроки доставки", ["Доставка"]),
        ("लौटाया", ["वापसी"]),
        ("รับประกันกี่ปี", ["รับประกัน"]),
        ("환불이", ["환불"]),
        ("نقبل", ["الدفع"]),
        ("zeppelin", []),
        ("?!", []),
    ],
)
def test_search_finds_the_right_document_in_any_script(query, titles):
    assert titles_found(query) == titles


def test_documents_without_any_word_find_nothing():
    assert titles_found("anything", {"?": "..."}) == []


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n\n", "\n# Head", "字" * 700]), max_size=400))
def test_passages_are_short_and_lose_nothing(pieces):
    text = "".join(pieces)
    passages = list(passages_of(text))

    assert all(0 < len(passage) <= PASSAGE_CHARACTERS for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_file_reads_the_same_however_it_was_saved(encoding):
    assert read_document(TEXT.replace("\n", "\r\n").encode(encoding), "text/markdown").text == TEXT


def locked_pdf():
    writer, file = PdfWriter(clone_from=PdfReader(BytesIO(pdf_with("Secret")))), BytesIO()
    writer.encrypt("password")
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "mime_type", "cause"),
    [
        (pdf_with(""), "application/pdf", "holds no text"),
        (pdf_with("Cut off")[:200], "application/pdf", "damaged"),
        (locked_pdf(), "application/pdf", "needs a password"),
        (b"\x89PNG", "image/png", "not image/png"),
    ],
    ids=["scanned", "damaged", "locked", "image"],
)
def test_a_file_that_cannot_be_read_says_why(data, mime_type, cause):
    with pytest.raises(ValueError, match=cause):
        read_document(data, mime_type)
