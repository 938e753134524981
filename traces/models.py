"""Stores spans for a short while, and what is known of each trace that became a run."""

from django.db import models
from django.utils import timezone

from assistants.models import Assistant
from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index

NEW = models.Q(keep_until__isnull=True)
_DUE = models.Q(evaluate_at__isnull=False)


class Tracing(Owned):
    """Holds an assistant's settings, under its id. Whoever writes its traces locks this row."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    evaluation_share = models.FloatField(default=0)
    # One worker at a time assembles an assistant's traces, and this time is its claim.
    claimed_until = models.DateTimeField(null=True)


class SpanGroup(Owned):
    """Holds the spans that one request brought for one trace, already redacted."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    trace_id = models.CharField(max_length=32)
    count = models.PositiveIntegerField()
    size = models.PositiveIntegerField()  # These are bytes, before compression.
    # This is null until a worker has assembled the trace with these spans.
    keep_until = models.DateTimeField(null=True)
    spans = models.TextField()  # See `traces.stored_spans`.

    class Meta:
        indexes = [
            index("spans_new", "assistant", "id", "count", "size", condition=NEW),
            models.Index(name="spans_of_trace", fields=["trace_id"]),
            models.Index(
                name="spans_kept",
                fields=["keep_until"],
                condition=models.Q(keep_until__isnull=False),
            ),
        ]


class Trace(Owned):
    """Links a trace to its run, whose id it has."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    trace_id = models.CharField(max_length=32)
    session = CleanTextField(default="")
    conversation_id = models.UUIDField()
    # These outlast the spans, so that a resend is never taken for news. Spaces separate them.
    span_ids = models.TextField(default="")
    updated_at = models.DateTimeField(default=timezone.now)
    # This rises whenever the run's log changes, so that a claim can tell that it read an old one.
    revision = models.PositiveIntegerField(default=0)

    # If the trace is in the evaluated share, this hashes what was said and done in it.
    turns_digest = models.CharField(max_length=64, null=True)
    # This is set for as long as its evaluations have yet to end.
    evaluate_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    # This is the `Usage` of all its evaluations so far, which is what the wallet has paid.
    evaluation_usage = JsonTextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="trace_id", fields=["trace_id", "assistant"])]
        indexes = [
            index("traces", "assistant", "id"),
            index("traces_of_conversation", "conversation_id"),
            index("traces_due", "assistant", "evaluate_at", condition=_DUE),
        ]
