from investigations.workflow.admission import admit
from investigations.workflow.models import Investigation
from projects.actors.members import remove_member
from projects.actors.tokens import revoke_token
from tests.support.runs import chat_recipe
from tests.support.store import drain, signed_in


def test_only_members_see_an_investigation_and_its_runs(reported, api):
    outsider = api("admin")
    reported.do("/verify")
    run = reported.do("/reproduce", {"build": "faulty", "recipe": chat_recipe()})["id"]

    def seen():
        return [outsider.get(path).status_code for path in (f"investigations/{reported.id}/history", f"runs/{run}")]

    assert seen() == [404, 404]
    assert outsider.get("investigations").json()["results"] == []
    assert outsider.post(f"anomalies/{reported.anomaly}/admit").json()["error"] == "already_admitted"

    member = f"investigations/{reported.id}/members/{outsider.actor.id}"
    for _ in range(2):
        reported.do("/members", {"id": outsider.actor.id})
        assert seen() == [200, 200]
        assert reported.analyst.delete(member).status_code == 204
        assert seen() == [404, 404]


def test_the_last_analyst_cannot_leave_and_another_projects_member_cannot_join(reported, member, other_project):
    members = f"investigations/{reported.id}/members"
    assert reported.analyst.delete(f"{members}/{reported.approver.actor.id}").status_code == 204
    assert reported.analyst.delete(f"{members}/{reported.analyst.actor.id}").json()["error"] == "last_member"
    assert reported.refusal("/members", {"id": member(project=other_project).id}) == (404, "not_found")


def test_admitting_again_gives_the_same_investigation(reported):
    assert reported.analyst.post(f"anomalies/{reported.anomaly}/admit").json()["id"] == reported.id
    assert Investigation.objects.count() == 1


def test_a_note_joins_the_history_and_stays_text(reported, analyst):
    reported.do("/members", {"id": analyst.id})
    reported.do("/notes", {"text": "<script>alert(1)</script>"})
    page = signed_in(analyst).get(Investigation.objects.get().get_absolute_url()).text
    assert "&lt;script&gt;alert(1)" in page
    assert "admitted the anomaly" in page


def test_the_ledger_shows_an_investigation_only_to_its_members(reported, api, admin):
    outsider, browser = api("admin"), signed_in(admin)
    reported.do("/verify")
    run = reported.do("/reproduce", {"build": "faulty", "recipe": chat_recipe()})["id"]
    drain()

    def shown():
        pages = [outsider.get("ledger"), browser.get("/p/shop/ledger"), browser.get("/admin/capsules/ledgerentry/")]
        return {
            word in page.text for page in pages for word in (reported.id, run, "run.finished", "investigation.admitted")
        }

    assert shown() == {False}
    assert outsider.post("ledger/verify").json()["intact"]
    for each in (outsider.actor, admin):
        reported.do("/members", {"id": each.id})
    assert shown() == {True}


def test_an_admin_hands_over_only_an_investigation_with_no_analyst_left(reported, api, admin, member):
    by, heir, route = api("admin"), api("analyst"), f"investigations/{reported.id}/hand-over"

    def abandoned():
        return [row["id"] for row in by.get("abandoned-investigations").json()["results"]]

    revoke_token(reported.analyst.actor.id, actor=admin)
    assert (abandoned(), by.post(route, {"id": by.actor.id}).status_code) == ([], 404)
    revoke_token(reported.approver.actor.id, actor=admin)
    assert abandoned() == [reported.id]
    assert "hand it over" in heir.post(f"anomalies/{reported.anomaly}/admit").json()["detail"]
    assert heir.post(route, {"id": heir.actor.id}).status_code == 403
    assert by.post(route, {"id": member("viewer").id}).json()["error"] == "not_an_analyst"

    assert by.post(route, {"id": heir.actor.id}).status_code == 200

    assert [each.get(f"investigations/{reported.id}").status_code for each in (heir, by)] == [200, 404]
    [entry] = by.get(f"ledger?object_id={reported.id}").json()["results"]
    assert (entry["action"], entry["subject"]) == ("investigation.handed_over", "analyst (token)")
    assert abandoned() == []


def test_the_page_hands_over_what_a_removed_member_left(api, admin, analyst, approver):
    anomaly = api().post("anomalies", {"title": "Sent twice", "source": "support"}).json()["id"]
    url, browser = admit(anomaly, actor=analyst).get_absolute_url(), signed_in(admin)
    remove_member(analyst.id, actor=admin)
    listed = browser.get("/p/shop/investigations").text
    assert (f"{url}/hand-over" in listed, "Sent twice" in listed) == (True, False)

    browser.post(f"{url}/hand-over", {"member": approver.id})

    assert f"handed the investigation over to {approver}" in signed_in(approver).get(url).text
    assert f"member.removed: {analyst}" in browser.get("/p/shop/ledger").text
