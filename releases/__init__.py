"""The gate, publishing, comparison, verdicts and coverage."""
