"""Works out from the spans' nesting which of them are the same call, and which lie aside."""

from collections import defaultdict
from collections.abc import Iterator

from engine.traces.operation import Operation

_CALLS = ("model", "embeddings")


class Nesting:
    """Holds a trace's operations, which must be in the order of their starts."""

    def __init__(self, operations: list[Operation]) -> None:
        self.operations = operations
        self._by_id = {each.span.span_id: each for each in operations}
        self._within: dict[Operation, Operation | None] = {}
        """This maps each operation to the nearest around it that is of a known kind."""
        for operation in operations:
            self._place(operation)

    def ancestors(self, operation: Operation) -> Iterator[Operation]:
        seen = {operation}
        while (parent := self._parent(operation)) and parent not in seen:
            yield parent
            seen.add(operation := parent)

    def calls(self) -> list[Operation]:
        """Return each model call once, however many instrumentations made a span of it."""
        spans = [each for each in self.operations if each.kind in _CALLS]
        calls: list[Operation] = []
        by_tokens: dict[tuple[int | None, int | None], Operation] = {}
        for call in self._innermost(spans):
            # An instrumentation that works through callbacks puts its span beside the client's.
            tokens = (call.input_tokens, call.output_tokens)
            twin = by_tokens.get(tokens) if call.input_tokens else None
            if twin and twin.span.scope != call.span.scope and _is_during(call, twin):
                twin.fill_from(call)
            else:
                calls.append(call)
                by_tokens[tokens] = call
        return calls

    def tools(self) -> list[Operation]:
        return self._innermost([each for each in self.operations if each.kind == "tool"])

    def outermost_agents(self) -> list[Operation]:
        agents = (each for each in self.operations if each.kind == "agent")
        return [agent for agent in agents if self._within[agent] is None]

    def _innermost(self, operations: list[Operation]) -> list[Operation]:
        """Drop the spans that only wrap others of the same call, and keep what they add."""
        inner: defaultdict[Operation, list[Operation]] = defaultdict(list)
        for each in operations:
            outer = self._within[each]
            if outer and (outer.kind, outer.tool) == (each.kind, each.tool):
                inner[outer].append(each)
        # `_within` lists outer spans first, so what one adds is handed all the way down.
        for outer in filter(inner.__contains__, self._within):
            # Of several attempts, the last gave the answer. The wrapper's tokens may be their sum.
            inner[outer][-1].fill_from(outer, with_tokens=len(inner[outer]) == 1)
        return [each for each in operations if each not in inner]

    def _parent(self, operation: Operation) -> Operation | None:
        return self._by_id.get(operation.span.parent_id or "")

    def _place(self, operation: Operation) -> None:
        """Place an operation and those around it. Parents that form a circle count as missing."""
        path: dict[Operation, None] = {}
        outer: Operation | None = operation
        while outer and outer not in self._within and outer not in path:
            path[outer], outer = None, self._parent(outer)
        outer = None if outer in path else outer
        for each in reversed(path):
            self._within[each] = self._within[outer] if outer and outer.kind == "other" else outer
            each.is_aside = bool(outer and (outer.is_aside or outer.kind in ("tool", "guard")))
            outer = each


def _is_during(later: Operation, earlier: Operation) -> bool:
    return later.span.start_ns < earlier.span.end_ns
