"""Sets how often each side polls the database: often while requests flow, and else seldom."""

_QUICKEST_SECONDS = 0.005
_SLOWEST_SECONDS = 0.25


def pause_after(quiet_seconds: float) -> float:
    return min(_SLOWEST_SECONDS, max(_QUICKEST_SECONDS, quiet_seconds / 20))
