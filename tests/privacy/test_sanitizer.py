import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultcap.errors import LimitExceeded
from faultcap.importers.types import Exchange, Recording, Request, Response
from faultcap.limits import setting
from faultcap.privacy import markers
from faultcap.privacy.policy import Policy, Rule, rule_problems
from faultcap.privacy.pseudonyms import Pseudonyms
from faultcap.privacy.recordings import sanitize_recording
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.journal import Body

KEY = b"k" * 32
pseudonym = Pseudonyms(KEY).of
SECRET = "hunter2-Zq8"


def clean(value, *rules):
    return Sanitizer(KEY, Policy(rules=list(rules))).json(value)


def exchange(url="/", body="", media="text/plain", answer="", answer_media="application/json", headers=None):
    as_body = lambda data: Body.of(data if isinstance(data, bytes) else data.encode())  # noqa: E731
    return Exchange(
        request=Request(
            method="POST",
            url="http://shop.test" + url,
            headers={"content-type": [media], **(headers or {})},
            body=as_body(body),
        ),
        response=Response(status=200, headers={"content-type": [answer_media]}, body=as_body(answer)),
    )


def cleaned(*exchanges, sanitizer=None):
    return sanitize_recording(sanitizer or Sanitizer(KEY), Recording(exchanges=list(exchanges))).exchanges


@pytest.mark.parametrize(
    "value",
    [
        {"password": SECRET},
        {"newPassword2": SECRET},
        {"X-API-Key": [SECRET]},
        {"credentials": {"pass": SECRET}},
        {"headers": [["Authorization", f"Bearer {SECRET}"]]},
        {"headers": [{"name": "Cookie", "value": f"theme=dark; sid={SECRET}"}]},
        {"key": "http.request.header.authorization", "value": {"stringValue": SECRET}},
        {"cookies": {"anything": SECRET}},
        {"vars": {"token": f"'{SECRET}'"}},
        {"data": json.dumps({"client_secret": SECRET})},
        {"data": json.dumps(json.dumps({"client_secret": SECRET}))},
        f"GET /reset?x=1&token={SECRET} HTTP/1.1",
        f"could not reach postgres://app:{SECRET}@db/app",
        f"curl -H 'Authorization: Bearer {SECRET}' http://shop.test",
        f"login failed, password: {SECRET}",
        f"<a:Password>{SECRET}</a:Password>",
        f'<input type="hidden" value="{SECRET}" name="csrfmiddlewaretoken">',
        f'<meta name="csrf-token" content="{SECRET}"></head>',
    ],
)
def test_a_secret_leaves_the_same_marker_wherever_it_stood(value):
    text = json.dumps(clean(value))
    assert SECRET not in text
    assert markers.secret(KEY, SECRET) in text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("wrote to ann.lee+x@corp.io twice", "ann.lee+x@corp.io"),
        ("call +44 20 7946 0958 now", "+44 20 7946 0958"),
        ("call (415) 555-2671", "(415) 555-2671"),
        ("from 203.0.113.7:443", "203.0.113.7"),
        ("from 2001:db8::8a2e:370:7334", "2001:db8::8a2e:370:7334"),
        ("card 4242 4242 4242 4242 declined", "4242 4242 4242 4242"),
        ("BEGIN:VCARD\r\nFN:Mara Okafor\r\nEND:VCARD", "Mara Okafor"),
    ],
)
def test_personal_data_is_recognised_in_text(text, value):
    assert clean(text) == text.replace(value, pseudonym(value)) != text


@pytest.mark.parametrize(
    "value",
    [
        "Chrome/120.0.0.0 at 2026-01-02T10:11:12+00:00 on 127.0.0.1, logo@2x.png, react@18.2.0, 1798212671984",
        "Invalid token: expired",
        'password = request.form["password"]',
        {"name": "Release planning", "key": "+1", "token_type": "Bearer", "max_tokens": 5, "refresh_token": True},
        {"auth": {"type": "m.login.dummy"}, "next_page_token": "abc123abc123", "tags": ["password", "reset"]},
    ],
)
def test_what_only_looks_sensitive_is_kept(value):
    assert clean(value) == value


def test_a_value_found_once_is_replaced_everywhere_but_not_inside_other_words():
    new = clean(
        {"note": "/u/%40ann%3Ax annual p%40ss+word%21", "first_name": "Ann", "password": "p@ss word!", "@ann": 1}
    )
    ann = pseudonym("ann")
    assert new["note"] == f"/u/%40{ann}%3Ax annual {new['password']}"
    assert f"@{ann}" in new


