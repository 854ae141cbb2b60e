import pytest

from faultcap.spec.journal import RequestSent, StepStarted
from tests.support.engine import PUSH, holds, observed, recipe, run, step


def say(step_id, value, path="/say", **more):
    return step(step_id, path, "POST", {"body" if isinstance(value, str) else "json": value}, **more)


def add(step_id, **more):
    return step(step_id, "/items", "POST", {"body": step_id}, **more)


def seen(tmp_path, steps, *expressions, target=None, **more):
    """The value of each expression, in a run that measured them all."""
    trial = run(tmp_path, recipe(steps, *map(holds, expressions), **more), **(target or {}))
    assert trial.result.outcome in ("passed", "assertion_failed"), trial.result.reason
    assert [gap for gap in trial.result.gaps if gap.outcome != "assertion_failed"] == []
    return observed(trial)


def test_each_kind_of_body_is_encoded_with_its_content_type(tmp_path):
    upload = {"filename": 'a"\r\n.txt', "content_type": "text/plain", "body": "é"}
    bodies = {
        "json": {"n": 1, "none": None},
        "form": {"a": ["x y", "&"], "b": True},
        "multipart": {"note": "hi", "file": upload},
        "body": "$${literal}",
        "body_base64": "AP8=",
    }
    steps = [step(kind, "/echo", "POST", {kind: body}) for kind, body in bodies.items()]
    sent = seen(
        tmp_path, steps, *(f"[steps.{kind}.json.sent['content-type'][0], steps.{kind}.json.body]" for kind in bodies)
    )
    assert sent[0] == ["application/json", '{"n":1,"none":null}']
    assert sent[1] == ["application/x-www-form-urlencoded", "a=x+y&a=%26&b=true"]
    boundary = sent[2][0].removeprefix("multipart/form-data; boundary=")
    assert sent[2][1].encode("latin-1").decode() == (
        f'--{boundary}\r\nContent-Disposition: form-data; name="note"\r\n\r\nhi\r\n--{boundary}\r\n'
        'Content-Disposition: form-data; name="file"; filename="a%22%0D%0A.txt"\r\nContent-Type: text/plain\r\n\r\n'
        f"é\r\n--{boundary}--\r\n"
    )
    assert sent[3][1] == "${literal}"
    assert sent[4] == ["application/octet-stream", "\x00\xff"]


def test_captures_are_encoded_for_their_place_and_never_expanded_again(tmp_path):
    html = '<form><input name="csrf" value="a&amp;b"><p> code %342 </p></form>'
    from_page = {
        "csrf": {"css": "input[name=csrf]", "attr": "value"},
        "code": {"regex": r"code (\S+)", "unquote": True},
        "etag": {"header": "ETag"},
        "sid": {"cookie": "sid"},
    }
    use = {
        "query": {"q": "${odd}"},
        "headers": {"If-Match": "${etag}"},
        "json": ["${n}", "${csrf}", "${code}", "${sid}"],
    }
    steps = [
        say("data", {"odd": "a/b c?$${fresh.x}", "n": [0, 1]}, capture={"odd": "$.odd", "n": "$.n[*]"}),
        say("page", html, "/say?ETag=v1&Set_Cookie=sid%3Ds1", capture=from_page),
        step("use", "/echo/${odd}", "POST", use),
    ]
    odd = "a%2Fb%20c%3F%24%7Bfresh.x%7D"
    assert seen(tmp_path, steps, "steps.use.json.path", "steps.use.json.body", "steps.use.json.sent['if-match']") == [
        f"/echo/{odd}?q={odd}",
        '[0,"a&b","42","s1"]',
        ["v1"],
    ]


