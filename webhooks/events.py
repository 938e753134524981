"""Names the events that a webhook can ask for."""

from typing import Literal

EventType = Literal[
    "suite_run.finished",
    "suite_run.failed",
    "version.published",
    "approval.waiting",
    "wallet.empty",
]
MEANINGS: dict[EventType, str] = {
    "suite_run.finished": "A suite run ended, in whatever way",
    "suite_run.failed": "A suite run failed or errored",
    "version.published": "A version was published or restored",
    "approval.waiting": "A production turn waits for an operator",
    "wallet.empty": "The wallet cannot pay for more runs",
}
TEST_EVENT = "webhook.test"
