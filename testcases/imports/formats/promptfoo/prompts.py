"""Reads promptfoo's prompts, each of which is the user's message or a list of messages."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from engine.errors import Invalid
from engine.formats.json_text import read_json
from engine.messages import StoredMessage, to_stored
from engine.protocols.chat.callers import read_history
from engine.wording import clip
from testcases.imports.formats.parsed_file import Diagnostic, check_count
from testcases.imports.formats.promptfoo.files import (
    Files,
    in_file,
    is_reference,
    is_script,
    suffix_of,
)
from testcases.imports.formats.promptfoo.templates import TemplateContext, Unsupported
from testcases.imports.formats.source import Source

_SEPARATOR = re.compile(r"^---[ \t]*$", re.MULTILINE)
_FILES = (".txt", ".md", ".j2", ".json", ".jsonl", ".yaml", ".yml")
_SYSTEM = ("system", "developer")


@dataclass
class Prompt:
    label: str
    template: str | list[Any] | Unsupported
    names: tuple[Any, ...] = ()
    """The names by which a test may select this prompt, besides its label."""

    def messages(self, scope: TemplateContext, prefix: str, suffix: str) -> list[StoredMessage]:
        if isinstance(self.template, Unsupported):
            raise Unsupported(*self.template.args)
        if isinstance(self.template, list):
            if prefix or suffix:
                raise Unsupported("a prefix or suffix cannot be put around a list of messages")
            given = scope.fill_within(self.template)
        else:
            text = scope.fill(prefix + self.template + suffix)
            if (given := _as_messages(text)) is None:
                return [{"role": "user", "content": text}]
        try:
            return to_stored(read_history(given))
        except Invalid as error:
            raise Unsupported(f"its messages cannot be read: {error.problems[0]}") from None

    @property
    def system(self) -> str | None:
        """Return the system message with its placeholders unfilled, or None if it
        cannot be known.
        """
        if not isinstance(self.template, list):
            is_json = isinstance(self.template, str) and self.template.lstrip().startswith("[")
            return None if is_json else ""
        texts = [each.get("content") for each in self.template if each.get("role") in _SYSTEM]
        return "\n\n".join(texts) if all(isinstance(text, str) for text in texts) else None


def _are_messages(value: Any) -> bool:
    is_list = bool(value) and isinstance(value, list)
    return is_list and all(isinstance(each, dict) and "role" in each for each in value)


def _as_messages(text: str) -> list[Any] | None:
    if text.lstrip().startswith("["):
        with suppress(ValueError):
            if _are_messages(value := read_json(text)):
                return list(value)
    return None


def read_prompts(files: Files) -> list[Prompt]:
    given = files.config.get("prompts") or []
    if isinstance(given, dict):
        given = [{"id": reference, "label": label} for reference, label in given.items()]
    elif not isinstance(given, list) or _are_messages(given):
        given = [given]
    prompts: list[Prompt] = []
    for index, item in enumerate(given):
        named = item if isinstance(item, dict) else {"raw": item}
        raw = named.get("raw") or named.get("id")
        if not isinstance(raw, str) and not _are_messages(raw):
            message = "A prompt must be text, a file or a list of messages."
            files.parsed_file.faults.append(Diagnostic(message, f"prompts.{index}"))
            continue
        if named.get("config"):
            files.parsed_file.warn("A prompt's own config is not carried over.", f"prompts.{index}")
        templates = _templates(files, raw)
        for number, template in enumerate(templates, 1):
            label = f"prompt {len(prompts) + 1}"
            if own := named.get("label"):
                label = clip(str(own), 60) + (f" {number}" if len(templates) > 1 else "")
            prompts.append(Prompt(label, template, (named.get("id"), own)))
        check_count(len(prompts))
    return prompts


def _templates(files: Files, raw: Any) -> list[str | list[Any] | Unsupported]:
    if not isinstance(raw, str):
        return [raw]
    is_word = len(raw.split()) == 1 and "{{" not in raw
    is_path = is_word and ("://" in raw or suffix_of(raw) in _FILES or is_script(raw))
    if not is_reference(raw) and (not is_path or raw.startswith(("http://", "https://"))):
        return [_as_messages(raw) or raw]
    try:
        return [each for source in files.sources(raw) for each in _in_file(files, source)]
    except Unsupported as unsupported:
        return [unsupported]


def _in_file(files: Files, source: Source) -> list[str | list[Any]]:
    files.budget.spend(len(source.data))
    if source.suffix == ".csv":
        raise Unsupported(f"prompts are not read from CSV, as {clip(source.filename)} is")
    try:
        text = source.text.replace("\r\n", "\n")
    except Invalid as error:
        raise in_file(source, error) from None
    if source.suffix in (".yaml", ".yml"):
        if not _are_messages(messages := files.content(source)):
            raise Unsupported(f"{clip(source.filename)} is not a list of messages")
        return [messages]
    pieces = [text]
    if source.suffix in (".txt", ".jsonl"):
        pieces = _SEPARATOR.split(text) if source.suffix == ".txt" else text.split("\n")
    return [_as_messages(piece) or piece.strip() for piece in pieces if piece.strip()]
