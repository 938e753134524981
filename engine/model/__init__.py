"""Calls to models: the wire format, retries, prices and the run's budget."""
