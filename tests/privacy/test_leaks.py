"""Values are planted in what is sent, and then sought in all that is stored, shown and exported."""

import base64
import html
import io
import itertools
import json
import random
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from capsules.vault.matching.decoding import passages
from capsules.vault.models import Sealed
from capsules.vault.payloads import reading
from investigations.intake.importing import import_file
from tests.anomalies.test_protocols import send_envelope
from tests.lifecycle.test_everywhere import every_page, every_resource
from tests.privacy.carriers import CARRIERS, ENCODINGS, PLANTED
from tests.runner.rig import require
from tests.support.engine import cli
from tests.support.store import signed_in
from tests.workflow.conftest import Team

WORD = re.compile(r"zq[a-z]{8}")


def words_in(data):
    """As erasure reads it, so that no fault of the sanitizer's readers can hide a word from the test too."""
    return {word for passage in passages(io.BytesIO(data)) for word in WORD.findall(passage.text.lower())}


def stored_words(*, raw=False):
    rows = Sealed.objects.filter(kind="raw_artifact") if raw else Sealed.objects.exclude(kind="raw_artifact")
    held = (b"".join(reading.plaintext(sealed, key)) for batch in reading.with_keys(rows) for sealed, key in batch)
    return set().union(*map(words_in, held))


def planted_texts(seed):
    chance = random.Random(seed)
    for carry, encode in itertools.product(CARRIERS.values(), ENCODINGS.values()):
        name = chance.choice(list(PLANTED))
        words = ("Zq" + "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=8)) for _ in range(2))
        yield encode(carry(name, chance.choice(PLANTED[name]).format(*words)))


def sentry_event(texts):
    title, data, query, variable, crumb, *extra = texts
    frame = {"function": "f", "vars": {"body": variable}}
    return {
        "exception": {"values": [{"type": "E", "value": title, "stacktrace": {"frames": [frame]}}]},
        "request": {"data": data, "query_string": query},
        "breadcrumbs": [{"message": crumb}],
        "extra": {"more": extra},
    }


def otlp_trace(texts):
    attributes = [{"key": f"url.query.{at}", "value": {"stringValue": text}} for at, text in enumerate(texts)]
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "GET", "status": {"code": 2}, "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def har_of(texts):
    def entry(sent, answered):
        posted = {"mimeType": "text/plain", "text": sent}
        request = {"method": "POST", "url": "http://shop.test/a", "headers": [], "postData": posted}
        return {"request": request, "response": {"status": 500, "headers": [], "content": {"text": answered}}}

    return {"log": {"version": "1.2", "entries": list(map(entry, texts[::2], texts[1::2]))}}


def test_what_is_planted_in_any_carrier_and_encoding_is_not_stored_shown_or_exported(api, project, analyst, tmp_path):
    sentry, rest, spans, recorded = (list(planted_texts(seed)) for seed in range(4))
    planted = words_in("\n".join([*sentry, *rest, *spans, *recorded]).encode())
    client, har = api(), tmp_path / "a.har"
    for first in range(0, len(sentry), 14):
        event = json.dumps(sentry_event(sentry[first : first + 14]))
        assert send_envelope(project, f'{{}}\n{{"type":"event"}}\n{event}', client.token).status_code == 200
    assert client.post("anomalies", {"title": rest[0], "source": "s", "payload": rest}).status_code == 201
    assert client.post("/v1/traces", otlp_trace(spans)).status_code == 200
    har.write_text(json.dumps(har_of(recorded)))
    import_file(io.BytesIO(har.read_bytes()), "a.har", actor=analyst)
    team = Team(api, client.get("anomalies").json()["results"][0]["id"])
    team.do("/members", {"id": analyst.id})
    assert cli("draft", har, "--out", tmp_path / "recipe.yaml").returncode == 0

    shown = [*every_page(signed_in(analyst)).values(), *every_resource(team.analyst).values()]
    exported = [team.do("/draft")["text"], (tmp_path / "recipe.yaml").read_text()]

    assert len(planted) > 800
    assert len(stored_words(raw=True) & planted) > 200
    assert stored_words() & planted == set()
    assert words_in("\n".join([*shown, *exported]).encode()) & planted == set()


NODE_SERVER = """
const Sentry = require("@sentry/node");
Sentry.init({ dsn: process.argv[2], release: "shop@1.4.2.0", sendDefaultPii: true });
const server = require("http").createServer(async (request, response) => {
  await new Promise((done) => request.on("data", () => {}).on("end", done));
  Sentry.setUser({ username: process.env.LOGIN });
  Sentry.captureException(new Error(`No route for ${request.url}`));
  response.end();
}).listen(0, "127.0.0.1", async () => {
  for (const [path, body] of JSON.parse(process.env.CALLS))
    await fetch(`http://127.0.0.1:${server.address().port}${path}`, { method: "POST", body });
  process.exit((await Sentry.flush(60000)) ? 0 : 1);
});
"""


@pytest.mark.servers
@pytest.mark.thirdparty
@pytest.mark.timeout(600)
def test_nothing_that_the_node_sdk_sends_as_raw_text_is_stored(api, project, serve, tmp_path, monkeypatch):
    require("npm")
    subprocess.run(["npm", "install", "--silent", "--prefix", tmp_path, "@sentry/node@10.17.0"], check=True)
    (tmp_path / "server.js").write_text(NODE_SERVER)
    calls = [
        ["/sign-in?token=zqinthequery&a=1", "password=zqinformone.zqinformtwo&colour=zqkeptasitis"],
        [f"/reset-password/zqinthepath-{'9f86d081' * 4}", json.dumps({"user": {"name": "Zqfirstnam Zqlastname"}})],
    ]
    monkeypatch.setenv("CALLS", json.dumps(calls))
    monkeypatch.setenv("LOGIN", "zqusername")
    dsn = serve().url.replace("://", f"://{api('reporter').token}@") + f"/{project.number}"

    subprocess.run(["node", "server.js", dsn], cwd=tmp_path, check=True)

    client = api()
    events = [client.get(f"anomalies/{row['id']}").json() for row in client.get("anomalies").json()["results"]]
    assert [(each["payload"]["release"], type(each["payload"]["request"]["data"])) for each in events] == [
        ("shop@1.4.2.0", str)
    ] * 2
    assert stored_words() == {"zqkeptasit"}


class Shop(BaseHTTPRequestHandler):
    """A form in Latin-1, whose answer repeats what was sent."""

    def do_GET(self):
        fields = "".join(f"<input name={name}>" for name in ("name", "email", "password", "colour"))
        self.answer(f"<form method=post>{fields}<button>é</button></form>")

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode("latin-1")
        self.answer(f"<p id=done>é {html.escape(unquote(sent, 'latin-1').replace('=', ' '))}</p>")

    def answer(self, page):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=iso-8859-1")
        self.send_header("Set-Cookie", "sid=zqincookie7")
        self.end_headers()
        self.wfile.write(page.encode("latin-1"))


@pytest.mark.browser
def test_nothing_typed_into_a_real_browser_is_stored_from_its_har(chromium, admin, tmp_path):
    typed = {"name": "Zqfirstnam Zqlastnamé", "email": "zqmailboxx@corp.io", "password": "zqpassword &'<é"}
    har, basic = tmp_path / "a.har", base64.b64encode(b"a:zqinbasicx").decode()
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with chromium.new_context(record_har_path=har) as context:
            page = context.new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/invite/zqinthepat-9f86d0819f86d081")
            for name, value in (typed | {"colour": "zqkeptasitis"}).items():
                page.fill(f"[name={name}]", value)
            page.click("button")
            page.locator("#done").wait_for()
            page.evaluate(
                """async (basic) => {
                  const body = new FormData();
                  body.set("last_name", "Zqinmultip");
                  await fetch("/", {method: "POST", body, headers: {Authorization: `Basic ${basic}`}});
                }""",
                basic,
            )
        server.shutdown()

    import_file(io.BytesIO(har.read_bytes()), "a.har", actor=admin)

    assert len(stored_words(raw=True)) >= 8
    assert stored_words() & stored_words(raw=True) == {"zqkeptasit"}
