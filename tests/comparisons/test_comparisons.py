"""Comparisons in the store: the job, the policy's versions, learning, the pages, and what erasure reaches."""

import html
from datetime import timedelta

import pytest

from capsules import vault
from capsules.audit.rejudging import verify_replay
from faultcap import seam
from investigations.comparisons.policies import VERSIONS
from projects.actors.members import restrict_to
from tests.judge.journals import Story
from tests.lifecycle.support import erase, kinds_holding, restore, snapshot
from tests.support.runs import chat_recipe, stored_run
from tests.support.store import drain, signed_in

CLOCK = {"format": 1, "ignore": [{"scope": "responses", "path": "$.json.at"}, {"scope": "state", "path": "$.gone"}]}
HOSTILE = '<script>alert(1)</script><b hx-post="/x">'


def text_of(page):
    assert page.status_code == 200
    return html.unescape(page.content.decode())


def test_learnt_rules_apply_only_once_an_approver_accepts_them(api, chat_target, project):
    analyst, approver = api("analyst"), api("approver")

    def compare(candidate, **source):
        started = analyst.post("comparisons", {"baseline": "faulty", "candidate": candidate, **source})
        assert (started.status_code, started.json()["state"]) == (202, "queued")
        drain()
        return analyst.get(started["Location"]).json()

    noisy = compare("faulty", target="chat", recipe=chat_recipe())
    assert (noisy["verdict"], noisy["policy_version"]) == ("drift", None)
    sides = [analyst.get(f"runs/{noisy[side]}").json()["result"] for side in ("baseline_run", "candidate_run")]
    assert sides == [noisy["result"]["baseline"], noisy["result"]["candidate"]]
    assert sides[0]["versions"]["base"] == sides[1]["versions"]["base"]

    proposal = analyst.post(f"comparisons/{noisy['id']}/learn")["Location"]
    drain()
    proposed = analyst.get(proposal).json()["result"]["proposed"]
    assert {(each["kind"], each["rule"]["path"]) for each in proposed} == {("ignore", "$.json.sent_at")}
    assert analyst.get("comparator-policies").json()["results"] == []
    assert analyst.post(f"{proposal}/accept", {}).status_code == 403

    accepted = approver.post(f"{proposal}/accept", {}).json()
    assert approver.post(f"{proposal}/accept", {}).json()["version"] == accepted["version"] == 1
    assert "evidence" not in accepted["policy"]["ignore"][0]
    assert compare("faulty", run=noisy["baseline_run"])["summary"] == "identical, both failed"
    fixed = compare("fixed", run=noisy["baseline_run"])
    assert (fixed["summary"], fixed["policy_version"]) == ("drift, baseline failed, candidate passed", 1)
    assert analyst.get(f"comparisons/{noisy['id']}").json()["verdict"] == "drift"
    assert verify_replay(project).verdict == "deterministic"


def test_a_bad_comparison_is_refused_and_starts_nothing(api, chat_target):
    client = api("analyst")
    good = {"target": "chat", "baseline": "faulty", "candidate": "fixed", "recipe": chat_recipe()}

    refusals = [
        client.post("comparisons", good | change).json()["error"]
        for change in ({"candidate": "next"}, {"policy": CLOCK}, {"policy": 7}, {"policy": True}, {"recipe": {}})
    ]

    assert refusals == ["unknown_build", "forbidden", "unknown_policy", "invalid_file", "invalid_file"]
    assert client.get("comparisons").json()["results"] == []
    assert api("approver").post("comparisons", good | {"policy": CLOCK}).status_code == 202


def test_the_page_shows_three_results_and_recorded_text_stays_text(compared, analyst, api):
    api("approver").post("comparator-policies", {"policy": CLOCK})
    baseline = Story().answer("send", {"text": HOSTILE, "at": 1}).effect("push").effect("push").probe("rows", [])
    candidate = Story().answer("send", {"text": "fine", "at": 2}).effect("push").probe("rows", None, error="locked")
    url = compared(baseline, candidate).get_absolute_url()

    for page in (signed_in(analyst).get(url), signed_in(analyst).get(url + "?view=unified")):
        assert b"<script>alert" not in page.content
        for words in (
            "<script>alert(1)</script>",
            "2 of 3 scopes measured",
            "Safety contracts",
            "Only in baseline",
            "dependency push, call 2",
            "the probe rows could not be read",
            "Policy version 1",
            "matched nothing",
            '#responses-1">step send',
        ):
            assert words in text_of(page)


