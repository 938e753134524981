"""Finds the forms that a user can send, from the URL resolver's pages and the links on them."""

import re
from collections import Counter, deque
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from django.urls import resolve

from tests.support.dashboard import parsed, plain
from tests.support.forms import drawn

_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
_ALIKE = 3  # Pages that differ only in their ids are read this many times.
_POSTERS = "//form[@method='post'] | //*[@hx-post or @data-address or @data-to]"


@dataclass
class Found:
    """One way to send a form, which is one of its buttons."""

    page: str
    address: str
    button: dict
    values: dict
    blanks: list  # The controls that are there to be filled in.
    takes_a_file: bool
    is_plain: bool  # A browser could send it without a script.

    @property
    def route(self):
        return "/" + resolve(plain(urlsplit(self.address).path)).route

    @property
    def kind(self):
        pressed = sorted(f"{name}={text}" for name, text in self.button.items())
        return " ".join([self.route, *pressed])

    def is_like(self, other):
        return (self.address, self.button, self.is_plain) == (
            other.address,
            other.button,
            other.is_plain,
        )


def forms_on(visitor, path):
    response = visitor.get(path)
    if response.status_code != 200 or "html" not in response.headers["Content-Type"]:
        return [], []
    page, address = parsed(response), response.url.raw_path.decode()
    posters = [each for each in page.xpath(_POSTERS) if not each.xpath("ancestor::template")]
    links = [urljoin(address, link) for link in page.xpath("//a/@href | //@hx-get")]
    return [found for each in posters for found in _ways_to_send(each, address)], links


def crawl(visitor, paths, within, rank):
    """The best-ranked form of each kind, on these pages and those they lead to under `within`."""
    waiting, seen, alike, found = deque(paths), set(), Counter(), {}
    while waiting:
        path = waiting.popleft()
        parts = urlsplit(path)
        shape = _ID.sub("ID", parts.path), bool(parts.query)
        is_enough = alike[shape] >= (1 if parts.query else _ALIKE)
        if path in seen or (is_enough and path not in paths):
            continue
        seen.add(path)
        forms, links = forms_on(visitor, path)
        alike[shape] += bool(links or forms)
        for form in forms:
            found[form.kind] = max(found.get(form.kind, form), form, key=rank)
        waiting += [link for link in links if link.startswith(within)]
    return list(found.values())


def _ways_to_send(poster, page):
    named = map(poster.get, ("hx-post", "data-address", "data-to"))
    scripted = next(filter(None, named), None)
    address = urljoin(page, scripted or poster.get("action") or page)
    form = next(iter(poster.xpath("ancestor-or-self::form")), poster)
    blanks = [
        control
        for control in form.xpath("(.//input | .//textarea)[@name][not(ancestor::template)]")
        if control.get("type") not in ("hidden", "checkbox", "radio")
        and not (control.value or "").strip()
    ]
    takes_a_file = poster.get("type") == "file" or any(each.name == "file" for each in blanks)
    submitters = ".//button[not(@type='button' or @hx-post or ancestor::template)]"
    for button in (poster.xpath(submitters) if poster is form else []) or [poster]:
        pressed = {button.get("name"): button.get("value", "")} if button.get("name") else {}
        target = urljoin(page, button.get("formaction") or address)
        yield Found(page, target, pressed, drawn(form), blanks, takes_a_file, not scripted)
