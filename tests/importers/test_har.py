import base64
import gzip
import json

from faultcap.capture.har_writing import har_of
from faultcap.importers.types import Recording
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.sanitizer import Sanitizer
from tests.importers.files import encoded, entry, har, pairs, read

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=b"


def only(one, **options):
    [exchange] = read(har(one, **options)).recording.exchanges
    return exchange


def posting(posted, **headers):
    return entry("POST", headers=headers, request={"postData": posted})


def in_base64(data):
    return {"encoding": "base64", "text": base64.b64encode(data).decode()}


def test_a_blocked_request_is_kept_as_unanswered():
    blocked = entry(response={"status": 0, "_error": "net::ERR_BLOCKED_BY_CLIENT"})

    imported = read(har(blocked, entry(second=1)))

    first, second = imported.recording.exchanges
    assert (first.response, first.error, second.response.status) == (None, "net::ERR_BLOCKED_BY_CLIENT", 200)
    assert (imported.counts["unanswered"], imported.failures) == (1, [])


def test_a_form_with_only_params_is_rebuilt_and_encoded_once():
    request = only(posting({"mimeType": FORM, "params": pairs({"q": "a b&c", "f%5B1%5D": "100%"})})).request

    assert (request.body.text, request.rebuilt) == ("q=a+b%26c&f%5B1%5D=100%25", True)
    assert request.headers["content-type"] == [FORM]


def test_uploaded_bytes_are_restored_from_charles_and_firefox_and_marked_when_chrome_left_them_out():
    file = {"name": "f", "fileName": "a.gif", "contentType": "image/gif", "value": "AP8="}
    charles = only(posting({"mimeType": MULTIPART, "params": [file]}), creator="Charles Proxy")
    firefox = only(posting({"mimeType": MULTIPART, "text": "--b\0\xff"}, **{"Content-Length": "5"}))
    chrome = only(posting({"mimeType": MULTIPART, "text": "--b"}, **{"Content-Length": "900"}))

    assert charles.request.body.data.endswith(b"image/gif\r\n\r\n\0\xff\r\n--b--\r\n")
    assert firefox.request.body.data == b"--b\0\xff"
    assert chrome.request.body.missing == "truncated"


def test_base64_is_decoded_and_text_that_only_claims_it_is_kept():
    mislabelled = read(har(entry(content={"encoding": "base64", "text": "<p>plain</p>"})))

    assert only(entry(content=in_base64(b"\x89PNG"))).response.body.data == b"\x89PNG"
    assert mislabelled.recording.exchanges[0].response.body.text == "<p>plain</p>"
    assert "labelled base64" in mislabelled.warnings[0]


def test_a_request_in_base64_is_decoded_before_sanitizing_and_still_parses_after():
    posted = {"mimeType": "application/json", **in_base64(rb'{"password": "a\"b\\-secret", "n": 1}')}

    [exchange] = sanitize_recording(Sanitizer.throwaway(), read(har(posting(posted))).recording).exchanges

    sent = json.loads(exchange.request.body.text)
    assert (sent["n"], sent["password"].startswith("fcsecret_")) == (1, True)
    assert read(har_of(Recording(exchanges=[exchange]))).recording.exchanges[0].request.body == exchange.request.body


def test_a_garbled_version_and_a_broken_entry_are_reported_and_the_rest_kept():
    garbled = entry(request={"httpVersion": "HTTP/\x16\x03"})

    imported = read(har(garbled, {"request": {"url": "secret-value"}}, entry(status=7), entry(path="/ok")))

    assert (imported.counts["entries"], imported.counts["broken"], imported.recording.dropped) == (2, 2, 2)
    assert [warning[:7] for warning in imported.warnings] == ["Entry 1", "Entry 2", "Entry 3"]
    assert "secret-value" not in str(imported.warnings)


def test_a_body_that_was_not_captured_differs_from_an_empty_one():
    assert only(entry(content={"size": 90})).response.body.missing == "omitted"
    assert only(entry(content={"size": 0})).response.body.missing is None
    assert only(entry("POST", request={"bodySize": 9})).request.body.missing == "omitted"


def test_headers_repeat_and_lose_what_no_longer_describes_the_body():
    headers = [*pairs({":status": "200", "Content-Encoding": "gzip", "Vary": "a"}), *pairs({"vary": "b"})]

    response = only(
        entry(response={"status": 200, "headers": headers, "content": in_base64(gzip.compress(b"hi"))})
    ).response

    assert (response.headers, response.body.text) == ({"vary": ["a", "b"]}, "hi")


def test_entries_are_sorted_and_server_errors_group_by_route():
    imported = read(har(*(entry(path=path, status=500, second=9 - n) for n, path in enumerate(["/o/1", "/o/2", "/p"]))))

    assert [(failure.exchange, failure.fingerprint[0]) for failure in imported.failures] == [
        (0, "GET /p"),
        (1, "GET /o/*"),
        (2, "GET /o/*"),
    ]


def test_half_a_character_does_not_cost_the_file():
    text = encoded(har(entry(content={"text": "cut \ud83d, whole \U0001f600, escaped \\ud83d"})))

    assert read(text).recording.exchanges[0].response.body.text == "cut \ufffd, whole \U0001f600, escaped \\ud83d"