def test_each_principal_has_its_own_cookies_secure_ones_too(tmp_path):
    def set_cookie(step_id, line):
        return step(step_id, "/say", request={"query": {"Set_Cookie": line}}, **{"as": "ann"})

    steps = [
        set_cookie("sign_in", "sid=1; Secure; Domain=shop.test; Path=/"),
        set_cookie("elsewhere", "admin=1; Path=/admin"),
        step("own", "/echo", request={"headers": {"Cookie": "theme=dark"}}, **{"as": "ann"}),
        step("other", "/echo", **{"as": "bo"}),
        set_cookie("sign_out", "sid=; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT"),
        step("later", "/echo", **{"as": "ann"}),
    ]
    principals = {"ann": {}, "bo": {"basic": {"user": "bo", "password": "pw"}}}
    expressions = [
        "steps.own.json.sent.cookie",
        "has(steps.other.json.sent.cookie)",
        "has(steps.later.json.sent.cookie)",
    ]
    assert seen(tmp_path, steps, *expressions, "steps.other.json.sent.authorization", principals=principals) == [
        ["theme=dark; sid=1"],
        False,
        False,
        ["Basic Ym86cHc="],
    ]


def test_a_retry_keeps_its_request_and_takes_the_new_credentials(tmp_path):
    first = {"headers": {"Idempotency-Key": "${token}"}, "json": "${token}"}
    steps = [
        say("sign_in", {"token": "old"}, capture={"token": "$.token"}),
        step("send", "/echo", "POST", first, **{"as": "ann"}),
        say("refresh", {"token": "new"}, capture={"token": "$.token"}),
        {"id": "again", "retry_of": "send"},
    ]
    [echo] = seen(tmp_path, steps, "steps.again.json", principals={"ann": {"headers": {"Authorization": "${token}"}}})
    assert (echo["sent"]["authorization"], echo["sent"]["idempotency-key"], echo["body"]) == (["new"], ["old"], '"old"')


def test_cursor_loops_collect_every_page(tmp_path):
    def pages(step_id, cursor):
        request = {"query": {"size": 2, "after": f"${{{cursor}}}"}}
        return step(step_id, "/items", request=request, capture={cursor: "$.next"}, while_captured=cursor, limit=3)

    steps = [
        *(add(f"add{n}") for n in range(5)),
        pages("whole", "own"),
        step("first", "/items?size=2", capture={"given": "$.next"}),
        pages("rest", "given"),
        pages("nothing_left", "given"),
    ]
    ids = "steps.{}.pages.map(page, page.json.items.map(item, item.id))"
    assert seen(tmp_path, steps, *map(ids.format, ("whole", "rest", "nothing_left"))) == [
        [[1, 2], [3, 4], [5]],
        [[3, 4], [5]],
        [],
    ]


def test_until_waits_on_a_probe_or_on_its_repeated_request(tmp_path):
    steps = [
        step("one", "/later?by=0.2", "POST"),
        {"id": "stored", "until": {"check": "state.items[0].body == 'late'", "within": "1m"}},
        step("two", "/later?by=0.2", "POST"),
        step("listed", "/items", until={"check": "size(response.json.items) == 2", "within": "1m"}),
    ]
    assert seen(tmp_path, steps, "size(steps.listed.json.items)", "responses.map(r, r.step)") == [
        2,
        ["one", "two", "listed"],
    ]


def test_together_requests_are_in_flight_at_once_and_listed_in_written_order(tmp_path):
    steps = [{"id": "both", "together": [step("b", "/meet"), step("a", "/meet", "POST", {"body": "x" * 100_000})]}]
    assert seen(tmp_path, steps, "responses.map(r, [r.step, r.status])") == [[["b", 200], ["a", 200]]]


def test_streams_collect_messages_until_the_run_settles(tmp_path):
    steps = [
        {"id": "sse", "listen": {"sse": "/events"}},
        {"id": "ws", "listen": {"websocket": "/socket", "send": [{"body": "hello"}]}},
        {"id": "greeted", "until": {"check": "size(streams.ws) == 1", "within": "1m"}},
        add("item"),
        {"id": "told", "until": {"check": "size(streams.sse) + size(streams.ws) == 3", "within": "1m"}},
    ]
    assert seen(tmp_path, steps, "streams.sse.map(m, [m.event, m.json.body])", "streams.ws.map(m, m.json.body)") == [
        [["item", "item"]],
        ["hello", "item"],
    ]


