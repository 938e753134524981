"""The routes that upload and download files."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse

from api.openapi import FILE
from api.resource import Resource, Shape, operation
from assistants.uploads import read_upload, store_upload, upload_warnings


class UploadOut(Shape):
    file_uri: str
    mime_type: str
    size: int
    warnings: list[str] = []
    """Holds a warning if the file is text that will be read as Windows-1252."""


def upload_response(workspace_id: UUID, digest: str) -> HttpResponse:
    """Serve an upload in a sandbox, so that a browser runs nothing that the file holds."""
    data, mime_type = read_upload(workspace_id, f"upload:{digest}")
    headers = {"Content-Security-Policy": "sandbox", "Cache-Control": "private, max-age=3600"}
    return HttpResponse(data, content_type=mime_type, headers=headers)


class Uploads(Resource):
    @operation("write", "test", "invoke", takes=FILE, returns=UploadOut, status=201)
    def post(self) -> Any:
        """Upload a file

        The same bytes always get the same `file_uri`. The type is read from the content.
        """
        upload = store_upload(self.workspace_id, file := self.file())
        warnings = upload_warnings(upload, file)
        return UploadOut.model_validate(upload).model_copy(update={"warnings": warnings})


class OneUpload(Resource):
    @operation("read", returns="*/*")
    def get(self, digest: str) -> HttpResponse:
        """Download a file"""
        return upload_response(self.workspace_id, digest)
