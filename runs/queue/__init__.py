"""Queues test runs, hands them to workers under leases and rate limits, and cancels them."""
