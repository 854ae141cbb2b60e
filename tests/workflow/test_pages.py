"""An investigation's pages."""

import pytest
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from capsules import vault
from faultcap.spec.files import documents
from investigations.workflow.members import add_member
from investigations.workflow.models import Investigation, Reproduction
from tests.support.runs import CHAT
from tests.support.store import drain, signed_in

RECIPE = (CHAT / "recipe.yaml").read_text()
RUN = {"action": "run", "build": "chat / faulty", "repeat": 1, "based_on": 1}


class Pages:
    def __init__(self, team, member):
        investigation = Investigation.objects.get(pk=team.id)
        add_member(investigation, member.id, actor=team.analyst.actor)
        self.client, self.url = signed_in(member), investigation.get_absolute_url()

    def texts(self, tab, selector):
        page = LexborHTMLParser(self.client.get(self.url + tab).text)
        return [" ".join(node.text(separator=" ").split()) for node in page.css(selector)]


@pytest.fixture
def pages(reported, approver):
    reported.do("/verify")
    reported.do("/recipes", {"recipe": RECIPE})
    return Pages(reported, approver)


def test_sanitizing_opens_on_the_recording(pages):
    assert pages.texts("/sanitizing", "p.row strong") == ["Evidence 1"]

    with (CHAT / "recording.har").open("rb") as file:
        pages.client.post(f"{pages.url}/evidence", {"action": "attach", "file": file})

    assert pages.texts("/sanitizing", "p.row strong") == ["Evidence 2"]
    assert pages.texts("/sanitizing?evidence=1", "p.row strong") == ["Evidence 1"]
    assert pages.texts("/evidence", ".checklist .good") == []


def test_gaps_that_nobody_accepted_are_not_green(pages, reported):
    assert pages.texts("", ".stages .warn") == ["Source verified gaps to accept"]

    pages.client.post(f"{pages.url}/evidence", {"action": "accept", "reason": "Nothing is missing."})

    assert pages.texts("", ".stages .done")[1:] == ["Source verified gaps accepted"]


def test_what_runs_is_what_the_editor_shows(pages):
    for text in (RECIPE.replace("\n", "\r\n"), RECIPE.replace("At noon", "At one")):
        assert pages.client.post(f"{pages.url}/recipe", RUN | {"text": text}).status_code == 302

    first, second = Reproduction.objects.order_by("number")
    assert (first.version.number, second.version.number) == (1, 2)
    assert "At one" in documents.dump(second.run.recipe)


def test_an_edit_with_a_mistake_is_kept_and_nothing_runs(pages):
    answer = pages.client.post(f"{pages.url}/recipe", RUN | {"text": "format: 1\nstepz: []\n"})

    assert answer.status_code == 400
    assert "stepz: []" in LexborHTMLParser(answer.text).css_first("textarea").text()
    assert not Reproduction.objects.exists()


def test_each_action_is_offered_only_while_it_can_be_done(pages, reported):
    pages.client.post(f"{pages.url}/recipe", RUN | {"text": RECIPE})
    assert pages.texts("", ".card .actions a") == ["Explore"]
    drain()
    assert pages.texts("", ".card .actions a") == ["Minimize", "Explore"]
    assert "Finding what it shows" in pages.texts("", ".facts div")

    pages.client.post(f"{pages.url}/evidence", {"action": "accept", "reason": "Nothing is missing."})
    assert pages.texts("/promotion", ".card button") == ["Promote to the corpus"]
    pages.client.post(f"{pages.url}/promotion", {"action": "promote"})
    assert pages.texts("/promotion", ".card button") == []

    pages.client.post(f"{pages.url}/explore", {"build": "fixed", "max_runs": 1, "max_seconds": 60, "seed": 0})
    assert pages.texts("", ".card .card button")[-1:] == ["Cancel"]


def test_a_run_that_went_says_so(pages, project):
    pages.client.post(f"{pages.url}/recipe", RUN | {"text": RECIPE})
    drain()

    vault.destroy(project, [Reproduction.objects.get().run.content])

    assert pages.texts("", "td.main small") == ["Its evidence is gone."]


@pytest.mark.browser
def test_work_that_ends_does_not_take_away_what_is_being_typed(pages, approver, browse):
    pages.client.post(f"{pages.url}/recipe", RUN | {"text": RECIPE})
    page = browse(approver)
    page.goto(pages.url)
    page.get_by_label("Note").fill("Half a thought")

    drain()

    expect(page.get_by_role("status")).to_contain_text("once you save what you typed", timeout=60_000)
    assert page.locator("[hx-trigger]").count() == 0
    expect(page.get_by_label("Note")).to_have_value("Half a thought")
