"""Makes a case of each prompt and test, and warns of whatever cannot be converted."""

import math
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from engine.templates import placeholders, render
from engine.wording import clip, listing, quote, sentence
from testcases.imports.formats.columns import ColumnTarget, target_of
from testcases.imports.formats.parsed_file import ParsedCase, check_count
from testcases.imports.formats.promptfoo.assertions import Check, evaluations_for
from testcases.imports.formats.promptfoo.files import Files, is_reference
from testcases.imports.formats.promptfoo.loading import Test
from testcases.imports.formats.promptfoo.prompts import Prompt
from testcases.imports.formats.promptfoo.providers import chosen_provider, listed_providers
from testcases.imports.formats.promptfoo.templates import TemplateContext, Unsupported, as_text

_SYSTEM = "system_message"
_MOST_TAGS = 100
_TOOLS = {"tools", "functions"}
_OF_A_REPLY = {
    *("equals", "contains", "contains_any", "contains_all", "starts_with", "regex"),
    *("json", "word_count", "similar"),
}
_FILLED_IN = {*_OF_A_REPLY, "judge"} - {"word_count"}
_DEEPEST_SET = 8
_CHANGED_MEANING = {
    "threshold": "Its threshold is not carried over, so every check must pass.",
    "provider": "Its own provider is not carried over: it runs on the assistant's model.",
    "providers": "Its choice of providers is not carried over: it runs on the assistant's model.",
}
_GRADER = "Its own grader or grading prompt is not carried over: the Spec's judge grades it."


