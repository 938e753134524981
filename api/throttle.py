"""Limits each workspace's API requests per minute, counted over all web processes."""

import logging
import time
from collections import Counter
from functools import cache, lru_cache
from typing import Any

from django.conf import settings
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

logger = logging.getLogger(__name__)

_MINUTE = 60


class WorkspaceRate(BaseThrottle):
    counted = "requests"

    def allow_request(self, request: Request, view: Any) -> bool:
        limit: int = settings.API_REQUESTS_PER_MINUTE
        count = _count_here if settings.EMBEDDED else _count_in_redis
        name = f"{self.counted}:{view.workspace_id}"
        return not limit or count(name, int(time.time() // _MINUTE)) <= limit

    def wait(self) -> float:
        return _MINUTE - time.time() % _MINUTE


class TraceRate(WorkspaceRate):
    """Counts exports apart, so that a flood of them refuses no test and no production call."""

    counted = "exports"


def _count_here(name: str, minute: int) -> int:
    """Count in memory, which is enough for an embedded server with its one web process."""
    counts = _counts_of(minute)
    counts[name] += 1
    return counts[name]


@lru_cache(maxsize=2)
def _counts_of(minute: int) -> Counter[str]:
    return Counter()


def _count_in_redis(name: str, minute: int) -> int:
    from redis import RedisError  # This is slow to import, and an embedded server never needs it.

    key = f"greenroom:{name}:{minute}"
    try:
        both = _redis().pipeline(transaction=False)
        both.incr(key)
        both.expire(key, 2 * _MINUTE)
        return int(both.execute()[0])
    except RedisError:
        logger.warning("Redis is unavailable, so the API's rate limit is not applied.")
        return 0


@cache
def _redis() -> Any:
    from redis import Redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    waits = {"socket_timeout": 0.2, "socket_connect_timeout": 0.2}
    return Redis.from_url(settings.REDIS_URL, retry=Retry(NoBackoff(), 1), **waits)
