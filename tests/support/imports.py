"""Importing and exporting through the API, and workbooks to import."""

import io
import json
import zipfile

import openpyxl


def send(team, name, content, slug="bot", **options):
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    data = content.encode() if isinstance(content, str) else content
    path = f"assistants/{slug}/test-cases/import"
    return team.post(path, files={"file": (name, data)}, params=options)


def imported(team, name, content, slug="bot", **options):
    response = send(team, name, content, slug, **options)
    assert response.status_code == 200, response.text
    return response.json()


def previewed(team, name, content, **options):
    """The cases that a file would give."""
    return [
        each["case"] for each in imported(team, name, content, dry_run=True, **options)["cases"]
    ]


def faults(team, name, content, **options):
    response = send(team, name, content, **options)
    assert response.status_code == 400, response.text
    return [error["detail"] for error in response.json()["errors"]]


def exported(team, form, slug="bot"):
    response = team.get(f"assistants/{slug}/test-cases/export", params={"as": form})
    assert response.status_code == 200, response.text
    return response.content


def stored(team, slug="bot"):
    """The active cases as a user would write them, by name."""
    return {case["name"]: case for case in json.loads(exported(team, "json", slug))["tests"]}


def workbook(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def raw_workbook(rows, strings=""):
    """With this XML for its rows and its shared texts, which openpyxl would not write."""
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{strings}</sst>",
    }
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(Cases=[]))) as empty,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, content in ({n: empty.read(n) for n in empty.namelist()} | parts).items():
            archive.writestr(name, content)
    return packed.getvalue()


def yaml_aliases(levels):
    """Each level repeats the one before nine times."""
    lines = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, levels)]
    return "\n".join(["x-0: &a0 [ha]", *lines, "tests: [{name: a, content: b}]"])
