"""A suite run holds a result for each case, and a result holds a run for each repeat."""

from django.db import models

from assistants.models import Assistant
from engine.wording import counted
from runs.models.history import HistorySegment
from runs.models.queue import Lane
from testcases.models import CaseSnapshot, TestCase
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index

_QUEUED_OR_CLAIMED = models.Q(lane__isnull=False)
_CLAIMED = models.Q(lease_until__isnull=False)
_CURRENT = models.Q(evidence_for__isnull=False)
_KEPT = models.Q(log__isnull=False)
_REGRADED = models.Q(played_in__isnull=False)

# This is the purpose of a run that tries a case's unsaved checks.
PREVIEW = "preview"
VARIANT = "variant"
"""This is the purpose of an experiment's runs, which are evidence for nothing else."""
SCHEDULED, RECHECK = "scheduled", "recheck"
"""These are the purposes of a schedule's runs and re-runs, which only later firings read."""
LISTED_PURPOSES = ("ordinary", VARIANT, SCHEDULED)
"""A suite run lists and counts these results, and not those that examine a failure."""

UNPROVED = 'The agent was attached with a key that lacks "write", so its passes open no gate.'


class AbstractRun(Owned):
    """Holds the columns that runs, results and suite runs share. Null usage is unknown, never 0."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    spec_hash = models.CharField(max_length=64)
    version_number = models.PositiveIntegerField(null=True)
    status = models.CharField(max_length=10, default="running")
    reason = CleanTextField(default="")
    input_tokens = models.BigIntegerField(null=True, default=0)
    output_tokens = models.BigIntegerField(null=True, default=0)
    cost = models.BigIntegerField(null=True, default=0)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class SuiteRun(AbstractRun):
    author = models.TextField(default="")
    inline = models.BooleanField(default=False)
    # An experiment started it, to play one variant of a matrix.
    is_variant = models.BooleanField(default=False)
    # This is the schedule that started it. It stays when the schedule is deleted.
    schedule_id = models.UUIDField(null=True)
    # It has fewer cases than the assistant had active when it started.
    partial = models.BooleanField(default=False)
    # The gate started it, for the cases that it still needed.
    for_gate = models.BooleanField(default=False)
    # The demo's script stood in for a provider in at least one of its runs.
    stand_in = models.BooleanField(default=False)
    # The phases are filling, playing and done, or cancelling. With `against`, a suite run is
    # deciding between its rounds of extra runs. Without, a schedule's is confirming.
    phase = models.CharField(max_length=10, default="filling")
    against_version = models.PositiveIntegerField(null=True)
    verdict = JsonTextField(null=True)
    # This holds the `Diagnosis` of a schedule's suite run, once it has ended.
    diagnosis = JsonTextField(null=True)
    # This holds `{k, rate, cases}` for each k, once it has ended.
    pass_k = JsonTextField(default=list)
    # This counts the ordinary runs that a baseline only warned of.
    out_of_bounds = models.PositiveIntegerField(default=0)
    # This counts the cases that passed through an agent that was attached with a test-only key.
    unproved = models.PositiveIntegerField(default=0)
    # This counts the cases whose stored conversations were graded again, and not played.
    regraded = models.PositiveIntegerField(default=0)

    # These count the cases by the status of their ordinary result.
    total = models.PositiveIntegerField(default=0)
    passed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    errored = models.PositiveIntegerField(default=0)
    cancelled = models.PositiveIntegerField(default=0)
    # This counts the results of any purpose that have yet to end.
    unfinished = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name = "suite run"
        indexes = [
            index("suite_runs", "assistant", "id"),
            index(
                "suite_runs_going",
                "assistant",
                "spec_hash",
                condition=models.Q(finished_at__isnull=True),
            ),
            models.Index(
                name="suite_runs_open",
                fields=["phase"],
                condition=models.Q(finished_at__isnull=True),
            ),
        ]

    @property
    def pending(self) -> int:
        return self.total - self.passed - self.failed - self.errored - self.cancelled

    @property
    def warnings(self) -> list[str]:
        """List the warnings about the suite run as a whole."""
        warnings = list((self.verdict or {}).get("warnings", []))
        if self.out_of_bounds:
            runs = counted(self.out_of_bounds, "run")
            warnings.append(f"{runs} left the baseline's bounds of latency or tokens.")
        if self.unproved:
            warnings.append(f"{counted(self.unproved, 'case')} passed without proof. {UNPROVED}")
        return warnings


class AbstractCaseRun(AbstractRun):
    suite_run = models.ForeignKey(SuiteRun, null=True, **LOOSE)
    # This is null for an inline case. It stays when the case is deleted.
    test_case = models.ForeignKey(TestCase, null=True, **LOOSE)
    case_name = models.CharField(max_length=200, default="")
    # This hashes everything that the verdict depends on; see `runs.results.evidence`.
    evidence_key = models.CharField(max_length=64, default="")
    # Only an ordinary run is evidence at the gate or sets `last_run_status`.
    purpose = models.CharField(max_length=20, default="ordinary")
    total_ms = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Result(AbstractCaseRun):
    """Holds the counts of one case's repeats, and their joint verdict."""

    snapshot = models.ForeignKey(CaseSnapshot, **LOOSE)
    case_hash = models.CharField(max_length=64)
    baseline = JsonTextField(null=True)
    # This is true for a stored case on the stored draft, which may set `last_run_status`.
    sets_last_status = models.BooleanField(default=False, db_column="standing")
    # This is false once an agent attached with a test-only key has played a turn. A pass is then
    # unproved.
    trusted = models.BooleanField(default=True, db_column="vouched")
    # It has fewer repeats than its case asks for, so that its pass is unproved too.
    short_of_repeats = models.BooleanField(default=False)
    # This holds its Spec's hash, for as long as the gate needs this result; see
    # `runs.results.current`.
    evidence_for = models.CharField(max_length=64, null=True)
    # This is the version of the rules that it was graded by; see `runs.results.evidence`.
    grading_rules = models.PositiveSmallIntegerField(default=1)
    # These hash how it was played, and each check that is paid for; see `runs.regrading.keys`.
    play_key = models.CharField(max_length=64, null=True)
    check_keys = JsonTextField(null=True)
    # If it only graded conversations again, this is the result that played them.
    played_in = models.UUIDField(null=True)
    # Its conversations had a verdict under this evidence key already, so no statistic counts it.
    is_duplicate = models.BooleanField(default=False)
    repeats = models.PositiveIntegerField(default=1)
    min_pass_rate = models.FloatField(default=1)
    passed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    errored = models.PositiveIntegerField(default=0)
    # This holds the `CheckCounts` over its runs that have a verdict.
    checks = JsonTextField(default=dict)
    # This is the run to read first: one that failed, else one that errored, else the first.
    run_id = models.UUIDField()

    class Meta:
        indexes = [
            index("results_of_suite", "suite_run", "id"),
            index("results_of_spec", "assistant", "spec_hash", "id"),
            index(
                "results_current", "assistant", "evidence_for", "evidence_key", condition=_CURRENT
            ),
            index("results_of_case", "test_case", "id"),
            index("results_by_name", "assistant", "case_name", "id"),
            index("results_by_evidence", "assistant", "evidence_key", "id"),
            index("results_by_play", "assistant", "play_key", "case_name"),
            index("results_regraded", "played_in", condition=_REGRADED),
        ]


