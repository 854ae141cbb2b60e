"""Past a limit, the answer names the setting and nothing is stored."""

import gzip
import json
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from urllib3 import encode_multipart_formdata

from capsules.vault.models import Sealed
from faultcap.errors import Refusal
from faultcap.limits import DEFAULTS, limit, setting
from faultcap.spec.loading import parse_recipe
from tests.importers import files
from tests.support.engine import ROOT, holds, recipe, run, step
from tests.support.runs import chat_recipe
from tests.support.story import File, send

LARGE = "x" * 20_000
RUN = {"target": "chat", "build": "faulty", "recipe": chat_recipe()}
REPORT = {"title": "Too much", "source": "support"}
ALIASES = "interactions:\n- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def upload(data):
    return {"file": File("upload", files.encoded(data))}


@pytest.mark.parametrize(
    ("name", "most", "route", "body"),
    [
        ("upload_bytes", 10_000, "imports", upload(LARGE)),
        ("upload_bytes", 10_000, "imports", upload(gzip.compress(LARGE.encode()))),
        ("report_bytes", 10_000, "anomalies", REPORT | {"payload": LARGE}),
        ("document_bytes", 10_000, "runs", RUN | {"recipe": RUN["recipe"] | {"title": LARGE}}),
        ("imported_base_bytes", 10_000, "imported-bases", upload(LARGE) | {"target": "chat"}),
        ("depth", None, "anomalies", REPORT | {"payload": nested(101)}),
        ("depth", None, "imports", upload(files.event(extra=nested(101)))),
        ("yaml_nodes", None, "imports", upload(ALIASES)),
        ("steps", 7, "runs", RUN),
        ("repeats", None, "runs", RUN | {"repeat": 1001}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_api_refuses(api, chat_target, monkeypatch, name, most, route, body):
    client, stored = api(), Sealed.objects.count()
    if most:
        monkeypatch.setenv(setting(name), str(most))

    answer = send(client, "POST", route, body)

    assert answer.status_code in (400, 413)
    assert setting(name) in answer.json()["detail"]
    assert Sealed.objects.count() == stored


def test_a_chunked_upload_is_read_only_as_far_as_its_sender_may_go(api, serve):
    server = serve(env={setting("report_bytes"): "10000", setting("upload_bytes"): "100000"})
    token, address = api().token, urlsplit(server.url)
    form, content_type = encode_multipart_formdata({"file": ("a.json", json.dumps(files.event()) + " " * 50_000)})

    def status(token, *chunks):
        with closing(HTTPConnection(address.hostname, address.port, timeout=60)) as connection:
            headers = {"Authorization": f"Bearer {token}", "Content-Type": content_type, "Transfer-Encoding": "chunked"}
            body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
            connection.request("POST", "/api/v1/projects/shop/imports", body, headers)
            return connection.getresponse().status

    # Only an empty chunk ends a body, so the refused ones are answered while they are still open.
    assert status("unknown", form) == 401
    assert status(token, form, b" " * 80_000) == 413
    assert status(token, form, b"") == 201


@pytest.mark.parametrize("opening", ["[", '{"a":', "- "])
def test_nesting_far_past_the_stack_is_refused_like_any_other(opening):
    with pytest.raises(Refusal, match=setting("depth")):
        parse_recipe(opening * 100_000)


@pytest.mark.parametrize(
    ("name", "most", "target"),
    [
        ("install_seconds", 1, {"install": [["sleep", "600"]]}),
        ("archive_bytes", 100, {"source": "."}),
        ("archive_bytes", 100, {"base": "copy"}),
        ("journal_bytes", 10, {}),
    ],
)
def test_a_run_that_passes_a_limit_does_not_pass(tmp_path, monkeypatch, name, most, target):
    monkeypatch.setenv(setting(name), str(most))
    first, *steps = (step(each, "/items", "PUT", {"json": {"text": "Hello"}}) for each in ("set_up", "one", "two"))

    result = run(tmp_path, recipe(steps, holds("steps.two.json != null"), setup=[first]), **target).result

    assert result.outcome not in ("passed", "assertion_failed")
    assert setting(name) in result.reason


@pytest.mark.parametrize("digits", [9, 30, 400])
def test_a_timeout_longer_than_any_clock_is_no_crash(tmp_path, digits):
    plain = recipe([step("read", "/health", timeout="9" * digits + "m")], holds("steps.read.status", 200))

    assert run(tmp_path, plain).passed


def test_a_limit_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv(setting("upload_bytes"), "512MB")

    with pytest.raises(Refusal, match="FAULTCAP_LIMIT_UPLOAD_BYTES must be a whole number"):
        limit("upload_bytes")


def test_the_manual_gives_every_limit_and_names_tests_that_exist():
    manual = (ROOT / "docs" / "reliability.md").read_text()
    given = re.findall(r"^\| `(FAULTCAP_LIMIT_\w+)` \| ([\d,]+)( MiB)?", manual, re.MULTILINE)
    cited = re.findall(r"`(\w+/test_\w+\.py)(?:::(\w+))?`", manual)

    values = {name: int(number.replace(",", "")) * (2**20 if unit else 1) for name, number, unit in given}
    assert values == {setting(name): value for name, value in DEFAULTS.items()}
    assert len(cited) > 20
    assert [(file, test) for file, test in cited if f"def {test}" not in (ROOT / "tests" / file).read_text()] == []
