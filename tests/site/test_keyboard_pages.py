"""The main path with the keyboard alone, with JavaScript and without it."""

import pytest
from playwright.sync_api import Page, expect

from faultcap.importers.types import Failure
from investigations.corpus.models import RegressionCase
from investigations.intake.importing import import_file
from investigations.intake.reporting import report
from tests.support.keyboard import tab_to
from tests.support.refunds import refunds, started
from tests.support.runs import CHAT
from tests.support.store import drain

pytestmark = [pytest.mark.browser, pytest.mark.timeout(900)]
expect.set_options(timeout=60_000)

ASSERTION = """assertions:
  - {id: stored_once, observe: "size(state.messages.filter(m, m.key == 'k-3'))", equals: 1}
"""


class Typist:
    def __init__(self, page: Page, has_scripts: bool) -> None:
        self.page, self.has_scripts = page, has_scripts

    def follow(self, name: str) -> None:
        main = self.page.locator("main")
        tab_to(main.get_by_role("button", name=name).or_(main.get_by_role("link", name=name)).first)
        self.enter()

    def enter(self) -> None:
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def type(self, label: str, text: str) -> None:
        """A field of one line is selected by tabbing to it, so this replaces its text. A larger one is added to."""
        field = self.page.get_by_role("textbox", name=label).or_(self.page.get_by_role("spinbutton", name=label)).first
        tab_to(field)
        if field.evaluate("node => node.tagName") == "TEXTAREA":
            self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(text)

    def wait_for_the_work(self) -> None:
        expect(self.page.get_by_text("Waiting for a worker")).to_be_visible()
        drain()
        if not self.has_scripts:
            self.follow("Reload")
        expect(self.page.get_by_text("Waiting for a worker")).to_be_hidden()


@pytest.fixture(params=[True, False], ids=["scripts", "no-scripts"])
def typist(request, browse, admin):
    return Typist(browse(admin, java_script_enabled=request.param), request.param)


def test_from_the_inbox_to_the_corpus(typist, admin, chat_target):
    anomaly = report(Failure(title="Stored twice", fingerprint=["twice"]), "support", actor=admin).anomaly
    with (CHAT / "recording.har").open("rb") as file:
        import_file(file, "recording.har", anomaly_id=anomaly, actor=admin)
    page = typist.page
    page.goto("/p/shop/anomalies")

    for name in ("Stored twice", "Admit to investigation", "Verify source and coverage", "Make the recipe", "Draft"):
        typist.follow(name)
    typist.type("Recipe", ASSERTION)
    typist.type("Runs", "1")
    typist.enter()
    typist.wait_for_the_work()
    expect(page.locator("tbody tr")).to_contain_text(["stored_once: observed 2, expected 1"])
    for name in ("Overview", "Minimize"):
        typist.follow(name)
    typist.type("Run limit", "1")
    typist.enter()
    typist.wait_for_the_work()
    expect(page.get_by_text("budget spent")).to_be_visible()
    for name in ("Investigation", "Review and promote", "Promote to the corpus"):
        typist.follow(name)

    assert RegressionCase.objects.get().get_absolute_url() in page.url


def test_answering_a_paused_run(typist, api, project):
    run = started(api("analyst"), refunds(project))
    typist.page.goto(f"/p/shop/runs/{run['id']}")

    typist.follow("Supply the fixture")
    typist.type("Body", '{"refund_days": 30}')
    tab_to(typist.page.get_by_label("analyst_fixture"))
    typist.page.keyboard.press("Space")
    typist.type("Basis", "Refund policy, revision 12")
    typist.follow("Save and resume")
    expect(typist.page.get_by_text("how far it came before it paused")).to_be_visible()
    typist.wait_for_the_work()

    expect(typist.page.locator(".page-head .badge")).to_have_text("passed")


def test_erasing_a_person(typist, admin):
    failure = Failure(title="Export timed out", fingerprint=["export"], payload={"email": "dana@corp.io"})
    anomaly = report(failure, "support", actor=admin).anomaly
    typist.page.goto("/p/shop/erasures")

    typist.type("identifiers", "dana@corp.io")
    typist.follow("Preview")
    typist.wait_for_the_work()
    typist.type("To confirm", "dana@corp.io")
    typist.enter()
    typist.wait_for_the_work()

    expect(typist.page.get_by_role("link", name="Download the signed receipt")).to_be_visible()
    assert typist.page.goto(f"/p/shop/anomalies/{anomaly}").status == 410