class Run(AbstractCaseRun):
    """Holds a run's status and usage, for lists and workers.

    What was said is in its `Transcript`.
    """

    source = models.CharField(max_length=10, default="test")
    result = models.ForeignKey(Result, null=True, **LOOSE)
    ending = models.CharField(max_length=20, null=True)
    first_token_ms = models.BigIntegerField(null=True)
    started_at = models.DateTimeField(null=True)
    # If it only grades a conversation again, these are the run that played the conversation, and
    # the run whose log it reads. They differ if the conversation has been graded again before.
    regraded_from = models.UUIDField(null=True)
    regrade_source = models.UUIDField(null=True)

    lane = models.ForeignKey(Lane, null=True, **LOOSE)
    providers = models.TextField(default="")  # Commas separate the names.
    claim_token = models.UUIDField(null=True)
    lease_until = models.DateTimeField(null=True)
    # This counts how often a worker went silent while it held the run.
    losses = models.PositiveIntegerField(default=0)
    # These are the nano-dollars set aside in the wallet, and nano-dollars already accounted for.
    reserved = models.BigIntegerField(default=0)
    charged = models.BigIntegerField(default=0)

    class Meta:
        indexes = [
            index("runs", "id"),
            # Columns after `id` let a second filter pass over runs without reading their rows.
            index("runs_of_assistant", "assistant", "id", "source"),
            index("runs_of_suite", "suite_run", "id"),
            index("runs_of_case", "test_case", "id"),
            index("runs_of_result", "result"),
            index("runs_by_status", "status", "id", "assistant", "source"),
            index("runs_by_source", "source", "id", "assistant"),
            index("runs_in_lane", "lane", "status", "id", condition=_QUEUED_OR_CLAIMED),
            models.Index(name="runs_claimed", fields=["lease_until"], condition=_CLAIMED),
        ]


class Transcript(Owned):
    """Stores a run's log, under the run's own id."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    # Lists show this: the log without its turns and steps, plus `output`, `path` and `reached`.
    summary = JsonTextField()
    # This is the whole `RunLog`, packed by `engine.logs.stored_log`. It is null once expired.
    log = JsonTextField(null=True)
    # This holds the conversation's earlier messages, which the log's prompts begin with.
    history = models.ForeignKey(HistorySegment, null=True, **LOOSE)
    # This holds the earlier turns in the form in which a judge read them.
    judged_history = models.ForeignKey(HistorySegment, null=True, **LOOSE)

    class Meta:
        indexes = [
            index("transcripts_kept", "assistant", "created_at", condition=_KEPT),
            index("transcripts_of_history", "history", condition=models.Q(history__isnull=False)),
            index(
                "transcripts_of_judged",
                "judged_history",
                condition=models.Q(judged_history__isnull=False),
            ),
        ]
