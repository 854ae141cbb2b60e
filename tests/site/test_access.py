"""Signing in, members and tokens."""

import re
from datetime import timedelta

import pytest
from django.test import Client

from faultcap import seam
from projects.access.signing_in import owner, sign_in_link
from projects.actors.members import restrict_to
from projects.actors.tokens import actor_for_token
from projects.models import Actor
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


def test_using_one_link_ends_the_others(api):
    admin = api("admin")
    first, second, third = (
        local(admin.post("members", {"name": "ann", "role": role}).json()["sign_in_url"])
        for role in ("viewer", "analyst", "analyst")
    )

    assert [Client().get(link).status_code for link in (first, second, third)] == [410, 302, 410]


@pytest.mark.parametrize("change", ["project", "role", "investigation", "sign-in", "someone else"])
def test_a_kept_link_opens_nothing_that_came_later(api, member, other_project, change):
    link = local(api("admin").post("members", {"name": "ann", "role": "viewer"}).json()["sign_in_url"])
    ann = Actor.objects.get(name="ann")

    {
        "project": lambda: member(project=other_project, name="ann"),
        "role": lambda: member("admin", name="ann"),
        "investigation": lambda: restrict_to(ann),
        "sign-in": lambda: signed_in(ann),
        "someone else": lambda: restrict_to(member(name="bo")),
    }[change]()

    assert Client().get(link).status_code == (302 if change == "someone else" else 410)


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


def test_reloading_the_page_makes_no_second_token(admin):
    browser = signed_in(admin)

    def filled_in():
        [csrf, *_] = re.findall(r'csrfmiddlewaretoken" value="(\w+)', browser.get("/p/shop/tokens").text)
        return {"csrfmiddlewaretoken": csrf, "name": "ci", "role": "viewer"}

    form = filled_in()
    made, reloaded, another = (browser.post("/p/shop/tokens", sent).text for sent in (form, form, filled_in()))

    assert ["fcap_" in page for page in (made, reloaded, another)] == [True, False, True]
    assert "has made its token already" in reloaded
    assert Actor.objects.filter(name="ci").count() == 2


def test_removing_the_owner_is_refused(api, admin):
    browser = Client()
    browser.get(local(sign_in_link(owner())), follow=True)
    membership = Actor.objects.get(name="owner")

    assert api("admin").delete(f"members/{membership.id}").json()["error"] == "store_owner"
    assert f"{membership.id}/remove" not in signed_in(admin).get("/p/shop/members").text


def test_a_form_from_another_site_is_refused(admin):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(admin.user)

    assert browser.post("/p/shop/tokens", {"role": "admin"}).status_code == 403
