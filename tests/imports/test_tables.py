"""CSV, TSV and workbooks, as people save them."""

from datetime import date

import pytest

from tests.support.imports import faults, imported, previewed, workbook

pytestmark = pytest.mark.standalone

CLEAN = 'name,question,min_pass_rate\ncafé,"Où, exactement?",0.5\nhours,When?,1\n'
CASES = [
    {"name": "café", "content": "Où, exactement?", "min_pass_rate": 0.5},
    {"name": "hours", "content": "When?"},
]
SEMICOLONS = "name;question;min_pass_rate\ncafé;Où, exactement?;0,5\nhours;When?;100%\n"
SAVED = {
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "Excel's plain CSV": CLEAN.encode("cp1252"),
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "semicolons and a decimal comma": SEMICOLONS,
    "a declared separator": f"sep=;\n{SEMICOLONS}",
    "a title": f"Our tests, March\n\n{CLEAN}",
    "empty rows": CLEAN.replace("\nhours", "\n,,\n \nhours") + ",,\n",
    "headings as words": CLEAN.replace("question,min_pass_rate", " QUESTION ,Min Pass Rate"),
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "a row of totals": f"{CLEAN}Total,,1.5\n",
    "totals that count the questions": f"{CLEAN}Total,2,1.5\n",
    "full-width digits": CLEAN.replace("0.5", "\uff10\uff0e\uff15"),
    "row numbers": ',name,question,min_pass_rate\n0,café,"Où, exactement?",0.5\n1,hours,When?,1\n',
}


def test_a_table_gives_the_same_cases_however_it_was_saved(team):
    found = {how: previewed(team, "Cases.CSV", content) for how, content in SAVED.items()}
    assert found == dict.fromkeys(SAVED, CASES)


def test_an_encoding_that_is_not_unicode_is_named_and_can_be_chosen(team):
    content = "\n".join(["question", "Привет"]).encode("cp1251")
    assert "read as cp1252" in imported(team, "a.csv", content, dry_run=True)["warnings"][0]
    assert previewed(team, "a.csv", content, encoding="cp1251")[0]["content"] == "Привет"
    assert "not utf-8 text" in faults(team, "a.csv", content, encoding="utf8")[0]
    assert "Unknown encoding" in faults(team, "a.csv", content, encoding="klingon")[0]


def test_json_in_a_cell_stays_whole_with_or_without_quotes(team):
    text = 'question,expected\nhi,{"a":""}\nho,"{""a"":1,""b"":2}"\n'
    cases = previewed(team, "a.csv", text, expected_as="equals")
    assert [case["evaluations"][0]["value"] for case in cases] == ['{"a":""}', '{"a":1,"b":2}']


def test_a_row_with_too_many_cells_is_refused_by_its_line(team):
    [fault] = faults(team, "a.csv", 'question,expected\n"two\nlines",b\nhi,Yes, gladly\n')
    assert fault.startswith("Line 4 (row 3): This row has 3 cells, and the header has 2.")


def test_a_quote_that_never_closes_is_refused_by_its_line(team):
    assert faults(team, "a.csv", 'input\na\n"b\nc\n')[0].startswith("Line 3: A cell that begins")
    [fault] = faults(team, "a.csv", 'input,expected\nhi,{"a":1,"b":2}\n')
    assert fault.startswith("Line 2:") and "Put the whole cell in quotes" in fault


def test_the_report_says_how_each_column_was_read(team):
    text = "Prompt,Expected,shop,{{TONE}},contains,Comment\nHi,Hello,Bolt,warm,Hel,ask Sales\n"
    report = imported(team, "a.csv", text, dry_run=True)
    assert [tuple(column.values()) for column in report["columns"]] == [
        ("Prompt", "content", "the user's message"),
        ("Expected", "expected", "the expected answer, a judge's reference"),
        ("shop", "variables.SHOP", "the variable SHOP"),
        ("{{TONE}}", "variables.TONE", "the variable TONE"),
        ("contains", "contains", "text that a reply must contain"),
        ("Comment", None, "unknown, left out"),
    ]
    assert report["warnings"][0].startswith('Line 1: Left out the unknown column "Comment".')
    assert report["cases"][0]["case"] == {
        "name": "Hi",
        "content": "Hi",
        "variables": {"SHOP": "Bolt", "TONE": "warm"},
        "evaluations": [
            {"type": "judge", "name": "Expected answer", "reference": "Hello"},
            {"type": "contains", "name": "Contains", "value": "Hel"},
        ],
    }


def test_a_mistyped_heading_is_refused_with_a_suggestion(team):
    slips = {"expcted": "expected", "tgs": "tags", "SHOPP": "SHOP", "varaibles.X": "variables.X"}
    for slip, meant in slips.items():
        [fault] = faults(team, "a.csv", f"question,{slip}\nHi,x\n")
        assert f'Line 1: Unknown column "{slip}". Did you mean "{meant}"?' in fault


def test_a_heading_like_no_known_one_gets_no_suggestion(team):
    assert "Did you mean" not in " ".join(faults(team, "a.csv", "Frage,expected\nWann?,Um neun\n"))


def test_a_case_that_says_input_is_not_taken_for_the_header(team):
    assert faults(team, "a.csv", "Frage,Art\nWie geht das?,input\nUnd das?,output\n")


def test_a_last_case_named_sum_is_not_taken_for_totals(team):
    cases = previewed(team, "a.csv", "name,question,expected\nproduct,2*3,6\nsum,2+2,4\n")
    assert [case["name"] for case in cases] == ["product", "sum"]


