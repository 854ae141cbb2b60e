"""Signing in, members and tokens."""

import re
from datetime import timedelta

import pytest
from django.test import Client

from faultcap import seam
from projects.access.signing_in import owner, sign_in_link
from projects.access.tokens import actor_for_token
from tests.support.store import signed_in

PASSWORD = "correct horse battery"


def is_signed_in(client):
    return client.get("/account").status_code == 200


def local(link):
    return re.sub(r"^http://[^/]+", "", link)


def test_a_link_works_once_and_not_for_ever(command, store):
    first, second = (local(command("user", "add", "Ann@Example.test", "--project", "shop").out.strip()) for _ in "12")
    ann, late = Client(), Client()

    assert ann.get(first, follow=True).redirect_chain[-1][0] == "/p/shop/"
    assert late.get(first).status_code == 410
    with seam.pinned(seam.now() + timedelta(days=2)):
        assert late.get(second).status_code == 410
    assert (is_signed_in(ann), is_signed_in(late)) == (True, False)


def test_a_restore_does_not_make_a_used_link_work_again(command, analyst, tmp_path):
    link = local(sign_in_link(analyst.user))
    assert command("snapshot", "--out", tmp_path / "snapshot").code == 0
    assert Client().get(link).status_code == 302

    assert command("restore", tmp_path / "snapshot", "--yes").code == 0

    assert Client().get(link).status_code == 410


@pytest.mark.parametrize("elsewhere", ["//elsewhere.test", "https://elsewhere.test", "/\\elsewhere.test", "runs"])
def test_a_link_leads_nowhere_else(store, elsewhere):
    assert Client().get(local(sign_in_link(owner(), elsewhere)))["Location"] == "/"


def test_nobody_has_a_password_until_they_set_one_and_guessing_is_throttled(analyst):
    assert not analyst.user.has_usable_password()
    assert not owner().has_usable_password()
    signed_in(analyst).post("/account", {"new_password1": PASSWORD, "new_password2": PASSWORD})

    def attempt(password):
        client = Client()
        client.post("/sign-in", {"login": analyst.name, "password": password})
        return is_signed_in(client)

    assert attempt(PASSWORD)
    assert not any(attempt(f"guess {number}") for number in range(5))
    assert not attempt(PASSWORD)


def test_a_link_lets_a_forgotten_password_be_replaced_once(analyst):
    analyst.user.set_password("long since forgotten")
    analyst.user.save()
    browser = Client()
    browser.get(local(sign_in_link(analyst.user)))

    for password in (PASSWORD, "chosen by a passer-by"):
        browser.post("/account", {"new_password1": password, "new_password2": password})

    analyst.user.refresh_from_db()
    assert analyst.user.check_password(PASSWORD)


def test_the_owner_is_an_admin_of_projects_made_later(store, command):
    browser = Client()
    browser.get(local(sign_in_link(owner())))

    command("token", "create", "--project", "later", "--role", "viewer")

    assert browser.get("/p/later/tokens").status_code == 200


def test_an_admin_gets_a_link_only_for_someone_new_to_the_store(api, member, other_project):
    admin = api("admin")
    member(project=other_project, name="bo@example.test")

    def link_for(name):
        return admin.post("members", {"name": name, "role": "viewer"}).json()["sign_in_url"]

    Client().get(local(link_for("ann@example.test")))

    assert [link_for(name) for name in ("ann@example.test", "bo@example.test", "owner")] == [None] * 3


def test_a_removed_member_is_shut_out_at_once(admin, analyst):
    browser = signed_in(analyst)
    assert browser.get("/p/shop/runs").status_code == 200

    signed_in(admin).post(f"/p/shop/members/{analyst.id}/remove")

    assert browser.get("/p/shop/runs").status_code == 404


def test_the_only_admin_cannot_step_down(admin):
    browser = signed_in(admin)

    assert "only admin" in browser.post("/p/shop/members", {"name": admin.name, "role": "viewer"}).text
    assert browser.post(f"/p/shop/members/{admin.id}/remove").status_code == 409


def test_a_token_is_shown_once_and_says_who_last_changed_it(admin):
    browser = signed_in(admin)

    [secret] = re.findall(r"fcap_\w+", browser.post("/p/shop/tokens", {"role": "viewer", "days": 30}).text)

    token = actor_for_token(secret)
    assert round((token.expires_at - seam.now()) / timedelta(days=1)) == 30
    listed = browser.get("/p/shop/tokens").text
    assert secret not in listed
    assert f"by {admin.name}" in listed
    browser.post(f"/p/shop/tokens/{token.id}/revoke")
    assert actor_for_token(secret) is None


def test_a_form_from_another_site_is_refused(admin):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(admin.user)

    assert browser.post("/p/shop/tokens", {"role": "admin"}).status_code == 403
