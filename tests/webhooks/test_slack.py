"""Users' text in a Slack message stays text, within Slack's limits."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from webhooks.slack import slack_message

HOSTILE = "<!channel> @here <@U1> #general <http://a.example|b> http://a.example www.a.example &lt;"


def text_objects(message):
    for block in message["blocks"]:
        yield from block.get("elements") or [block["text"]]


def assert_inert(message):
    *plain, link = text_objects(message)
    assert re.fullmatch(r"<http://[^<>|]+\|Open in Greenroom>", link["text"]) and link["verbatim"]
    assert message["mrkdwn"] is False
    for each in plain:
        assert (each["type"], each["emoji"]) == ("plain_text", False)
        assert 1 <= len(each["text"].encode("utf-16-le")) // 2 <= 3000
    for text in (message["text"], *(each["text"] for each in plain)):
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)|://|\bwww\.\w|(^|\s)[@#]\w", text), text


def test_every_event_arrives_with_users_text_inert(team, mock, receiver):
    team.ok("PATCH", "workspace", {"name": HOSTILE})
    receiver.add_to(team, format="slack")
    team.assistant()
    team.ok("POST", "assistants/bot/publish", {"note": HOSTILE})
    team.case(name=HOSTILE, evaluations=[{"type": "contains", "value": "yes"}])
    team.suite()
    for change in ("credit", "debit"):
        team.ok("POST", f"wallet/{change}", {"amount": 1})
    receiver.test()
    messages = receiver.received(5)
    for message in messages:
        assert_inert(message)
    assert {message["text"] for message in messages} == {
        "Version 1 of bot was published",
        "A suite run of bot failed",
        "The wallet cannot pay for more runs",
        "This is a test from Greenroom",
    }
    assert all("&lt;!channel&gt;" in str(message) for message in messages)


@settings(max_examples=20)
@given(st.lists(st.sampled_from([*HOSTILE.split(), " ", "\n", "&" * 700, "😀" * 700]), min_size=1))
def test_any_text_is_cut_to_slacks_limit_between_whole_characters(pieces):
    text = "".join(pieces)
    data = {"workspace": {"name": text}, "assistant": "bot", "url": "http://h/w", "tool": text}
    assert_inert(slack_message("approval.waiting", data))
    data |= {
        "version": {"number": 2},
        "restored": True,
        "replaced": 1,
        "author": text,
        "note": text,
    }
    assert_inert(slack_message("version.published", data))
