"""Signing in through an OpenID Connect provider that runs on loopback."""

import pytest
import requests

pytestmark = pytest.mark.servers


def test_the_provider_signs_in_members_by_their_verified_address(serve, member, monkeypatch):
    from oidc_provider_mock import run_server_in_thread

    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    member("approver", name="ann@example.test")
    with run_server_in_thread() as provider:
        issuer = f"http://127.0.0.1:{provider.server_port}"
        variables = {"ISSUER": issuer, "CLIENT_ID": "faultcap", "CLIENT_SECRET": "for tests", "NAME": "Example"}
        server = serve("--no-worker", env={f"FAULTCAP_OIDC_{name}": value for name, value in variables.items()})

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

    assert (unverified.status_code, namesake.status_code, stranger.status_code) == (403, 403, 404)
    for page in (ann, again):
        assert (page.status_code, page.url) == (200, f"{server.url}/p/shop/runs")
        assert "approver" in page.text
