"""The search pages, in a real browser."""

import pytest

from capsules import runs
from faultcap.spec.loading import load_recipe
from projects.pages.views import page_url
from tests.support.runs import CHAT
from tests.support.store import drain

pytestmark = pytest.mark.browser


def test_an_analyst_explores_from_a_passing_run_and_follows_the_failure_to_its_anomaly(browse, chat_target, analyst):
    run = runs.start_run(runs.Plan(chat_target, "faulty", load_recipe(CHAT / "one-message.yaml")), actor=analyst)
    drain()
    page = browse(analyst)

    page.goto(run.get_absolute_url())
    page.get_by_role("link", name="Explore").click()
    page.get_by_label("Run limit").fill("4")
    page.get_by_role("button", name="Explore").click()
    page.get_by_text("Waiting for a worker").wait_for()
    drain()

    page.get_by_text("Tried 4 of 10 variants: 1 passed, 3 failed, 0 untested. 1 distinct failure.").wait_for()
    page.get_by_role("link", name="Open the anomaly").click()
    assert "the answer to send is lost" in page.get_by_role("heading", level=1).inner_text()
    page.goto(page_url("searches", analyst.project))
    assert "1 distinct failure" in page.get_by_role("table").inner_text()
    page.goto(page_url("runs", analyst.project))
    assert page.locator("td.main a").evaluate_all("links => links.map(link => link.pathname)")[-1:] == [
        run.get_absolute_url()
    ]
    listed = page.locator("tbody tr").count()
    page.get_by_label("With searches' attempts").check()
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**attempts=on")
    assert page.locator("tbody tr").count() == listed + 4
