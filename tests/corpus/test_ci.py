import os

import pytest

from capsules import runs
from faultcap.spec.loading import load_target
from investigations.corpus.services import add_case
from projects.actors.tokens import create_token
from projects.models import Role
from tests.gate.test_folder_gate import edit
from tests.support.engine import cli, write
from tests.support.store import drain, signed_in
from tests.support.story import TWICE

JOB = "https://ci.example.test/jobs/7"


@pytest.fixture
def in_ci(project, site_url):
    _, token = create_token(Role.ANALYST, name="ci", actor=project.operator())
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    env |= {"FAULTCAP_TOKEN": token, "CI_COMMIT_SHA": "c0ffee1234", "CI_JOB_URL": JOB}
    return lambda *arguments: cli(*arguments, "--json", env=env)


def test_results_from_ci_join_the_history(reproduce, approver, api, in_ci, remote, site_url, target_file, tmp_path):
    case = add_case(approver, capsule=reproduce({"json": {"n": 1}}))
    drain()
    gate, folder = ("gate", "--target", target_file, "--build"), tmp_path / "cases"
    as_viewer = remote(*gate, "fixed", "--server", site_url)
    assert (as_viewer.returncode, "an analyst's token" in as_viewer.stderr) == (0, True)
    assert in_ci(*gate, "fixed", "--server", site_url).returncode == 0
    [name] = in_ci("cases", "pull", folder, "--server", site_url, "--target", target_file).json["cases"]
    assert "probe items" in (folder / "cases.lock").read_text()
    assert in_ci(*gate, "faulty", folder, "--report", site_url, "--commit", "bad0000").returncode == 1
    edit(folder / name / "recipe.yaml", "equals: 1", "at_least: 1")
    cli("cases", "lock", folder)
    assert "0 of 1 cases joined" in in_ci(*gate, "faulty", folder, "--report", site_url).stderr
    assert in_ci(*gate, "fixed", "--server", site_url, "--link", "javascript:alert(1)").returncode == 2

    history = api().get(f"regression-cases/{case.id}").json()["history"]
    seen = [(each["status"], each["commit"], each["link"]) for each in history]
    assert seen == [("failed", "bad0000", JOB), ("passed", "c0ffee1234", JOB)]
    browser = signed_in(approver)
    assert b"on faulty, in CI" in browser.get("/p/shop/corpus").content
    assert JOB in browser.get(case.get_absolute_url()).content.decode()


def test_a_pushed_case_gates_once_it_has_failed_here_and_an_approver_accepts_it(
    project, approver, api, in_ci, remote, site_url, target_file, tmp_path
):
    runs.register_target(load_target(target_file), actor=project.operator())
    folder, plan = tmp_path / "cases", write(tmp_path / "twice.yaml", TWICE)
    cli("cases", "add", folder, plan, "--target", target_file, "--build", "faulty", "--repeat", 1)
    push = "cases", "push", folder, "--server", site_url
    assert remote(*push).json["error"] == "server_refused"
    wrong = in_ci(*push, "--build", "fixed").json["cases"]["stored-twice"]["id"]
    assert in_ci(*push).json["cases"] == {}
    right = in_ci(*push, "--case", "stored-twice").json["cases"]["stored-twice"]["id"]
    drain()
    client, browser = api("approver"), signed_in(approver)
    assert browser.get("/p/shop/corpus").content.count(b"Pushed from git") == 2
    assert client.post(f"pushed-cases/{wrong}/accept").json()["error"] == "not_reproduced"
    assert client.post(f"pushed-cases/{wrong}/decline").status_code == 204
    assert [(each["id"], each["obstacle"]) for each in client.get("pushed-cases").json()["results"]] == [(right, "")]
    assert api("analyst").post(f"pushed-cases/{right}/accept").status_code == 403
    assert client.get("regression-cases").json()["results"] == []

    assert browser.post(f"/p/shop/corpus/pushed/{right}/decide", {"action": "accept"}).status_code == 302
    drain()
    assert client.post(f"pushed-cases/{right}/accept").status_code == 409
    in_ci("cases", "pull", folder, "--server", site_url)
    assert sorted(path.name for path in folder.iterdir()) == ["cases.lock", "stored-twice"]
    done = in_ci("gate", "--server", site_url, "--target", target_file, "--build", "faulty")
    assert done.json["summary"] == "0 passed, 1 failed, 0 not measured, of 1"
