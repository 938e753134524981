"""Lists the parts of a Spec that a test can reach, and those that a run did reach."""

from collections.abc import Iterator
from typing import Literal

from engine.logs.run_log import RunLog
from engine.logs.steps import Card, Form, GuardStep, Step, ToolCall
from engine.schema.guards import LIMITS
from engine.schema.spec import Spec

Kind = Literal["tool", "guard", "approval", "field", "input", "document"]
Part = tuple[Kind, str]


def parts_of_spec(spec: Spec) -> Iterator[Part]:
    guards = spec.guards
    yield from (("tool", tool.id) for tool in spec.tools)
    yield from (("guard", guard.name) for guard in guards.input)
    yield from (("guard", guard.name) for guard in guards.output)
    yield from (("guard", name) for name in LIMITS if getattr(guards, name) is not None)
    yield from (("approval", tool) for tool in spec.approvals)
    for name, collection in spec.collections.items():
        yield from (("field", f"{name}.{field}") for field in collection.fields)
    yield from (("input", name) for name in spec.inputs)
    yield from (("document", document.title) for document in spec.knowledge)


def agent_tools(log: RunLog) -> list[str]:
    """List the tools that an attached agent reported having, which its Spec need not name."""
    return sorted({name for turn in log.turns for name in turn.agent_tools or ()})


def parts_reached(log: RunLog) -> list[Part]:
    return sorted({part for turn in log.turns for step in turn.steps for part in _of_step(step)})


def _of_step(step: Step) -> Iterator[Part]:
    match step:
        case ToolCall(status="ok" | "error"):
            yield "tool", step.tool
            yield from (("document", passage.title) for passage in step.passages)
            if record := step.record:
                yield from (("field", f"{record.collection}.{name}") for name in record.fields)
        case GuardStep() if step.action != "allow":
            yield "guard", step.name
        case Card():
            yield "approval", step.tool
        case Form():
            yield from (("input", name) for name in step.values)
