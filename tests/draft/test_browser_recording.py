"""A recording made by a real browser, which was already signed in when it began."""

import os
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import pytest

from faultcap.runner.runner import Runner
from faultcap.spec.journal import PhaseStarted, WorkspaceOpened
from faultcap.spec.loading import load_recipe, load_target, parse_recipe, recipe_from
from faultcap.spec.recipe import flatten
from faultcap.trial import run_trial
from tests.support.engine import EXAMPLES, cli, recipe, step

pytestmark = [pytest.mark.browser, pytest.mark.servers, pytest.mark.thirdparty]
ASSERTIONS = """
assertions:
  - {id: paid, observe: "state.orders.map(order, order.status)", equals: [paid]}
  - {id: charged, observe: size(effects.payments), equals: 1}
"""


def record_a_purchase(chromium, url, har):
    password = os.urandom(8).hex()
    with chromium.new_context(base_url=url) as context:
        page = context.new_page()
        page.goto("/signup")
        for name, value in {"username": "shopper", "password1": password, "password2": password}.items():
            page.fill(f"[name={name}]", value)
        page.get_by_role("button", name="Sign up").click()
        page.get_by_role("button", name="Add to cart").first.wait_for()
        state = context.storage_state()
    with chromium.new_context(base_url=url, storage_state=state, record_har_path=har) as context:
        page = context.new_page()
        page.goto("/")
        page.get_by_role("button", name="Add to cart").first.click()
        page.goto("/cart")
        page.get_by_role("button", name="Pay").click()
        page.locator("#status").wait_for()
    return [cookie["value"] for cookie in state["cookies"]]


def test_a_purchase_begun_after_sign_in_replays_through_a_seed(chromium, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULTCAP_NAMESPACES", "off")  # The browser must reach the workspace's port.
    har, out = tmp_path / "purchase.har", tmp_path / "recipe.yaml"
    opened, addresses, recorded = [], Queue(), Queue()

    def hold_open(event):
        if isinstance(event, WorkspaceOpened):
            opened.append(event.url)
        if isinstance(event, PhaseStarted) and event.phase == "steps":
            addresses.put(opened[-1])
            recorded.get()

    with Runner(load_target(EXAMPLES / "checkout"), "fixed") as runner, ThreadPoolExecutor() as pool:
        serving = pool.submit(runner.run, recipe_from(recipe([step("login", "/login")])), on_event=hold_open)
        serving.add_done_callback(lambda _: addresses.put(None))
        try:
            cookies = record_a_purchase(chromium, addresses.get(), har)
        finally:
            recorded.put(None)
        serving.result()

        assert [need["name"] for need in cli("draft", har, "--out", out, "--json").json["needs"]] == ["sessionid"]
        assert cli("draft", har, "--out", out, "--seed", "buyer", "--json").json["needs"] == []
        result = run_trial(runner, parse_recipe(out.read_text() + ASSERTIONS)).result

    assert result.outcome == "passed", result.reason
    assert any("${order_id}" in one.request.path for one in flatten(load_recipe(out).steps))
    for cookie in cookies:
        assert cookie in har.read_text()
        assert cookie not in out.read_text()
