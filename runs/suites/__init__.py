"""Starts suite runs: which cases are played, on which Spec, and at what cost."""
