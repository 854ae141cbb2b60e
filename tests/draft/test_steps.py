import json

import pytest
from msgspec import UNSET
from msgspec.structs import replace

from faultcap.errors import Refusal
from faultcap.spec.journal import Body
from tests.draft.recordings import call, drafted
from tests.support.engine import cli


def test_other_hosts_and_static_files_are_left_out_unless_they_fail():
    made = drafted(
        call("GET /app.css"),
        call("GET /logo", gives={"content-type": "image/png"}),
        call("OPTIONS /cart", headers={"access-control-request-method": "POST"}),
        call("POST https://stats.test/hit"),
        call("GET /ad", status=0, error="net::ERR_BLOCKED_BY_CLIENT"),
        call("GET /thumb.png", status=500),
    )
    assert [step.request.path for step in made.recipe.steps] == ["/thumb.png"]
    assert any("stats.test" in guess for guess in made.guesses)


def test_the_host_can_be_chosen():
    calls = [call("GET /a"), call("GET /b"), call("GET https://api.test/c")]
    assert [step.id for step in drafted(*calls, host="api.test").recipe.steps] == ["get_root"]
    with pytest.raises(Refusal, match=r"shop\.test, api\.test"):
        drafted(*calls, host="nope.test")


def test_overlapping_requests_go_together_and_are_asserted_as_one():
    recipe = drafted(
        call("POST /pay", at=0, ms=20), call("POST /pay", at=1, ms=20, status=500), call("GET /cart", at=20)
    ).recipe
    group, after = recipe.steps
    assert [member.expect for member in group.together] == [[200, 201, 202, 204, 500]] * 2
    assert after.expect == 200
    assert [assertion.id for assertion in recipe.assertions] == ["at_once_does_not_fail", "at_once_is_complete"]
    assert all(member.id in each.observe for member in group.together for each in recipe.assertions)


def test_overlapping_requests_that_did_not_fail_have_no_expect():
    [group] = drafted(call("POST /pay", at=0, ms=20), call("POST /pay", at=1, ms=20, status=409)).recipe.steps
    assert [member.expect for member in group.together] == [None, None]


@pytest.mark.parametrize(
    ("line", "headers", "expect"),
    [
        ("PROPFIND /book", {}, [200, 207, 500]),
        ("GET /film", {"range": "bytes=0-9"}, [200, 206, 500]),
        ("GET /page", {"if-modified-since": "Thu, 01 Jan 2026 00:00:00 GMT"}, [200, 304, 500]),
    ],
)
def test_a_failing_step_expects_the_successes_that_its_request_asks_for(line, headers, expect):
    assert drafted(call(line, headers=headers, status=500)).recipe.steps[0].expect == expect


def test_a_failing_step_has_an_assertion_and_what_follows_from_it_no_expect():
    recipe = drafted(
        call("PUT /doc", status=500), call("GET /doc", status=404), call("GET /list"), call("GET /list", status=502)
    ).recipe
    assert [step.expect for step in recipe.steps] == [[200, 201, 202, 204, 500], None, 200, [200, 500, 502]]
    assert [(item.observe, item.at_most) for item in recipe.assertions] == [
        ("steps.put_doc.status", 499),
        ("steps.put_doc.complete", UNSET),
        ("steps.get_list_2.status", 499),
        ("steps.get_list_2.complete", UNSET),
    ]


def test_a_stream_is_listened_to_and_overlaps_nothing():
    stream = call("GET /events?room=1", gives={"content-type": "text/event-stream"}, at=0, ms=9000)
    listening, sent = drafted(stream, call("POST /say", at=10)).recipe.steps
    assert (listening.listen.sse, sent.expect) == ("/events?room=1", 200)


def test_a_body_that_was_not_captured_is_a_need():
    upload = call("POST /upload")
    recipe = drafted(replace(upload, request=replace(upload.request, body=Body(missing="truncated")))).recipe
    assert [need.name for need in recipe.needs] == ["post_upload_body"]


def test_the_command_writes_the_draft_and_refuses_a_file_without_requests(tmp_path):
    request = {"method": "GET", "url": "http://shop.test/me?api_key=live-key-1234", "headers": []}
    entry = {"request": request, "response": {"status": 500, "headers": [], "content": {"text": ""}}}
    har, report, out = tmp_path / "a.har", tmp_path / "junit.xml", tmp_path / "new" / "recipe.yaml"
    har.write_text(json.dumps({"log": {"version": "1.2", "entries": [entry]}}))
    report.write_text('<testsuite><testcase name="a"/></testsuite>')

    done = cli("draft", har, "--out", out, "--json")
    assert (done.returncode, done.json["steps"], done.json["needs"][0]["name"]) == (0, 1, "api_key")
    written = out.read_text()
    assert "live-key-1234" not in written

    refused = cli("draft", report, "--out", out)
    assert (refused.returncode, out.read_text()) == (2, written)
    assert "holds no requests" in refused.stderr
