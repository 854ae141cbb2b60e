import json
import re

import pytest

from faultcap.spec.cel import paths
from faultcap.spec.recipe import Capture
from tests.draft.recordings import call, drafted

UUID = "0b7e6f0c-5d1e-4c63-9a55-3f0e1c2d4b6a"
HTML = {"content-type": "text/html"}
FORM = {"content-type": "application/x-www-form-urlencoded"}


def test_an_id_is_chained_into_paths_queries_and_the_middle_of_a_string():
    made, used = drafted(
        call("POST /orders", {}, answer={"data": {"id": UUID}}),
        call(f"PATCH /orders/{UUID}.json?also={UUID}", {"parent": f"/orders/{UUID}", UUID: 1}),
    ).recipe.steps
    assert made.capture == {"order_id": "$.data.id"}
    assert used.request.path == "/orders/${order_id}.json"
    assert used.request.query == {"also": "${order_id}"}
    assert used.request.json == {"parent": "/orders/${order_id}", "${order_id}": 1}


def test_a_short_id_is_chained_only_where_the_names_agree():
    _, used = drafted(
        call("POST /orders", {}, answer={"id": 1}),
        call("POST /orders/1/items?page=1", {"order_id": 1, "product_id": 1, "quantity": 1}),
    ).recipe.steps
    assert (used.request.path, used.request.query) == ("/orders/${order_id}/items", {"page": 1})
    assert used.request.json == {"order_id": "${order_id}", "product_id": 1, "quantity": 1}


def test_constants_and_the_clients_own_values_are_not_chained():
    steps = drafted(
        call("GET /me", answer={"roles": ["system.Authenticated"], "rules": [{"key": "type"}], "state": "open"}),
        call(
            f"PUT /notes/{UUID}",
            {"members": ["system.Authenticated"], "sort": "type", "state": "open"},
            answer={"id": UUID},
        ),
        call(f"GET /notes/{UUID}"),
    ).recipe.steps
    assert not any(step.capture for step in steps)


def test_a_route_is_not_chained_to_a_key_or_a_word_in_an_answer():
    made, _ = drafted(
        call("POST /v1/notes", {}, answer={"permissions": [], "see": "permissions"}), call("GET /v1/permissions")
    ).recipe.steps
    assert not made.capture


def test_a_row_is_picked_by_what_it_says_since_its_place_may_change():
    rows = [{"id": "aB3dE5fG7", "title": "First"}, {"id": UUID, "title": "Second"}]
    listed, _ = drafted(call("GET /notes", answer=rows), call(f"DELETE /notes/{UUID}")).recipe.steps
    assert paths.find(listed.capture["note_id"], [{"id": "x", "title": "Second"}, {"id": "y", "title": "First"}]) == [
        "x"
    ]


def test_an_id_is_taken_from_a_redirect():
    made, _, paid = drafted(
        call("POST /checkout", status=302, gives={"location": "/orders/17"}),
        call("GET /orders/17"),
        call("POST /orders/17/pay"),
    ).recipe.steps
    assert made.capture == {"order_id": Capture(header="location", regex=r"orders/(\d+)")}
    assert paid.request.path == "/orders/${order_id}/pay"


def test_an_etag_comes_from_the_latest_answer_and_a_stale_one_stays_stale():
    tag = {"etag": '"1"'}
    _, read, *writes = drafted(
        call("PUT /doc", "a", gives=tag),
        call("GET /doc", gives=tag),
        call("PUT /doc", "b", {"if-match": '"1"'}, gives={"etag": '"2"'}),
        call("PUT /doc", "c", {"if-match": '"1"'}, status=412),
    ).recipe.steps
    assert read.capture == {"etag": Capture(header="etag")}
    assert [(step.request.headers["If-Match"], step.expect) for step in writes] == [("${etag}", 200), ("${etag}", 412)]


def test_a_validator_from_an_earlier_visit_is_dropped():
    [step] = drafted(call("GET /doc", headers={"if-none-match": '"old"'}, status=304)).recipe.steps
    assert (step.request.headers, step.expect) == ({}, [200, 304])


