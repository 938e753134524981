"""The route that imports cases from a file."""

from typing import Any

from pydantic import Base64Bytes, TypeAdapter, ValidationError

from api.resource import Resource, operation
from engine.errors import Invalid, did_you_mean
from engine.formats.json_text import read_json
from testcases.imports.formats.source import Attachments, ImportOptions
from testcases.imports.importing import ImportReport, import_file

_ATTACHMENTS = TypeAdapter(dict[str, dict[str, Base64Bytes]])
_PARTS = ("file", "attachments")
_FORM = {
    "multipart/form-data": {
        "type": "object",
        "properties": {
            "file": {"type": "string", "format": "binary"},
            "attachments": {
                "type": "string",
                "format": "binary",
                "description": "For promptfoo: JSON, as {reference: {file name: base64}}.",
            },
        },
        "required": ["file"],
    }
}


class ImportQuery(ImportOptions):
    map: str | None = None  # type: ignore[assignment]
    """Maps columns to fields. Give `COLUMN=FIELD` once for each column, or a JSON object of such
    pairs.
    """
    expect: str | None = None  # type: ignore[assignment]
    """With `went_wrong`, this says what should have happened: a case's `expect`, as JSON."""
    evaluations: str | None = None  # type: ignore[assignment]
    """With `went_wrong`, this is a list of evaluations for each case, as JSON."""


class ImportCases(Resource):
    @operation("write", takes=_FORM, query=ImportQuery, returns=ImportReport)
    def post(self, slug: str, query: ImportQuery) -> Any:
        """Import cases from a file

        All or nothing. A case that exists is updated by its name. The options may also be fields
        of the form.
        """
        if not query.create and "create" not in self._form():
            self.assistant(slug)
        file, form = self.file(), self._form()
        for part in self.request.FILES.keys() - _PARTS:
            raise Invalid.at(part, f"Unknown field.{did_you_mean(part, _PARTS)}", "unknown_field")
        if len(self.request.FILES.getlist("file")) > 1:
            raise Invalid.at("file", "Send one file at a time.")
        given = {key: form[key] for key in form} | self.request.query_params.dict()
        pairs = [*form.getlist("map"), *self.request.query_params.getlist("map")]
        return import_file(
            self.actor,
            slug,
            filename=file.name or "",
            data=file.read(),
            options=ImportOptions.of_form(given | {"map": _column_map(pairs)}),
            attachments=self._attachments(),
        )

    def _form(self) -> Any:
        return self.request._request.POST

    def _attachments(self) -> Attachments | None:
        if "attachments" not in self.request.FILES:
            return None
        try:
            return _ATTACHMENTS.validate_json(self.request.FILES.getlist("attachments")[0].read())
        except ValidationError:
            message = "Must be JSON, as {reference: {file name: base64}}."
            raise Invalid.at("attachments", message) from None


def _column_map(pairs: list[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for pair in filter(None, pairs):
        try:
            given = read_json(pair)
        except ValueError:
            given = None
        column, equals, field = pair.rpartition("=")
        if isinstance(given, dict):
            columns |= given
        elif equals:
            columns[column] = field
        else:
            raise Invalid.at("map", "Write COLUMN=FIELD, such as Frage=content.")
    return columns
