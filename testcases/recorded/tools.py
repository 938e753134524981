"""Turns a recording's tool results, answers and calls into a case's stubs and expectations."""

from collections import defaultdict
from typing import Any

from engine import limits
from engine.comparison.matchers import escaped
from engine.comparison.matching import is_equal, is_subset
from engine.grading.bans import is_attempt
from engine.linting.names import Names
from engine.logs.run_log import Turn
from engine.logs.steps import Card, Form, Record, ToolCall
from engine.play.tools.stubs import DEFAULT_RESULT
from engine.schema.spec import Spec
from engine.traces.tool_steps import NO_RESULT
from engine.wording import listing
from testcases.recorded.bugs import acts
from testcases.recorded.facts import Facts
from testcases.recorded.recording import Recording

_CALLERS_TOOLS = (
    "The caller brought its own tools ({}). A test offers only the Spec's, so these calls are "
    "left out."
)
_LACKS_TOOLS = (
    "The calls to {} are left out, since the draft has no such tool. To test them, add the tools "
    "to the Spec or attach your own agent, and make the case again."
)
_EARLIER_LOOKUPS = 20


class RecordedTools:
    """Turns recorded tool calls into parts of a case. `spec` is the one that the turn ran on."""

    def __init__(self, spec: Spec, recording: Recording) -> None:
        self._spec, self._names, self._facts = spec, Names(spec), Facts(spec, recording)
        self._warnings = recording.warnings
        self._answered_in_tests = ("built_in", "sandbox") if recording.sandbox else ("built_in",)
        self._schemas = {tool.id: tool.parameters for tool in spec.tools}
        self._steps = [step for turn in recording.played for step in turn.steps]
        self._history = [step for turn in recording.turns if turn.given for step in turn.steps]
        self._is_from_outside = recording.is_from_outside
        cards = (step for step in self._steps if isinstance(step, Card))
        # An attached agent's card has no default, so one that waited is left to wait again.
        self._has_defaults = not spec.target.runs_in_users_process
        cards = (card for card in cards if self._has_defaults or card.approved is not None)
        self._cards = [(card, card.approved is not False) for card in cards]
        self._approve = {card.tool: approved for card, approved in self._cards}
        self._mixed = {card.tool for card, yes in self._cards if yes != self._approve[card.tool]}

    def answers(self, *, went_wrong: bool) -> dict[str, Any]:
        """Return the case's answers to forms and cards.

        A case fails if a card that it names never appears, and a bug's fix may rightly show none.
        So a case for a bug names only the cards whose answer is not the default.
        """
        if self._mixed:
            self._warnings.append(
                f"Cards for {listing(sorted(self._mixed))} were both approved and declined. A case "
                "has one answer for each tool, so it gives the last, and expects none of its calls."
            )
        approve = {
            card.tool: self._approve[card.tool]
            for card, _ in self._cards
            if not (went_wrong and self._has_defaults)
            or self._approve[card.tool] == (card.approver == "user")
        }
        forms = [step.values for step in self._steps if isinstance(step, Form)]
        inputs = {name: value for values in forms for name, value in values.items()}
        if not all(values.items() <= inputs.items() for values in forms):
            self._warnings.append("A form was filled in twice. The case gives the last answers.")
        return {"inputs": inputs, "approve": approve}

    def stubs(self) -> dict[str, Any]:
        """Return stubs for the recorded results.

        Built-in tools and the sandbox's get none, since they answer again in a test.
        """
        made = [s for s in self._steps if isinstance(s, ToolCall) and s.status in ("ok", "error")]
        if strangers := sorted({call.tool for call in made if not self._is_known(call)}):
            template = _LACKS_TOOLS if self._is_from_outside else _CALLERS_TOOLS
            self._warnings.append(template.format(listing(strangers)))
        if unheard := sorted({call.tool for call in made if call.warning == NO_RESULT}):
            self._warnings.append(
                f"The trace does not hold a result of {listing(unheard)}. Give the case a stub."
            )
        heard = (c for c in [*made, *self._earlier_lookups(made)] if c.warning != NO_RESULT)
        known = filter(self._is_known, heard)
        by_tool = _by_tool([call for call in known if call.mode not in self._answered_in_tests])
        if by_tool and not self._spec.target.takes_stubs:
            self._warnings.append("An agent at a URL takes no stubs, so its tools run for real.")
            return {}
        stubs, rules = {}, {}
        left_out = {call.tool for call in made if call.mode in self._answered_in_tests}
        for tool, calls in by_tool.items():
            result = calls[0].result
            if tool in left_out:  # Its other calls must still reach the sandbox.
                rules[tool] = [rule | {"times": 1} for rule in self._rules(calls)]
            elif any(call.status != "ok" or not is_equal(call.result, result) for call in calls):
                rules[tool] = self._rules(calls)
            elif result != DEFAULT_RESULT:
                stubs[tool] = result
        return {"stubs": stubs, "stub_rules": rules}

    def expectations(self, turn: Turn) -> dict[str, Any]:
        calls = [step for step in turn.steps if isinstance(step, ToolCall) and self._is_known(step)]
        expect: dict[str, Any] = {}
        for tool, own in _by_tool([c for c in calls if c.tool not in self._mixed]).items():
            if done := [call for call in own if call.status == "ok"]:
                expect[f"tool:{tool}"] = self._called(done)
                for record in filter(None, (call.record for call in done)):
                    expect |= self._saved(record)
            elif self._approve.get(tool) is False and not any(map(is_attempt, own)):
                expect[f"tool:{tool}"] = "not_called"
        may_act = self._spec.target.runs_own_tools or any(
            map(self._names.is_external, self._schemas)
        )
        if may_act and not self._mixed and not turn.calls_unreported:
            expect["other_external_calls"] = "none"
        return expect

    def _earlier_lookups(self, made: list[ToolCall]) -> list[ToolCall]:
        """Find the history's latest lookups that the played turns did not repeat.

        A case's history holds only words, so the assistant may well look these up again.
        """
        seen = {(call.tool, repr(self._arguments(call))) for call in made}
        found = []
        for call in reversed(self._history):
            if isinstance(call, ToolCall) and call.status == "ok" and not acts(self._names, call):
                key = (call.tool, repr(self._arguments(call)))
                found += [] if key in seen else [call]
                seen.add(key)
        return found[:_EARLIER_LOOKUPS]

    def _is_known(self, call: ToolCall) -> bool:
        return not any(self._names.check_tool(call.tool))

    def _arguments(self, call: ToolCall) -> dict[str, Any]:
        if call.tool in self._spec.built_in_tools:
            return {}
        facts = escaped(self._facts.of(call.arguments, self._schemas.get(call.tool)))
        # One that the model misspelt would be taken for a mistake in the case.
        check = self._names.check_tool
        return {
            name: fact for name, fact in facts.items() if not any(check(call.tool, [{name: fact}]))
        }

    def _rules(self, calls: list[ToolCall]) -> list[dict[str, Any]]:
        """List the rules in call order. A rule that a later call would match too answers once."""
        rules = []
        for place, call in enumerate(calls):
            when = self._arguments(call)
            rule: dict[str, Any] = {"when": when}
            rule |= {"result": call.result} if call.status == "ok" else {"error": call.error}
            if any(not when or is_subset(when, later.arguments) for later in calls[place + 1 :]):
                rule["times"] = 1
            rules.append(rule)
        return rules

    def _called(self, calls: list[ToolCall]) -> Any:
        entries = [self._arguments(call) for call in calls]
        if not any(entries) or len(entries) > limits.CALLS_PER_EXPECTATION:
            return "called"
        return entries[0] if len(entries) == 1 else entries

    def _saved(self, record: Record) -> dict[str, Any]:
        collection, expect = self._spec.collections.get(record.collection), {}
        for name, value in record.fields.items():
            if str(value).strip() and collection and (field := collection.fields.get(name)):
                exact = not field.from_input and self._facts.holds(value, {"enum": field.enum})
                expect[f"{record.collection}.{name}"] = {"equals": value} if exact else "present"
        return expect


def _by_tool(calls: list[ToolCall]) -> dict[str, list[ToolCall]]:
    grouped = defaultdict(list)
    for call in calls:
        grouped[call.tool].append(call)
    return grouped
