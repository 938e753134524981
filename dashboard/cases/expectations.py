"""Defines the controls for `expect`, with a row for each thing that a run must do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dashboard.cases.table import tools_of
from dashboard.nested import ABSENT, Choice, Group, Lines, Rows, Value
from dashboard.nested.matchers import field_matcher, text_arguments, wanted_json, wanted_values
from dashboard.nested.node import FormState
from engine.comparison.matchers import is_matcher
from engine.schema.spec import Spec

Data = dict[str, Any]

_KINDS = {
    "called": "Calls a tool",
    "not_called": "Never calls a tool",
    "other_external_calls": "Makes no other external call",
    "state": "Leaves the sandbox in this state",
    "present": "Saves a field",
    "matcher": "Saves a field that matches",
    "absent": "Does not save a field",
    "retrieved": "Retrieves documents",
    "guard": "Has a guard decide",
    "guards": "Has exactly these guards act",
    "decisions": "Takes these attempts at a reply",
    "final_action": "Is answered or blocked",
    "ending": "Ends in this way",
}
_OF_A_RUN = ("ending", "state")
_ENDINGS = {
    "completed": "Completed",
    "gave_up": "The simulated user gave up",
    "turn_limit": "Reached the turn limit",
    "step_limit": "Reached the step limit",
    "waiting": "Left waiting",
    "no_reply": "No reply",
}
_ACTIONS = {action: action.capitalize() for action in ("block", "redact", "replace", "regenerate")}
# A key has this value while its control is untouched.
_DEFAULTS: Data = {
    "ending": "completed",
    "state": {},
    "final_action": "answered",
    "other_external_calls": "none",
}
# A row's key in `expect` is this prefix, followed by the text of this control.
_KEYS = {
    "called": ("tool:", "tool"),
    "not_called": ("tool:", "tool"),
    "guard": ("guard:", "guard"),
    "present": ("", "field"),
    "matcher": ("", "field"),
    "absent": ("", "field"),
}


@dataclass
class Expectations(Rows):
    """Edits `expect` as rows. Several rows that call one tool are stored as a list of calls."""

    def entries(self, value: Any) -> list[Any]:
        expect = value if isinstance(value, dict) else {}
        return [row for key, wanted in expect.items() for row in _rows(key, wanted)]

    def take(self, state: FormState, name: str, path: str, original: Any) -> Any:
        expect: Data = {}
        calls: dict[str, list[Data]] = {}
        for own, stored in self._rows(state, name, original):
            kind = state.texts[f"{own}.kind"]
            prefix, control = _KEYS.get(kind, ("", "kind"))
            named = state.texts.get(f"{own}.{control}", "").strip()
            key = prefix + named
            row = self.row.read(state, own, f"{path}.{key}", stored)
            row = {} if row is ABSENT else row
            # A fault of the value stands beside the value's own control, if it has one.
            blamed = state.places.get(f"{path}.{key}.{kind}", f"{own}.{control}")
            state.places[f"{path}.{key}"] = f"{own}.{control}" if kind in _KEYS else blamed
            if not named:
                state.refuse(f"{own}.{control}", "This field is required.")
            elif key in expect and not (kind == "called" and key in calls):
                state.refuse(f"{own}.{control}", "Another expectation already speaks of this.")
            elif kind == "called":
                calls.setdefault(key, []).append(row.get("args", {}))
                expect[key] = calls[key] if len(calls[key]) > 1 else calls[key][0] or "called"
            else:
                expect[key] = _wanted(kind, row)
        return expect or ABSENT


def _rows(key: str, wanted: Any) -> Iterator[Data]:
    prefix, colon, name = key.partition(":")
    if colon and prefix == "guard":
        yield {"kind": "guard", "guard": name, "action": wanted}
    elif colon and isinstance(wanted, str):
        yield {"kind": wanted, "tool": name}
    elif colon:
        for arguments in wanted if isinstance(wanted, list) else [wanted]:
            yield {"kind": "called", "tool": name, "args": arguments}
    elif "." in key:
        if isinstance(wanted, dict) and "equals" not in wanted:
            wanted = {"equals": wanted}
        value = wanted["equals"] if isinstance(wanted, dict) else {}
        if is_matcher(value) and not value.keys() & {"$absent", "$any_order"}:
            wanted = {"kind": "matcher", "matcher": value}
        how = {"kind": "present"} | wanted if isinstance(wanted, dict) else {"kind": wanted}
        yield how | {"field": key}
    elif key == "retrieved" and not isinstance(wanted, list):
        yield {"kind": key, key: [wanted]}
    elif (key, wanted) != ("other_external_calls", "any"):
        yield {"kind": key, key: wanted}


def _wanted(kind: str, row: Data) -> Any:
    match kind:
        case "guard":
            return row.get("action", "allow")
        case "matcher":
            return row.get("matcher", {"$one_of": []})
        case "present" if "equals" in row:
            return {"equals": row["equals"]}
        case "present" | "absent" | "not_called":
            return kind
    return row.get(kind, _DEFAULTS.get(kind, []))


def expectations(spec: Spec, label: str, *, of_turn: bool = False, **options: Any) -> Expectations:
    guards = [each.name for each in spec.guards.input] + [each.name for each in spec.guards.output]
    fields = {
        f"{name}.{key}": field.type
        for name, collection in spec.collections.items()
        for key, field in collection.fields.items()
    }
    texts = {
        f"{key}.{control}"
        for key, kind in fields.items()
        if kind == "string"
        for control in ("equals", "matcher")
    } | {f"tool:{tool}.args.{name}" for tool, name in text_arguments(spec)}

    def wants_text(path: str) -> bool:
        return path.partition("expect.")[2] in texts

    def of(*kinds: str) -> Data:
        return {"when": ("kind", kinds), "size": "part"}

    arguments = sorted({name for t in spec.tools for name in t.parameters.get("properties", {})})
    acted = Group(
        nodes=[
            Choice("name", "Guard", guards, size="part"),
            Choice("action", "Action", _ACTIONS, size="part"),
        ]
    )
    kinds = {kind: text for kind, text in _KINDS.items() if not (of_turn and kind in _OF_A_RUN)}
    final = {"answered": "Answered", "blocked": "Blocked"}
    row = [
        Choice("kind", "The turn" if of_turn else "The run", kinds, default="called", size="short"),
        Choice("tool", "Tool", tools_of(spec), **of("called", "not_called")),
        Choice("field", "Field", list(fields), **of("present", "matcher", "absent")),
        Value("equals", "Equal to", placeholder="Anything", wants_text=wants_text, **of("present")),
        Choice("guard", "Guard", guards, **of("guard")),
        Choice("action", "Action", {"allow": "Allow"} | _ACTIONS, default="allow", **of("guard")),
        Choice("ending", "Ending", _ENDINGS, default="completed", **of("ending")),
        Choice("final_action", "Outcome", final, default="answered", **of("final_action")),
        wanted_json("state", "", when=("kind", ["state"])),
        Lines("retrieved", "Titles, one on each line", **of("retrieved")),
        Lines(
            "decisions",
            "Decisions, one on each line",
            help="accept, replace or regenerate.",
            **of("decisions"),
        ),
        field_matcher("matcher", wants_text, when=("kind", ["matcher"])),
        wanted_values(
            "args",
            "",
            suggestions=arguments,
            wants_text=wants_text,
            noun="argument",
            when=("kind", ["called"]),
        ),
        Rows("guards", "", acted, noun="guard", ordered=True, when=("kind", ["guards"])),
    ]
    return Expectations(
        "expect", label, Group(nodes=row), noun="expectation", boxed=True, **options
    )
