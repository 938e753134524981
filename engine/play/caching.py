"""Things derived from a Spec are built once, and shared by all the runs of that Spec."""

from collections.abc import Callable
from typing import TypeVar

from engine.caching import SizedCache
from engine.schema.spec import Spec

T = TypeVar("T")


def per_spec(build: Callable[[Spec], T], *, keep: int) -> Callable[[Spec], T]:
    """`build`, remembered for the `keep` Specs that were used last. It suits small results.

    The key is the hash, so the cache keeps no Spec's documents in memory.
    """
    cache: SizedCache[T] = SizedCache(keep, lambda _: 1)
    return lambda spec: cache.get(spec.hash, lambda: build(spec))
