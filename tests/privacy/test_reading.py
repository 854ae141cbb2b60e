import base64
import itertools
import json

import pytest
from stdnum import iban

from faultcap.privacy import markers
from faultcap.privacy.policy import Rule
from faultcap.privacy.sanitizer import Sanitizer
from tests.privacy.carriers import CARRIERS, ENCODINGS, PLANTED
from tests.privacy.test_sanitizer import KEY, clean, cleaned, exchange, pseudonym

HEX = "9f86d081884c7d659a2feaa0c55ad015"


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_named_value_is_replaced_in_every_encoding(carrier):
    left = []
    for (encoding, encode), (name, shapes) in itertools.product(ENCODINGS.items(), PLANTED.items()):
        for shape in shapes:
            new = clean(encode(CARRIERS[carrier](name, shape.format("Zebulon", "Quillfox"))))
            new = base64.b64decode(new).decode() if encoding == "base64" else new
            if "Zebulon" in new or "Quillfox" in new:
                left.append((encoding, new))
    assert left == []


@pytest.mark.parametrize(
    "text",
    [
        'saved {"user": {"id": 1, "name": "Zebulon Quillfox"}}',
        "name=Zebulon+Quillfox&email=a%40corp.io",
        "<customer><id>1</id><name>Zebulon Quillfox</name></customer>",
        '<customer name="Zebulon Quillfox"/>',
        "<User: Zebulon Quillfox> and <User: zebulon>",
        '#<User id: 1, name: "Zebulon Quillfox">',
        "Customer{id=1, name=Zebulon Quillfox, age=3}",
        "{ID:1 FullName:Zebulon Quillfox Age:3}",
        "Login(password=SecretStr('Zebulon'))",
        "level=error first_name=Zebulon last_name=Quillfox",
        "insert into users (id, name) values (1, Zebulon Quillfox)",
        "INSERT INTO t (id, password) VALUES (?, ?)]\n[parameters: (1, 'Zebulon')]",
        "insert into t (id, password) values (1, 'Zebulon",
        "ALTER USER a WITH PASSWORD 'Zebulon'",
        "Key (id, last_name)=(1, Quillfox) already exists.",
        "Duplicate entry 'zebulon' for key 'users.username'",
        "insert into [users] ([password]) values (N'Zebulon')",
        "(SQL: update `users` set `name` = Zebulon Quillfox, `password` = zebulon where `id` = 1)",
        "password:  zebulon was refused\npwd = quillfox",
        "/password/reset/zebulon1a2b",
        "refused, password:zebulon",
        "refused, password: zebulon",
        "log in with password=zebulon.quillfox now",
        "the password is zebulon.",
        "wrong password 'zebulon' for a",
        "mysql --password zebulon; curl -u a:quillfox",
        "mail zebulon&#46;quillfox&#64;corp.io",
        "redis://:zebulon@quillfox@cache:6379",
        "https://zebulon81quillfox7@sentry.test/1",
        f"POST /reset-password/{HEX}zebulon failed",
        f"/accounts/reset/MQ/zebulon-{HEX}/",
        "/api/invitations/Zebulon7Quillfox9xK/accept",
        "/#/verify-email?t=Zebulon7Quillfox9xK",
    ],
)
def test_a_value_is_found_as_programs_and_people_write_it(text):
    new = Sanitizer(KEY, hides_usernames=True).text(text).lower()
    assert "zebulon" not in new
    assert "quillfox" not in new


@pytest.mark.parametrize(
    "value",
    [
        {"release": "shop@1.4.2.0", "contexts": {"app": {"app_version": "11.2.3.4"}}, "modules": {"tz": "20.1.2.3"}},
        "shop@1.4.2.0 and version 3.1.4.1 on Chrome 120.0.0.0, lib@1.0.0-rc.beta",
        "password: required; token: is missing; password: must be longer; the password is incorrect",
        "    login(user=user, password=form.password, first_name=first_name)",
        "/login/oauth2callback /share/1234567890 /api/tokens/v1alpha1 /password/changeEmail",
        "def sign_in(password: str, token: Optional[str]):",
        "    const user = { name: req.body.name, email: email, token: accessToken };",
        f"/orders/{HEX} /reset-password/check-your-inbox-now /static/login/main.{HEX}.js",
        "INSERT INTO t (id, password) VALUES (%s, $2) RETURNING id",
        "SELECT email FROM products WHERE name = 'Blue Mug' AND id = 7",
        'saw {"max_tokens": 5, "product": {"name": "Blue Mug"}} on 01-02-2026, order DE00 1234 5678 9012 3456 78',
    ],
)
def test_what_is_not_sensitive_stays_as_it_is(value):
    assert clean(value) == value


def test_only_the_value_changes_and_it_is_escaped_as_it_was():
    name, marker = pseudonym("Zoë"), markers.secret(KEY, "1234")
    assert clean('{"n":  1.50, "first_name": "Zo\\u00eb", "pin": 1234}') == (
        f'{{"n":  1.50, "first_name": {json.dumps(name)}, "pin": "{marker}"}}'
    )
    assert clean("to ann&#64;corp%2Eio") == "to " + pseudonym("ann@corp.io").replace("@", "&#64;").replace(".", "%2E")


@pytest.mark.parametrize("number", ["NL91 ABNA 0417 1643 00", "nl91abna0417164300", "BE68 5390 0754 7034"])
def test_an_iban_becomes_another_valid_one_however_it_is_spaced(number):
    new = clean(f"to {number} was refused").removeprefix("to ").removesuffix(" was refused")
    assert iban.is_valid(new, check_country=False)
    assert iban.compact(number) != iban.compact(new) == pseudonym(iban.compact(number))


@pytest.mark.parametrize("number", ["020 7946 0958", "06 12 34 56 78", "415.555.2671"])
def test_a_national_phone_number_is_found_in_text(number):
    assert clean(f"call {number} now") == f"call {pseudonym(number)} now"


@pytest.mark.parametrize(("charset", "declared"), [("latin-1", ""), ("cp1251", "windows-1251"), ("utf-16", "utf-16")])
def test_a_body_in_another_charset_is_sanitized_and_stays_in_it(charset, declared):
    text = f"<u><note>{'я' if charset == 'cp1251' else 'é'}</note><password>Zebulon</password></u>"
    [new] = cleaned(exchange(body=text.encode(charset), media=f"text/xml; charset={declared}"))
    assert new.request.body.data == text.replace("Zebulon", markers.secret(KEY, "Zebulon")).encode(charset)


def test_a_username_is_replaced_in_a_report_and_kept_in_what_is_replayed():
    sanitizer = Sanitizer(KEY, hides_usernames=True)
    [sent] = cleaned(exchange(body='{"username": "seeded"}'), sanitizer=sanitizer)
    assert sent.request.body.text == '{"username": "seeded"}'
    name = pseudonym("zquill")
    assert sanitizer.json([{"username": "zquill"}, "/u/zquill"]) == [{"username": name}, f"/u/{name}"]


@pytest.mark.parametrize(
    "rule",
    [{"field": "form"}, {"field": "pass.word"}, {"path": "$.form.*"}, {"pattern": "Zeb.*"}, {"field": "note"}],
    ids=str,
)
def test_a_personal_rule_does_not_weaken_a_secret_that_it_does_not_name(rule):
    value = {"form": {"password": "Zebulon-7"}, "note": "sent token=Zebulon-8"}
    new = json.dumps(clean(value, Rule(**rule, treat="personal")))
    assert pseudonym("Zebulon") not in new
    assert new.count(markers.SECRET_PREFIX) == 2