class CaseBuilder:
    def __init__(self, files: Files, prompts: list[Prompt]) -> None:
        self._files, self._parsed_file, self._prompts = files, files.parsed_file, prompts
        self._provider = chosen_provider(listed_providers(files)) or {}
        settings = self._provider.get("config")
        self._has_tools = isinstance(settings, dict) and bool(settings.keys() & _TOOLS)
        self._grader = None
        match files.config:
            case {"defaultTest": {"options": {"provider": grader}}}:
                self._grader = grader
        self.needs_embeddings = False
        self._used: set[str] = set()
        # One system message with plain placeholders becomes the prompt. Otherwise each case
        # brings its own, in a variable.
        systems = {prompt.system for prompt in prompts} or {""}
        shared = systems.pop() if len(systems) == 1 else None
        if shared is not None:
            rest = render(shared, dict.fromkeys(placeholders(shared), ""))
            shared = None if any(mark in rest for mark in ("{{", "{%", "{#")) else shared
        self._is_shared = shared is not None
        self.system_prompt = "{{" + _SYSTEM + "}}" if shared is None else shared
        self._system_variables = placeholders(shared or "")

    def add_cases(self, tests: list[Test]) -> None:
        multiplied = list(map(_choices, tests))
        sizes = (math.prod(map(len, choices.values())) for choices in multiplied)
        check_count(sum(sizes) * max(1, len(self._prompts)))
        for test, choices in zip(tests, multiplied, strict=True):
            for values in product(*choices.values()):
                variables = test.fields.get("vars", {}) | dict(zip(choices, values, strict=True))
                self._add_variant(test, variables, [*test.distinguishing, *choices])
        if not self._prompts and self._parsed_file.entries:
            given = dict.fromkeys(name for test in tests for name in test.fields.get("vars", {}))
            if unused := [quote(name) for name in given if name not in self._used]:
                self._parsed_file.warn(
                    f"Left out {listing(unused)}: no prompt says what to do with these variables. "
                    "Import the config to use them."
                )

    def _add_variant(
        self, test: Test, variables: dict[str, Any], distinguishing: list[str]
    ) -> None:
        label = _label(test, variables, distinguishing)
        self._files.budget.spend(100 * len(variables))
        loaded = {name: self._loaded(value) for name, value in variables.items()}
        filters = (test.fields.get("prompts"), self._provider.get("prompts"))
        prompts = [each for each in self._prompts if all(_is_wanted(f, each) for f in filters)]
        if self._prompts and not prompts:
            self._say(test, label, "Left out: no prompt is one that it and its provider ask for.")
        for prompt in prompts if self._prompts else [_only_the_question(variables)]:
            is_one_of_many = len(self._prompts) > 1
            name = f"{label} [{prompt.label}]".strip() if is_one_of_many else label
            scope, notes = (
                TemplateContext(loaded, self._files.budget),
                list(test.fields.get("doubts", ())),
            )
            try:
                data = self._case(test, prompt, scope, notes)
            except Unsupported as unsupported:
                self._say(test, name, sentence(f"Left out: {unsupported}"))
                continue
            self._used.update(scope.used)
            data["tags"] = self._tags(test, [prompt.label] if is_one_of_many else [], notes)
            self._parsed_file.entries.append(ParsedCase(data, test.path, test.place, label=name))
            for note in dict.fromkeys(notes):
                self._say(test, name, note)

    def _tags(self, test: Test, first: list[str], notes: list[str]) -> list[str]:
        tags = [*first, *islice(_metadata(test.fields), _MOST_TAGS + 1)]
        self._files.budget.spend(sum(map(len, tags)))
        if len(tags) > _MOST_TAGS:
            notes.append(
                f"A case has at most {_MOST_TAGS} tags, so its other metadata is left out."
            )
        return [tag for tag in dict.fromkeys(map(_one_line, tags[:_MOST_TAGS])) if tag]

    def _say(self, test: Test, name: str, note: str) -> None:
        self._parsed_file.warn(f"{quote(name)}: {note}" if name else note, test.path, test.place)

    def _loaded(self, value: Any) -> Any:
        """Load a variable. A failure to load it is reported only where the variable is used."""
        try:
            return self._files.resolved(value)
        except Unsupported as unsupported:
            return unsupported

    def _case(
        self, test: Test, prompt: Prompt, scope: TemplateContext, notes: list[str]
    ) -> dict[str, Any]:
        fields, options = test.fields, test.fields.get("options", {})
        if options.get("transformVars"):
            raise Unsupported("its variables are made by transformVars, which never runs")
        around = (as_text(options.get(key)) for key in ("prefix", "suffix"))
        messages = prompt.messages(scope, *around)
        data = _conversation(messages)
        if self._is_shared:
            data["variables"] = {n: as_text(scope.value(n)) for n in self._system_variables}
        else:
            system = [each["content"] for each in messages if each["role"] == "system"]
            data["variables"] = {_SYSTEM: "\n\n".join(system)}
        if "providerOutput" in fields:
            data["replies"] = [as_text(fields["providerOutput"])]
        match self._files.config:
            case {"evaluateOptions": {"repeat": n}} | {"commandLineOptions": {"repeat": n}}:
                data["repeats"] = n
        is_transformed = options.get("transform") or options.get("postprocess")
        is_transformed = bool(is_transformed or self._provider.get("transform"))
        checks = list(self._checks(fields.get("assert", []), scope, notes, is_transformed))
        if "assertScoringFunction" in fields:
            checks.append(_in_place_of("assertScoringFunction", "scripts never run", notes))
        for check in checks:
            # promptfoo runs no tool, so what it checks is the model's first response.
            if self._has_tools and check["type"] in _OF_A_REPLY:
                check["applies_to"] = "first_response"
            # Braces that are left after filling in came from a value, and are text.
            texts = (as_text(check.get(key)) for key in ("value", "rubric", "reference"))
            if check["type"] in _FILLED_IN and any(map(placeholders, texts)):
                check["exact"] = True
        data["evaluations"] = checks
        self.needs_embeddings |= any(check["type"] == "similar" for check in checks)
        notes += [note for key, note in _CHANGED_MEANING.items() if key in fields]
        has_own_grader = options.get("rubricPrompt") or options.get("provider") != self._grader
        if has_own_grader and any(check["type"] in ("judge", "similar") for check in checks):
            notes.append(_GRADER)
        if scope.undefined:
            notes.append(f"Nothing defines {listing(list(scope.undefined))}, so it is left empty.")
        return data

    def _checks(
        self,
        given: list[Any],
        scope: TemplateContext,
        notes: list[str],
        is_transformed: bool,
        depth: int = 0,
    ) -> Iterator[Check]:
        for item in given:
            kind = "an assertion"
            self._files.budget.spend(100)
            try:
                item = self._files.resolved(item)
                if isinstance(item, dict) and isinstance(item.get("type"), str):
                    kind = clip(item["type"], 60)
                    if item.get("weight") == 0:
                        notes.append(f"Left out {kind}, which has weight 0 and always passes.")
                        continue
                if (members := _members(item)) is not None and depth < _DEEPEST_SET:
                    yield from self._checks(members, scope, notes, is_transformed, depth + 1)
                    continue
                if not isinstance(item, dict) or not isinstance(item.get("type"), str):
                    raise Unsupported("it has no type")
                if is_transformed or item.get("transform"):
                    raise Unsupported("it reads the output of a transform, which never runs")
                yield from self._converted(item, scope, notes)
            except Unsupported as unsupported:
                value = as_text(item.get("value")) if isinstance(item, dict) else ""
                yield _in_place_of(
                    f"{kind} {quote(value)}" if value else kind, str(unsupported), notes
                )

    def _converted(
        self, item: dict[str, Any], scope: TemplateContext, notes: list[str]
    ) -> list[Check]:
        value = item.get("value")
        if isinstance(value, list):
            value = [self._files.resolved(each) if is_reference(each) else each for each in value]
        value = self._files.resolved(value) if is_reference(value) else value
        if not item["type"].endswith(("javascript", "python", "ruby")):
            value = scope.fill_within(value)
        checks = evaluations_for(item["type"], value, item.get("threshold"))
        if item.get("provider") or item.get("rubricPrompt"):
            notes.append(_GRADER)
        name = "metric" in item and _one_line(as_text(item["metric"]))
        return [check | {"name": name} for check in checks] if name else checks


