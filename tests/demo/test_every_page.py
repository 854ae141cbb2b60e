"""Follows every link from the overview in Chromium, in a full, an empty and an overgrown project.

Set FAULTCAP_TEST_SCREENSHOTS to a folder to keep a picture of each page.
"""

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from faultcap.importers.types import Failure
from faultcap_site.demo import Demo
from investigations.corpus.services import add_case
from investigations.intake import reporting
from investigations.workflow import admission, history
from tests.support.runs import stored_capsule

pytestmark = [pytest.mark.browser, pytest.mark.timeout(900)]

LOOKS = [("light", 1280), ("dark", 390), ("dark", 1280), ("light", 390)]
LINKS = "[...document.querySelectorAll('a[href]')].map(link => link.href)"
TOO_WIDE = "document.documentElement.scrollWidth > document.documentElement.clientWidth"
CUT_OFF = """[...document.querySelectorAll('.table :is(button, .button, select)')]
    .some(control => control.getBoundingClientRect().right > control.closest('.table').getBoundingClientRect().right)"""
DOWNLOAD = re.compile(r"/(journal|raw|receipt|download)$|\.(md|json|yaml)$")


def kind_of(url):
    parts = urlsplit(url)
    return "-".join([resolve(parts.path).url_name, *parse_qs(parts.query).get("tab", ())])


def flaws_on(page, name):
    for number, (scheme, width) in enumerate(LOOKS):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 720})
        if page.evaluate(TOO_WIDE):
            yield f"{name} scrolls sideways at {width}"
        if page.evaluate(CUT_OFF):
            yield f"{name} cuts off a button at {width}"
        # The first two looks have both colour schemes and both widths between them.
        for violation in Axe().run(page).response["violations"] if number < 2 else ():
            if violation["impact"] in ("serious", "critical"):
                yield f"{name}, {scheme}: {violation['id']} at {violation['nodes'][0]['html'][:160]}"
        if folder := os.environ.get("FAULTCAP_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{scheme}-{width}.png"), full_page=True)


def walk(page, project, only=None):
    """The kinds of page that were seen, and all that is wrong with them."""
    home, flaws, seen = f"/p/{project.slug}/", [], set()
    page.on("console", lambda message: message.type == "error" and flaws.append(f"{page.url}: {message.text}"))
    waiting = [home]
    for url in waiting:
        if (kind := kind_of(url)) in seen or DOWNLOAD.search(urlsplit(url).path):
            continue
        seen.add(kind)
        assert page.goto(url).status == 200, url
        waiting += [link.partition("#")[0] for link in page.evaluate(LINKS) if urlsplit(link).path.startswith(home)]
        if only is None or kind in only:
            flaws += flaws_on(page, f"{project.slug}-{kind}")
    return seen, flaws


def test_every_page_that_the_demo_fills(store, browse):
    demo = Demo()
    list(demo.scenes())
    seen, flaws = walk(browse(demo.actor), demo.project)
    assert not flaws, "\n".join(flaws)
    assert {"inbox", "anomaly", "investigation", "run", "capsule", "comparison", "regression-case", "erasure"} <= seen
    assert {"sources", "cut", "imported-bases"} <= seen


def test_every_page_of_an_empty_project(admin, browse):
    seen, flaws = walk(browse(admin), admin.project)
    assert not flaws, "\n".join(flaws)
    assert {"inbox", "investigations", "corpus", "runs", "capsules", "ledger"} <= seen


def test_pages_with_very_long_values(other_project, member, browse):
    actor, long = member("admin", project=other_project), "<b>" + "Unbroken" * 150
    failure = Failure(title=long, fingerprint=[long], payload={"expected": long, "observed": long, long: [long]})
    investigation = admission.admit(reporting.report(failure, long[:200], actor=actor).anomaly, actor=actor)
    history.add_note(investigation, long, actor=actor)
    add_case(actor, capsule=stored_capsule(actor, title=long, answer=long))
    showing = {"overview", "inbox", "anomaly", "investigations", "investigation", "runs", "run", "capsules", "capsule"}
    showing |= {"corpus", "regression-case"}
    seen, flaws = walk(browse(actor), other_project, only=showing)
    assert not flaws, "\n".join(flaws)
    assert showing <= seen