@pytest.mark.parametrize(
    "listen",
    [{"sse": "/nowhere"}, {"sse": "/events?close=1"}, {"websocket": "/health"}, {"websocket": "/socket?close=1"}],
)
def test_a_stream_that_never_opened_or_closed_early_is_unmeasured(tmp_path, listen):
    plan = recipe([{"id": "inbox", "listen": listen}], holds("size(streams.inbox)", 0), settle="1s")
    result = run(tmp_path, plan).result
    assert (result.outcome, result.assertions[0].verdict) == ("measurement_failed", "unmeasured")


def test_the_set_up_leaves_state_and_captures_but_no_steps_effects_or_log(tmp_path):
    setup = [add("old", capture={"id": "$.id"}), step("push", "/call", "POST"), say("noise", "early", "/log")]
    expressions = ["size(before.items)", "captured.id", "size(effects.push)", "log", "responses.map(r, r.step)"]
    values = seen(tmp_path, [say("note", "late", "/log")], *expressions, setup=setup, target=PUSH)
    assert values == [1, 1, 0, "late\n", ["note"]]


def test_an_error_in_the_set_up_is_provisioning_failed_unless_expected(tmp_path):
    setup = [step("fine", "/say?status=409", expect=[201, 409]), step("bad", "/say?status=409")]
    result = run(tmp_path, recipe([], holds("true"), setup=setup)).result
    assert result.outcome == "provisioning_failed"
    assert "step bad: got 409" in result.reason


@pytest.mark.parametrize(
    ("breaking", "reason"),
    [
        (step("b", "/say?status=404", expect=200), "expected 200, got 404"),
        (step("b", "/health", expect={"check": "response.json.pid == 0"}), "it is false"),
        (step("b", "/echo/${lost}"), "needs ${lost}, which was not captured"),
        ({"id": "b", "until": {"check": "size(state.items) == 9", "within": "50ms"}}, "not true within 50ms"),
        (say("b", {"n": 1}, capture={"n": "$.n"}, while_captured="n", limit=2), "limit of 2 pages"),
        (step("b", "/hang", timeout="200ms"), "no answer within 0.2s"),
        (step("b", "/drip", timeout="200ms"), "no answer within 0.2s"),
        (step("b", "/half"), "5 bytes before the end"),
    ],
)
def test_after_a_break_only_the_steps_answered_before_it_are_measured(tmp_path, breaking, reason):
    steps = [step("a", "/health", capture={"lost": "$.nothing"}), breaking, step("c", "/health")]
    assertions = ["steps.a.status == 200", "has(steps.b.status) || true", "size(state.items) == 0"]
    trial = run(tmp_path, recipe(steps, *map(holds, assertions)))
    assert trial.result.outcome == "measurement_failed"
    assert reason in trial.result.reason
    assert [assertion.verdict for assertion in trial.result.assertions] == ["held", "unmeasured", "unmeasured"]
    assert "c" not in {event.step for event in trial.journal.of(StepStarted)}


def test_no_answer_can_be_expected(tmp_path):
    assert seen(tmp_path, [step("a", "/hang", timeout="100ms", expect="no_answer")], "steps.a.status == null") == [True]


@pytest.mark.parametrize(
    "flood",
    [step("a", "/endless"), step("a", "/zipped?size=900000"), {"id": "a", "listen": {"sse": "/events?flood=1"}}],
)
def test_a_body_past_the_limit_is_capture_incomplete(tmp_path, monkeypatch, flood):
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "100000")
    observe = "size(streams.a) > 0" if "listen" in flood else "steps.a.text != ''"
    assert run(tmp_path, recipe([flood], holds(observe), settle="500ms")).result.outcome == "capture_incomplete"


def test_a_compressed_answer_is_decoded(tmp_path):
    assert seen(tmp_path, [step("a", "/zipped?size=3")], "steps.a.json") == ["zzz"]


