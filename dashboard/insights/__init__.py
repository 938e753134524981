"""Serves the pages that sum up results: comparisons, flaky cases, baselines and coverage."""
