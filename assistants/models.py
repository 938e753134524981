"""Stores providers, uploads, assistants, and their Specs and versions."""

from django.db import models
from django.utils import timezone

from workspaces.fields import LOOSE, CleanTextField, JsonTextField
from workspaces.models import Owned, index, unique


class Provider(Owned):
    name = models.CharField(max_length=64)
    base_url = models.TextField()
    protocol = models.CharField(max_length=20, default="chat")
    sealed_key = models.TextField(default="")
    headers = JsonTextField(default=dict)
    max_concurrency = models.PositiveIntegerField(default=20)
    requests_per_minute = models.PositiveIntegerField(null=True)
    max_retries = models.PositiveIntegerField(default=2)
    timeout_seconds = models.FloatField(default=120)
    prices = JsonTextField(default=dict)
    # The demo's script answers, and no server is called.
    stand_in = models.BooleanField(default=False)
    # This is the Unix time until which a 429 holds the provider's calls back.
    paused_until = models.FloatField(default=0)

    class Meta:
        constraints = [unique("provider_name", "name")]

    @property
    def has_api_key(self) -> bool:
        return bool(self.sealed_key)


class Upload(Owned):
    digest = models.CharField(max_length=64)
    mime_type = models.CharField(max_length=200)
    size = models.PositiveIntegerField()

    class Meta:
        constraints = [unique("upload_digest", "digest")]

    @property
    def file_uri(self) -> str:
        return f"upload:{self.digest}"

    @property
    def path(self) -> str:
        return f"{self.workspace_id}/{self.digest}"


class DocumentText(Owned):
    """Stores a knowledge document's text once, however many snapshots hold it."""

    digest = models.CharField(max_length=64)
    text = JsonTextField()

    class Meta:
        constraints = [unique("document_digest", "digest")]


class SpecSnapshot(Owned):
    """Stores an immutable Spec.

    Read it with `snapshots.load_spec`, which restores its documents.
    """

    hash = models.CharField(max_length=64)
    body = JsonTextField()

    class Meta:
        constraints = [unique("spec_hash", "hash")]


class Assistant(Owned):
    slug = models.CharField(max_length=64)
    name = models.CharField(max_length=200)
    draft_hash = models.CharField(max_length=64)
    draft_author = models.TextField(default="")
    draft_edited_at = models.DateTimeField(default=timezone.now)
    published_version = models.PositiveIntegerField(null=True)
    gate_policy = models.CharField(max_length=20, default="all_pass")
    run_budget = models.BigIntegerField(null=True)
    # An import keeps a file's several models here, as the variants of a matrix that names none.
    variants = JsonTextField(default=list)

    class Meta:
        constraints = [unique("assistant_slug", "slug")]


class DraftEdit(Owned):
    """Records one of a draft's latest changes."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    author = models.TextField()
    old_hash = models.CharField(max_length=64)
    new_hash = models.CharField(max_length=64)

    class Meta:
        indexes = [index("draft_edits", "assistant", "id")]


class Version(Owned):
    """Records a published Spec. It never changes."""

    assistant = models.ForeignKey(Assistant, **LOOSE)
    number = models.PositiveIntegerField()
    hash = models.CharField(max_length=64)
    # This is the version that was live when this one was published, from which its change was
    # reviewed.
    replaced = models.PositiveIntegerField(null=True)
    author = models.TextField()
    note = CleanTextField(default="")
    # This records where each provider pointed. Production refuses to call one that has moved since.
    origins = JsonTextField(default=dict)
    notices = JsonTextField(default=dict)
    results = JsonTextField(default=list)

    class Meta:
        constraints = [unique("version_number", "assistant", "number")]
