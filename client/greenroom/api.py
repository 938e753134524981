"""Makes all of the client's HTTP requests, and handles their settings, retries and errors."""

import json as json_text
import os
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

import httpx

from greenroom.errors import ApiError, NoVerdict, Problem, UsageError
from greenroom.yaml_text.scalars import NumberLiteral

DEFAULT_URL = "http://127.0.0.1:8000"

_BUSY = (429, 502, 503, 504)
# A server that has never answered is more likely a wrong address than a restart.
_FIRST_CONTACT_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 2.0


def assistant_path(slug: str) -> str:
    return f"assistants/{quote(slug, safe='')}"


class Api:
    """Sends requests to paths under `/api/v1/`. One instance may be shared by threads.

    A request is tried again for `patience` seconds while the server is away or busy, and `notify`
    is told so. Every POST carries one `Idempotency-Key` through all its attempts.
    `is_private` marks the server of `--local`, which keeps nothing and is never behind a proxy.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        patience: float | None = None,
        notify: Callable[[str], None] = lambda message: None,
        is_private: bool = False,
    ) -> None:
        self.url = server_url(url)
        self.patience = _patience() if patience is None else patience
        self.notify = notify
        self.is_private = is_private
        self._has_answered = False
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {_key(api_key)}", "User-Agent": "greenroom"},
            # Loading certificates is slow, and plain HTTP has no use for them: redirects are not
            # followed, and no request leaves `base_url`.
            verify=self.url.startswith("https:"),
            trust_env=not is_private,
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, query=query)

    def post(self, path: str, json: Any = None, **query: Any) -> Any:
        return self.call("POST", path, json=json, query=query)

    def each(self, path: str, **query: Any) -> Iterator[Any]:
        """Yield every item of a list, over all its pages."""
        for page in self.pages(path, **query):
            yield from page["results"]

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        query = {"page_size": 1000, **query}
        while True:
            page = self.get(path, **query)
            yield page
            if not page["next"]:
                return
            # Behind a proxy `next` may name another host, and the key must not follow it there.
            query = dict(parse_qsl(urlsplit(page["next"]).query))

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Return the response's JSON, or None if it is empty. The options are those of `send`."""
        response = self.send(method, path, **options)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise NoVerdict(self._not_greenroom(response)) from None

    def send(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        query: Mapping[str, Any] | None = None,
        file: tuple[str, bytes] | None = None,
        more_files: Mapping[str, tuple[str, bytes]] | None = None,
        form: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 300,
        patience: float | None = None,
    ) -> httpx.Response:
        """Send a request and return its successful response.

        `file` is a name and its bytes. Values of None in `query` are left out.
        """
        own = {"Idempotency-Key": str(uuid.uuid4())} if method == "POST" else {}
        content = None
        if json is not None:
            content, own["Content-Type"] = _encoded(json)
        # An empty mapping would drop a query that is written in `path`.
        params = {name: value for name, value in (query or {}).items() if value is not None}
        request = self._http.build_request(
            method,
            f"./{path.lstrip('/')}",
            params=params or None,
            content=content,
            files={"file": file, **(more_files or {})} if file else None,
            data=form,
            headers={**own, **(headers or {})},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
        )
        response = self._persist(request, self.patience if patience is None else patience)
        if not response.is_success:
            raise self._refusal(response)
        return response

    def _persist(self, request: httpx.Request, patience: float) -> httpx.Response:
        since, pause = None, 0.1
        while True:
            response, asked = None, 0.0
            try:
                response = self._http.send(request)
            except httpx.RequestError as error:
                trouble = f"Cannot reach {self.url} ({str(error) or type(error).__name__})."
            else:
                self._has_answered = True
                if response.status_code not in _BUSY:
                    return response
                trouble = f"{self.url} is busy or restarting (HTTP {response.status_code})."
                header = response.headers.get("Retry-After", "")
                asked = float(header) if header.isdecimal() else 0
            is_first, since = since is None, since or time.monotonic()
            allowed = patience if self._has_answered else min(patience, _FIRST_CONTACT_SECONDS)
            delay = max(asked, pause * random.uniform(0.75, 1))
            if time.monotonic() + delay - since > allowed:
                if response is not None:
                    return response
                if self.is_private:
                    raise NoVerdict("The private server of --local has stopped.")
                raise NoVerdict(f"{trouble} Check that it runs, and that GREENROOM_URL is right.")
            if is_first and self._has_answered:
                self.notify(f"{trouble} Trying again for up to {allowed:.0f} s.")
            time.sleep(delay)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _refusal(self, response: httpx.Response) -> ApiError | NoVerdict:
        try:
            found = [Problem(e["code"], e["detail"], e["attr"]) for e in response.json()["errors"]]
            return ApiError(response.status_code, found)
        except (ValueError, LookupError, TypeError):
            return NoVerdict(self._not_greenroom(response))

    def _not_greenroom(self, response: httpx.Response) -> str:
        moved = f", to {response.headers['Location']}" if response.has_redirect_location else ""
        return (
            f"{self.url} answered HTTP {response.status_code} {response.reason_phrase}{moved},"
            " and not as Greenroom does. Check GREENROOM_URL, and any proxy in between."
        )


def _encoded(data: Any) -> tuple[bytes, str]:
    """Encode the body as JSON, or as YAML if JSON would lose how a suite file spells a number."""
    spelled: list[NumberLiteral] = []

    def keep(value: object) -> None:
        if not isinstance(value, NumberLiteral):
            raise TypeError(f"it holds a {type(value).__name__}")
        spelled.append(value)

    try:
        text = json_text.dumps(data, ensure_ascii=False, separators=(",", ":"), default=keep)
        if not spelled:
            return text.encode(), "application/json"
    except (TypeError, ValueError) as error:
        raise UsageError(f"This cannot be sent as JSON: {error}.") from None
    from greenroom.yaml_text.writing import dump_quickly

    return dump_quickly(data).encode(), "application/yaml"


def _patience() -> float:
    seconds = os.environ.get("GREENROOM_PATIENCE_SECONDS", "").strip() or "60"
    if not seconds.isdecimal():
        raise UsageError("GREENROOM_PATIENCE_SECONDS must be a whole number.")
    return float(seconds)


def server_url(given: str | None = None) -> str:
    given = given or os.environ.get("GREENROOM_URL") or DEFAULT_URL
    text = given.strip().rstrip("/").removesuffix("/api/v1")
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise UsageError(f"GREENROOM_URL must be the server's address, such as {DEFAULT_URL}.")
    return text


def _key(given: str | None) -> str:
    key = (given or os.environ.get("GREENROOM_API_KEY", "")).strip()
    if not key:
        raise UsageError(
            "Set GREENROOM_API_KEY. The dashboard makes keys, under API keys. "
            "With no server, use `greenroom test --local`."
        )
    if not (key.isascii() and key.isprintable()):
        raise UsageError("GREENROOM_API_KEY holds characters that no key has. Copy it again.")
    return key
