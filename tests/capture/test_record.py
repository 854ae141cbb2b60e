import gzip
import json
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests
from websockets.sync.client import connect
from websockets.sync.server import serve

from faultcap.cli.main import main
from faultcap.importers.reading import read_file
from faultcap.spec.messages import compose
from tests.draft.recordings import drafted

SESSION = "5e55i0n-c00kie-0f-ann"
BINARY = bytes(range(256))


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/":
            self.answer(200, b'<form method="post" action="/login"><input name="password"><button>Go</button></form>')
        elif self.path == "/account":
            self.answer(200, b"Hello, Ann" if SESSION in self.headers.get("Cookie", "") else b"Who?")
        elif self.path == "/meet":
            self.server.both.wait(120)
            self.answer(200, b"met")
        elif self.path == "/title":
            self.answer(500, b"", ("X-Title", self.headers["X-Title"]))
        elif self.path == "/half":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n")
        elif self.path == "/die":
            self.server.deaths += 1
        else:
            self.answer(200, gzip.compress(self.path.encode()), ("Content-Encoding", "gzip"))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/login":
            here = f"http://{self.headers['Host']}"
            status = 303 if self.headers["Origin"] == here else 403
            self.answer(status, b"", ("Location", f"{here}/account"), ("Set-Cookie", f"session={SESSION}; HttpOnly"))
        elif self.path == "/slow":
            self.server.arrived.set()
            self.server.released.wait(120)
        else:
            self.answer(201, body)

    def answer(self, status, body, *headers):
        self.send_response(status)
        for name, value in (("Content-Type", "text/html"), ("Content-Length", len(body)), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def shop():
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.both, server.arrived, server.released = threading.Barrier(2), threading.Event(), threading.Event()
        server.deaths = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@contextmanager
def recording(port, out, *options):
    manage = Path(__file__).parents[2] / "manage.py"
    program = "from faultcap_site.entry import main; raise SystemExit(main())"
    command = [sys.executable, "-c", program, "record", "--to", f"http://127.0.0.1:{port}", "--out", out, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=manage.parent) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stderr.readline())[0], process.stderr
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0


def test_it_keeps_bytes_overlap_and_lost_answers(shop, tmp_path):
    with recording(shop.server_port, tmp_path / "r.har") as (url, log):
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as impatient:
            impatient.sendall(b"POST /slow HTTP/1.1\r\nHost: shop\r\nContent-Length: 2\r\n\r\nhi")
            assert shop.arrived.wait(120)
        assert log.readline().startswith("--- POST")
        assert requests.post(f"{url}/echo", data=BINARY).content == BINARY
        assert requests.get(f"{url}/a%2Fb?x=%20").text == "/a%2Fb?x=%20"
        with ThreadPoolExecutor() as pool:
            assert [answer.text for answer in pool.map(requests.get, [f"{url}/meet"] * 2)] == ["met", "met"]
        with pytest.raises(requests.ConnectionError):
            requests.get(f"{url}/die")

    slow, echo, zipped, one, other, died = read_file(tmp_path / "r.har").recording.exchanges
    written = json.loads((tmp_path / "r.har").read_text())["log"]["entries"][0]["response"]
    assert (written["status"], "closed the connection" in written["_error"]) == (0, True)
    assert (slow.request.body.text, slow.response, died.response, shop.deaths) == ("hi", None, None, 1)
    assert echo.request.body.data == echo.response.body.data == BINARY
    assert zipped.response.body.text == "/a%2Fb?x=%20"
    assert (other.started_at - one.started_at).total_seconds() * 1000 < one.duration_ms
    assert (zipped.started_at - echo.started_at).total_seconds() * 1000 >= echo.duration_ms


def test_latin_1_compression_and_a_cut_answer_pass_unchanged_and_reach_the_draft(shop, tmp_path):
    with recording(shop.server_port, tmp_path / "r.har") as (url, _), requests.Session() as client:
        assert client.get(f"{url}/title", headers={"X-Title": "caf\xe9"}).headers["X-Title"] == "caf\xe9"
        zipped = gzip.compress(BINARY)
        assert client.post(f"{url}/echo", zipped, headers={"Content-Encoding": "gzip"}).content == zipped
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            client.get(f"{url}/half")

    recipe = drafted(*read_file(tmp_path / "r.har").recording.exchanges).recipe
    title, echo, _ = (compose(step.request, {}) for step in recipe.steps)
    assert b"X-Title: caf\xe9\r\n" in title.head("shop")
    assert gzip.decompress(echo.payload) == BINARY
    assert recipe.assertions[-1].id == "get_half_is_complete"


def test_a_server_that_is_down_is_named(tmp_path):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        with recording(unlistened.getsockname()[1], tmp_path / "r.har") as (url, _):
            answer = requests.get(url)
    assert (answer.status_code, "cannot connect" in answer.text) == (502, True)


def test_it_relays_a_websocket_and_keeps_secrets_only_when_asked(tmp_path):
    with serve(lambda peer: peer.send(peer.recv().upper()), "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with (
            recording(server.socket.getsockname()[1], tmp_path / "r.har", "--keep-secrets") as (url, _),
            connect(
                url.replace("http", "ws"), additional_headers={"Cookie": f"session={SESSION}"}, open_timeout=120
            ) as peer,
        ):
            peer.send("hi")
            assert peer.recv() == "HI"

    [exchange] = read_file(tmp_path / "r.har").recording.exchanges
    assert (exchange.response.status, [message.text for message in exchange.messages]) == (101, ["HI"])
    assert exchange.request.headers["cookie"] == [f"session={SESSION}"]
    assert (tmp_path / "r.har").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("address", ["localhost:8000", "http://127.0.0.1:8000/app", "ftp://x", "http://["])
def test_an_address_that_is_not_a_servers_is_refused(tmp_path, address):
    assert main(["record", "--to", address, "--out", str(tmp_path / "r.har")]) == 2
    assert not (tmp_path / "r.har").exists()


@pytest.mark.browser
@pytest.mark.parametrize("host", ["--keep-host", "--no-keep-host"])
def test_a_browser_signs_in_through_it(shop, tmp_path, chromium, host):
    with recording(shop.server_port, tmp_path / "r.har", host) as (url, _), chromium.new_context() as context:
        page = context.new_page()
        page.goto(url, timeout=120_000)
        page.fill("input", "correct-horse-battery")
        page.click("button")
        page.wait_for_url(f"{url}/account")
        assert page.inner_text("body") == "Hello, Ann"

    pages = [each for each in read_file(tmp_path / "r.har").recording.exchanges if each.kind == "document"]
    assert [each.response.status for each in pages] == [200, 303, 200]
    assert pages[1].response.headers["set-cookie"][0].startswith(pages[2].request.headers["cookie"][0])
    assert not re.search(f"{SESSION}|correct-horse", (tmp_path / "r.har").read_text())
