import pytest

from faultcap.search.minimize import minimize
from faultcap.search.passes import texts
from tests.search.simulated import Simulated, post, recipe


def shrunk(is_bad, **request):
    def handle(step, app):
        app.rows = [{}] if is_bad(step.request) else []

    return minimize(recipe([post("call", **request)]), Simulated(handle)).recipe.steps[0].request


def test_json_shrinks_at_every_depth():
    body = {"title": "x", "data": {"members": ["bob", "everyone", "eve"], "tags": [{"a": 1}]}}

    request = shrunk(lambda sent: "everyone" in sent.json.get("data", {}).get("members", []), json=body)

    assert request.json == {"data": {"members": ["everyone"]}}


def test_headers_query_and_form_shrink():
    request = shrunk(
        lambda sent: "Accept" in sent.headers and "b" in sent.query and "2" in sent.form.get("n", []),
        headers={"Accept": "*/*", "User-Agent": "curl"},
        query={"a": 1, "b": 2},
        form={"name": "x", "n": ["1", "2"]},
    )

    assert (request.headers, request.query, request.form) == ({"Accept": "*/*"}, {"b": 2}, {"n": ["2"]})


def test_xml_loses_elements_and_attributes_and_keeps_the_rest_as_written():
    filters = "".join(f"\n <C:filter name='{name}' x=\"a>b\">${{fresh.word}}</C:filter>" for name in ("FN", "N", "TEL"))
    body = (
        f'<?xml version="1.0"?><C:q xmlns:C="urn:c" test="any"><!-- <no> --><C:prop><C:etag/></C:prop>{filters}</C:q>'
    )

    request = shrunk(lambda sent: "name='N'" in sent.body, body=body)

    assert request.body == (
        '<?xml version="1.0"?><C:q xmlns:C="urn:c"><!-- <no> -->\n <C:filter name=\'N\'>${fresh.word}</C:filter></C:q>'
    )


def test_text_loses_whole_lines_with_their_continuations_and_keeps_its_line_ends():
    card = "BEGIN:VCARD\r\nNOTE:long\r\n  and folded\r\nN:Okafor\r\nTEL:1\r\nEND:VCARD\r\n"

    request = shrunk(lambda sent: all(word in sent.body for word in ("BEGIN", "N:Okafor", "END:")), body=card)

    assert request.body == "BEGIN:VCARD\r\nN:Okafor\r\nEND:VCARD\r\n"


def test_one_line_loses_words_but_never_an_idempotency_key():
    assert shrunk(lambda sent: "b=2" in sent.body, body="a=1&idempotency_key=k&c=3&b=2").body == "idempotency_key=k&b=2"


@pytest.mark.parametrize("body", ["<a><b></a>", "<a><b/>", "</a>", "a <b/>", "<" * 50_000, '<a b="' * 20_000])
def test_markup_that_does_not_close_is_not_taken_for_xml(body):
    assert list(texts.xml_elements(lambda: recipe([post("call", body=body)]))) == []


def test_a_field_that_goes_takes_its_domain_with_it():
    original = recipe([post("call", json={"a": 1, "b": 2}, domains={"$.a": [0], "$.b": [0]})])

    result = minimize(original, Simulated(lambda step, app: app.rows.extend([{}] * ("b" in step.request.json))))

    assert result.recipe.steps[0].domains == {"$.b": [0]}
