"""Defines the tags and filters that every template has without `{% load %}`."""

from datetime import datetime
from functools import cache, lru_cache
from html import escape
from itertools import dropwhile, takewhile
from typing import Any

from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from dashboard import markup
from engine.logs.run_log import Turn
from engine.logs.steps import ModelCall, Step
from engine.schema.content import UPLOAD_URI
from engine.wording import clip

register = template.Library()
register.filter("markdown", markup.markdown)
register.filter("clip", clip)  # `truncatechars` walks the text a character at a time.

# Each state has a colour and an icon. A state that is not listed is grey.
_STATES = {
    state: look
    for look, states in {
        ("good", "passed"): "passed ok open approved submitted accept allow completed",
        ("bad", "failed"): "failed blocked block regressed refused",
        ("warn", "warning"): "errored error undecided warned",
        ("warn", "flaky"): "flaky",
        ("warn", "shield"): "redact replace regenerate",
        ("busy", "running"): "running",
        ("busy", "clock"): "queued waiting",
        ("quiet", "cancelled"): "cancelled declined",
    }.items()
    for state in states.split()
}
_WORDS = {"idle": "Not run", "ok": "OK", "warned": "With warnings"}
_AGES = ((86400, "d"), (3600, "h"), (60, "min"))


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    sprite = static("dashboard/icons.svg")
    return format_html(
        '<svg class="icon icon-{}" aria-hidden="true"><use href="{}#{}"/></svg>', name, sprite, name
    )


@register.simple_tag
@lru_cache
def status(state: str, word: str = "") -> SafeString:
    """Render a status with an icon and a word, so that it does not depend on colour."""
    tone, picture = _STATES.get(state, ("quiet", "idle"))
    word = word or _WORDS.get(state) or words(state).capitalize()
    return format_html('<span class="status {}">{}{}</span>', tone, icon(picture), word)


@register.filter
def ticks(recent: list[dict[str, Any]], runs_url: str) -> SafeString:
    """Render a case's history. A page has 500 of these links, too many for a template's loop."""
    link = '<a class="tick {0}{3}" href="{1}/{2}" data-run="{2}" title="{0}{4}" tabindex="-1"></a>'
    base = escape(runs_url)
    marks = {False: ("", ""), True: (" from-file", ", from a suite file")}
    links = (
        link.format(escape(past["status"]), base, escape(past["run"]), *marks["inline" in past])
        for past in recent
    )
    return mark_safe("".join(links))


@register.inclusion_tag("parts/field.html")
def field(bound: Any, css: str = "") -> dict[str, Any]:
    return {"field": bound, "css": css}


@register.inclusion_tag("parts/diff.html")
def diff(old: str | None, new: str | None) -> dict[str, Any]:
    return {"lines": list(markup.diff_lines(old or "", new or ""))}


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = int((timezone.now() - moment).total_seconds())
    text = next((f"{seconds // size} {unit} ago" for size, unit in _AGES if seconds >= size), None)
    if not -60 < seconds < 30 * 86400:
        text = f"{moment.day} {moment:%b %Y}"
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, text or "just now"
    )


@register.filter
def words(name: str | None) -> str:
    return (name or "").replace("_", " ")


@register.filter
def simulator_before(turn: Turn) -> list[Step]:
    """List the calls in which the simulated user wrote this turn's message."""
    return list(takewhile(_is_the_simulators, turn.steps))


@register.filter
def simulator_after(turn: Turn) -> list[Step]:
    """List the calls in which the simulated user read the reply and ended the conversation."""
    return list(filter(_is_the_simulators, dropwhile(_is_the_simulators, turn.steps)))


def _is_the_simulators(step: Step) -> bool:
    return isinstance(step, ModelCall) and step.role == "simulator"


@register.filter
def upload_digest(file_uri: str) -> str:
    found = UPLOAD_URI.fullmatch(file_uri)
    return found[1] if found else ""
