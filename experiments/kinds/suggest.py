"""Holds the experiment `suggest`, which proposes cases for what no test protects."""

from typing import Any
from uuid import UUID

from pydantic import BaseModel

from assistants.models import Assistant, Provider
from assistants.snapshots import load_spec
from engine import limits
from engine.errors import Invalid, did_you_mean
from engine.experiments.plans import Plan, Play
from engine.experiments.prompt_parts import split_prompt, without_rules
from engine.experiments.proposals import proposer_spec
from engine.experiments.rules import RuleSearch, finding_runs
from engine.experiments.suggest import RUNS_PER_PROPOSAL, Proof, ProposalSearch, choose_subjects
from engine.linting.problems import tools_named
from engine.schema.spec import Spec
from experiments.kinds.searching import Search, SearchKind, SearchResult, check_size
from experiments.models import Experiment
from experiments.requests import ExperimentRequest
from releases.coverage import coverage_of
from runs.queue.enqueue import Entry
from runs.suites.selection import Selection, select_cases
from testcases.finding import active_cases, cases_by_id, using_tool
from testcases.snapshots import store_snapshots
from workspaces.actors import Actor
from workspaces.db.locks import locked

_LIST_MARKERS = "-*+•‣◦ "
_MESSAGES_KEPT = 20


class ProposedCase(BaseModel):
    case: dict[str, Any]
    rule: str | None
    tool: str | None
    """A proposal is for a rule, for a tool or, in a first suite, for ordinary use."""
    proof: Proof
    reason: str
    run: UUID | None
    """This run failed without the rule if the case is proved, and is one on the draft if not."""
    errored: bool = False
    """This is true if it is unproved because its runs gave no verdict."""
    accepted: UUID | None = None
    """This is the case that was stored when a person accepted the proposal."""


class RefusedProposal(BaseModel):
    rule: str | None
    tool: str | None
    reason: str
    run: UUID | None
    """This run holds the model's last answer."""


class SuggestResult(SearchResult):
    proposals: list[ProposedCase]
    refused: list[RefusedProposal]
    """The model has written no valid case for these."""


class _SuggestSearch(Search):
    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._setup, self._entries = experiment.setup, dict[str, Entry]()
        self._parts = split_prompt(self.spec.prompt or "")
        self._search = ProposalSearch(
            self.spec,
            first=len(self.names),
            names=[*self.names, *self._setup["names"]],
            messages=self._setup["messages"],
        )

    def plan(self) -> Plan[None]:
        setup, rules = self._setup, self._setup["rules"]
        if rules is None:
            texts = _rules_of(self.spec)
            search = RuleSearch(
                cases=len(self.names), rules=len(texts), min_pass_rates=self.min_pass_rates
            )
            yield from search.find_protected()
            rules = [text for at, text in enumerate(texts) if at not in search.protected_by]
        is_first = setup["is_first_suite"]
        subjects = choose_subjects(rules, setup["tools"], setup["count"], is_first_suite=is_first)
        yield from self._search.plan(subjects)

    def variant(self, play: Play) -> Spec:
        if play.proposes:
            return proposer_spec(self.spec)
        if not play.changes:
            return self.spec
        return Spec.parse(self.spec.dump() | {"prompt": without_rules(self._parts, play.changes)})

    def entry(self, play: Play) -> Entry:
        if play.case < len(self.names):
            return super().entry(play)
        case, workspace_id = self._search.case(play), self.experiment.workspace_id
        if case.hash not in self._entries:
            with locked(workspace_id, wait=False):
                snapshot_id = store_snapshots(workspace_id, [case])[case.hash]
            self._entries[case.hash] = Entry(case, case.hash, snapshot_id)
        return self._entries[case.hash]

    def result(self) -> dict[str, Any]:
        found: dict[str, list[Any]] = {"proposals": [], "refused": []}
        for each in self._search.proposals:
            shown = each.subject._asdict() | {"reason": each.reason, "run": each.run}
            if each.case:
                tried = {"case": each.case.dump(), "proof": each.proof, "errored": each.errored}
                found["proposals"].append(shown | tried)
            elif each.reason:
                found["refused"].append(shown)
        return SuggestResult.model_validate(found).model_dump(mode="json")


