"""Using a page with the keyboard alone."""

from playwright.sync_api import Locator

MOST_TABS = 150
FOCUSED = "node => node === document.activeElement && getComputedStyle(node).outlineStyle !== 'none'"


def has_visible_focus(control: Locator) -> bool:
    return control.evaluate(FOCUSED)


def tab_to(control: Locator) -> None:
    """Reach a control in the page's main part. On a fresh page, that starts with the skip link."""
    control.wait_for()
    control.page.wait_for_load_state()
    if control.page.evaluate("document.activeElement === document.body && !location.hash"):
        control.page.keyboard.press("Tab")
        assert has_visible_focus(control.page.get_by_role("link", name="Skip to the content"))
        control.page.keyboard.press("Enter")
    for _ in range(MOST_TABS):
        if has_visible_focus(control):
            return
        control.page.keyboard.press("Tab")
    raise AssertionError(f"Tab never gives {control} a visible focus.")
