"""Stores Specs as snapshots. A snapshot never changes, so a parsed one is cached and shared."""

import sys
from uuid import UUID

from assistants.models import DocumentText, SpecSnapshot
from assistants.uploads import encoding_warning, read_upload
from engine import limits
from engine.caching import SizedCache
from engine.errors import Invalid
from engine.formats.documents import read_document
from engine.hashing import content_hash
from engine.schema.spec import Spec
from workspaces.errors import NotFound

_CACHED_BYTES = 128 * limits.MB
# This stands for a Spec's parts other than its prompt and its documents.
_BYTES_PER_SPEC = 200_000


def with_documents_read(workspace_id: UUID, spec: Spec) -> Spec:
    """Return the Spec as it will be stored, with each uploaded document replaced by its text."""
    if not any(document.file_uri for document in spec.knowledge):
        return spec
    data = spec.dump()
    for place, document in enumerate(data["knowledge"]):
        if file_uri := document.pop("file_uri", None):
            try:
                upload = read_upload(workspace_id, file_uri)
                document["text"] = read_document(*upload, document.pop("encoding", None)).text
            except (NotFound, ValueError) as error:
                raise Invalid.at(f"knowledge.{place}.file_uri", str(error)) from None
    return Spec.parse(data)


def document_warnings(workspace_id: UUID, spec: Spec) -> list[str]:
    """Return a warning for each uploaded document that is read as Windows-1252.

    Call it after `with_documents_read` has accepted the Spec, and pass the Spec as it was sent.
    """
    return [
        f"knowledge.{place}.file_uri: {warning}"
        for place, document in enumerate(spec.knowledge)
        if document.file_uri
        and not document.encoding
        and (warning := encoding_warning(workspace_id, document.file_uri))
    ]


def store_spec(workspace_id: UUID, spec: Spec) -> str:
    """Store a Spec whose documents have been read, and return its hash."""
    snapshots = SpecSnapshot.objects.of(workspace_id)
    if snapshots.filter(hash=spec.hash).exists():
        return spec.hash
    body, texts = spec.dump(), []
    for document in body.get("knowledge", []):
        text = document.pop("text", "")
        document["digest"] = content_hash(text)
        texts.append(DocumentText(workspace_id=workspace_id, digest=document["digest"], text=text))
    DocumentText.objects.of(workspace_id).bulk_create(texts, ignore_conflicts=True)
    snapshot = SpecSnapshot(workspace_id=workspace_id, hash=spec.hash, body=body)
    snapshots.bulk_create([snapshot], ignore_conflicts=True)
    return spec.hash


def load_spec(workspace_id: UUID, spec_hash: str) -> Spec:
    """Return the stored Spec. It is cached and shared, so do not change it."""
    return _specs.get((workspace_id, spec_hash), lambda: _read_spec(workspace_id, spec_hash))


def _size_of(spec: Spec) -> int:
    texts = [spec.prompt, *(document.text for document in spec.knowledge)]
    return _BYTES_PER_SPEC + sum(map(sys.getsizeof, texts))


_specs = SizedCache(_CACHED_BYTES, _size_of)


def _read_spec(workspace_id: UUID, spec_hash: str) -> Spec:
    body = SpecSnapshot.objects.find(workspace_id, hash=spec_hash).body
    if documents := body.get("knowledge"):
        stored = DocumentText.objects.of(workspace_id).filter(
            digest__in={document["digest"] for document in documents}
        )
        texts = dict(stored.values_list("digest", "text"))
        for document in documents:
            document["text"] = texts[document.pop("digest")]
    return Spec.model_validate(body)
