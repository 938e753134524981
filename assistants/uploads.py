"""Stores uploaded files by digest, and takes their type from their content, never their name."""

import contextlib
import hashlib
from collections.abc import Iterable
from uuid import UUID

import puremagic
from django.core.files.base import ContentFile, File
from django.core.files.storage import default_storage

from assistants.models import Upload
from engine import limits
from engine.errors import Invalid
from engine.formats.decoding import Decoded, decode_file
from engine.schema.content import UPLOAD_URI
from workspaces.db.bulk import chunks

# A browser shows these formats without running anything. SVG and HTML are kept as plain text.
_MEDIA = ("image/png", "image/jpeg", "image/gif", "image/webp", "audio/", "video/")


def store_upload(workspace_id: UUID, file: "File[bytes]") -> Upload:
    if file.size > limits.UPLOAD_BYTES:
        raise Invalid.at("file", f"Larger than {limits.UPLOAD_BYTES // limits.MB} MB.", "too_large")
    data = file.read()
    if not data:
        raise Invalid.at("file", "The file is empty.")
    new = Upload(workspace_id=workspace_id, digest=hashlib.sha256(data).hexdigest())
    # The bytes go first, so that a row always has its whole file.
    if not Upload.objects.of(workspace_id).filter(digest=new.digest).exists():
        default_storage.save(new.path, ContentFile(data))
    return Upload.objects.of(workspace_id).get_or_create(
        workspace_id=workspace_id,
        digest=new.digest,
        defaults={"mime_type": _mime_type(data), "size": len(data)},
    )[0]


def _mime_type(data: bytes) -> str:
    if data.startswith(b"%PDF-"):
        return "application/pdf"
    text = _as_text(data)
    if text and not text.warning:
        return "text/plain"
    with contextlib.suppress(puremagic.PureError):
        for match in puremagic.magic_string(data):
            if match.mime_type.startswith(_MEDIA):
                return str(match.mime_type).replace("audio/wave", "audio/wav")
    return "text/plain" if text else "application/octet-stream"


def _as_text(data: bytes) -> Decoded | None:
    try:
        text = decode_file(data)
    except ValueError:
        return None
    return None if "\0" in text.text else text


def upload_warnings(upload: Upload, file: "File[bytes]") -> list[str]:
    """Return a warning if a text file will be read in an encoding that may be the wrong one."""
    file.seek(0)
    text = _as_text(file.read()) if upload.mime_type == "text/plain" else None
    return [text.warning] if text and text.warning else []


def encoding_warning(workspace_id: UUID, file_uri: str) -> str | None:
    """Return the warning for a stored upload that is read as Windows-1252, if it is one."""
    data, mime_type = read_upload(workspace_id, file_uri)
    text = _as_text(data) if mime_type == "text/plain" else None
    return text.warning if text else None


def read_upload(workspace_id: UUID, file_uri: str) -> tuple[bytes, str]:
    """Return an upload's bytes and MIME type, or raise `NotFound`."""
    found = UPLOAD_URI.fullmatch(file_uri)
    upload = Upload.objects.find(workspace_id, digest=found[1] if found else "")
    with default_storage.open(upload.path) as file:
        return file.read(), upload.mime_type


def missing_uploads(workspace_id: UUID, file_uris: Iterable[str]) -> set[str]:
    """Return the URIs that name an upload which the workspace does not have."""
    wanted = {found[1] for uri in file_uris if (found := UPLOAD_URI.fullmatch(uri))}
    for some in chunks(list(wanted)):
        stored = Upload.objects.of(workspace_id).filter(digest__in=some)
        wanted -= set(stored.values_list("digest", flat=True))
    return {f"upload:{digest}" for digest in wanted}
