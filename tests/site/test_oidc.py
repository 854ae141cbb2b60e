"""Signing in through an OpenID Connect provider that runs on loopback."""

import json
from urllib.parse import parse_qs

import pytest
import requests

from tests.support import stand_ins

pytestmark = pytest.mark.servers


def serve_with(serve, issuer, **more):
    variables = {"ISSUER": issuer, "CLIENT_ID": "faultcap", "CLIENT_SECRET": "for tests", "NAME": "Example", **more}
    return serve("--no-worker", env={f"FAULTCAP_OIDC_{name}": value for name, value in variables.items()})


@pytest.mark.parametrize(("slash", "trusted"), [("", "false"), ("/", "true")])
def test_the_provider_signs_in_members_by_their_verified_address(serve, member, monkeypatch, slash, trusted):
    from oidc_provider_mock import run_server_in_thread

    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    member("approver", name="ann@example.test")
    member("viewer", name="cy@example.test")
    with run_server_in_thread() as provider:
        issuer = f"http://127.0.0.1:{provider.server_port}"
        server = serve_with(serve, issuer + slash, TRUST_EMAIL=trusted)

        def sign_in(subject, **claims):
            requests.put(f"{issuer}/users/{subject}", json=claims).raise_for_status()
            browser = requests.Session()
            assert "Continue with Example" in browser.get(f"{server.url}/p/shop/runs").text
            consent = browser.get(f"{server.url}/accounts/oidc/company/login/?next=/p/shop/runs")
            assert "code_challenge=" in consent.url
            return browser.post(consent.url, data={"sub": subject})

        unverified = sign_in("mallory", email="ann@example.test", email_verified=False)
        ann = sign_in("ann", email="Ann@example.test", email_verified=True)
        namesake = sign_in("other-ann", email="ann@example.test", email_verified=True)
        stranger = sign_in("bo", email="bo@example.test", email_verified=True)
        again = sign_in("ann", email="ann.renamed@example.test", email_verified=True)
        as_entra_id_does = sign_in("cy", email="cy@example.test")

    assert as_entra_id_does.status_code == (200 if trusted == "true" else 403)
    assert (unverified.status_code, namesake.status_code, stranger.status_code) == (403, 403, 404)
    for page in (ann, again):
        assert (page.status_code, page.url) == (200, f"{server.url}/p/shop/runs")
        assert "approver" in page.text


def test_a_provider_that_fails_or_hangs_is_named_as_the_cause(serve):
    with stand_ins.Provider() as provider:
        login = f"{serve_with(serve, provider.url).url}/accounts/oidc/company/login/"
        answers = []
        for provider.fixed in [(503, b""), (404, b""), (200, b"<html>"), (200, b"{}"), (200, b"[]")]:
            answers.append(requests.get(login, allow_redirects=False))

        endpoints = {f"{name}_endpoint": f"{provider.url}/{name}" for name in ("authorization", "token", "userinfo")}
        provider.fixed, browser = (200, json.dumps(endpoints).encode()), requests.Session()
        [state] = parse_qs(browser.get(login, allow_redirects=False).headers["Location"])["state"]
        provider.trouble = "hang"
        answers.append(browser.get(f"{login}callback/", params={"state": state, "code": "c"}, allow_redirects=False))

    assert [(answer.status_code, "provider is not answering" in answer.text) for answer in answers] == [(503, True)] * 6
