from datetime import timedelta

from selectolax.lexbor import LexborHTMLParser

from capsules import vault
from faultcap import seam
from investigations.corpus import running
from investigations.corpus.services import add_case, mark_open
from tests.support.store import drain, signed_in


def test_a_corpus_run_is_green_only_if_its_cases_passed(reproduce, approver):
    case = add_case(approver, capsule=reproduce({"json": {"n": 1}}))
    drain()
    corpus_runs = [running.start("app", build, actor=approver) for build in ("fixed", "faulty")]

    def verdicts():
        pages = (LexborHTMLParser(signed_in(approver).get(run.get_absolute_url()).text) for run in corpus_runs)
        badges = (page.css_first(".page-head .badge") for page in pages)
        return [(badge.text(), badge.attributes["class"].removeprefix("badge ")) for badge in badges]

    assert verdicts() == [("in progress", "busy")] * 2
    drain()
    assert verdicts() == [("passed", "good"), ("blocks", "bad")]
    recent = LexborHTMLParser(signed_in(approver).get("/p/shop/corpus").text).css(".history .badge")
    assert [badge.text() for badge in recent] == ["blocks", "passed"]
    mark_open(case, (seam.now() + timedelta(days=1)).date(), actor=approver)
    assert verdicts() == [("blocks", "bad"), ("does not block", "warn")]


def test_a_minimized_recipe_that_went_is_not_said_to_gate(reproduce, approver, api, project):
    capsule = reproduce({"json": {"spare": 1}})
    case = add_case(approver, capsule=capsule)
    api("analyst").post(f"capsules/{capsule.id}/minimize", {"max_runs": 6})
    drain()
    case.refresh_from_db()

    def said():
        terms = LexborHTMLParser(signed_in(approver).get(case.get_absolute_url()).text).css("dt")
        return [term.next.text() for term in terms if term.text() == "Minimized"]

    assert said() == ["gates once it has passed on some build"]
    vault.destroy(project, [case.minimized.content])
    assert said() == ["gone, so only the original gates"]
