import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from playwright.sync_api import expect

from fixtures_app.fixtures.models import ToolFixture
from projects.models import Project
from tests.support.refunds import after_work, outcome, refunds, started
from tests.support.runs import CHAT
from tests.support.store import signed_in
from tests.workflow.conftest import recorded  # noqa: F401


@pytest.mark.browser
def test_an_edited_recipe_is_saved_by_every_button_and_guarded_from_links(browse, recorded, analyst):  # noqa: F811
    recorded.do("/members", {"id": analyst.id})
    text, page, asked = (CHAT / "recipe.yaml").read_text(), browse(analyst), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    editor, address = page.locator("[name=text]"), f"/p/shop/investigations/{recorded.id}/recipe"
    page.goto(address)

    editor.fill("steps: [")
    page.get_by_role("button", name="Verify source and coverage").click()
    expect(page.get_by_role("alert")).to_be_visible()
    expect(editor).to_have_value("steps: [")
    editor.fill(f"# first\n{text}")
    page.get_by_role("button", name="Verify source and coverage").click()
    page.wait_for_url("**/evidence")
    assert (recorded.get("/recipes/1")["text"][:7], recorded.get()["stage"]) == ("# first", "source_verified")

    page.goto(address)
    editor.click()
    editor.fill(f"# second\n{text}")
    page.get_by_role("link", name="Overview").last.click(no_wait_after=True)
    page.get_by_role("button", name="Draft again").click()
    expect(page.get_by_text("Your edit is saved as version 2")).to_be_visible()
    assert (recorded.get("/recipes/2")["text"][:8], recorded.get("/recipes/3")["origin"]) == ("# second", "drafted")
    assert asked == ["beforeunload"]


@pytest.mark.browser
def test_removing_a_member_and_revoking_a_token_ask_first(browse, admin, analyst, api):
    page, token = browse(admin), api().actor
    for address, verb, subject in (("members", "Remove", analyst), ("tokens", "Revoke", token)):
        page.goto(f"/p/shop/{address}")
        page.get_by_role("row", name=subject.name).get_by_text(verb, exact=True).click()
        subject.refresh_from_db()
        assert subject.is_active
        page.get_by_role("button", name=f"Yes, {verb.lower()} {subject.name}").click()
        page.get_by_role("status").wait_for()
        subject.refresh_from_db()
        assert not subject.is_active


def test_a_requirement_keeps_an_answer_that_it_cannot_take(api, project, analyst):
    client, browser = api(), signed_in(analyst)
    run = started(client, refunds(project))
    address = reverse("fixture-requirement", args=["shop", run["paused_requirement"]])
    form = {"status": 200, "provenance": "analyst_fixture", "author": "a", "basis": "b", "scope": "replay"}

    def answer(output):
        return browser.post(address, form | {"output": output})

    refused = answer('{"refund_window_days": "${nope}"}').text
    assert ("${nope} is not defined" in refused, "refund_window_days" in refused) == (True, True)
    good = '{"refund_window_days": 30, "for": "${order}", "literal": "$${nope}"}'
    assert [answer(good).status_code for _ in range(2)] == [302, 302]
    late = answer('{"refund_window_days": 14141}').text
    assert ("Nothing was saved" in late, "14141" in late, ToolFixture.objects.count()) == (True, True, 1)
    assert outcome(after_work(client, run)) != "capture_incomplete"


def test_a_rule_that_needs_an_approver_comes_back_on_its_form(analyst):
    refused = signed_in(analyst).post(
        "/p/shop/settings/sanitizing", {"action": "save", "text": "rules: [{field: pin, treat: plain}]"}
    )
    assert refused.status_code == 400
    assert ("needs the approver role" in refused.text, "field: pin" in refused.text) == (True, True)


def test_a_taken_project_name_is_refused(project):
    client = Client()
    client.force_login(User.objects.create_superuser("owner"))
    assert "There is a project named shop already" in client.post("/projects", {"name": "Shop"}).text
    assert Project.objects.count() == 1
