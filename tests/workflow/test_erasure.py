from datetime import timedelta

import pytest

from capsules import vault
from capsules.lifecycle.retention import expiring
from capsules.runs.models import Capsule
from capsules.sanitizing.rules import add_rule
from faultcap import seam
from faultcap.privacy.policy import Rule
from investigations.anomalies.models import Occurrence
from investigations.workflow.models import Investigation
from tests.lifecycle.support import erase, kinds_holding, restore, snapshot, state_of
from tests.support.runs import chat_recipe
from tests.support.store import drain, signed_in
from tests.workflow.conftest import Team


def test_erasing_a_person_in_the_evidence_takes_the_investigation(uploaded, project, analyst):
    uploaded.do("/members", {"id": analyst.id})
    uploaded.do("/draft")
    assert {"evidence", "recipe"} <= kinds_holding("M-48121")

    erase(project, "ann@corp.io")

    assert kinds_holding("M-48121") == set()
    assert uploaded.analyst.get(f"investigations/{uploaded.id}").status_code == 410
    assert signed_in(analyst).get(Investigation.objects.get().get_absolute_url()).status_code == 410


def test_a_declared_subject_is_still_found_once_the_report_and_the_investigation_have_expired(
    api, project, chat_target
):
    def investigated(subject):
        report = {"title": subject[-1], "source": "support", "subjects": [subject]}
        return Team(api, api().post("anomalies", report).json()["id"])

    def days_later(days):
        with seam.pinned(seam.now() + timedelta(days=days)):
            expiring.apply(project)

    first, second = investigated("user_id:4811"), investigated("user_id:4812")
    second.do("/verify")
    second.do("/reproduce", {"build": "faulty", "repeat": 1, "recipe": chat_recipe()})
    drain()
    capsule = Capsule.objects.get()
    with seam.pinned(seam.now() + timedelta(days=300)):
        pin = {"reason": "Open dispute", "until": seam.now() + timedelta(days=300)}
        assert second.analyst.post(f"capsules/{capsule.id}/pin", pin).status_code == 200

    days_later(91)
    assert not Occurrence.objects.exists()
    erase(project, "user_id:4811")
    assert [state_of(Investigation.objects.get(id=team.id).content) for team in (first, second)] == ["erased", "live"]

    days_later(400)
    assert (state_of(Investigation.objects.get(id=second.id).content), state_of(capsule.content)) == ("expired", "live")
    erase(project, "user_id:4812")
    assert state_of(capsule.content) == "erased"


@pytest.mark.parametrize("merged_first", [True, False])
def test_a_title_from_another_report_is_erased_with_its_subject_after_that_report_expired(api, project, merged_first):
    client, report = api(), {"source": "support", "fingerprint": "one"}
    hers = client.post("anomalies", report | {"title": "Plumkettle's order", "subjects": ["user_id:4811"]}).json()["id"]
    if merged_first:
        other = client.post("anomalies", {"title": "An order", "source": "support"}).json()["id"]
        assert client.post(f"anomalies/{hers}/merge", {"ids": [other]}).status_code == 200
        team = Team(api, hers)
    else:
        client.post("anomalies", report | {"title": "An order"})
        team = Team(api, hers)
        team.analyst.post(f"anomalies/{hers}/rename", {"title": ""})
    assert team.get()["title"] == "Plumkettle's order"
    with seam.pinned(seam.now() + timedelta(days=91)):
        expiring.apply(project)

    erase(project, "user_id:4811")

    assert kinds_holding("Plumkettle") == set()


@pytest.mark.parametrize(
    ("report", "subject"),
    [
        ({"subjects": ["Ann Okafor <ann@corp.io>"]}, "ann@corp.io"),
        ({"subjects": ["phone:442079460958"]}, "+44 20 7946 0958"),
        ({"payload": {"phone": "+44 20 7946 0958"}}, "+442079460958"),
        ({"payload": {"memberId": 4812}}, "member_id:4812"),
    ],
)
def test_a_subject_is_found_and_turned_away_however_the_report_wrote_it(api, project, report, subject):
    add_rule(Rule(field="member_id", treat="personal"), actor=project.operator())
    client, report = api(), {"title": "Sent twice", "source": "support", **report}
    client.post("anomalies", report)
    other = client.post("anomalies", {"title": "Another", "source": "support"}).json()["occurrence"]

    erase(project, subject)

    assert [str(each.id) for each in Occurrence.objects.all()] == [other]
    assert client.post("anomalies", report).json()["error"] == "subject_suppressed"


def test_a_link_to_an_erased_occurrence_says_when_it_went(api, project, other_project, analyst, tmp_path):
    client, report = api(), {"title": "Sent twice", "source": "support"}
    hers = client.post("anomalies", report | {"subjects": ["user_id:4812"]}).json()["occurrence"]
    client.post("anomalies", report)
    page, earlier = Occurrence.objects.get(id=hers).get_absolute_url(), snapshot(tmp_path)

    with seam.pinned(erased_at := seam.now()):
        erase(project, "user_id:4812")
    restore(earlier)

    answer = client.get(f"occurrences/{hers}")
    assert (answer.status_code, answer.json()["error"]) == (410, "erased")
    assert f"on {erased_at:%Y-%m-%d}" in answer.json()["detail"]
    assert signed_in(analyst).get(page).status_code == 410
    assert api(project=other_project).get(f"occurrences/{hers}").status_code == 404


def test_revoking_an_occurrence_does_not_hide_the_others_or_those_to_come(api, project):
    client = api()

    def report(title):
        return client.post("anomalies", {"title": title, "source": "support", "fingerprint": "twice"}).json()

    def revoke(receipt):
        vault.revoke(project, [Occurrence.objects.get(id=receipt["occurrence"]).content])

    revoke(first := report("First"))
    assert client.get(f"anomalies/{first['id']}").status_code == 410
    second = report("Second")
    revoke(report("Third"))

    shown = client.get(f"anomalies/{first['id']}").json()
    assert (shown["title"], shown["occurrences"]["latest"]) == ("Second", second["occurrence"])
    assert [row["title"] for row in client.get("anomalies").json()["results"]] == ["Second"]


@pytest.mark.parametrize("route", ["/minimize", "/explore"])
def test_no_search_starts_from_a_revoked_investigation(reported, project, route):
    vault.revoke(project, [Investigation.objects.get().content])

    assert reported.refusal(route) == (410, "revoked")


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
