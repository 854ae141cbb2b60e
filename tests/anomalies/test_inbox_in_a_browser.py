import pytest
from playwright.sync_api import expect

from tests.anomalies.test_inbox import report

pytestmark = pytest.mark.browser


def test_an_analyst_searches_selects_merges_dismisses_and_undoes_without_losing_the_filter(browse, analyst, api):
    client = api()
    for source in ("sentry", "otlp", "support"):
        report(client, f"NullPointerException seen by {source}", source)
    for number in range(52):
        report(client, f"Timeout {number}")
    page = browse(analyst)
    rows = page.locator("td.main a")

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.goto("/p/shop/anomalies")
    expect(page.get_by_text("50 of 55 anomalies")).to_be_visible()
    page.get_by_label("Search").fill("nullpoint")
    press("Filter")
    expect(rows).to_have_count(3)
    filtered = page.url

    page.get_by_label("Select all on this page").check()
    press("Dismiss")
    expect(page.get_by_role("alert")).to_contain_text("Say why")
    expect(page.locator("[name=ids]:checked")).to_have_count(3)
    page.get_by_label("Why dismiss them?").fill("A load test")
    press("Dismiss")
    expect(page.get_by_role("status")).to_contain_text("Dismissed 3 anomalies")
    expect(rows).to_have_count(0)
    press("Undo")
    expect(rows).to_have_count(3)

    for undone in (True, False):
        page.get_by_label("Select all on this page").check()
        press("Merge")
        expect(page.locator("td.number")).to_have_text(["3"])
        if undone:
            press("Undo")
            expect(rows).to_have_count(3)
    assert page.url == filtered

    rows.click()
    expect(page.locator(".page-head .actions").get_by_role("button")).to_have_text(["Admit to investigation"])
    expect(page.get_by_role("button", name="Unmerge")).to_have_count(2)
    page.get_by_text("Edit the title").click()
    page.get_by_label("Title").fill("<b>Checkout</b> hits a NullPointer")
    press("Save the title")
    expect(page.locator("h1")).to_have_text("<b>Checkout</b> hits a NullPointer")
    press("Resolve")
    expect(page.locator(".page-head")).to_contain_text(f"Resolved by {analyst}")
    page.locator(".crumbs a").click()
    expect(page).to_have_url(filtered)