def test_many_known_values_are_all_replaced():
    tokens = [f"tok{number:05}x9" for number in range(200)]
    new = clean({"tokens": tokens, "log": " ".join(tokens)})
    assert new["log"] == " ".join(new["tokens"])
    assert "x9" not in new["log"]


def test_a_name_that_is_a_common_word_leaves_the_servers_own_words_alone():
    new = clean({"full_name": "Will Page", "url": "/items?page=2", "text": "Dear Will Page"})
    assert new == {
        "full_name": pseudonym("Will Page"),
        "url": "/items?page=2",
        "text": "Dear " + pseudonym("Will Page"),
    }


def test_secrets_only_leaves_personal_data_for_the_store_which_keeps_the_markers():
    login = "Basic " + base64.b64encode(b"ann@corp.io:" + SECRET.encode()).decode()
    sent = Sanitizer(b"m" * 32, secrets_only=True).json({"authorization": login, "email": "ann@corp.io"})
    marker = markers.secret(b"m" * 32, SECRET)
    assert sent == {"authorization": f"Basic ann@corp.io:{marker}", "email": "ann@corp.io"}
    address = pseudonym("ann@corp.io")
    assert clean(sent) == {"authorization": f"Basic {address}:{marker}", "email": address}


def test_project_rules_outrank_the_built_in_ones():
    value = {"memberNo": 48121, "token": "public", "a": {"notes": {"x": 1}}, "b": {"notes": "ok"}, "text": "see INV-77"}
    new = clean(
        value,
        Rule(field="member_no", treat="personal"),
        Rule(field="token", treat="plain"),
        Rule(path="$.a.notes", treat="omit"),
        Rule(pattern=r"INV-(\d+)", treat="personal"),
    )
    assert new == value | {
        "memberNo": int(pseudonym("48121")),
        "a": {"notes": "[omitted]"},
        "text": "see INV-" + pseudonym("77"),
    }


@pytest.mark.parametrize(
    "rule",
    [
        Rule(treat="omit"),
        Rule(path="$[", treat="omit"),
        Rule(pattern="(", treat="omit"),
        Rule(pattern="x*", treat="omit"),
    ],
)
def test_a_bad_rule_is_named(rule):
    assert list(rule_problems(rule))


def test_a_pattern_that_matches_part_of_a_value_does_not_leave_the_rest_in_the_open():
    value = {"password": "hunter123456zq", "text": "noor123456@corp.io token=abcDEF123456ghiJKL hunter123456zq"}
    digits = Sanitizer(KEY, Policy(rules=[Rule(pattern=r"\d{6}", treat="personal")]))
    assert digits.json(value) == Sanitizer(KEY).json(value)
    across = Sanitizer(KEY, Policy(rules=[Rule(pattern=r"Dr \w+", treat="personal")]))
    assert across.text("Ask Dr noor@corp.io, or Dr Okafor") == f"Ask [omitted], or {pseudonym('Dr Okafor')}"


def test_a_pattern_that_never_ends_is_refused_when_it_is_saved_or_else_when_it_is_applied(monkeypatch):
    monkeypatch.setenv(setting("expression_seconds"), "1")
    assert "too slow" in next(rule_problems(Rule(pattern=r"(\w+)+@", treat="omit")))
    hidden = Rule(pattern=r"key=(\w+)+@", treat="omit")
    assert not list(rule_problems(hidden))
    with pytest.raises(LimitExceeded, match="sanitizing rules"):
        Sanitizer(KEY, Policy(rules=[hidden])).text("key=" + "a" * 64)


def test_a_value_too_deep_for_a_path_is_refused():
    with pytest.raises(LimitExceeded, match="sanitizing rules"):
        clean(json.loads("[" * 150 + "]" * 150), Rule(path="$..note", treat="omit"))


def test_identifiers_are_collected_by_type_and_the_report_holds_no_original():
    sanitizer = Sanitizer(KEY)
    sanitizer.json({"user": {"id": 4812, "email": "ann@corp.io"}, "order": {"id": 9}, "password": SECRET})
    assert sanitizer.subjects == {("user_id", "4812"), ("email", "ann@corp.io")}
    report = sanitizer.report
    assert {(item.field, item.treatment) for item in report.findings} == {("email", "personal"), ("password", "secret")}
    assert "ann@corp.io" not in repr(report)
    assert SECRET not in repr(report)


