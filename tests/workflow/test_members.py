from investigations.workflow.models import Investigation
from tests.support.runs import chat_recipe
from tests.support.store import signed_in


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
