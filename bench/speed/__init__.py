"""Measures the figures of `docs/speed.md`: run `python -m bench.speed --help`."""