def test_a_webhook_is_replaced_but_a_callback_to_the_server_itself_is_not():
    [new] = cleaned(exchange(body='{"webhook_url": "https://me.dev/hook/1", "callback_url": "http://shop.test/done"}'))
    body = json.loads(new.request.body.text)
    assert markers.DESTINATION_URL.fullmatch(body["webhook_url"])
    assert body["callback_url"] == "http://shop.test/done"


def test_a_recording_replaces_a_secret_that_only_a_later_request_shows_to_be_one():
    first, second = cleaned(
        exchange(answer='{"x": "abcdef123456"}'), exchange(headers={"authorization": ["Token abcdef123456"]})
    )
    assert ["Token " + json.loads(first.response.body.text)["x"]] == second.request.headers["authorization"]
    assert "abcdef123456" not in first.response.body.text


def test_forms_tables_and_multipart_bodies_are_read_by_field():
    multipart = f'--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n{SECRET}\r\n--b--\r\n'
    form, table, parts = cleaned(
        exchange(body="a=%7e&user%5Bemail%5D=ann%40corp.io", media="application/x-www-form-urlencoded"),
        exchange(body="id,last_name\r\n1,Okafor\r\n", media="text/csv"),
        exchange(body=multipart, media="multipart/form-data; boundary=b"),
    )
    assert form.request.body.text == "a=%7e&user%5Bemail%5D=" + pseudonym("ann@corp.io").replace("@", "%40")
    assert table.request.body.text == f"id,last_name\r\n1,{pseudonym('Okafor')}\r\n"
    assert parts.request.body.text == multipart.replace(SECRET, markers.secret(KEY, SECRET))


def test_a_body_that_cannot_be_read_is_flagged_until_a_rule_decides():
    upload = exchange(body=b"%PDF\xff\xfe", media="application/pdf", answer=b"\x89PNG\xff", answer_media="image/png")
    sanitizer = Sanitizer(KEY)
    [new] = cleaned(upload, sanitizer=sanitizer)
    assert sanitizer.report.unclassified == ["application/pdf"]
    assert new.response.body == Body(missing="omitted")

    sanitizer = Sanitizer(KEY, Policy(version=1, rules=[Rule(body="application/*", treat="omit")]))
    [new] = cleaned(upload, sanitizer=sanitizer)
    assert (new.request.body, sanitizer.report.unclassified, sanitizer.report.policy) == (
        Body(missing="omitted"),
        [],
        "2.1",
    )


names = st.sampled_from(
    ["password", "email", "name", "value", "cookie", "authorization", "ip", "phone", "dob", "headers"]
)
values = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text("ab1@.:=;% \"'<>/\0İ", max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(values)
def test_any_value_comes_back_as_json_and_the_original_is_untouched(value):
    before = json.dumps(value)
    assert json.dumps(clean(value))
    assert json.dumps(value) == before


def test_a_full_name_under_a_role_gets_a_pseudonym_and_a_login_or_an_id_does_not():
    kept = {"owner": "mkeller", "assignee": 7, "sender": "", "shipping": "Next Day", "user": {"role": "Site Admin"}}
    value = {"author": "Maria Keller", "createdBy": "Élodie van Dam", "text": "ask keller", **kept}

    clean = Sanitizer(KEY).json(value)

    assert {name: clean[name] for name in kept} == kept
    assert not {"Maria", "Keller", "Élodie", "Dam"} & {*clean["author"].split(), *clean["createdBy"].split()}
    assert clean["text"] == f"ask {clean['author'].split()[1].lower()}"


@pytest.mark.parametrize("name", ["max", "May", "Will", "Li"])
def test_a_name_that_is_an_everyday_word_stays_equal_wherever_it_is_a_whole_value(name):
    def with_name(who):
        body = f'{{"to": "{who}", "{name}": 1}}'
        return {"first_name": who, "members": [who], "url": f"/users/{who}/posts?by={who}&{name}=2", "raw": body}

    others = {name: 5, "text": f"You {name} retry", "cache": f"{name}-age=0", "unit": name.upper()}

    assert clean(with_name(name) | others) == with_name(pseudonym(name)) | others


def test_such_a_name_spoils_no_date_or_code_and_weakens_no_other_rule():
    others = {"at": "01/May/2026", "region": "NA"}
    assert clean({"first_name": "May", "last_name": "NA", **others}).items() >= others.items()
    assert clean({"first_name": "Will", "by": {"Will": 1}}, Rule(pattern="^Will$", treat="omit"))["by"] == {
        markers.OMITTED: 1
    }
    report = {"username": "李明", "full_name": "李明", "text": "Order for 李明 failed", "by": {"李明": 1}}
    assert "李明" not in str(Sanitizer(bytes(32), hides_usernames=True).json(report))
