"""Finds the Spec that "draft", "published" or a number stands for, and compares two Specs."""

import difflib
from dataclasses import dataclass
from typing import Annotated, Literal

from django.db.models import QuerySet
from pydantic import Field, PlainValidator

from assistants.models import Assistant, Version
from assistants.snapshots import load_spec
from engine.errors import Invalid
from engine.formats.yaml_text import write_yaml
from engine.schema.spec import Spec

_Number = Annotated[int, Field(ge=1, lt=2**31)]
_Choice = Literal["draft", "published"] | _Number


def _choice(value: object) -> object:
    if value in ("draft", "published"):
        return value
    if str(value).isdecimal() and len(str(value)) < 10 and int(str(value)):
        return int(str(value))
    raise ValueError('Must be "draft", "published" or a version\'s number.')


VersionChoice = Annotated[_Choice, PlainValidator(_choice, json_schema_input_type=_Choice)]


@dataclass(frozen=True)
class SpecVersion:
    """Holds the Spec that a run is played on. `number` is None for a draft or an inline Spec."""

    spec: Spec
    hash: str
    number: int | None = None


def versions_of(assistant: Assistant) -> QuerySet[Version]:
    return Version.objects.of(assistant.workspace_id).filter(assistant=assistant).defer("results")


def published(assistant: Assistant) -> Version | None:
    if assistant.published_version is None:
        return None
    return versions_of(assistant).get(number=assistant.published_version)


def target_of(assistant: Assistant, choice: VersionChoice, field: str = "version") -> SpecVersion:
    if choice == "draft":
        return SpecVersion(
            load_spec(assistant.workspace_id, assistant.draft_hash), assistant.draft_hash
        )
    number = assistant.published_version if choice == "published" else choice
    if number is None:
        raise Invalid.at(field, "Nothing is published yet.", "not_published")
    spec_hash = versions_of(assistant).filter(number=number).values_list("hash", flat=True).first()
    if spec_hash is None:
        raise Invalid.at(field, f"There is no version {number}.")
    return SpecVersion(load_spec(assistant.workspace_id, spec_hash), spec_hash, number)


def spec_diff(before: Spec | None, after: Spec) -> str:
    """Return a unified diff of the two as YAML, without file names.

    It is empty if they are equal.
    """
    old = write_yaml(before.dump()).splitlines() if before else []
    lines = difflib.unified_diff(old, write_yaml(after.dump()).splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])
