"""Runs suites at set times, and tells a drop from a flaky case when one of them fails."""
