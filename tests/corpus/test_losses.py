import pytest

from investigations.corpus.services import add_case, retire
from tests.lifecycle.support import restore, snapshot
from tests.support.store import drain, signed_in


@pytest.mark.parametrize("entrance", ["api", "page"])
def test_a_case_that_a_restore_loses_keeps_the_gate_red_until_it_is_retired(
    entrance, reproduce, approver, api, remote, site_url, target_file, tmp_path
):
    client, browser = api("approver"), signed_in(approver)
    kept = add_case(approver, capsule=reproduce({"json": {"n": 1}}))
    drain()
    earlier = snapshot(tmp_path)
    lost, retired = (add_case(approver, capsule=reproduce({"json": {"n": n}})) for n in (2, 3))
    retire(retired, "", actor=approver)

    def gate():
        found = remote("gate", "--server", site_url, "--target", target_file, "--build", "fixed")
        return found.returncode, {case["name"][-8:]: case["outcome"] for case in found.json["cases"]}

    restore(earlier)

    assert gate() == (1, {kept.short_id: "passed", lost.short_id: "capture_incomplete"})
    run_all = client.post("corpus-runs", {"target": kept.target_name, "build": "fixed"})
    assert (run_all.status_code, run_all.json()["error"]) == (409, "case_lost")
    assert [row["id"] for row in client.get("lost-cases").json()["results"] if not row["retired_at"]] == [str(lost.id)]
    browser.force_login(approver.user)
    assert f"Retire {lost}" in browser.get("/p/shop/corpus").text
    assert api("analyst").post(f"lost-cases/{lost.id}/retire", {}).status_code == 403

    if entrance == "api":
        assert client.post(f"lost-cases/{lost.id}/retire", {}).json()["retired_at"]
    else:
        assert browser.post(f"/p/shop/corpus/lost/{lost.id}/retire").status_code == 302
    assert gate() == (0, {kept.short_id: "passed"})
    restore(earlier)
    assert gate() == (0, {kept.short_id: "passed"})
