"""Run logs, suite runs, claiming and finishing, conversations, baselines and reports."""
