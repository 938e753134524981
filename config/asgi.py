"""Defines the ASGI application, in which views run on a few threads and wait on the event loop.

Django's own handler gives each request a thread for as long as it lasts. Here a view that has
to wait returns `DeferredResponse` or an async stream, and gives back its thread and connection.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext
from time import monotonic
from typing import IO, Any

import django
from django.core.exceptions import RequestAborted, RequestDataTooBig
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils import timezone

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
django.setup(set_prefix=False)

from api.deferred import DeferredResponse  # noqa: E402
from api.errors import as_openai_error, error_response  # noqa: E402
from api.health import healthz  # noqa: E402
from api.otlp import as_otlp_error  # noqa: E402
from config.tenants import OTLP, tenant_of  # noqa: E402
from engine import limits  # noqa: E402
from workers.tuning import tune_interpreter  # noqa: E402
from workspaces.db.fair_pool import tenant  # noqa: E402
from workspaces.db.threads import in_thread, share_cpu_fairly  # noqa: E402

logger = logging.getLogger(__name__)

_MULTIPART_OVERHEAD = 64 * 1024
_HUNG_UP = 499  # This status is only logged, as nginx does.


class Application(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._loop: asyncio.AbstractEventLoop | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        start, scope = monotonic(), scope | {"received_at": timezone.now()}
        if self._loop is not (loop := asyncio.get_running_loop()):
            self._loop = loop
            share_cpu_fairly(loop)
        if scope["path"] == "/healthz":  # It needs no thread, so no load can delay it.
            await self.send_response(healthz(HttpRequest()), send)
            return
        try:
            body = await self.read_body(_limited(scope, receive))
        except RequestAborted:
            return
        except RequestDataTooBig as error:
            refusal = error_response(413, "too_large", str(error))
            if scope["path"].startswith("/api/v1/chat/completions"):
                refusal = as_openai_error(refusal)
            await self.send_response(_for_exporters(scope, refusal), send)
            return
        with body:
            tenant.set(await tenant_of(scope))
            response, fields = await in_thread(self._respond, scope, body)
            response = _for_exporters(scope, response)
            waits, status = isinstance(response, DeferredResponse | StreamingHttpResponse), _HUNG_UP
            try:
                async with _while_connected(receive) if waits else nullcontext():
                    if isinstance(response, DeferredResponse):
                        response = await response.resolve()
                    if isinstance(response, StreamingHttpResponse) and not response.is_async:
                        response.streaming_content = _off_the_loop(iter(response))
                    await self.send_response(response, send)
                    status = response.status_code
            finally:
                response.close()
        fields |= {"status": status, "ms": round((monotonic() - start) * 1000)}
        logger.info("%(method)s %(route)s %(status)s", fields, extra={"fields": fields})

    def _respond(self, scope: Any, body: IO[bytes]) -> tuple[HttpResponseBase, dict[str, Any]]:
        """Return the response and the fields to log.

        The path may hold a token, so it is left out.
        """
        fields = {"method": scope["method"], "route": None}
        # PostgreSQL cannot take a NUL in a query, and no name or filter holds one.
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return error_response(400, "invalid", "A URL cannot hold a NUL character."), fields
        if scope["path"].startswith("/api/"):
            scope = scope | {"path": scope["path"].removesuffix("/")}
        request, _ = self.create_request(scope, body)
        if request is None:
            return error_response(400, "invalid", "The URL is not UTF-8."), fields
        response = self.get_response(request)
        if request.resolver_match:
            fields["route"] = f"/{request.resolver_match.route}"
        if actor := getattr(request, "actor", None) or getattr(request, "auth", None):
            fields["workspace"] = actor.workspace.id
        return response, fields


def _for_exporters(scope: Any, response: HttpResponseBase) -> HttpResponseBase:
    if not OTLP.match(scope["path"]):
        return response
    return as_otlp_error(
        response, dict(scope["headers"]).get(b"content-type", b"").decode("latin-1")
    )


def _limited(scope: Any, receive: Any) -> Any:
    """Refuse a body that is too large before reading it, or as soon as it proves to be."""
    headers = dict(scope["headers"])
    is_file = headers.get(b"content-type", b"").lower().startswith(b"multipart/")
    limit = limits.IMPORT_BYTES if is_file else limits.JSON_REQUEST_BYTES
    refusal = RequestDataTooBig(f"The request is larger than {limit // limits.MB} MB.")
    room = limit + is_file * _MULTIPART_OVERHEAD
    if int(headers.get(b"content-length", 0)) > room:
        raise refusal

    async def limited() -> Any:
        nonlocal room
        message = await receive()
        room -= len(message.get("body", b""))
        if room < 0:
            raise refusal
        return message

    return limited


@asynccontextmanager
async def _while_connected(receive: Any) -> AsyncIterator[None]:
    """Cancels the block if the caller hangs up, which is all that can follow a request's body."""

    async def watch() -> None:
        await receive()
        limit.reschedule(0)

    try:
        async with asyncio.timeout(None) as limit:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if not limit.expired():
            raise


async def _off_the_loop(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (chunk := await in_thread(next, chunks, None)) is not None:
        yield chunk


application = Application()
tune_interpreter()
