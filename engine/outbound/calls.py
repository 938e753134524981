"""Sends requests to a tenant's own services: tools, `http` checks and agents."""

from typing import Any

import orjson

from engine.environment import RunEnvironment
from engine.outbound import Response
from engine.schema.headers import Headers, SecretName
from engine.scrubbing import scrub

# `Host` could steer a secret to another site behind the same address. The others could put a
# connection out of step, and connections are shared between tenants.
SET_BY_THE_CLIENT = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}


def resolve_headers(environment: RunEnvironment, url: str, headers: Headers) -> dict[str, str]:
    """Return the headers for this URL, with each `{secret: NAME}` replaced by its value."""
    return {
        name: environment.secret(value.secret, url) if isinstance(value, SecretName) else value
        for name, value in headers.items()
        if name.lower() not in SET_BY_THE_CLIENT
    }


async def send_json(
    environment: RunEnvironment,
    method: str,
    url: str,
    *,
    headers: Headers,
    payload: Any,
    timeout: float,
) -> tuple[int, str]:
    """Send a payload, and return the answer's status and its text with secrets blanked."""
    response = await request_json(
        environment, method, url, headers=headers, payload=payload, timeout=timeout
    )
    return response.status, scrub(response.text, environment.confidential)


async def request_json(
    environment: RunEnvironment,
    method: str,
    url: str,
    *,
    headers: Headers,
    payload: Any,
    timeout: float,
) -> Response:
    """Send a payload, and return the answer as it came, so the caller must blank its secrets.

    GET and DELETE put the payload in the query string.
    """
    resolved = resolve_headers(environment, url, headers)
    params = body = None
    if method in ("GET", "DELETE"):
        params = {name: _in_query(v) for name, v in (payload or {}).items() if v is not None}
    else:
        body = orjson.dumps(payload)
        if "content-type" not in map(str.lower, resolved):
            resolved["Content-Type"] = "application/json"
    return await environment.outbound.request(
        method, url, headers=resolved, params=params, body=body, timeout=timeout
    )


def _in_query(value: Any) -> str | list[str]:
    """Write a value for a query string. A list repeats its name; what is not text becomes JSON."""
    if isinstance(value, list):
        return [item if isinstance(item, str) else orjson.dumps(item).decode() for item in value]
    return value if isinstance(value, str) else orjson.dumps(value).decode()
