import base64
import gzip
import io
import json
import sqlite3
import tarfile
import uuid
import zipfile

import pytest

from capsules.vault.matching import decoding
from capsules.vault.matching.subjects import Hasher, Identifier, Matcher
from faultcap.errors import LimitExceeded

ANN = "ann@example.test"
HASHER = Hasher(b"secret", uuid.UUID(int=1))


@pytest.fixture(autouse=True)
def scratch(settings, tmp_path):
    settings.FAULTCAP_SCRATCH = tmp_path


def found(subject, data, fields=()):
    matcher = Matcher(HASHER, HASHER.needles(Identifier.parse(subject), fields))
    return bool(matcher.found_in(decoding.passages(io.BytesIO(data.encode() if isinstance(data, str) else data))))


def tar(**files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", data)
    return buffer.getvalue()


def database(*statements):
    connection = sqlite3.connect(":memory:")
    connection.executescript("pragma secure_delete=off; create table users (id integer primary key, name, email);")
    connection.executescript(";".join(statements))
    return connection.serialize()


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (ANN, "Mail ANN@Example.TEST."),
        (ANN, "/users/ann%40example.test/inbox"),
        (ANN, "next=%2Fu%3Fe%3Dann%2540example%252Etest"),
        (ANN, "msg=write+to+ann%40example.test+today"),
        (ANN, json.dumps(json.dumps({"to": "x\nann@example.test"}))),
        (ANN, r'"ann\u0040example.test"'),
        (ANN, "<a>ann&#64;example.test</a>"),
        (ANN, "KeyError: b'ann@example.test'"),
        (ANN, "export/ann@example.test.har"),
        (ANN, "ann@example.test.tar.gz"),
        (ANN, "Mailed ann@example.test.Nothing came back"),
        (ANN, "Basic " + base64.b64encode(b"ann@example.test:pw").decode()),
        (ANN, "e30." + base64.urlsafe_b64encode(b'{"sub":"ann@example.test"}').decode().rstrip("=") + ".sig"),
        (ANN, json.dumps({"body": base64.b64encode(gzip.compress(b"to ann@example.test", mtime=0)).decode()})),
        (ANN, "to ann@example.test".encode("utf-16")),
        (ANN, b"\x01\x17Annann@example.testhello\x02"),
        (ANN, tar(log=gzip.compress(zipped("to ann@example.test"), mtime=0))),
        (ANN, gzip.compress(b"to ann@example.test " + bytes(range(256)) * 400)[:-20]),
        ("email:ann@example.test", ANN),
        ("ann+x@example.test", "e=ann%2Bx%40example.test"),
        ("Zoë Okafor", json.dumps("by ZOE\u0308  okafor!")),
        ("Ann Okafor", "q=ann+okafor"),
        ("Ann Okafor", "N:Okafor;Ann;;"),
        ("Ann van Dam", "q=van+Dam%2C+Ann"),
        ("Ann Okafor", "u%5Blast_name%5D=Okafor&a=1&u%5Bfirst_name%5D=Ann"),
        ("Ann Marie O'Dea", "User(first_name='Ann', middle_name='Marie', last_name=\"O'Dea\")"),
        ("Ann Okafor", '{"name": {"given": ["Ann"], "x": {"y": 1}, "family": "Okafor"}}'),
        ("Ann Okafor", '[{"name": "firstName", "value": "Ann"}, {"name": "lastName", "value": "Okafor"}]'),
        ("Ann Okafor", "<GivenName>Ann</GivenName><Age>3</Age><Surname>Okafor</Surname>"),
        ("Ann Okafor", 'name="fname"\r\n\r\nAnn\r\n--b\r\nname="lname"\r\n\r\nOkafor\r\n'),
        ("Ann Okafor", json.dumps({"text": 'Last Name;Note;First Name\nLee;;Bo\n"Okafor";"a;b";Ann'})),
        (
            "Ann Okafor",
            database("create table p (surname, a, first_name)", "insert into p values ('Okafor',1,'Ann')"),
        ),
        ("4155552671", "call 415 555 2671 2 times"),
        ("+44 20 7946 0958", "tel:+442079460958"),
        ("2001:db8::1", "from [2001:DB8::1]:80"),
        ("user_id:4812", '{"user_id": 4812}'),
        ("user_id:4812", '{"userId":"4812"}'),
        ("user_id:4812", '{"user":{"name":"a","id":4812}}'),
        ("user_id:4812", "GET /users/4812/orders"),
        ("user_id:4812", "/a?order=1&user_id=4812"),
        ("user_id:4812", '{"x-user-id":["4812"]}'),
        ("user_id:4812", '{"key":"user.id","value":{"intValue":"4812"}}'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_the_subject_is_found(subject, text):
    assert found(subject, text)


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (ANN, "joann@example.test"),
        (ANN, "jo.ann@example.test and jo_ann%40example.test"),
        (ANN, "ann@example.testing ann@example.test.uk"),
        (ANN, "Basic " + base64.b64encode(b"joann@example.test:pw").decode()),
        (ANN, tar(log=b"joann@example.test")),
        ("Ann Okafor", "Joann Okafor and Ann Okafors"),
        ("Ann Okafor", '[{"first_name": "Ann", "last_name": "Lee"}, {"last_name": "Okafor", "first_name": "Bo"}]'),
        ("Ann Okafor", '[{"first_name": "Ann"}, {"last_name": "Okafor"}]'),
        ("Ann Okafor", "billing_first_name=Ann&shipping_last_name=Okafor"),
        ("4155552671", "14155552671 a4155552671 +49 415 555 2671"),
        ("192.168.1.11", "192.168.11.1"),
        ("user_id:4812", '{"order_id": 4812, "total": 4812, "user_id": 7}'),
        ("user_id:4812", "order 4812 at /orders/4812"),
        ("user_id:4812", '{"user_id": 48120, "userId": 14812}'),
        ("user_id:4812", '{"user":{"order":{"id":4812}}}'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_lookalike_is_left_alone(subject, text):
    assert not found(subject, text)


def test_a_number_is_found_in_a_field_that_the_policy_declares():
    assert not found("user_id:4812", '{"buyer": 4812}')
    assert found("user_id:4812", '{"buyer": 4812}', fields=["buyer"])


def test_a_database_is_read_by_row_and_in_its_free_space():
    joann = "insert into users values (1, 'Jo', 'joann@example.test')"
    ann = "insert into users values (4812, 'Ann', 'ann@example.test')"
    assert found(ANN, tar(db=database(joann, ann)))
    assert found("user_id:4812", tar(db=database(joann, ann)))
    assert found(ANN, tar(db=database(joann, ann, "delete from users where id = 4812")))
    assert not found(ANN, tar(db=database(joann)))


@pytest.mark.parametrize("offset", range(-20, 5, 6))
def test_a_value_across_two_windows_is_read_whole(monkeypatch, offset):
    monkeypatch.setattr(decoding, "WINDOW", 8192)
    padding = ("x " * 5000)[: 8192 + offset]
    assert found(ANN, f"{padding} ann@example.test {padding}")
    assert not found(ANN, f"{padding} joann@example.test ann@example.testing {padding}")


def test_what_unpacks_past_the_limit_is_refused_rather_than_passed(monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_ARCHIVE_BYTES", "100000")
    with pytest.raises(LimitExceeded):
        found(ANN, gzip.compress(bytes(200_000), mtime=0))