def test_a_heading_that_is_both_a_field_and_a_variable_is_pointed_out(team):
    team.assistant(prompt="Greet {{name}}.", variables={"name": "Ada"})
    text = "Name,question\nBo,Hi\n"
    [warning] = imported(team, "a.csv", text)["warnings"]
    assert "as the case's name" in warning and "map it to variables.name" in warning
    for field in ("name", "variables.name"):
        assert imported(team, "a.csv", text, map=[f"Name={field}"])["warnings"] == []


def test_map_names_other_columns(team):
    text = "Frage,Antwort,Laden,name\nWann?,Um neun,Bolt,Sales\n"
    assert "No column holds the user's message" in faults(team, "a.csv", "Frage\nWann?\n")[-1]
    pairs = ["Frage=content", "Antwort=expected", "Laden=variables.SHOP", "name=ignore"]
    for kind in ("equals", "contains", "similar"):
        [case] = previewed(team, "a.csv", text, map=pairs, expected_as=kind)
        assert (case["name"], case["variables"]) == ("Wann?", {"SHOP": "Bolt"})
        assert [(e["type"], e["value"]) for e in case["evaluations"]] == [(kind, "Um neun")]
    found = faults(team, "a.csv", text, map=["Frgae=content", "Antwort=expcted"])
    assert 'map: There is no column "Frgae". Did you mean "Frage"?' in found
    assert 'map: There is no field "expcted". Did you mean "expected"?' in found


def test_an_ambiguous_table_is_refused_with_the_cause(team):
    causes = {
        "input,question\na,b\n": "both give content",
        'input,repeats\na,"1,000"\n': 'Line 2, repeats: "1,000" is not a whole number',
        "input,min_pass_rate\na,n/a\n": 'Line 2, min_pass_rate: "n/a" is not a share',
        "input,,tags\na,b,c\n": "Line 2: Cell 2 is filled, and its column has no heading",
        "```csv\ninput\na\n```\n": "Line 1: Remove the code fence",
        "input\n": "holds no case",
        "": "The file is empty",
    }
    for text, cause in causes.items():
        assert cause in faults(team, "a.csv", text)[0]


def test_a_workbook_gives_numbers_and_dates_as_they_are_shown(team):
    rows = [["Our tests"], [], ["Name", "Question", "Expected"], [17, "Cost?", 0.1 + 0.2]]
    rows += [["two\nlines", "When?", date(2024, 3, 15)], ["c", "Open?", True]]
    report = imported(team, "a.xlsx", workbook(Cases=rows), dry_run=True)
    assert [
        (each["where"], each["name"], each["case"]["evaluations"][0]["reference"])
        for each in report["cases"]
    ] == [("Row 4", "17", "0.3"), ("Row 5", "two lines", "2024-03-15"), ("Row 6", "c", "true")]


def test_a_cell_that_is_merged_downwards_counts_for_each_row(team):
    rows = [["tags", "input"], ["refunds", "a"], [None, "b"]]
    content = workbook(lambda book: book["Cases"].merge_cells("A2:A3"), Cases=rows)
    assert [case["tags"] for case in previewed(team, "a.xlsx", content)] == [["refunds"]] * 2


def test_the_sheet_with_cases_is_found_and_one_of_several_must_be_chosen(team):
    one, other = [["input"], ["a"]], [["input"], ["b"]]
    report = imported(team, "a.xlsx", workbook(Notes=[["Read me"]], Cases=one))
    assert report["warnings"] == ['Read the sheet "Cases", and left out "Notes".']
    both = workbook(One=one, Other=other)
    assert faults(team, "a.xlsx", both) == ['The sheets "One" and "Other" hold cases. Choose one.']
    assert previewed(team, "a.xlsx", both, sheet="other")[0]["content"] == "b"
    assert 'Did you mean "Other"?' in faults(team, "a.xlsx", both, sheet="Ohter")[0]


def test_a_cell_without_a_usable_value_is_refused_by_its_row(team):
    rows = [["input", "expected"], ["a", "#N/A"], ["b", "=A3"]]
    error, formula = faults(team, "a.xlsx", workbook(Cases=rows))
    assert error.startswith("Row 2: The cell B2 holds an error")
    assert formula.startswith("Row 3: The formula in B3 has no saved value")


def test_an_error_in_a_column_that_is_left_out_does_no_harm(team):
    rows = [[None, "owner", "input", "expected"], [None, "#N/A", "a", "b"]]
    assert previewed(team, "a.xlsx", workbook(Cases=rows))[0]["content"] == "a"
    [fault] = faults(team, "a.xlsx", workbook(Cases=[*rows, [None, None, "#N/A"]]))
    assert fault.startswith("Row 3: The cell C3 holds an error")


def test_section_titles_and_what_a_workbook_hides_are_named(team):
    def edit(book):
        book["Cases"].merge_cells("A2:B2")
        book["Cases"].row_dimensions[4].hidden = True
        book["Old"].sheet_state = "hidden"

    rows = [["input", "expected"], ["Refunds"], ["a", "b"], ["c"]]
    report = imported(team, "a.xlsx", workbook(edit, Cases=rows, Old=rows), dry_run=True)
    assert [case["name"] for case in report["cases"]] == ["a", "c"]
    assert report["warnings"] == [
        'Left out 1 hidden sheet: "Old".',
        "Read 1 hidden row like any other: 4.",
        'Row 2: Left out "Refunds", a title merged across columns.',
    ]


def test_promptfoos_assertions_are_never_taken_for_expected_answers(team):
    content = workbook(Cases=[["question", "__expected"], ["a", "contains:b"]])
    assert "is promptfoo's" in faults(team, "a.xlsx", content)[0]


def test_a_damaged_workbook_is_refused(team):
    whole = workbook(Cases=[["input"], ["a"]])
    for content in (whole[:-100], b"\xd0\xcf\x11\xe0 an old one", b"input\na\n"):
        assert "not a workbook that can be read" in faults(team, "a.xlsx", content)[0]
