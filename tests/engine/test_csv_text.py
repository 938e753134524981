import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.csv_text import unguarded, write_csv

pytestmark = pytest.mark.standalone


def cells(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def test_a_formula_stays_text_and_a_number_stays_a_number():
    row = ["=1+1", " @x", "-2", "\tx", "it's", -2, None, True, {"a": [1]}]
    assert cells(write_csv([row])) == [
        ["'=1+1", "' @x", "'-2", "'\tx", "it's", "-2", "", "true", '{"a":[1]}']
    ]


@given(st.lists(st.lists(st.text("'=+-@\t\r\n \",aé"), min_size=1), min_size=1))
def test_any_text_reads_back_exactly(rows):
    assert [[unguarded(cell) for cell in row] for row in cells(write_csv(rows))] == rows
