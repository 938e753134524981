"""The queue of test runs: enqueueing, claims, leases, rate limits and cancelling."""
