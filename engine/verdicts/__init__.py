"""Draws conclusions from many runs: statistics, regressions, baselines and coverage."""
