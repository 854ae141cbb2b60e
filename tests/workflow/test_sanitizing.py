import json

import pytest

from capsules import vault
from investigations.workflow.models import Evidence
from tests.support.runs import chat_recipe
from tests.support.store import drain, signed_in
from tests.workflow.conftest import Team

MEMBER_NUMBER = {"field": "member_no", "treat": "personal"}


def sent(team):
    return json.loads(team.get("/evidence/1")["material"]["recording"]["exchanges"][0]["request"]["body"]["text"])


@pytest.mark.parametrize("has_raw", [True, False])
def test_a_correction_hides_the_field_and_leaves_other_pseudonyms_as_they_were(uploaded, project, has_raw):
    before, old = sent(uploaded), Evidence.objects.get()
    assert before["member_no"] == "M-48121"
    assert "member_no" in [field["field"] for field in uploaded.get("/evidence/1")["kept_fields"]]
    if not has_raw:
        vault.destroy(project, [old.raw])

    [piece] = uploaded.do("/sanitize", {"rule": MEMBER_NUMBER})["results"]

    after = sent(uploaded)
    assert after["member_no"] != "M-48121"
    assert after["email"] == before["email"] != "ann@corp.io"
    assert piece["report"]["policy"] == "2.1"
    assert {"member_no", "email", "pin"} <= {finding["field"] for finding in piece["report"]["findings"]}
    assert "M-48121" not in uploaded.do("/draft")["text"]
    old.content.refresh_from_db()
    assert not old.content.is_live


def test_only_an_approver_brings_back_what_was_wrongly_removed(uploaded):
    keep = {"rule": {"field": "pin", "treat": "plain"}}
    assert sent(uploaded)["pin"] != "north-gate"
    assert uploaded.refusal("/sanitize", keep) == (403, "forbidden")
    uploaded.do("/sanitize", keep, by=uploaded.approver)
    assert sent(uploaded)["pin"] == "north-gate"


def test_a_policy_is_previewed_versioned_and_applied_to_what_arrives(api):
    analyst, policy = api("analyst"), {"rules": [MEMBER_NUMBER]}
    tried = analyst.post("privacy-policy/preview", {"policy": policy, "sample": {"memberNo": "M-48121"}}).json()
    assert tried["sample"]["memberNo"] != "M-48121"
    assert analyst.get("privacy-policy/versions").json()["results"] == []

    assert analyst.put("privacy-policy", {"policy": policy}).json()["policy"]["version"] == 1
    made = analyst.post("anomalies", {"title": "t", "source": "s", "payload": {"member_no": "M-48121"}}).json()
    shown = analyst.get(f"anomalies/{made['id']}").text
    assert "member_no" in shown
    assert "M-48121" not in shown

    assert analyst.put("privacy-policy", {"policy": {}}).status_code == 403
    assert api("approver").put("privacy-policy", {"policy": {}, "based_on": 0}).json()["error"] == "policy_changed"


def test_the_policy_page_gives_an_errors_line_and_shows_what_each_version_changed(analyst, project):
    client, url = signed_in(analyst), f"/p/{project.slug}/settings/sanitizing"
    wrong = client.post(url, {"action": "save", "text": "rules:\n  - {pattern: '(', treat: omit}"})
    assert (wrong.status_code, "line 2" in wrong.text) == (400, True)
    saved = client.post(url, {"action": "save", "text": "rules:\n  - {field: memo, treat: omit}"}, follow=True)
    assert '<div class="added">  - {field: memo, treat: omit}' in saved.text


@pytest.mark.parametrize(
    ("earlier", "added", "allowed"),
    [
        ([{"field": "memo", "treat": "omit"}], {"field": "Memo", "treat": "personal"}, False),
        ([{"field": "memo", "treat": "omit"}], {"field": "order.memo", "treat": "secret"}, False),
        ([{"field": "memo", "treat": "secret"}], {"path": "$.order.memo", "treat": "personal"}, False),
        ([{"pattern": "INV-.+", "treat": "secret"}], {"pattern": "INV-.+", "treat": "personal"}, False),
        ([], {"field": "password", "treat": "personal"}, False),
        ([], {"field": "webhook_url", "treat": "personal"}, False),
        ([{"field": "memo", "treat": "personal"}], {"field": "memo", "treat": "omit"}, True),
        ([], {"field": "email", "treat": "secret"}, True),
    ],
)
def test_a_rule_that_hides_less_needs_an_approver(api, earlier, added, allowed):
    analyst, policy = api("analyst"), {"policy": {"rules": [*earlier, added]}}
    assert analyst.put("privacy-policy", {"policy": {"rules": earlier}}).status_code == 200
    assert analyst.put("privacy-policy", policy).status_code == (200 if allowed else 403)
    assert api("approver").put("privacy-policy", policy).status_code == 200


@pytest.mark.parametrize("rule", [{"field": "voucher", "treat": "secret"}, {"pattern": "VX-.+", "treat": "personal"}])
def test_a_correction_cleans_titles(api, analyst, rule):
    client = api()

    def report(title):
        sent = {"title": f"{title} VX-plumkettle", "source": "s", "payload": {"voucher": "VX-plumkettle"}}
        return client.post("anomalies", sent).json()["id"]

    def showing():
        routes = [f"anomalies/{team.anomaly}", f"anomalies/{team.anomaly}/occurrences", "anomalies?q=Refused"]
        routes += ["investigations", f"investigations/{team.id}"]
        pages = ["investigations", f"anomalies/{team.anomaly}?tab=occurrences"]
        texts = [team.analyst.get(route).text for route in routes]
        return [
            "plumkettle" in text for text in (*texts, *(signed_in(analyst).get(f"/p/shop/{p}").text for p in pages))
        ]

    team, other = Team(api, report("Refused")), report("Lost")
    team.do("/members", {"id": analyst.id})
    assert all(showing())

    team.do("/sanitize", {"rule": rule})

    assert not any(showing())
    title = team.get()["title"]
    drain()
    assert client.get(f"anomalies/{other}").json()["title"] == title.replace("Refused", "Lost")
    assert team.get()["title"] == title


def test_a_case_keeps_its_title_through_its_proof_and_a_correction_cleans_it(api, chat_target):
    sent = {"title": "Refused VX-plumkettle", "source": "s", "payload": {"voucher": "VX-plumkettle"}}
    team = Team(api, api().post("anomalies", sent).json()["id"])
    team.do("/verify")
    team.do("/accept-gaps", {"reason": "The recipe is typed."}, by=team.approver)
    team.do("/reproduce", {"build": "faulty", "repeat": 1, "recipe": chat_recipe() | {"title": ""}})
    drain()
    case = "regression-cases/" + team.do("/promote", by=team.approver)["id"]
    drain()
    assert team.analyst.get(case).json()["title"] == sent["title"]
    served = team.analyst.get("/api/v1/gate/cases")
    assert (bool(served.json()["cases"][0]["contents"]), "plumkettle" in served.text) == (True, False)

    team.do("/sanitize", {"rule": {"field": "voucher", "treat": "secret"}})
    drain()

    assert team.analyst.get(case).json()["title"] == team.get()["title"] != sent["title"]
