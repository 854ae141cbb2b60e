import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from capsules import runs, vault
from faultcap.spec import journal as j
from faultcap.spec.loading import load_recipe
from projects.access.signing_in import sign_in_link
from tests.judge.journals import Story
from tests.support.keyboard import has_visible_focus, tab_to
from tests.support.runs import CHAT, stored_capsule, stored_run
from tests.support.store import drain

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

HOSTILE = '</pre></textarea>"><script>window.ran=1</script><img src=x onerror="window.ran=1"><b hx-post="/x">{{7*7}}'


def test_from_a_sign_in_link_to_a_capsule(browse, analyst, chat_target):
    page = browse()
    page.goto(sign_in_link(analyst.user, "/p/shop/runs/new"))
    page.get_by_label("Or a recipe file").set_input_files(CHAT / "recipe.yaml")
    page.get_by_role("button", name="Start the run").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()

    drain()

    expect(page.locator(".timeline .fault")).to_contain_text("acknowledgement lost, after commit")
    assert page.locator("[hx-trigger]").count() == 0
    request = page.locator(".timeline a", has_text="POST /conversations").first
    request.scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    request.click()
    expect(page.locator("#event")).to_contain_text("idempotency-key: k")
    assert page.evaluate("scrollY") == scrolled
    page.reload()
    expect(page.locator("#event")).to_contain_text("idempotency-key: k")
    page.go_back()
    expect(page.locator("#event h2")).to_contain_text("probe messages")
    assert page.evaluate("localStorage.length + JSON.stringify(sessionStorage).includes('idempotency')") == 0
    page.get_by_role("link", name="Open the capsule").click()
    expect(page.locator(".diff").first).to_contain_text("At noon")


def test_the_timeline_works_by_keyboard_without_javascript(browse, analyst):
    page = browse(analyst, java_script_enabled=False)
    page.goto(stored_run(analyst).get_absolute_url())

    page.locator(".timeline a", has_text="GET /").press("Enter")

    expect(page.locator("#event h2")).to_have_text("GET /")


def test_recorded_markup_is_shown_and_does_nothing(browse, analyst):
    story = Story().answer("send", j.Body(HOSTILE), headers={"x": [HOSTILE]}).effect("push", HOSTILE, path=HOSTILE)
    story.probe("rows", [], moment="before").probe("rows", [{"id": HOSTILE}])
    recipe = story.recipe({"observe": "steps.send.text", "equals": HOSTILE + "!"}, title=HOSTILE)
    capsule = stored_capsule(analyst, story=story, recipe=recipe, trace_refs=[HOSTILE])
    run, sealed = capsule.run.get_absolute_url(), capsule.get_absolute_url()
    page = browse(analyst, bypass_csp=True)

    for url in (run, f"{run}?tab=changes", f"{run}?tab=recipe", sealed, "/p/shop/", "/p/shop/capsules"):
        page.goto(url)
        assert "<script>window.ran=1</script>" in page.inner_text("main")
        assert page.locator("main script, main img, [hx-post='/x']").count() == 0
        assert page.evaluate("window.ran") is None


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_the_pages_are_accessible_and_fit_the_screen(browse, admin, scheme, width):
    capsule = stored_capsule(admin, answer={"long": "x" * 500})
    page = browse(admin, color_scheme=scheme, viewport={"width": width, "height": 720}, bypass_csp=True)

    for url in (capsule.run.get_absolute_url(), capsule.get_absolute_url(), "/p/shop/", "/p/shop/members"):
        page.goto(url)
        found = Axe().run(page)
        assert found.violations_count == 0, f"{url}\n{found.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") == width, url


def test_the_api_reference_loads_from_this_host_alone(browse, site_url):
    page, asked = browse(), []
    page.on("request", lambda request: asked.append(request.url))

    page.goto("/api/v1/docs")

    # Swagger UI draws only the routes that are near the window.
    expect(page.get_by_text("/api/v1/projects/{project}/anomalies").first).to_be_visible()
    assert all(url.startswith(site_url) for url in asked)


@pytest.fixture
def waiting(analyst, chat_target):
    return runs.start_run(runs.Plan(chat_target, "fixed", load_recipe(CHAT / "one-message.yaml")), actor=analyst)


def after_a_swap(page):
    page.evaluate("new Promise(done => document.addEventListener('htmx:afterSettle', () => done(), {once: true}))")


def test_focus_outlasts_polling_so_that_work_is_cancelled_by_keyboard(browse, analyst, waiting):
    page = browse(analyst)
    page.goto("/p/shop/runs")

    for control in (page.locator("td.main a"), page.get_by_role("button", name="Cancel")):
        tab_to(control)
        after_a_swap(page)
        assert has_visible_focus(control)
        page.keyboard.press("Enter")

    expect(page.get_by_role("status")).to_contain_text("Cancelled just now")


def test_polling_after_signing_out_leads_to_the_sign_in_page(browse, analyst, waiting):
    page = browse(analyst)
    page.goto(waiting.get_absolute_url())

    page.context.clear_cookies()

    page.wait_for_url(lambda url: "next=" in url)
    assert page.locator("main").count() == 1


def test_an_open_timeline_leaves_the_screen_at_the_first_click_after_it_went(browse, analyst, project):
    run, page = stored_run(analyst), browse(analyst)
    page.goto(run.get_absolute_url())
    vault.destroy(project, [run.content])

    page.locator(".timeline a").first.click()

    expect(page.get_by_role("heading", level=1)).to_have_text("No longer here")
    assert page.locator(".timeline").count() == 0
