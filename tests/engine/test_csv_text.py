import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.formats.csv_text import unguarded, write_csv

pytestmark = pytest.mark.standalone


def cells(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def test_a_formula_stays_text_and_a_number_stays_a_number():
    row = ["=1+1", " @x", "-2", "\tx", "it's", -2, None, True, {"a": [1]}]
    assert cells(write_csv([row])) == [
        ["'=1+1", "' @x", "'-2", "'\tx", "it's", "-2", "", "true", '{"a":[1]}']
    ]


def test_text_that_a_spreadsheet_would_spell_another_way_stays_text():
    changed = ["007", "1/2", "2024-03-15", "Mar 5", "9:30 PM", "50%", "1e5", "4" * 16, "true"]
    kept = ["17", "0.0025", "May", "Order 17", "a; b"]
    assert cells(write_csv([changed, kept])) == [[f"'{text}" for text in changed], kept]


def test_no_formula_begins_where_a_semicolon_splits_the_line():
    row = ["a;=1+1", "a; @x", {"a": "b;=1"}]
    assert cells(write_csv([row])) == [["a;'=1+1", "a;' @x", '{"a":"b;\'=1"}']]


def test_no_formula_begins_a_line_within_a_cell():
    assert cells(write_csv([["Total:\n=1+1", "a\r\n @x"]])) == [["Total:\n'=1+1", "a\r\n' @x"]]


@given(st.lists(st.lists(st.text("'=+-@\t\r\n \",;07/aé"), min_size=1), min_size=1))
def test_any_text_reads_back_exactly(rows):
    assert [[unguarded(cell) for cell in row] for row in cells(write_csv(rows))] == rows
