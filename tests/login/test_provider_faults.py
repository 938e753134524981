"""A provider that is down, set up wrongly or not to be believed lets nobody in."""

import base64
import hashlib
import time
from urllib.parse import parse_qsl

import jwt
import pytest
from django.core.exceptions import ImproperlyConfigured

from config.single_sign_on import read_provider
from tests.support.login import Provider, query_of, who
from tests.support.mock import Raw
from tests.support.processes import environment, free_port, manage

SECRET = "marker-of-the-client-secret"
WHOLE = {
    "GREENROOM_OIDC_ISSUER": "https://login.example.com",
    "GREENROOM_OIDC_CLIENT_ID": "greenroom",
    "GREENROOM_OIDC_CLIENT_SECRET": SECRET,
}


@pytest.fixture
def attempt(mock, settings, visit, team, fresh_throttles):
    """Logs in at a scripted provider, with these changes to its answers."""
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID = mock.origin, "greenroom"
    settings.OIDC_CLIENT_SECRET = SECRET
    settings.ALLOW_OUTBOUND = ""  # The issuer needs no entry, which would open it to tenants.

    def run(claims=None, told=None, token=None):
        ends = {f"{end}_endpoint": f"{mock.origin}/{end}" for end in ("authorization", "token")}
        ends |= {"userinfo_endpoint": f"{mock.origin}/userinfo"} if told else {}
        discovery = {"issuer": mock.origin, "jwks_uri": f"{mock.origin}/keys", **ends}
        mock.answer(discovery)
        visitor = visit()
        asked = query_of(Provider.leave(None, visitor))
        signed = {
            "iss": mock.origin,
            "aud": "greenroom",
            "exp": time.time() + 60,
            "sub": team.owner.email * 7,
            "nonce": asked["nonce"],
            "email": team.owner.email,
            "email_verified": True,
        } | (claims or {})
        signed = {name: value for name, value in signed.items() if value is not None}
        tokens = {"access_token": "opaque", "id_token": jwt.encode(signed, "k" * 32)}
        mock.answer(discovery, token or tokens, told)
        answer = visitor.get("/account/sso/callback", params={"state": asked["state"], "code": "c"})
        return answer.status_code, who(visitor), asked

    return run


def test_the_code_is_redeemed_with_its_verifier(attempt, mock, team):
    status, email, asked = attempt()
    assert (status, email) == (302, team.owner.email)
    verifier = dict(parse_qsl(mock.requests[-1].body.decode()))["code_verifier"]
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    assert challenge.rstrip(b"=").decode() == asked["code_challenge"]


def test_a_wrong_answer_is_refused_and_the_log_holds_no_secret(attempt, server):
    faults = [
        {"claims": {"iss": "https://other.example"}},
        {"claims": {"aud": "another client"}},
        {"claims": {"exp": 1}},
        {"claims": {"nonce": "of another login"}},
        {"claims": {"sub": None}},
        {"told": {"sub": "someone else"}},
        {"token": {"access_token": "with no ID token"}},
        {"token": Raw(401, {"error": "invalid_client", "error_description": SECRET})},
        {"token": Raw(200, "<html>")},
        {"token": Raw(307, headers={"Location": "/elsewhere"})},
    ]
    for fault in faults:
        assert attempt(**fault)[:2] == (502, None), fault
    assert "see GREENROOM_OIDC_CLIENT_ID" in server.output
    assert SECRET not in server.output


def test_the_word_verified_counts_only_for_the_address_beside_it(attempt, team):
    told = {"sub": "kim", "email_verified": True}
    assert attempt({"sub": "kim", "email_verified": None}, told)[:2] == (403, None)
    told["email"] = team.owner.email
    assert attempt({"sub": "kim", "email": None}, told)[:2] == (302, team.owner.email)


def test_a_provider_that_is_down_or_another_leaves_the_login_page_up(
    attempt, mock, visit, settings, server
):
    visitor = visit()
    for answer in (Raw(503), "<html>", [], {"issuer": "https://other.example"}):
        mock.answer(answer)
        assert visitor.post("/account/sso/start").status_code == 502
    assert "It calls itself 'https://other.example'" in server.output
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    assert "cannot be reached" in visitor.post("/account/sso/start").text
    assert "Log in with single sign-on" in visitor.text("/login")


@pytest.mark.parametrize("name", WHOLE)
def test_half_a_configuration_names_what_is_missing(name):
    with pytest.raises(ImproperlyConfigured, match=f"needs {name}"):
        read_provider(WHOLE | {name: " "})


@pytest.mark.parametrize("issuer", ["http://login.example.com", "example.com", "https://a:b"])
def test_an_issuer_needs_tls(issuer):
    with pytest.raises(ImproperlyConfigured, match="GREENROOM_OIDC_ISSUER must"):
        read_provider(WHOLE | {"GREENROOM_OIDC_ISSUER": issuer})


def test_passwords_cannot_be_off_without_a_provider(tmp_path):
    ran = manage(environment(tmp_path, GREENROOM_PASSWORDS="false"), "check")
    assert ran.returncode == 1
    assert "GREENROOM_PASSWORDS=false needs GREENROOM_OIDC_ISSUER" in ran.stderr
