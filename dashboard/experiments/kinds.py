"""Lists how each kind of experiment is shown. A kind's result has a template of its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dashboard.access import PageRequest
from dashboard.experiments import blame, matrix, rules, suggest
from experiments.models import Experiment


@dataclass(frozen=True)
class KindPage:
    title: str
    icon: str
    question: str
    method: str
    summary: Callable[[Experiment], str]
    """This words the result in one line, for the list."""
    context: Callable[[PageRequest, Experiment], dict[str, Any]]


KIND_PAGES = {
    "rules": KindPage(
        "Rules",
        "target",
        "What does no case protect?",
        "Takes rules out of the prompt, and marks each by whether a case notices.",
        rules.summary,
        rules.context,
    ),
    "suggest": KindPage(
        "Suggest",
        "edit",
        "Which cases are missing?",
        "Has a model write cases for unprotected rules and unreached tools, and tries them.",
        suggest.summary,
        suggest.context,
    ),
    "blame": KindPage(
        "Blame",
        "branch",
        "Which edit broke it?",
        "Splits the change since a version into edits, and finds those that break each case.",
        blame.summary,
        blame.context,
    ),
    "matrix": KindPage(
        "Matrix",
        "compare",
        "Which model or prompt is best?",
        "Plays the same cases on several variants, under one judge, and compares quality and cost.",
        matrix.summary,
        matrix.context,
    ),
}
