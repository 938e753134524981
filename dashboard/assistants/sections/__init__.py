"""Defines the draft's forms. Each section shows some keys of the Spec, and keeps the others."""

from collections.abc import Callable
from dataclasses import dataclass

from dashboard.assistants.sections import actions, checks, models, sandbox, tools
from dashboard.assistants.sections.offers import Offers
from dashboard.nested import Node


@dataclass(frozen=True)
class Section:
    name: str
    label: str
    icon: str
    about: str
    nodes: Callable[[Offers], list[Node]]
    keys: tuple[str, ...] = ()
    """It shows these keys of the Spec, besides the key of its own name."""

    def holds(self, path: str) -> bool:
        return path.partition(".")[0] in (self.name, *self.keys)


_ALL = [
    Section(
        "prompt",
        "Prompt and model",
        "model",
        "What the assistant is told, and which model answers.",
        models.prompt,
        ("provider", "model", "variables", "parameters"),
    ),
    Section(
        "tools",
        "Tools",
        "tool",
        "What the assistant can do. In a test, a call is checked and then answered by a stub.",
        tools.tools,
        ("max_steps",),
    ),
    Section(
        "knowledge",
        "Knowledge",
        "book",
        "Documents that the assistant searches with the built-in tool search_knowledge.",
        actions.knowledge,
    ),
    Section(
        "collections",
        "Collections",
        "archive",
        "Records that the assistant saves, such as leads. Each collection gives it a tool to save "
        "with, which refuses a record that breaks the rules of its fields.",
        actions.collections,
    ),
    Section(
        "inputs",
        "Inputs",
        "form",
        "What the assistant can ask for on a form, with the built-in tool show_form.",
        actions.inputs,
    ),
    Section(
        "approvals",
        "Approvals",
        "hand",
        "A tool listed here shows a card first, and runs only once someone agrees.",
        actions.approvals,
    ),
    Section(
        "guards",
        "Guards",
        "shield",
        "Rules between the user and the model. They are tried in order.",
        checks.guards,
    ),
    Section(
        "evaluations",
        "Evaluations",
        "target",
        "Checks that are added to every case, and run on production turns too.",
        checks.shared_evaluations,
        ("checks_revision",),
    ),
    Section(
        "stub_rules",
        "Stub rules",
        "flask",
        "What tools answer in every case and on the bench. The first rule that matches wins, "
        "and a case's own rules come before these.",
        checks.shared_stub_rules,
    ),
    Section(
        "sandbox",
        "Sandbox",
        "archive",
        "Your own fake back end, fresh for each run. It answers the calls that no stub does, and "
        "a case can expect the state in which it ends.",
        sandbox.sandbox,
    ),
    Section(
        "judge",
        "Test models",
        "user",
        "The models that help to test. What is left empty is the assistant's own.",
        models.roles,
        ("simulator", "embeddings"),
    ),
    Section(
        "agent",
        "Agent",
        "link",
        "Test a program of your own in place of the prompt and model.",
        models.agent,
    ),
]
SECTIONS = {section.name: section for section in _ALL}
