"""Decides what an experiment plays next, and what it has found. Nothing here plays a case."""
