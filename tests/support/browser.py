"""Chromium on the test's store. Pages are served from this process, so jobs wait for `drain()`."""

import os
import shutil
from contextlib import ExitStack

import pytest
from django.conf import settings as django_settings
from django.test.testcases import LiveServerThread

from tests.support.store import signed_in

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def chromium():
    """For a module, not the session: Playwright keeps an event loop running, which other tests' asyncio minds."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "Tests marked `browser` need Chromium on PATH."
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def site_url(store, settings):
    thread = LiveServerThread("127.0.0.1", lambda handler: handler)
    thread.daemon = True
    thread.start()
    thread.is_ready.wait()
    assert not thread.error
    settings.FAULTCAP_URL = f"http://127.0.0.1:{thread.port}"
    yield settings.FAULTCAP_URL
    thread.terminate()


@pytest.fixture
def browse(chromium, site_url):
    """`browse(actor)` is a signed-in page, whose `goto` takes a path. Options are those of a browser context.

    A script error, or anything that the content security policy refuses, fails the test.
    """
    problems = []

    def note(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    with ExitStack() as stack:

        def open_page(actor=None, **options):
            options = {"base_url": site_url, "viewport": {"width": 1280, "height": 720}, **options}
            context = stack.enter_context(chromium.new_context(**options))
            context.set_default_timeout(60_000)
            if actor:
                name = django_settings.SESSION_COOKIE_NAME
                context.add_cookies([{"name": name, "value": signed_in(actor).cookies[name].value, "url": site_url}])
            page = context.new_page()
            page.on("console", note)
            page.on("pageerror", problems.append)
            return page

        yield open_page
    assert not problems
