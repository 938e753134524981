"""Defines the form that starts each kind of experiment, and reads it as a request."""

from typing import Any

from django.http import QueryDict

from assistants.drafts import draft_of
from assistants.models import Assistant
from assistants.versions import versions_of
from dashboard.assistants.sections.models import agent
from dashboard.assistants.sections.offers import Offers
from dashboard.assistants.sections.parameters import parameters
from dashboard.cases.table import tags_of
from dashboard.experiments.suggest import rules_by_key
from dashboard.nested import Choice, Group, Line, NestedForm, Node, Number, Paragraph, Rows
from engine.errors import Invalid
from engine.wording import clip
from experiments.requests import ExperimentRequest

_VERSIONS_OFFERED = 50
_TAGGED = "tag:"


class ExperimentForm(NestedForm):
    def __init__(
        self, assistant: Assistant, kind: str, posted: QueryDict | None = None, *, rule: str = ""
    ) -> None:
        self._kind, self._draft = kind, draft_of(assistant)
        cases = {"": "All", "failed": "Those that failed or errored"}
        cases |= {_TAGGED + tag: f"Tagged {tag}" for tag in tags_of(assistant)}
        nodes: list[Node] = [Choice("cases", "Cases", cases, size="part")]
        stored: dict[str, Any] = {}
        if kind == "blame":
            nodes.append(Choice("against", "Since", _versions(assistant), size="part"))
        if kind == "suggest":
            rules = {key: clip(text, 100) for key, text in rules_by_key(self._draft).items()}
            nodes = [
                Choice("rule", "For", {"": "Unprotected rules and unreached tools"} | rules),
                Number("count", "Cases to propose", placeholder="One for each", size="part"),
            ]
            stored = {"rule": rule} if rule else {}
        if kind == "matrix":
            variants = self._variants(Offers.of(assistant.workspace_id, self._draft))
            nodes.append(Number("repeats", "Repeats", placeholder="As each case says", size="part"))
            copy = {key: value for key, value in self._draft.dump().items() if key in self._keys}
            stored["variants"] = [{"name": "Draft"}, {"spec": copy}]
        cap = "No cap" if kind == "matrix" else "Twice the estimate"
        nodes.append(Number("max_runs", "Most runs", placeholder=cap, size="part"))
        super().__init__([*nodes, variants] if kind == "matrix" else nodes, stored, posted)

    @property
    def _keys(self) -> tuple[str, ...]:
        return ("agent",) if self._draft.agent else ("provider", "model", "prompt", "parameters")

    def _variants(self, offers: Offers) -> Rows:
        own = "As in the draft"
        providers = {"": own} | {name: name for name in offers.providers}
        settings: list[Node] = [
            Choice("provider", "Provider", providers, size="part"),
            Line("model", "Model", suggestions=offers.models, placeholder=own, size="part"),
            Paragraph("prompt", "Prompt", placeholder=own),
            parameters(
                more=True, help="These replace all of the draft's. With none, it has those."
            ),
        ]
        row = [
            Line("name", "Name", placeholder="After its model, or its number"),
            Group("spec", "", agent(offers) if self._draft.agent else settings),
        ]
        about = "Each is the draft with what you change here. All share its judge and simulator."
        return Rows(
            "variants", "Variants", Group(nodes=row), noun="variant", boxed=True, help=about
        )

    def request(self) -> ExperimentRequest:
        """Read the form. Pass an `Invalid` from this to `show`."""
        asked = self.read() | {"kind": self._kind}
        cases = asked.pop("cases", "")
        asked["only_failed"] = cases == "failed"
        if cases.startswith(_TAGGED):
            asked["tags"] = [cases.removeprefix(_TAGGED)]
        if self._kind == "matrix":
            asked["variants"] = self._filled_in(asked.get("variants", []))
        if key := asked.pop("rule", ""):
            if not (rule := rules_by_key(self._draft).get(key)):
                raise Invalid.at("rule", "The draft's prompt does not have this rule.")
            asked["rules"] = [rule]
        return ExperimentRequest.parse(asked)

    def _filled_in(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Give every variant each key that any of them changes.

        So making one the draft gives that very variant, even after another was made the draft.
        """
        dumped = self._draft.dump()
        draft = {key: dumped.get(key, getattr(self._draft, key)) for key in self._keys}
        specs = [draft | row.get("spec", {}) for row in rows]
        varied = [key for key in draft if any(spec[key] != draft[key] for spec in specs)]
        models, variants = [spec.get("model") for spec in specs], []
        for place, (row, spec) in enumerate(zip(rows, specs, strict=True)):
            own_model = models[place] if models.count(models[place]) == 1 else None
            name = row.get("name") or own_model or f"Variant {place + 1}"
            variants.append({"name": name, "spec": {key: spec[key] for key in varied}})
        return variants


def require_differences(asked: ExperimentRequest) -> None:
    """Refuse to pay twice for one variant, as a row that was left untouched would."""
    for place, variant in enumerate(asked.variants):
        if twin := next((v for v in asked.variants[:place] if v.spec == variant.spec), None):
            message = f"This variant is the same as “{twin.name}”. Change it, or remove it."
            raise Invalid.at(f"variants.{place}", message)


def _versions(assistant: Assistant) -> dict[str, str]:
    numbers = versions_of(assistant).order_by("-number").values_list("number", flat=True)
    older = (each for each in numbers[:_VERSIONS_OFFERED] if each != assistant.published_version)
    return {"": "The published version"} | {str(each): f"Version {each}" for each in older}
