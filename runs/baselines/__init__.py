"""Baselines: how they are kept, built from runs, and held against runs."""
