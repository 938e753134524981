"""Writes spans for storage, and reads them back.

They are compressed, since each model call repeats the conversation. They are kept as text, which
is what a backup and the bulk writes can carry.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

import orjson

from engine.traces.span import Span


def span_columns(spans: Sequence[Span]) -> dict[str, Any]:
    plain = orjson.dumps([span.to_stored() for span in spans])
    packed = b64encode(zlib.compress(plain, 1)).decode()
    return {"count": len(spans), "size": len(plain), "spans": packed}


def unpack_spans(packed: str) -> list[Span]:
    return list(map(Span.from_stored, orjson.loads(zlib.decompress(b64decode(packed)))))