class Suggest(SearchKind):
    search = _SuggestSearch

    def select(self, assistant: Assistant, request: ExperimentRequest) -> Selection:
        """Select as a suite run does, except that an assistant may have no case at all."""
        takes_stored = request.tests is None or request.include_stored
        has_stored = takes_stored and active_cases(assistant).exists()
        if request.tests or request.test_cases or has_stored:
            return select_cases(assistant, request)
        return Selection([], [], 0)

    def estimate(
        self, assistant: Assistant, request: ExperimentRequest, spec: Spec, selection: Selection
    ) -> int:
        _check_proposer(assistant, spec)
        aims, runs = _aims(assistant, request, spec, selection), 0
        if (rules := aims["rules"]) is None:
            check_size(selection)
            rules = _rules_of(spec)
            if len(rules) > limits.EXPERIMENT_CHANGES:
                raise Invalid.at("rules", f"The prompt has {len(rules):,} rules. Name some.")
            runs = finding_runs(cases=len(selection), rules=len(rules))
        is_first = aims["is_first_suite"]
        subjects = choose_subjects(rules, aims["tools"], aims["count"], is_first_suite=is_first)
        return runs + RUNS_PER_PROPOSAL * len(subjects)

    def start(
        self, actor: Actor, experiment: Experiment, request: ExperimentRequest, selection: Selection
    ) -> None:
        assistant, cases = experiment.assistant, active_cases(experiment.assistant)
        spec = load_spec(experiment.workspace_id, experiment.spec_hash)
        experiment.setup |= _aims(assistant, request, spec, selection)
        names = [*cases.values_list("name", flat=True), *(c.name for c in selection.inline)]
        messages = [*cases.values_list("opening", flat=True)[:_MESSAGES_KEPT]]
        messages += [case.opening for case in selection.inline[:_MESSAGES_KEPT]]
        experiment.setup |= {"names": names, "messages": list(dict.fromkeys(messages))}
        # The cases that exist are played only to find out which rules they protect.
        played = selection if experiment.setup["rules"] is None else Selection([], [], 0)
        super().start(actor, experiment, request, played)


def _check_proposer(assistant: Assistant, spec: Spec) -> None:
    judge, advice = spec.choice("judge"), "Give the Spec judge: {provider, model}."
    if not (judge.provider and judge.model):
        raise Invalid.at("kind", f"The judge's model writes the cases, and there is none. {advice}")
    providers = Provider.objects.of(assistant.workspace_id)
    if providers.filter(name=judge.provider, stand_in=True).exists():
        raise Invalid.at("kind", f"The demo's stand-in cannot write cases. {advice}")
    if not (spec.prompt or spec.tools or spec.knowledge):
        raise Invalid.at("kind", "The Spec has no prompt, tool or document to write cases from.")


def _aims(
    assistant: Assistant, request: ExperimentRequest, spec: Spec, selection: Selection
) -> dict[str, Any]:
    """Say what cases are wanted for. `rules` is None if the unprotected ones are not known yet."""
    if request.rules:
        rules = _named_rules(spec, request.rules)
        count = request.count or len(set(rules))
        return {"rules": rules, "tools": [], "count": count, "is_first_suite": False}
    return {
        "rules": _known_unprotected(assistant, spec, selection),
        "tools": _unreached_tools(assistant, spec, selection),
        "count": request.count,
        "is_first_suite": not selection,
    }


def _rules_of(spec: Spec) -> list[str]:
    """List the rules that can be taken away. An agent has none, since its prompt is in its code."""
    parts = split_prompt(spec.prompt or "") if spec.target.uses_provider else []
    return [part.text for part in parts if part.is_rule]


def _named_rules(spec: Spec, named: list[str]) -> list[str]:
    rules = {_plain(rule): rule for rule in _rules_of(spec)}
    for place, text in enumerate(named):
        if _plain(text) not in rules:
            hint = did_you_mean(text, rules)
            raise Invalid.at(f"rules.{place}", f"The prompt has no such rule.{hint}")
    return [rules[_plain(text)] for text in named]


def _plain(rule: str) -> str:
    return " ".join(rule.split()).lstrip(_LIST_MARKERS)


def _known_unprotected(assistant: Assistant, spec: Spec, selection: Selection) -> list[str] | None:
    """Use the newest `rules` experiment on this Spec, if it played exactly these cases."""
    if not (rules := _rules_of(spec)) or not selection:
        return rules
    experiments = Experiment.objects.of(assistant.workspace_id).filter(
        assistant=assistant, kind="rules", spec_hash=spec.hash, status="finished", reason=""
    )
    if len(selection) > limits.EXPERIMENT_CASES or not (last := experiments.order_by("id").last()):
        return None
    hashes = set(cases_by_id(assistant, selection.stored).values_list("hash", flat=True))
    if hashes | {c.hash for c in selection.inline} != {c["hash"] for c in last.setup["cases"]}:
        return None
    return [rule["text"] for rule in last.result["rules"] if rule["outcome"] != "protected"]


def _unreached_tools(assistant: Assistant, spec: Spec, selection: Selection) -> list[str]:
    tools = [tool.id for tool in spec.tools]
    if not selection:
        return tools
    coverage = coverage_of(assistant)
    tools += [part.name for part in coverage.uncovered if part.kind == "tool" and spec.agent]
    reached = {part.name for part in coverage.covered if part.kind == "tool"}
    # A case that has no result is taken to reach the tools that it names.
    reached.update(*map(tools_named, selection.inline))
    if coverage.not_run:
        unplayed = active_cases(assistant).filter(last_run_id=None)
        reached.update(tool for tool in tools if unplayed.filter(using_tool(tool)).exists())
    return [tool for tool in dict.fromkeys(tools) if tool not in reached]
