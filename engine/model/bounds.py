"""Bounds a reply to what a spending limit covers, in a way that the model accepts."""

import re
import time
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from engine.environment import Endpoint
from engine.protocols.base import Body, ModelProtocol
from engine.protocols.failures import ProviderError
from engine.protocols.finish_reasons import CUT_OFF
from engine.protocols.reply_buffer import TokenCounts

_OLD_NAME, _NEW_NAME = "max_tokens", "max_completion_tokens"
_TAKES_NEW_NAME = re.compile(r"o\d|gpt-[5-9]")
_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
_DATED = r"(-\d{4}-?\d\d-?\d\d|-latest)?"
# The longest reply that a model writes, in tokens, from models.dev and Google's model pages.
# A figure that is too low would let a reply go unbounded, so list none without a source.
# Other models tell theirs when they refuse.
_LONGEST_REPLIES = (
    (r"gpt-4o(-mini)?", 16_384),
    (r"gpt-4\.1(-mini)?", 32_768),
    (r"gpt-5\.[1245]|gpt-5\.4-(mini|nano)", 128_000),
    (r"claude-(sonnet|haiku|opus)-4-5", 64_000),
    (r"gemini-2\.5-flash(-lite)?", 65_536),
)
# No server is sent a bound above this, since a reply that long would pass `REPLY_BYTES`.
_LONGEST_OF_ANY = 1_000_000
_REMEMBERED_SECONDS = 15 * 60

_ABOUT_THE_BOUND = re.compile(r"max_\w*tokens|request too large", re.IGNORECASE)
_ABOUT_THE_FORMAT = re.compile(r"response_format|json_schema|text\.format", re.IGNORECASE)
_UNKNOWN_NAME = re.compile(
    r"unsupported|not supported|unknown|unrecognized|unexpected|not permitted|not allowed|instead",
    re.IGNORECASE,
)
_STATED_LIMIT = re.compile(
    r"(?:at most|less than or equal to|maximum context length is|<=|\d >|\[1,) `?(\d{3,7})\b"
)


@dataclass
class _Model:
    """Holds what is known of a model at one provider. Refusals correct it."""

    parameter: str
    longest_reply: int


class ReplyBound:
    """Keeps one request's reply within `tokens`, by a parameter that it adds to the request."""

    def __init__(
        self, endpoint: Endpoint, protocol: ModelProtocol, body: Body, tokens: int
    ) -> None:
        self.tokens = tokens
        period = int(time.time() // _REMEMBERED_SECONDS)
        # The key's hash keeps one account's refusals from changing another's requests.
        account = hash(tuple(endpoint.headers.items()))
        self._model = _model(endpoint.base_url, body["model"], account, period)
        self._protocol = protocol
        self._body = body
        self._sent_as: str | None = None
        self._renamed = False
        self._stated_limit: int | None = None
        usual, *other_names = protocol.limit_parameters
        self._has_two_names = bool(other_names)
        if tokens < (body[usual] if protocol.needs_limit else self._model.longest_reply):
            self._send_as(self._model.parameter if self._has_two_names else usual)

    def give_way(self, error: ProviderError) -> bool:
        """Rename or remove the parameter if it may be what was refused, and return True if so."""
        if self._sent_as is None or self._protocol.needs_limit:
            return False
        said = str(error)
        if not _ABOUT_THE_BOUND.search(said) and (
            error.status not in (400, 413, 422) or _ABOUT_THE_FORMAT.search(said)
        ):
            return False
        stated, may_rename = _STATED_LIMIT.search(said), self._has_two_names and not self._renamed
        if stated and int(stated[1]) < self.tokens:
            self._stated_limit = int(stated[1])
        elif may_rename and self._sent_as in said and _UNKNOWN_NAME.search(said):
            self._renamed = True
            self._send_as(_OLD_NAME if self._sent_as == _NEW_NAME else _NEW_NAME)
            return True
        self._send_as(None)
        return True

    def remember(self) -> None:
        """Make later requests start from what this one's refusals taught, once it is answered."""
        if self._renamed and self._sent_as:
            self._model.parameter = self._sent_as
        if self._stated_limit:
            self._model.longest_reply = self._stated_limit

    def cut(self, finish_reason: str | None, used: TokenCounts | None) -> bool:
        """Tell whether the bound cut the reply. One that stops well short met another limit."""
        reached = used is None or used.output >= self.tokens * 0.9
        return self._sent_as is not None and finish_reason == CUT_OFF and reached

    def _send_as(self, parameter: str | None) -> None:
        for name in self._protocol.limit_parameters:
            self._body.pop(name, None)
        self._sent_as = parameter
        if parameter:
            self._body[parameter] = self.tokens


@lru_cache(maxsize=2048)
def _model(base_url: str, model: str, account: int, period: int) -> _Model:
    name = model.rpartition("/")[2].lower()
    at_openai = (urlsplit(base_url).hostname or "").endswith(_OPENAI_HOSTS)
    known = (most for names, most in _LONGEST_REPLIES if re.fullmatch(f"({names}){_DATED}", name))
    parameter = _NEW_NAME if at_openai or _TAKES_NEW_NAME.match(name) else _OLD_NAME
    return _Model(parameter, next(known, _LONGEST_OF_ANY))
