"""Removes the danger of one person's save silently undoing another's.

A form remembers what it was drawn from. Its changes are laid over whatever is stored by then.
"""

from typing import Any

from django.core import signing
from django.http import HttpRequest

from dashboard.changes import changes
from engine.errors import Invalid
from engine.hashing import content_hash

Data = dict[str, Any]


class Clash(Exception):
    """Both changed the same part. `parts/clash.html` shows the other side's change."""

    def __init__(self, base: Data, theirs: Data) -> None:
        self.changes, self.mark = changes(base, theirs), content_hash(theirs)


def merged(request: HttpRequest, base: Data, mine: Data, theirs: Data) -> Data:
    """A clash is overruled only by a request that names exactly what it was shown."""
    edited = [key for key in base | mine if mine.get(key) != base.get(key)]
    both = [key for key in edited if theirs.get(key) not in (base.get(key), mine.get(key))]
    if both:
        clash = Clash(*({key: side.get(key) for key in both} for side in (base, theirs)))
        if request.POST.get("overwrite") != clash.mark:
            raise clash
    kept = {key: value for key, value in theirs.items() if key not in edited}
    return kept | {key: mine[key] for key in edited if key in mine}


def drawn_from(request: HttpRequest, stored: Data) -> tuple[Data, str]:
    """For a few settings: those that the form began with, and its hidden `based_on`."""
    token = request.POST.get("based_on") or signing.dumps(stored, salt=__name__)
    try:
        return signing.loads(token, salt=__name__), token
    except signing.BadSignature:
        raise Invalid.at("", "This form has expired. Load the page again.") from None
