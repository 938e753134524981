"""What stored results say together: comparisons, flaky cases, baselines and coverage."""
