"""Things derived from a Spec are built once, and shared by all the runs of that Spec."""

from collections.abc import Callable
from typing import TypeVar

from engine.caching import SizedCache
from engine.schema.spec import Spec

T = TypeVar("T")


def per_spec(build: Callable[[Spec], T], *, keep: int) -> Callable[[Spec], T]:
    """Cache the results of `build`, which should be small, for the last `keep` Specs used.

    The key is the hash, so the cache keeps no Spec's documents in memory.
    """
    cache: SizedCache[T] = SizedCache(keep, lambda _: 1)
    return lambda spec: cache.get(spec.hash, lambda: build(spec))
