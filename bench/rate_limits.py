"""Shows the time and the requests that 500 cases take behind a limit on tokens.

    python -m bench.rate_limits             # every kind of limit, on a virtual clock
    python -m bench.rate_limits --server    # a real server and worker, with a short minute

Time is given as a multiple of the suite's tokens over the limit's rate.
"""

import argparse
from itertools import product

from bench.speed.rig import rig, store
from tests.support import rate_limits
from tests.support.mock import Mock
from tests.support.rate_limits import HINTS, KINDS, TOKENS, TokenLimit

CASES = 500
LIMITS = (30_000, 200_000)


def on_a_virtual_clock(seeds: int) -> None:
    print(f"This is the worst of {seeds} seeds. With odd seeds, sizes vary by half.")
    for kind, hints in product(KINDS, HINTS):
        outcomes = [
            rate_limits.on_a_virtual_clock(
                rate_limits.suite(TokenLimit(kind, hints, tokens), seed=seed, spread=seed % 2 / 2)
            )
            for tokens, seed in product(LIMITS, range(seeds))
        ]
        _show(kind, hints, max(o.time for o in outcomes), max(o.requests for o in outcomes))


def on_a_server(kind: str, tokens: int, minute: float) -> None:
    with rig(hosted=False) as installation:
        for hints in ("headers", "none"):
            with Mock() as mock:
                team, limit = installation.team(), TokenLimit(kind, hints, tokens, minute)
                settings = {"base_url": mock.url, "api_key": "", "max_concurrency": 20}
                team.ok("PATCH", "providers/main", settings)
                mock.answer(rate_limits.limited_model(limit))
                seconds = installation.suite(store(team, CASES), CASES).wall
            allowed = CASES * TOKENS / tokens * minute
            _show(kind, hints, seconds / allowed, limit.requests / CASES)


def _show(kind: str, hints: str, time: float, requests: float) -> None:
    print(f"{kind:15} hints: {hints:12} time {time:.2f}  requests {requests:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", action="store_true")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--kind", choices=KINDS, default="bucket")
    parser.add_argument("--tokens", type=int, default=30_000)
    parser.add_argument("--minute", type=float, default=2, help="its length in seconds")
    options = parser.parse_args()
    if options.server:
        on_a_server(options.kind, options.tokens, options.minute)
    else:
        on_a_virtual_clock(options.seeds)
