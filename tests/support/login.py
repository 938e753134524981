"""A real OpenID provider on loopback, a mailbox, and an authenticator app."""

import base64
import io
import re
import time
import uuid
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.core import mail
from django.core.cache import cache
from django.core.management import call_command

from tests.support.dashboard import parsed
from tests.support.processes import eventually

PASSWORD, OTHER_PASSWORD = "a long and odd phrase", "another, odder phrase"


def address():
    return f"kim-{uuid.uuid4().hex[:8]}@example.com"


class Provider:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(verify=False)

    def person(self, email, verified=True, subject=None):
        """Returns the subject of a new person. With `verified=None` that claim is left out."""
        subject = subject or uuid.uuid4().hex
        claims = {"email": email} | ({} if verified is None else {"email_verified": verified})
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()
        return subject

    def leave(self, visitor, path="/account/sso/start", **form):
        return parsed(visitor.post(path, data=form)).xpath("//a[.='Continue']/@href")[0]

    def come_back(self, authorization, subject):
        answer = self.http.post(authorization, data={"sub": subject})
        assert answer.is_redirect, answer.text[-600:]
        return answer.headers["Location"]

    def log_in(self, visitor, subject, path="/account/sso/start", **form):
        return visitor.get(self.come_back(self.leave(visitor, path, **form), subject))


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


@pytest.fixture(scope="session")
def openid_provider():
    from oidc_provider_mock import run_server_in_thread

    with run_server_in_thread(require_nonce=True) as running:
        provider = Provider(f"http://localhost:{running.server_port}")
        with provider.http:
            yield provider


@pytest.fixture
def sso(openid_provider, server, settings, fresh_throttles):
    """Registers Greenroom with the provider, which then checks its secret and its callback."""
    client = {"redirect_uris": [f"{server.url}/account/sso/callback"]}
    client = openid_provider.http.post(f"{openid_provider.url}/oauth2/clients", json=client).json()
    settings.OIDC_ISSUER = openid_provider.url
    settings.OIDC_CLIENT_ID = client["client_id"]
    settings.OIDC_CLIENT_SECRET = client["client_secret"]
    return openid_provider


@pytest.fixture
def fresh_throttles(server):
    """Every test logs in from the same address."""
    yield
    cache.clear()


@pytest.fixture
def mailbox(server, settings, fresh_throttles):
    """`mailbox(address)` takes the link from that address's next mail."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
    settings.MAIL_URL, settings.PUBLIC_URL = "memorymail://", server.url

    def link_for(email):
        eventually(lambda: [each for each in mail.outbox if each.to == [email]])
        message = next(each for each in mail.outbox if each.to == [email])
        mail.outbox.remove(message)
        return re.search(r"http\S+", message.body)[0]

    return link_for


def printed_by(*command, **options):
    out = io.StringIO()
    call_command(*command, stdout=out, stderr=io.StringIO(), **options)
    return out.getvalue().strip()


def who(visitor):
    """The address that the visitor is logged in as, or None."""
    page = visitor.get("/account/security")
    return parsed(page).xpath("//p[@class='text']")[0].text if page.status_code == 200 else None


def give_password(user):
    user.set_password(PASSWORD)
    user.save()


def log_in(visitor, email, password=PASSWORD):
    return visitor.post("/login", data={"login": email, "password": password})


def code_for(key, steps=0):
    """What an authenticator app shows, by another implementation than the server's."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time() + 30 * steps).decode()


def add_second_factor(visitor):
    """Returns the app's key and the recovery codes."""
    [key] = visitor.html("/account/second-factor").xpath("//input[@id='key']/@value")
    assert visitor.post("/account/second-factor", data={"code": code_for(key)}).status_code == 302
    return key, recovery_codes(visitor)


def recovery_codes(visitor):
    return visitor.html("/account/recovery-codes").get_element_by_id("codes").text.split()


def squat(team, visitor, email):
    """Opens an account under somebody else's address, as an inviter can where there is no mail."""
    link = team.ok("POST", "invitations", {"email": email})["url"]
    assert visitor.post(link, data={"password": PASSWORD}).status_code == 302
    assert who(visitor) == email
    return visitor
