import pytest
from axe_playwright_python.sync_playwright import Axe

from faultcap.comparing import Learning, ProposedRule
from faultcap.judge.compare.learning import Learner
from faultcap.judge.compare.rows import side_of
from faultcap.spec.policy import DEFAULT_POLICY
from investigations.comparisons import services
from tests.judge.journals import Story
from tests.support.store import drain

pytestmark = pytest.mark.browser


def sent(at):
    return Story().answer("send", {"at": at, "token": f"t{at}", "text": "<img src=x onerror=alert(1)>" + str(at)[:2]})


def test_an_approver_goes_from_drift_to_an_accepted_rule_without_javascript(compared, browse, approver, monkeypatch):
    first, second = sent(1_700_000_000), sent(1_800_000_000)
    comparison = compared(first, second)
    learner = Learner(side_of(first.recipe(), first.journal()), DEFAULT_POLICY)
    learner.add(side_of(second.recipe(), second.journal()))
    learning = Learning(runs=2, policy=learner.policy, proposed=[ProposedRule(*each) for each in learner.proposed])
    monkeypatch.setattr(services.comparing, "learn", lambda *_, **__: learning)
    page = browse(approver, java_script_enabled=False)

    page.goto(comparison.get_absolute_url())
    assert page.locator("main img").count() == 0
    page.get_by_role("button", name="Learn what is noise").click()
    page.get_by_text("Waiting for a worker").wait_for()
    drain()
    page.reload()
    for row in page.get_by_role("row").filter(has=page.get_by_role("checkbox"), has_not_text="$.json.at").all():
        row.get_by_role("checkbox").uncheck()
    page.get_by_role("button", name="Accept the ticked rules").click()

    added = "".join(page.locator(".diff .added").all_inner_texts())
    assert "$.json.at" in added
    assert "$.json.token" not in added


def test_the_diff_page_is_accessible_and_fits_a_phone(compared, browse, analyst):
    comparison = compared(sent(1).effect("push").effect("push"), sent(2).effect("push"))
    page = browse(analyst, viewport={"width": 390, "height": 800})

    page.goto(comparison.get_absolute_url())

    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert Axe().run(page).violations_count == 0
