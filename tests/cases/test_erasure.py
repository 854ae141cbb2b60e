from investigations.cases.models import Investigation
from tests.lifecycle.support import erase, kinds_holding, restore, snapshot
from tests.support.store import signed_in


def test_erasing_a_person_in_the_evidence_takes_the_investigation(uploaded, project, analyst):
    uploaded.do("/members", {"id": analyst.id})
    uploaded.do("/draft")
    assert {"evidence", "recipe"} <= kinds_holding("M-48121")

    erase(project, "ann@corp.io")

    assert kinds_holding("M-48121") == set()
    assert uploaded.analyst.get(f"investigations/{uploaded.id}").status_code == 410
    assert signed_in(analyst).get(Investigation.objects.get().get_absolute_url()).status_code == 410


def test_a_note_that_names_a_person_goes_alone(reported, project):
    reported.do("/notes", {"text": "Reported by noor@corp.io"})
    assert kinds_holding("noor@corp.io") == {"note"}

    erase(project, "noor@corp.io")

    assert kinds_holding("noor@corp.io") == set()
    assert reported.get("/history")["results"][0]["text"] == "This note was erased."


def test_a_restore_does_not_let_a_removed_member_back_in(reported, tmp_path):
    earlier, route = snapshot(tmp_path), f"investigations/{reported.id}"
    assert reported.approver.get(route).status_code == 200
    reported.analyst.delete(f"{route}/members/{reported.approver.actor.id}")

    restore(earlier)

    assert (reported.analyst.get(route).status_code, reported.approver.get(route).status_code) == (200, 404)