def test_the_same_bug_on_both_sides_is_not_green(compared, analyst):
    same = compared(Story().answer("send"), Story().answer("send"))

    assert '"notice bad" role="status"><strong>identical, both failed' in text_of(
        signed_in(analyst).get(same.get_absolute_url())
    )
    assert '"badge bad">identical' in text_of(signed_in(analyst).get("/p/shop/comparisons"))


def test_a_long_diff_comes_in_portions(compared, analyst):
    def story(text):
        return Story().answer("send").probe("rows", [{"id": number, "text": text} for number in range(60)])

    url = compared(story("a"), story("b")).get_absolute_url()

    assert "probe rows, id 59" not in text_of(signed_in(analyst).get(url))
    assert "Differences 51 to 60 of 60" in text_of(signed_in(analyst).get(url + "?state=99"))


def test_a_comparison_of_a_restricted_run_is_restricted(compared, analyst, member):
    comparison = compared(Story().answer("send"), Story().answer("send"), scope=restrict_to(analyst))
    outsider = signed_in(member("admin"))

    assert signed_in(analyst).get(comparison.get_absolute_url()).status_code == 200
    assert outsider.get(comparison.get_absolute_url()).status_code == 404
    assert comparison.baseline_run.scope == comparison.candidate_run.scope == comparison.scope


@pytest.mark.parametrize("remove", [vault.destroy, vault.revoke])
def test_the_diff_goes_with_either_run(compared, api, remove):
    comparison = compared(Story().answer("send", "a"), Story().answer("send", "noor@example.test"))
    assert b"noor@example.test" in api().get(f"comparisons/{comparison.id}").content

    remove(comparison.project, [comparison.candidate_run.content])

    assert api().get(f"comparisons/{comparison.id}").status_code == 410


def test_the_form_starts_a_comparison_and_keeps_a_refused_recipe(analyst, chat_target):
    client, given = signed_in(analyst), {"target": "chat", "baseline": "faulty", "candidate": "fixed"}

    refused = client.post("/p/shop/comparisons/new", given | {"recipe": "format: 1\nstepz: []"})
    started = client.post(f"/p/shop/comparisons/new?run={stored_run(analyst).id}", given)

    assert refused.status_code == 400
    assert all(words in refused.content.decode() for words in ("line 2", "stepz: []"))
    assert "Waiting for a worker" in text_of(client.get(started.url))


def test_saving_a_policy_makes_a_version_with_its_diff(approver, analyst):
    client, url = signed_in(approver), "/p/shop/settings/comparator"

    def save(path, based_on, client=client):
        return client.post(
            url, {"policy": f"format: 1\r\nignore:\r\n- {{scope: responses, path: {path}}}", "based_on": based_on}
        )

    save("$.json.first", 0)
    page = text_of(client.get(save("$.json.second", 1).url))

    assert '"removed">  - {scope: responses, path: $.json.first}' in page
    assert "Version 2 is in force" in page
    assert str(approver) in page
    assert b"Version 2 was saved meanwhile" in save("$.json.third", 1).content
    assert b"no rule may hide" in save("$.status", 2).content
    assert save("$.json.third", 2, signed_in(analyst)).status_code == 403


@pytest.mark.sqlite_only
def test_erasing_a_person_reaches_the_comparison_and_its_snapshots(compared, api, project, tmp_path):
    address = "noor@example.test"
    comparison = compared(Story().answer("send", "nobody"), Story().answer("send", address))
    earlier = snapshot(tmp_path)
    assert kinds_holding(address) == {"journal", "result"}

    erase(project, address)

    assert api().get(f"comparisons/{comparison.id}").json()["error"] == "erased"
    restore(earlier)
    assert kinds_holding(address) == set()
    assert verify_replay(project).gone["erased"] == 2


def test_the_policy_in_force_outlives_retention(api, command):
    for policy in (CLOCK, {"format": 1}):
        api("approver").post("comparator-policies", {"policy": policy})

    with seam.pinned(seam.now() + timedelta(days=400)):
        assert command("retention", "--yes").code == 0

    assert [version.content.state for version in VERSIONS.all()] == ["live", "expired"]
