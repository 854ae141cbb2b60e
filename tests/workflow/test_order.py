import json

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from capsules import vault
from investigations.anomalies.models import Anomaly, Occurrence
from investigations.corpus.models import RegressionCase
from investigations.workflow.members import add_member
from investigations.workflow.models import Investigation
from tests.support.engine import EXAMPLES
from tests.support.runs import chat_recipe
from tests.support.store import drain, signed_in

ONCE = {"build": "faulty", "repeat": 1}
ASSERTION = """
assertions:
  - {id: stored_once, observe: "size(state.messages.map(m, m.key).distinct()) == size(state.messages)", equals: true}
"""


def reproduce(team, **body):
    team.do("/reproduce", ONCE | body)
    drain()


def test_a_recording_becomes_a_case_in_order_and_each_refusal_names_what_is_missing(recorded):
    team, approver = recorded, recorded.approver
    assert Anomaly.objects.get().status == "investigating"
    assert team.refusal("/reproduce", ONCE) == team.refusal("/promote", by=approver) == (409, "source_not_verified")
    assert team.do("/verify")["gaps"] == []
    assert team.refusal("/reproduce", ONCE) == (409, "recipe_missing")

    drafted = team.do("/draft")
    assert team.refusal("/promote", by=approver) == (409, "not_reproduced")
    team.do("/recipes", {"recipe": drafted["text"] + ASSERTION})
    reproduce(team, build="fixed")
    assert team.get("/reproductions")["results"][0]["outcome"] == "passed"
    assert team.refusal("/promote", by=approver) == (409, "not_reproduced")

    reproduce(team)
    assert team.get("/promotion")["ready"]
    assert team.refusal("/promote") == (403, "forbidden")
    case = RegressionCase.objects.get(pk=team.do("/promote", by=approver)["id"])

    drain()
    case.refresh_from_db()
    assert case.proof == case.Proof.PROVEN  # Under new pseudonyms, it still fails.

    original = Occurrence.objects.get().content_id
    for holder in (case, case.capsule):
        assert original in [reference.target_id for reference in vault.references(holder.content)]
    assert (team.get()["stage"], team.get()["regression_case"]) == ("promoted", str(case.id))
    actions = [entry["action"] for entry in reversed(team.get("/history")["results"])]
    assert actions[-5:] == ["reproduction_started", "not_reproduced", "reproduction_started", "reproduced", "promoted"]


def test_an_edit_after_the_reproduction_must_be_reproduced_again(recorded):
    recorded.do("/verify")
    reproduce(recorded, recipe=chat_recipe())
    assert recorded.get("/promotion")["ready"]

    recorded.do("/recipes", {"recipe": chat_recipe() | {"title": "Changed"}})

    assert recorded.refusal("/promote", by=recorded.approver) == (409, "not_reproduced")
    assert [item["met"] for item in recorded.get("/promotion")["checklist"]] == [True, True, False, False]


def test_contextual_evidence_is_a_gap_that_only_an_approver_accepts(reported):
    team, approver = reported, reported.approver
    assert team.get("/evidence")["results"][0]["contextual"]
    assert team.refusal("/draft") == (409, "recording_missing")
    assert len(team.do("/verify")["gaps"]) == 1
    reproduce(team, recipe=chat_recipe())

    assert team.refusal("/promote", by=approver) == (409, "gaps_not_accepted")
    assert team.refusal("/accept-gaps", {"reason": "fine"}) == (403, "forbidden")
    team.do("/accept-gaps", {"reason": "The log shows the same key twice."}, by=approver)
    team.do("/promote", by=approver)


def test_attached_evidence_is_restricted_must_be_verified_and_can_close_the_gap(reported, api):
    reported.do("/verify")
    with (EXAMPLES / "chat" / "recording.har").open("rb") as file:
        attached = reported.post("/evidence", {"file": file}, format="multipart").json()

    assert (attached["number"], attached["contextual"]) == (2, False)
    assert api("admin").get("imports").json()["results"] == []
    assert len(reported.analyst.get("imports").json()["results"]) == 1
    assert reported.refusal("/reproduce", ONCE) == (409, "source_not_verified")
    assert reported.do("/verify")["gaps"] == []


def test_a_recording_that_names_existing_data_cannot_rebuild_its_pre_state(reported):
    entry = {"request": {"method": "GET", "url": "http://shop.test/pages?locked_by=4"}, "response": {"status": 500}}
    file = SimpleUploadedFile("a.har", json.dumps({"log": {"entries": [entry]}}).encode())
    reported.post("/evidence", {"file": file}, format="multipart")
    verified = reported.do("/verify")
    assert "locked_by=4" in verified["gaps"][-1]
    assert "can be rebuilt" not in str(verified)


def test_a_recipe_error_gives_its_line_and_a_stale_edit_is_refused(reported):
    wrong = reported.post("/recipes", {"recipe": "format: 1\nsteps:\n  - id: a\n    reqest: {path: /}\n"}).json()
    assert "line 4" in wrong["detail"]
    reported.do("/recipes", {"recipe": chat_recipe()})
    reported.do("/recipes", {"recipe": chat_recipe() | {"title": "Second"}, "based_on": 1})
    assert reported.refusal("/recipes", {"recipe": chat_recipe(), "based_on": 1}) == (409, "recipe_changed")
    assert reported.get("/recipes/1")["recipe"]["title"] == chat_recipe()["title"]


def test_the_admin_actions_go_through_the_same_order(recorded, approver, api):
    client, investigation = signed_in(approver), Investigation.objects.get()
    add_member(investigation, approver.id, actor=recorded.analyst.actor)

    def act(model, action, row):
        url = reverse(f"admin:investigations_{model}_changelist")
        return client.post(url, {"action": action, "_selected_action": [row]}, follow=True).text

    recorded.do("/verify")
    assert "nothing has reproduced the failure" in act("investigation", "promote_selected", investigation.id)
    reproduce(recorded, recipe=chat_recipe())
    assert "Promoted: 1 of 1" in act("investigation", "promote_selected", investigation.id)

    other = api("reporter").post("anomalies", {"title": "Another", "source": "support"}).json()["id"]
    assert "Admitted: 1 of 1" in act("anomaly", "admit_selected", other)
    assert Investigation.objects.get(anomaly=other).admitted_by == approver