def _in_place_of(what: str, why: str, notes: list[str]) -> Check:
    reason = sentence(f"{what}: {why}")
    notes.append(f"Lost the check {reason} The case cannot pass until you replace or remove it.")
    return {"type": "unsupported", "reason": reason}


def _members(item: Any) -> list[Any] | None:
    """Return the assertions of a list, or of a set in which all must pass."""
    match item:
        case {"type": "assert-set", "assert": list(members)} if "threshold" not in item:
            return members
    return item if isinstance(item, list) else None


def _choices(test: Test) -> dict[str, list[Any]]:
    """Return the variables that expand a test into several, which are the lists that begin with
    text.
    """
    if test.fields.get("options", {}).get("disableVarExpansion"):
        return {}
    return {
        name: value
        for name, value in test.fields.get("vars", {}).items()
        if isinstance(value, list) and value and isinstance(value[0], str)
    }


def _is_wanted(wanted: Any, prompt: Prompt) -> bool:
    """Match a `prompts` filter, which names a prompt, its group, or its beginning and a `*`."""
    if not isinstance(wanted, list):
        return True
    names = [str(name) for name in (prompt.label, *prompt.names) if name]
    return any(
        name == each or name.startswith(each[:-1] if each.endswith("*") else f"{each}:")
        for each in map(str, wanted)
        for name in names
    )


def _only_the_question(variables: dict[str, Any]) -> Prompt:
    """Return a prompt that holds only the question, for tests that came without a prompt."""
    named = [name for name in variables if target_of(name) == ColumnTarget("content")]
    names = named or list(variables)
    if len(names) == 1 and names[0].isidentifier():
        return Prompt("", "{{" + names[0] + "}}")
    return Prompt(
        "", Unsupported("no prompt says how its variables make a message; import the config")
    )


def _conversation(messages: list[dict[str, Any]]) -> dict[str, Any]:
    said = [message for message in messages if message["role"] != "system"]
    if any(message["role"] == "tool" or "tool_calls" in message for message in said):
        raise Unsupported("its history holds tool calls, which a transcript cannot")
    if not said or said[-1]["role"] != "user":
        raise Unsupported("its prompt does not end with a message from the user")
    if any(isinstance(text := each["content"], str) and not text.strip() for each in said):
        raise Unsupported("its prompt has an empty message")
    if len(said) == 1:
        return {"content": said[0]["content"]}
    return {
        "transcript": [
            {"role": each["role"], "text" if isinstance(text, str) else "content": text}
            for each in said
            for text in [each["content"]]
        ]
    }


def _label(test: Test, variables: dict[str, Any], distinguishing: list[str]) -> str:
    """Name a test from its description or variables, so that editing a prompt renames no case."""
    description = as_text(test.fields.get("description"))
    names = distinguishing if description else [*(test.own or variables), *distinguishing]
    values = ", ".join(clip(as_text(variables[name]), 200) for name in dict.fromkeys(names))
    return f"{description} ({values})" if description and values else description or values


def _metadata(fields: dict[str, Any]) -> Iterator[str]:
    for key, given in fields.get("metadata", {}).items():
        for value in given if isinstance(given, list) else [given]:
            yield as_text(value) if key == "tags" else f"{key}:{as_text(value)}"


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text[:400].split())))[:200].strip()
