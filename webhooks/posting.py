"""Makes one attempt at a delivery. The body of the answer is never kept, as it may be secret."""

from collections.abc import Mapping

import orjson

from engine.errors import RunError
from engine.outbound import Outbound
from engine.pacing.hints import retry_after
from webhooks import limits
from webhooks.deliveries import AttemptResult
from webhooks.models import Delivery
from webhooks.old_secrets import old_secrets
from webhooks.signing import signed_headers
from webhooks.slack import slack_message
from workspaces.encryption import unseal

_ANSWER_BYTES = 4096


async def post(outbound: Outbound, delivery: Delivery) -> AttemptResult:
    webhook, answered = delivery.webhook, list[AttemptResult]()
    is_slack = webhook.format == "slack"
    body = orjson.dumps(
        slack_message(delivery.type, delivery.body["data"]) if is_slack else delivery.body
    )
    try:
        secrets = [unseal(webhook.sealed_secret), *old_secrets(webhook)]
        headers = signed_headers(str(delivery.id), body, secrets)
        await outbound.request(
            "POST",
            unseal(webhook.sealed_url),
            headers=headers | {"Content-Type": "application/json", "Accept-Encoding": "identity"},
            body=body,
            timeout=limits.ATTEMPT_SECONDS,
            max_bytes=_ANSWER_BYTES,
            on_head=lambda status, headers: answered.append(_outcome(status, headers)),
            on_data=lambda _: True,
        )
    except RunError as error:
        if not answered:  # Once the status has come, a long or broken body changes nothing.
            return AttemptResult(None, str(error))
    return answered[0]


def _outcome(status: int, headers: Mapping[str, str]) -> AttemptResult:
    if 200 <= status < 300:
        return AttemptResult(status)
    advice = " Redirects are not followed, so give the final URL." if 300 <= status < 400 else ""
    return AttemptResult(status, f"The receiver answered {status}.{advice}", retry_after(headers))
