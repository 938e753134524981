"""Stores trials, which tell a case's regression from luck."""

from django.db import models

from assistants.models import Assistant
from engine.verdicts.sequential import BLOCKING, Tally
from runs.models import Result, SuiteRun
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index

_CURRENT = models.Q(superseded=False)


class Trial(Owned):
    """Records how one failed case was run again on the candidate and on a version, within one suite
    run, to tell a regression from luck.

    Its extra runs are the suite run's results of the purposes `rerun` and `reference`.
    """

    assistant = models.ForeignKey(Assistant, **LOOSE)
    suite_run = models.ForeignKey(SuiteRun, **LOOSE)
    result = models.ForeignKey(Result, **LOOSE)  # This is the case's ordinary result.
    case_name = models.CharField(max_length=200)
    # These say what is compared. The gate finds a trial by them, whichever suite run held it.
    spec_hash = models.CharField(max_length=64)
    evidence_key = models.CharField(max_length=64)
    against_hash = models.CharField(max_length=64)

    # This is false if any of its results is untrusted. The gate then ignores the trial.
    trusted = models.BooleanField(default=True, db_column="vouched")
    is_new = models.BooleanField(default=False)
    # These are each side's passes and failures in an earlier trial that was cut short, which this
    # resumes.
    carried = JsonTextField(default=list)
    # These are the two sides' `CheckCounts` from that earlier trial.
    carried_checks = JsonTextField(default=list)
    # These are the `StoredRuns` that may spare it re-runs. It is empty if none may.
    stored = JsonTextField(default=dict)
    # Other trials of the same content say all that this one does, so the gate skips it.
    superseded = models.BooleanField(default=False)

    outcome = models.CharField(max_length=20, default="")  # It is empty until decided.
    cut_short = models.BooleanField(default=False)
    # It passed when the version was published, and failed on both sides here.
    decayed = models.BooleanField(default=False)
    # This lists the names of the checks that got worse.
    checks = JsonTextField(default=list)
    reason = CleanTextField(default="")

    class Meta:
        indexes = [
            index("trials_of_suite", "suite_run", "id"),
            index("trials_current", "assistant", "spec_hash", "id", condition=_CURRENT),
            index("trials_decayed", "suite_run", "case_name", condition=models.Q(decayed=True)),
        ]

    @property
    def is_settled(self) -> bool:
        return bool(self.outcome) and not self.cut_short

    @property
    def blocks_gate(self) -> bool:
        """Say whether it keeps the gate shut for as long as the case and both Specs stay
        the same."""
        return self.is_settled and self.outcome in BLOCKING

    @property
    def carried_tallies(self) -> tuple[Tally, Tally]:
        candidate, reference = self.carried or ((), ())
        return Tally(*candidate), Tally(*reference)
