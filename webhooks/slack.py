"""Writes an event as a Slack message, in which users' text mentions nobody and links nowhere.

Users' text goes only into `plain_text` objects, which Slack does not format or parse. The top-level
`text`, which notifications show and Slack does parse, gets only the headline.
"""

import html
import re
from typing import Any

from webhooks.summaries import summary

_LONGEST_TEXT = 3000  # Slack refuses a message that has a longer text object.
# These are the places where a bare mention, channel or link begins.
_WOULD_BE_PARSED = re.compile(r"(?<![^\W_])[@#](?=\w)|:(?=//)|(?<=\bwww)\.", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def slack_message(kind: str, data: dict[str, Any]) -> dict[str, Any]:
    headline, *lines = summary(kind, data)
    footer = [_plain(data["workspace"]["name"])]
    if data["url"]:
        link = f"<{_escaped(data['url'])}|Open in Greenroom>"
        footer.append({"type": "mrkdwn", "text": link, "verbatim": True})
    return {
        "text": _plain(headline)["text"],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [
            {"type": "header", "text": _plain(headline, longest=150)},
            *([{"type": "section", "text": _plain("\n".join(lines))}] if lines else []),
            {"type": "context", "elements": footer},
        ],
    }


def _plain(text: str, longest: int = _LONGEST_TEXT) -> dict[str, Any]:
    text = _escaped(_WOULD_BE_PARSED.sub(rf"\g<0>{_WORD_JOINER}", text))
    # Slack does not say how it counts, so a character beyond 16 bits is counted as two.
    if len(units := text.encode("utf-16-le")) > 2 * longest:
        kept = units[: 2 * (longest - 1)].decode("utf-16-le", errors="ignore")
        text = re.sub(r"&\w*$", "", kept) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}


def _escaped(text: str) -> str:
    """Escape `&`, `<` and `>`, which are the only entities that Slack decodes."""
    return html.escape(text, quote=False)
