"""Holds a case while it is being edited, either in the form or as YAML."""

from typing import Any
from uuid import UUID

from django.http import QueryDict

from assistants.drafts import draft_of
from assistants.models import Assistant
from dashboard.cases import script
from dashboard.cases.fields import case_nodes
from dashboard.cases.retyping import LAID_OUT_FOR, CannotRetype, retyped
from dashboard.editing.forms import Form, LongText
from dashboard.nested import NAME, NestedForm
from engine.errors import Invalid, Problem
from engine.formats.yaml_text import read_yaml, write_yaml
from engine.formats.yaml_text.reading import lines_of
from workspaces.models import Secret

Data = dict[str, Any]


class FormEditor:
    """Edits a case in the form. `snapshot_id` names the body that the form was rendered from."""

    view = "form"

    def __init__(
        self,
        assistant: Assistant,
        case: Data,
        snapshot_id: UUID | None,
        posted: QueryDict | None = None,
    ) -> None:
        self._before, self._data, self.snapshot_id = case, script.to_form(case), snapshot_id
        secrets = Secret.objects.of(assistant.workspace_id).order_by("name")
        names = list(secrets.values_list("name", flat=True))
        refusal = None
        try:
            posted = posted and retyped(posted, self._data)
        except CannotRetype as error:
            assert posted
            posted, refusal = posted.copy(), str(error)
            posted["test_type"] = posted.get(LAID_OUT_FOR, "")
        nodes = case_nodes(draft_of(assistant), names, self._data, posted or ())
        self.form = NestedForm(nodes, self._data, posted)
        if refusal:
            self.form.refuse("test_type", refusal)

    def read(self) -> Data:
        self._data = self.form.read()
        return script.from_form(self._data, self._before)

    def show(self, invalid: Invalid) -> None:
        self.form.show(Invalid(script.in_form(each, self._data) for each in invalid.problems))

    def control_at(self, path: str) -> str | None:
        """Name the control for a dotted path in the Case. Call `read` first."""
        control = self.form.control_at(script.in_form(Problem(path, ""), self._data).field)
        return control and control.removesuffix(f".{NAME}")


class YamlForm(Form):
    yaml = LongText(label="The case as YAML", rows=24, code=True, required=False)


class YamlEditor:
    view = "yaml"

    def __init__(self, text: str) -> None:
        self.form = YamlForm({"yaml": text})

    @classmethod
    def of(cls, case: Data) -> "YamlEditor":
        return cls(write_yaml(case or {"name": "", "content": "", "evaluations": []}))

    def read(self) -> Any:
        return read_yaml(self.form.data["yaml"])

    def show(self, invalid: Invalid) -> None:
        paths = [problem.field for problem in invalid.problems if problem.field]
        lines = lines_of(self.form.data["yaml"], paths) if paths else {}
        for problem in invalid.problems:
            line = f"Line {lines[problem.field]}" if problem.field in lines else ""
            self.form.add_error("yaml", str(Problem(line, str(problem))))
