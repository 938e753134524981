"""Starts, queues and stores test runs and production turns, and keeps baselines."""
