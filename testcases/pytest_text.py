"""Writes a case as a test for the client's pytest plugin."""

import re
import textwrap
from dataclasses import dataclass

from django.utils.text import slugify

from assistants.drafts import draft_of
from assistants.models import Provider
from engine.play.needs import ModelUse, models_used
from engine.schema.case import Case
from engine.schema.content import text_of
from testcases.finding import case_of
from testcases.models import TestCase
from testcases.python_text import INDENT, LINE_LENGTH, assignment, escaped

# `greenroom save-test` replaces only a file that begins with this line.
FIRST_LINE = "# Written by greenroom save-test."

_WORDS, _NAME_LENGTH = 8, 50


@dataclass(frozen=True)
class PytestFile:
    path: str
    text: str


def pytest_file(stored: TestCase) -> PytestFile:
    case, assistant = case_of(stored), stored.assistant
    scripts = Provider.objects.of(stored.workspace_id).filter(stand_in=True)
    scripted = set(scripts.values_list("name", flat=True))
    real = [use for use in models_used(draft_of(assistant), case) if use.provider not in scripted]
    name = f"test_{_words(case)}"
    return PytestFile(f"tests/greenroom/{name}.py", write_test(name, assistant.slug, case, real))


def write_test(name: str, slug: str, case: Case, real_models: list[ModelUse]) -> str:
    lines = [FIRST_LINE, ""]
    if real_models:
        # This must not be on the first two lines, where a comment can name the file's encoding.
        comment = escaped(f"Calls real models: {', '.join(map(str, real_models))}.")
        wrapped = textwrap.wrap(comment.replace("#", r"\x23"), LINE_LENGTH - len("# "))
        lines += ["import pytest", "", "", *(f"# {line}" for line in wrapped)]
        lines += ["@pytest.mark.integration"]
    else:
        lines += [""]
    lines += [f"def {name}(greenroom):", f"{INDENT}greenroom.check("]
    for key, value in ({"assistant": slug} | case.dump()).items():
        if key != "previous_names":
            lines += assignment(f"{key}=", value, INDENT * 2)
    return "\n".join([*lines, f"{INDENT})", ""])


def _words(case: Case) -> str:
    """Return the words of the last user message or, if it has none in Latin letters, of the case's
    name.
    """
    said = next((text_of(message.said) for _, message in reversed(case.asked)), "")
    for text in (said[:1000], case.name):
        if words := re.findall(r"[a-z0-9]+", slugify(text))[:_WORDS]:
            return "_".join(words)[:_NAME_LENGTH].rstrip("_")
    return f"case_{case.hash[:8]}"
