"""States the limits of webhooks, which docs/limits.md lists."""

WEBHOOKS = 20  # This is for each workspace, and the counts below are for each webhook.
PENDING_DELIVERIES = 1_000
PENDING_TESTS = 20
OLD_SECRETS = 10
KEPT_DELIVERIES = 10_000
DELIVERY_DAYS = 30
ATTEMPT_SECONDS = 15