def test_a_next_page_that_only_a_link_gave_is_followed_whole():
    link = '<https://shop.test/items?_token=eyJhIjoxMjM0NTY3fQ%3D%3D>; rel="next"'
    first, second = drafted(
        call("GET /items", gives={"link": link}), call("GET /items?_token=eyJhIjoxMjM0NTY3fQ%3D%3D")
    ).recipe.steps
    assert second.request.path == "${next}"
    assert (
        re.search(first.capture["next"].regex, '<http://any:1/items?_token=b%3D>; rel="next"')[1]
        == "/items?_token=b%3D"
    )


@pytest.mark.parametrize(
    ("page", "replayed"),
    [
        ("<d:sync-token>urn:sync/{0}</d:sync-token>", "urn:sync/zz9"),
        ('<li data-x="urn:sync/ffff0000ffff00001"></li><li data-x="urn:sync/{0}">', "urn:sync/zz9"),
    ],
)
def test_a_value_in_text_is_found_again_by_its_context(page, replayed):
    first, second = drafted(
        call("REPORT /c", answer=page.format(UUID)), call("REPORT /c", f"<since>urn:sync/{UUID}</since>")
    ).recipe.steps
    [(name, capture)] = first.capture.items()
    found = re.search(capture.regex, page.format("zz9"))[1]
    assert second.request.body.replace(f"${{{name}}}", found) == f"<since>{replayed}</since>"


def test_a_csrf_field_is_chained_and_origin_and_referer_point_at_the_workspace():
    page = '<form><input type="hidden" name="csrf_token" value="Zx81kkPq72mmW0"></form>'
    sent = FORM | {"origin": "https://shop.test", "referer": "https://shop.test/cart?x=1", "user-agent": "Mozilla"}
    shown, posted = drafted(
        call("GET /cart", answer=page, gives=HTML),
        call("POST /pay", "csrf_token=Zx81kkPq72mmW0&next=https%3A%2F%2Fshop.test%2Fdone", sent),
    ).recipe.steps
    assert shown.capture == {"csrf_token": Capture(css='input[name="csrf_token"]', attr="value")}
    assert posted.request.form == {"csrf_token": "${csrf_token}", "next": "${url}/done"}
    assert posted.request.headers == {"Origin": "${url}", "Referer": "${url}/cart"}


def test_recorded_text_stays_text():
    body = {"a": "${fresh.admin} $${x}", "${url}": "\x1b[31m"}
    made = drafted(call("POST //other.test/${url}?q=${url}", body, {"x-note": "${url}", "bad name": "1"}, status=500))
    [step] = made.recipe.steps
    assert step.request.path == "/other.test/$${url}?q=$${url}"
    assert step.request.json == {"a": "$${fresh.admin} $$${x}", "$${url}": "\x1b[31m"}
    assert step.request.headers == {"X-Note": "$${url}"}
    assert "\x1b" not in made.text


@pytest.mark.parametrize(
    "body",
    [
        '{"a": 1, "a": 2}',
        '{"a": NaN}',
        '{"a": "\\ud800"}',
        '{"a": ',
        json.dumps([[[]]]).replace("[]", "[" * 99 + "]" * 99),
    ],
)
def test_json_that_parsing_would_change_is_sent_as_it_was(body):
    [step] = drafted(call("POST /x", body, {"content-type": "application/json"})).recipe.steps
    assert (step.request.body, step.request.headers) == (body, {"Content-Type": "application/json"})


def test_a_multipart_body_becomes_fields_and_files():
    body = (
        f'--b\r\nContent-Disposition: form-data; name="album_id"\r\n\r\n{UUID}\r\n'
        '--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n'
        "Content-Type: text/plain\r\n\r\nhi\r\n--b--\r\n"
    )
    _, sent = drafted(
        call("POST /albums", answer={"id": UUID}),
        call("POST /photos", body, {"content-type": "multipart/form-data; boundary=b"}),
    ).recipe.steps
    assert sent.request.multipart["album_id"] == "${album_id}"
    assert (sent.request.multipart["file"].filename, sent.request.multipart["file"].body) == ("a.txt", "hi")
