"""Hides the parts of a webhook's URL that may let whoever reads them post to the receiver."""

from urllib.parse import urlsplit

MASK = "***"
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_LONGEST_WORD = 15


def is_at_slack(url: str) -> bool:
    return (urlsplit(url).hostname or "").rstrip(".") in _SLACK_HOSTS


def masked(url: str, *, is_secret: bool) -> str:
    """Keep only the host of a secret URL. Of another, hide the query and long parts of the path."""
    parts = urlsplit(url)
    server = f"{parts.scheme}://{parts.netloc}"
    if is_secret or is_at_slack(url):
        return f"{server}/{MASK}"
    path = "/".join(MASK if len(part) > _LONGEST_WORD else part for part in parts.path.split("/"))
    return f"{server}{path}{f'?{MASK}' if parts.query else ''}"
