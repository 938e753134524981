"""`show_form` asks the user for inputs. The model never sees one that fills a record's field."""

from collections.abc import Mapping
from typing import Any

from engine.logs.steps import Form, ToolCall
from engine.schema.spec import Spec


def describe(spec: Spec) -> tuple[str, dict[str, Any]]:
    listed = ", ".join(
        f"{name} ({each.label})" if each.label else name for name, each in spec.inputs.items()
    )
    names = {
        "type": "array",
        "items": {"type": "string", "enum": list(spec.inputs)},
        "description": "The inputs to ask for. Leave it out to ask for all of them.",
    }
    return (
        f"Show the user a form, and wait for their answer. Its inputs: {listed}.",
        {"type": "object", "properties": {"inputs": names}},
    )


def open_form(spec: Spec, arguments: dict[str, Any]) -> Form:
    names = arguments.get("inputs") or spec.inputs
    return Form(inputs=list(dict.fromkeys(names)), status="waiting")


def questions(spec: Spec, form: Form) -> list[dict[str, Any]]:
    asked = ((name, spec.inputs[name]) for name in form.inputs)
    return [
        {"name": name, "label": each.label or name, "required": each.required}
        for name, each in asked
    ]


def submit(spec: Spec, call: ToolCall, form: Form, given: Mapping[str, str] | None) -> None:
    """Answer a form, or with `None` decline it. It is declined if a required input is missing."""
    values = {name: given[name] for name in form.inputs if given and given.get(name, "").strip()}
    missing = [name for name in form.inputs if spec.inputs[name].required and name not in values]
    if given is None or missing:
        form.status = call.status = "declined"
        form.reason = None if given is None else f"No value was given for {', '.join(missing)}."
        call.error = f"The user declined the form. {form.reason or ''}".strip()
        return
    private = {
        field.from_input
        for collection in spec.collections.values()
        for field in collection.fields.values()
    }
    form.status, form.values = "submitted", values
    shown = {name: "[provided]" if name in private else value for name, value in values.items()}
    call.status, call.result = "ok", {"submitted": True, "values": shown}
