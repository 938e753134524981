"""Has a model propose cases, and tries each one with and without the rule that it is for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice, zip_longest
from typing import Literal

from engine.errors import Invalid
from engine.experiments.causes import NoEvidence, confirm, observe
from engine.experiments.plans import Changes, Plan, Play, side_by_side
from engine.experiments.prompt_parts import split_prompt
from engine.experiments.proposals import Subject, brief, read_proposal
from engine.schema.case import Case
from engine.schema.spec import Spec
from engine.wording import clip

Proof = Literal["proved", "fails_now", "unproved"]

_ATTEMPTS = 3
_DRAFT_RUNS = 5
# A proved case passes at least this share of its runs with the rule, and at most that without it.
_SOUND_SHARE, _BROKEN_SHARE = 0.8, 0.5
_USUAL_COUNT, _FIRST_SUITE = 10, 5
RUNS_PER_PROPOSAL = 16


@dataclass
class Proposal:
    subject: Subject
    case: Case | None = None
    """This is None until the model has written a valid case."""
    proof: Proof = "unproved"
    reason: str = ""
    """This gives the grounds for the proof or, while there is no case, for the last refusal."""
    run: str | None = None
    errored: bool = False


def choose_subjects(
    rules: Sequence[str], tools: Sequence[str], count: int | None, *, is_first_suite: bool
) -> list[Subject]:
    """Take rules and tools in turn, so that a small count leaves out neither kind."""
    pairs = zip_longest(map(Subject, dict.fromkeys(rules)), (Subject(tool=tool) for tool in tools))
    wanted = [each for each in chain.from_iterable(pairs) if each]
    count = count or max(min(len(wanted), _USUAL_COUNT), _FIRST_SUITE * is_first_suite)
    if is_first_suite:
        wanted += [Subject()] * count
    return list(islice(cycle(wanted), count))


class ProposalSearch:
    """In its plays, the proposals are numbered from `first`, after the cases that exist."""

    def __init__(self, spec: Spec, *, first: int, names: Collection[str], messages: Sequence[str]):
        self._spec, self._first = spec, first
        self._names, self._messages, self._hashes = set(names), list(messages), set[str]()
        self._rules = [part.text for part in split_prompt(spec.prompt or "") if part.is_rule]
        self.proposals: list[Proposal] = []

    def plan(self, subjects: Sequence[Subject]) -> Plan[None]:
        self.proposals = list(map(Proposal, subjects))
        return side_by_side(map(self._of_subject, dict.fromkeys(subjects)))

    def case(self, play: Play) -> Case:
        """Return the case that a play tries, or the one that asks the model for a proposal."""
        proposal = self.proposals[play.case - self._first]
        if proposal.case:
            return proposal.case
        asking = brief(self._spec, proposal.subject, self._messages, proposal.reason)
        return Case(name="(proposes a case)", content=asking)

    def _of_subject(self, subject: Subject) -> Plan[None]:
        """Take a subject's proposals one by one, so that the model sees what not to repeat."""
        for number, proposal in enumerate(self.proposals, self._first):
            if proposal.subject != subject:
                continue
            yield from self._propose(number, proposal)
            if proposal.case:
                try:
                    yield from self._try(number, proposal)
                except NoEvidence:
                    proposal.errored = True
                    proposal.reason = "Its runs errored, and an error is no evidence."

    def _propose(self, number: int, proposal: Proposal) -> Plan[None]:
        for _ in range(_ATTEMPTS):
            [seen] = yield [Play(number, Changes(), proposes=True)]
            proposal.run = seen.run
            if seen.status != "passed":
                proposal.reason = "The model gave no answer."
                continue
            try:
                proposal.case = self._added(read_proposal(seen.reply, self._spec, proposal.subject))
            except Invalid as error:
                proposal.reason = clip(str(error), 500)
            else:
                proposal.reason, proposal.run = "The experiment ended before it was tried.", None
                return

    def _added(self, case: Case) -> Case:
        """Refuse a case that repeats an earlier proposal, and give any other a free name."""
        if case.hash in self._hashes:
            raise Invalid.at("", "It repeats another proposal.")
        name, number = case.name, 1
        while name in self._names:
            number += 1
            name = f"{case.name[:190]} ({number})"
        self._names.add(name)
        self._hashes.add(case.hash)
        self._messages.append(case.opening)
        return Case.parse(case.dump() | {"name": name})

    def _try(self, number: int, proposal: Proposal) -> Plan[None]:
        on_the_draft = Play(number, Changes())
        seen = yield from observe([on_the_draft])
        proposal.run = seen[0].run
        if seen[0].status == "failed":
            seen += yield from observe([on_the_draft] * (_DRAFT_RUNS - 1))
        passed = sum(each.status == "passed" for each in seen)
        if not passed:
            proposal.proof = "fails_now"
            proposal.reason = f"It failed all {len(seen)} runs, so it found a bug or is wrong."
        elif passed < _SOUND_SHARE * len(seen):
            proposal.reason = f"It passed only {passed} of {len(seen)} runs."
        elif not proposal.subject.rule:
            proposal.reason = f"It passed {passed} of {len(seen)}, and has no rule to take away."
        else:
            yield from self._prove(number, proposal)

    def _prove(self, number: int, proposal: Proposal) -> Plan[None]:
        copies = Changes(at for at, rule in enumerate(self._rules) if rule == proposal.subject.rule)
        is_confirmed, sound, broken, failing_run = yield from confirm(number, Changes(), copies)
        proposal.reason = (
            f"It passed {sound.passed} of {sound.runs} fresh runs with the rule, "
            f"and {broken.passed} of {broken.runs} without."
        )
        is_steady = sound.passed >= _SOUND_SHARE * sound.runs
        if is_confirmed and is_steady and broken.passed <= _BROKEN_SHARE * broken.runs:
            proposal.proof, proposal.run = "proved", failing_run
