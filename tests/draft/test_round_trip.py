"""A drafted request reaches the wire as it was recorded, but for the values that the server hands out anew."""

import base64
import gzip
import html
import json
from urllib.parse import quote, quote_plus, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultcap.drafting.drafting import draft
from faultcap.importers.reading import read_file
from faultcap.importers.traffic.exchanges import headers_of, request_of
from faultcap.importers.types import Exchange, Recording, Response
from faultcap.runner.scenario.captures import captured_by
from faultcap.spec.loading import parse_recipe
from faultcap.spec.messages import compose
from tests.draft.recordings import call, drafted

OLD, NEW = "0b7e6f0c-5d1e-4c63-9a55-3f0e1c2d4b6a", "77777777-aaaa-4bbb-8ccc-dddddddddddd"
FORM = "application/x-www-form-urlencoded"

words = st.lists(
    st.sampled_from([*"ab1 $%+&=/\\\"'{}|é😀\n", "${x}", "%2f", "\\ud800 and so ", f" {OLD} ", f"${OLD} "]), max_size=5
).map("".join)
numbers = st.sampled_from(["10.50", "1.000000000000000001", "1e3", "-0", "1E-7", "7", "NaN", "1e999", "0.1"])
strings = st.builds(lambda text, escaped: json.dumps(text, ensure_ascii=escaped), words, st.booleans())
gaps = st.sampled_from(["", " ", "\n  "])
documents = st.recursive(
    numbers | strings | strings.map(lambda text: text.replace("/", "\\/")),
    lambda inner: st.builds(
        lambda pairs, gap: "{" + f",{gap}".join(f"{key}:{gap}{value}" for key, value in pairs) + "}",
        st.lists(st.tuples(st.sampled_from(['"a"', '"b"']) | strings, inner), max_size=3),
        gaps,
    ),
    max_leaves=5,
)
forms = st.builds(
    lambda pairs, via, safe, end: urlencode(pairs, quote_via=via, safe=safe) + end,
    st.lists(st.tuples(st.sampled_from(["a", "b", "c[]"]), words), max_size=3),
    st.sampled_from([quote, quote_plus]),
    st.sampled_from(["", "[]|{}$/"]),
    st.sampled_from(["", "&flag", "&x=%e9", "&"]),
)
parts = st.lists(
    st.tuples(
        st.sampled_from([b'name="a"', b'name="b"', b'name="f"; filename="x"', b'name="a"\r\nContent-Length: 1']),
        words.map(str.encode) | st.just(b"\x89PNG\0\xff$"),
    ),
    min_size=1,
    max_size=3,
).map(
    lambda found: (
        b"".join(b"--B\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n" % each for each in found) + b"--B--\r\n"
    )
)
bodies = st.one_of(
    st.tuples(st.just("application/json"), documents.map(str.encode)),
    st.tuples(st.just(FORM), forms.map(str.encode)),
    st.tuples(st.just("multipart/form-data; boundary=B"), parts),
    st.tuples(st.just("text/plain"), words.map(lambda text: text.encode("latin-1", "ignore"))),
    st.tuples(st.none(), st.binary(max_size=8)),
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(segment=words, query=forms, body=bodies, zipped=st.booleans())
def test_a_request_survives_drafting_and_its_file(segment, query, body, zipped):
    media, data = body
    path = f"/x/{quote(segment, safe='$|')}/y" + (f"?{query}" if query else "")
    headers = {"content-type": [media]} if media else {}
    headers |= {"content-encoding": ["gzip"]} if zipped else {}
    request = request_of("POST", f"http://shop.test{path}", headers, gzip.compress(data) if zipped else data)
    exchanges = [
        call("POST http://shop.test/orders", {}, answer={"id": OLD}),
        Exchange(request=request, response=Response(status=500)),
    ]

    recipe = parse_recipe(draft(Recording(exchanges=exchanges)).text)
    sent = compose(recipe.steps[1].request, {"order_id": NEW})

    assert not recipe.needs
    assert sent.path == path.replace(OLD, NEW)
    assert (gzip.decompress(sent.payload) if zipped else sent.payload) == data.replace(OLD.encode(), NEW.encode())
    assert sent.headers.get("content-type", [sent.content_type] if data else []) == ([media] if media else [])
    assert sent.headers.get("content-encoding") == (["gzip"] if zipped else None)


def test_sanitizing_leaves_the_rest_of_a_json_body_as_it_was_written():
    body = '{ "pay":10.50, "email": "noor@corp.io",\n"pay": 1.000000000000000001, "email": "ida@corp.io", "u":"\\/"}'
    [step] = drafted(call("POST /pay", body, {"content-type": "application/json"})).recipe.steps
    assert "corp.io" not in step.request.body
    assert [piece for piece in step.request.body.split('"') if "@" not in piece] == [
        piece for piece in body.split('"') if "@" not in piece
    ]


def test_a_number_stays_a_number_and_text_stays_text_wherever_each_was_captured():
    *_, used = drafted(
        call("POST /orders", status=302, gives={"location": "/orders/17"}),
        call("POST /carts", answer={"id": 23}),
        call("POST /pay", {"order_id": 17, "cart_id": "23"}),
    ).recipe.steps
    assert json.loads(compose(used.request, {"order_id": "5", "cart_id": 6}).body) == {"order_id": 5, "cart_id": "6"}


def test_a_failing_request_keeps_its_headers_and_gets_no_others():
    headers = {"host": "shop.test", "user-agent": "Mozilla/5", "x-forwarded-for": "bad", "transfer-encoding": "chunked"}
    [step] = drafted(call("POST /x", "hi", headers, status=500)).recipe.steps
    sent = compose(step.request, {})
    assert sent.headers == {"user-agent": ["Mozilla/5"], "x-forwarded-for": ["bad"], "accept": [], "content-type": []}
    assert (sent.payload, b"Transfer-Encoding: chunked" in sent.head("h")) == (b"2\r\nhi\r\n0\r\n\r\n", True)


@pytest.mark.parametrize(
    ("text", "length", "sent"),
    [
        ("\ufffdPNG", None, None),
        ("\ufffdPNG", 4, None),
        ("a=the+start", 5000, None),
        ("\ufffdPNG", 6, "\ufffdPNG".encode()),
        ("\x89PNG", 4, b"\x89PNG"),
    ],
)
def test_a_body_that_the_recorder_spoiled_is_a_need(tmp_path, text, length, sent):
    headers = [{"name": "Content-Length", "value": str(length)}] if length else []
    request = {"method": "PUT", "url": "http://shop.test/file", "headers": headers, "postData": {"text": text}}
    (tmp_path / "a.har").write_text(
        json.dumps({"log": {"entries": [{"request": request, "response": {"status": 500}}]}})
    )
    recipe = drafted(*read_file(tmp_path / "a.har").recording.exchanges).recipe
    assert (None if recipe.needs else compose(recipe.steps[0].request, {}).body) == sent


def slashed(value):
    return json.dumps(value).replace("/", "\\/").replace("+", "\\u002B")


def captured(step, page, gives):
    answer = {"text": page, "json": json.loads(page) if page[:1] == "{" else None, "headers": headers_of(gives.items())}
    return captured_by(step, answer, jar=None)


HANDED = {
    "script": lambda value: ("<script>boot({" + f'"pick":{slashed(value)}' + "})</script>", {}),
    "attribute": lambda value: (f'<p data-pick="{value.replace("+", "&#43;")}">', {}),
    "props": lambda value: ('<p data-props="' + html.escape('{"pick":' + slashed(value) + "}") + '">', {}),
    "href": lambda value: (f'<a href="/go?a=1&amp;pick={quote(value, safe="")}&amp;b=2">', {}),
    "location": lambda value: ("", {"location": f"/go?pick={quote(value, safe='')}"}),
    "json": lambda value: (json.dumps({"a": {"b": {"pick": value}}}), {}),
    "json_url": lambda value: (json.dumps({"go": f"https://pay.test/?pick={quote(value, safe='')}"}), {}),
}
RETURNED = {
    "header": lambda value: ("", {"x-pick": value}),
    "quoted": lambda value: ("", {"x-pick": quote(value, safe="")}),
    "base64": lambda value: ("", {"x-pick": base64.b64encode(value.encode()).decode()}),
    "form": lambda value: (f"a=%7e&pick={quote_plus(value)}", {"content-type": FORM}),
    "json": lambda value: (f'{{"n":1.10,"pick":"{value}"}}', {"content-type": "application/json"}),
}


@pytest.mark.parametrize("old", ["q7Lm2Xv9+/Wd3Hn6Bc1Yf5Gj", "Xv9Rt4Kp8ZsWd3Hn6", "brave-otter", "walrus"])
@pytest.mark.parametrize("handed", HANDED.values(), ids=HANDED)
def test_a_value_is_linked_whatever_it_looks_like_and_however_it_is_encoded(old, handed):
    new = "n3W+/t1cK3t="
    for name, returned in RETURNED.items():
        if name == "quoted" and quote(old, safe="") == old:
            continue  # Nothing shows that the client would encode it.
        (page, gives), (body, headers) = handed(old), returned(old)
        first, second = drafted(call("GET /a", answer=page, gives=gives), call("POST /b", body, headers)).recipe.steps
        sent = compose(second.request, captured(first, *handed(new)))
        body, headers = returned(new)
        assert (sent.body or b"").decode() == body, name
        assert sent.headers.get("x-pick", [None]) == [headers.get("x-pick")], name


@pytest.mark.parametrize("handed", HANDED.values(), ids=HANDED)
def test_a_secret_is_linked_too_though_its_marker_hides_the_escapes(handed):
    old, new = "q7Lm2Xv9+/Wd3Hn6Bc1Yf5Gj", "n3W+/t1cK3t="

    def answer(value):
        page, gives = handed(value)
        return page.replace("pick", "csrf"), {name: text.replace("pick", "csrf") for name, text in gives.items()}

    page, gives = answer(old)
    first, _ = drafted(call("GET /a", answer=page, gives=gives), call("POST /b", "", {"x-csrf": old})).recipe.steps
    assert list(captured(first, *answer(new)).values()) == [new]


def test_cookies_that_a_recorder_joined_are_told_apart():
    first, second = "a=1,2; Expires=Tue, 21 Dec 2032 12:00:00 GMT", "b=2; Path=/"
    for joint in (",", ", ", "\n"):
        assert headers_of([("Set-Cookie", first + joint + second)]) == {"set-cookie": [first, second]}


def test_an_id_that_the_recording_never_made_is_warned_of():
    made = drafted(
        call("POST /orders", {"quantity": 2, "owner": 9}, answer={"id": 7}),
        call("GET /orders/7/v2?page=2&locked_by=4"),
        call("GET /pages/3/edit", status=500),
    )
    assert made.existing == ["owner=9", "locked_by=4", "pages/3"]
    assert sum("names existing data" in warning for warning in made.warnings) == 3