def test_a_probe_that_is_traffic_is_read_first_only_when_asked_for(tmp_path):
    probes = {"asked": {"http": "/items", "rows": "$.items"}, "quiet": {"http": "/items", "rows": "$.items[*]"}}
    trial = run(tmp_path, recipe([add("a")], holds("[size(before.asked), size(state.quiet)]", [0, 1])), probes=probes)
    reads = [(event.probe, event.moment) for event in trial.journal.events if event.type == "probe.read"]
    assert trial.passed
    assert reads == [("asked", "before"), ("asked", "after"), ("quiet", "after")]


def test_an_http_probe_that_finds_no_list_is_not_an_empty_one(tmp_path):
    misspelt = ["$.itmes[*]", "$.items[*].bdy", "$..bdy", "$.next[*]", "$"]
    empty = ["$.items[?@.id == 9]", "$.items[?@.id == 9].body"]
    probes = {f"p{n}": {"http": "/items", "rows": rows} for n, rows in enumerate([*empty, *misspelt])}
    probes["absent"] = {"http": "/nowhere"}
    trial = run(tmp_path, recipe([add("a")], *(holds(f"size(state.{name})", 0) for name in probes)), probes=probes)
    assert trial.result.outcome == "measurement_failed"
    assert [assertion.verdict for assertion in trial.result.assertions] == ["held"] * 2 + ["unmeasured"] * 6


def test_an_http_probe_takes_the_placeholders_of_its_target(tmp_path):
    probes = {"asked": {"http": "/echo/${vars.flavour}", "rows": "$['path', 'method']", "timeout": "99999999999m"}}
    assert run(tmp_path, recipe([], holds("state.asked", ["/echo/faulty", "GET"])), probes=probes).passed


def test_a_misspelt_fresh_value_is_unmeasured(tmp_path):
    steps = [step("leak", "/log", "POST", {"body": "${fresh.secret}"})]
    trial = run(
        tmp_path, recipe(steps, *(holds(f"log.contains(fresh.{name})", False) for name in ("secret", "secert")))
    )
    assert [assertion.verdict for assertion in trial.result.assertions] == ["failed", "unmeasured"]


def test_a_loop_whose_first_answer_is_lost_still_reads_its_pages(tmp_path):
    request = {"query": {"size": 1, "after": "${next}"}}
    loop = step("walk", "/items", request=request, capture={"next": "$.next"}, while_captured="next", limit=3)
    faults = [{"kind": "lose_ack", "at": "walk"}]
    assert run(tmp_path, recipe([add("a"), add("b"), loop], holds("size(steps.walk.pages)", 2), faults=faults)).passed


def test_a_seed_made_of_steps_signs_its_principal_in(tmp_path):
    seeds = {"user": {"steps": [say("use", {"t": "${principal}"}, "/say?Set_Cookie=s%3D1", capture={"token": "$.t"})]}}
    steps = [{"id": "ann", "seed": "user", "as": "ann"}, step("use", "/echo", **{"as": "ann"})]
    principals = {"ann": {"headers": {"X-Token": "${token}"}}}
    trial = run(tmp_path, recipe(steps, holds("size(responses)", 1), principals=principals), seeds=seeds)
    sent = trial.journal.of(RequestSent)[-1].headers
    assert trial.passed
    assert (sent["x-token"], sent["cookie"]) == (["ann"], ["s=1"])


def test_a_target_may_declare_hosts_by_pattern_and_with_a_port(tmp_path):
    files = {"effect": "write", "mode": "sandbox", "respond": {}, "hosts": ["*.files.test", "api.test:8080"]}
    env = {"ONE": "http://eu.files.test", "TWO": "http://api.test:8080"}
    steps = [step("one", "/call?to=ONE"), step("two", "/call?to=TWO")]
    assert run(tmp_path, recipe(steps, holds("size(effects.files)", 2)), dependencies={"files": files}, env=env).passed
