"""Things derived from a Spec are built once, and shared by all the runs of that Spec."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from engine.schema.spec import Spec

T = TypeVar("T")


class _ByHash:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def __hash__(self) -> int:
        return hash(self.spec.hash)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByHash) and other.spec.hash == self.spec.hash


def per_spec(build: Callable[[Spec], T], *, keep: int) -> Callable[[Spec], T]:
    """`build`, remembered for the `keep` Specs that were used last."""

    @lru_cache(maxsize=keep)
    def cached(key: _ByHash) -> T:
        return build(key.spec)

    return lambda spec: cached(_ByHash(spec))
