import pytest

from capsules import runs
from faultcap.spec.loading import load_target
from tests.support.engine import EXAMPLES, cli
from tests.support.store import drain

KINTO = EXAMPLES / "kinto"


@pytest.mark.browser
@pytest.mark.thirdparty
@pytest.mark.timeout(900)
def test_the_kinto_recording_becomes_a_case_that_gates(browse, project, analyst, approver, api, site_url):
    runs.register_target(load_target(KINTO), actor=project.operator())
    page = browse(analyst)

    def press(name):
        page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name, exact=True)).first.click()
        page.wait_for_load_state()

    page.goto(f"/p/{project.slug}/imports")
    page.set_input_files("input[type=file]", KINTO / "recording.har")
    press("Import")
    press("Open the anomaly")
    press("Admit to investigation")
    page.get_by_label("Add a member").select_option(str(approver.id))
    page.get_by_role("button", name="Add", exact=True).click()
    press("Verify source and coverage")
    press("Make the recipe")
    press("Draft")
    page.get_by_label("Build that shows the failure").select_option("kinto / buggy")
    page.get_by_label("Runs").fill("1")
    press("Run the recipe")
    page.get_by_text("Waiting for a worker").wait_for()
    drain()
    press("Review and promote")
    page.get_by_text("Only an approver promotes").wait_for()

    address, page = page.url, browse(approver)
    page.goto(address)
    press("Promote to the corpus")
    page.wait_for_url("**/corpus/*")
    drain()

    def gate(build):
        return cli(
            "gate", "--server", site_url, "--token", api("viewer").token, "--target", KINTO, "--build", build, "--json"
        )

    buggy, fixed = gate("buggy"), gate("fixed")
    assert (buggy.returncode, [case["result"]["outcome"] for case in buggy.json["cases"]]) == (1, ["assertion_failed"])
    assert fixed.returncode == 0, fixed.json
