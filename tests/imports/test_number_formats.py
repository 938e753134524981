from datetime import date, datetime, time, timedelta

import pytest

from testcases.imports.formats.number_formats import UnknownFormat, shown

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.15, "0%", "15%"),
        (19.9, '"$"#,##0.00', "$19.90"),
        (-19.9, '"$"#,##0.00', "-$19.90"),
        (-1219.9, ACCOUNTING, "$(1,219.90)"),
        (0, ACCOUNTING, "$-"),
        (1234, "00000", "01234"),
        (1234567.5, "#,##0", "1,234,568"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.0", "0.0"),
        (0.5, "#.##", ".5"),
        (1500000, '0.0,,"M"', "1.5M"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (12345, "0.00E+00", "1.23E+04"),
        (7.5, "[Red]#,##0.00\\ [$€-407]", "7.50 €"),
        (3, 'General" kg"', "3 kg"),
        (time(9), "h:mm AM/PM", "9:00 AM"),
        (time(0, 5, 7), "mm:ss", "05:07"),
        (date(2024, 3, 15), "dd.mm.yyyy", "15.03.2024"),
        (date(2024, 3, 5), "[$-409]dddd, mmm d, yy;@", "Tuesday, Mar 5, 24"),
        (datetime.fromisoformat("2024-03-15 18:05"), "m/d/yyyy hh:mm", "3/15/2024 18:05"),
        (timedelta(hours=30, minutes=4), "[h]:mm", "30:04"),
    ],
)
def test_a_value_reads_as_its_format_shows_it(value, code, text):
    assert shown(value, code, str(value)) == text


@pytest.mark.parametrize(
    ("value", "code"),
    [(1.5, "# ?/?"), (5, "[<10]0;00"), (5, ""), (date(2024, 3, 15), "[$-407]d. mmmm yyyy")],
)
def test_a_format_that_cannot_be_worked_out_is_not_guessed(value, code):
    with pytest.raises(UnknownFormat):
        shown(value, code, str(value))
