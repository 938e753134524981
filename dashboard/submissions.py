"""Makes each form act once, even after a double click or a lost response.

The first request claims a row, and leaves its answer there. A repeat of it gets that answer and
never reaches the view. A request that was refused leaves nothing, so it can be tried again.
"""

import asyncio
import hashlib
import zlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import orjson
from django.conf import settings
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from api.deferred import DeferredResponse, respond_when
from api.errors import error_response
from dashboard.models import Submission
from workspaces.db.threads import in_thread
from workspaces.encryption import seal_under, unseal_under

_KEPT = timedelta(days=1)
_WAIT_SECONDS = 60
# Scripts name each submission. Without them the CSRF token does, as it differs on every page drawn.
_NAME_FIELDS = ("_submission", "csrfmiddlewaretoken")
_CLAIM = "_submission_claim"


class ActOnceMiddleware:
    """This wraps the sessions and messages, so that a stored response has their cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        if (claim := getattr(request, _CLAIM, None)) is None:
            return response
        if not isinstance(response, DeferredResponse):
            claim.finish(response)
            return response

        async def resolve() -> HttpResponseBase:
            answer = await response.resolve()
            await in_thread(claim.finish, answer)
            return answer

        # A browser hangs up on the first of two clicks, and the second waits for this answer.
        return DeferredResponse(lambda: asyncio.shield(resolve()))

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponseBase | None:
        if request.method != "POST" or not hasattr(view, "needs"):
            return None
        names = [request.headers.get("X-Submission"), *map(request.POST.get, _NAME_FIELDS)]
        if not (name := next(filter(None, names), None)):
            return None
        claim = _Claim(_fingerprint(request, str(name)))
        if claim.take():
            setattr(request, _CLAIM, claim)
            return None
        return respond_when(claim.is_settled, lambda: claim.answer(request), _WAIT_SECONDS)


class _Claim:
    """An answer may hold a new API key, so only a repeat of the request can unseal it."""

    def __init__(self, fingerprint: bytes) -> None:
        self._secret, self._key = fingerprint, hashlib.sha256(fingerprint).hexdigest()
        self._row = Submission.objects.filter(key=self._key)

    def take(self) -> bool:
        try:
            with transaction.atomic():
                Submission.objects.filter(created_at__lt=timezone.now() - _KEPT).delete()
                Submission.objects.create(key=self._key)
        except IntegrityError:
            return False
        return True

    def finish(self, response: HttpResponseBase) -> None:
        if response.status_code >= 400:
            self._row.delete()
            return
        if not isinstance(response, HttpResponse):  # A stream can be read only once.
            detail = "That was sent already. Load the page again to see what came of it."
            response = error_response(409, "already_sent", detail)
        self._row.update(sealed_answer=seal_under(self._secret, _packed(response)))

    def is_settled(self) -> bool:
        return not self._row.filter(sealed_answer=None).exists()

    def answer(self, request: HttpRequest) -> HttpResponse:
        row = self._row.first()
        if row is None:  # The first was refused, so the browser may send this one afresh.
            return HttpResponseRedirect(request.get_full_path(), preserve_request=True)
        if row.sealed_answer is None:
            detail = "That was sent already, and has not finished. Look for it in a new tab."
            return error_response(409, "already_sent", detail)
        return _unpacked(unseal_under(self._secret, bytes(row.sealed_answer)))


def _fingerprint(request: HttpRequest, name: str) -> bytes:
    """Hash the request, so that the same values from one browser to one address hash alike."""
    cookies = [settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME]
    values = [each for each in request.POST.lists() if each[0] not in _NAME_FIELDS]
    files = []
    for field in request.FILES:
        for upload in request.FILES.getlist(field):
            digest = hashlib.sha256()
            for chunk in upload.chunks():
                digest.update(chunk)
            upload.seek(0)
            files.append((field, upload.name, digest.hexdigest()))
    parts = [name, list(map(request.COOKIES.get, cookies)), request.get_full_path(), values, files]
    return salted_hmac(__name__, ascii(parts), algorithm="sha256").digest()


def _packed(response: HttpResponse) -> bytes:
    cookies = [cookie.OutputString() for cookie in response.cookies.values()]
    head = orjson.dumps([response.status_code, dict(response.headers), cookies])
    return zlib.compress(head + b"\n" + response.content, 1)


def _unpacked(packed: bytes) -> HttpResponse:
    head, _, content = zlib.decompress(packed).partition(b"\n")
    status, headers, cookies = orjson.loads(head)
    response = HttpResponse(content, status=status, headers=headers)
    for cookie in cookies:
        response.cookies.load(cookie)
    return response
