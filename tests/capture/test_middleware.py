import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import pytest
import requests

from faultcap.capture import wsgi
from tests.capture.apps import SESSION
from tests.support.serving import eventually

SERVERS = {
    "gunicorn": ["gunicorn", "--preload", "--bind", "fd://{fd}", "tests.capture.apps:wsgi_app()"],
    "uvicorn": ["uvicorn", "--fd", "{fd}", "--lifespan", "off", "--factory", "tests.capture.apps:asgi_app"],
}


class Store(ThreadingHTTPServer):
    """Stands where a store would, and can be down, slow or refusing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reports, self.status = [], 201
        self.holding, self.released = threading.Event(), threading.Event()
        self.released.set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        report = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.holding.set()
        self.server.released.wait()
        if self.server.status == 201:
            self.server.reports.append(report)
        if self.server.status:
            self.send_response(self.server.status)
            self.end_headers()

    def log_message(self, *args):
        pass


@contextmanager
def shop(server, store_url, token="t"):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", *(part.format(fd=listener.fileno()) for part in SERVERS[server])]
        env = os.environ | {"STORE": store_url, "TOKEN": token}
        with subprocess.Popen(command, env=env, cwd=Path(__file__).parents[2], pass_fds=[listener.fileno()]) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.terminate()


@pytest.fixture(scope="module", params=SERVERS)
def running(request):
    with Store() as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        with shop(request.param, f"http://127.0.0.1:{store.server_port}") as url:
            yield url, store
            store.released.set()
        store.shutdown()


@pytest.fixture
def url(running):
    return running[0]


@pytest.fixture
def stand_in(running):
    running[1].reports.clear()
    running[1].holding.clear()
    return running[1]


def counts(url):
    return requests.get(f"{url}/counts").json()


def test_a_failure_comes_with_its_clients_requests_and_without_secrets(url, stand_in):
    ann = requests.Session()
    ann.post(f"{url}/login", json={"password": "correct-horse-battery"})
    requests.get(f"{url}/other", headers={"Cookie": "session=someone-else-entirely"})
    assert ann.post(f"{url}/cart/a%2Fb", data=iter([b"item=", b"7"])).text == "item=7"

    assert ann.get(f"{url}/crash").status_code == 500

    [report] = eventually(lambda: stand_in.reports)
    sent = [exchange["request"] for exchange in report["recording"]["exchanges"]]
    assert [request["url"].removeprefix(url) for request in sent] == ["/login", "/cart/a%2Fb", "/crash"]
    assert (sent[1]["body"], report["failed_request"]) == ({"text": "item=7"}, 2)
    assert "dropped" not in report["recording"]
    assert report["title"].startswith("GET /crash answered 500: LookupError")
    assert SESSION not in json.dumps(report)
    assert "correct-horse" not in json.dumps(report)


@pytest.mark.parametrize("status", [None, 401, 429, 503], ids=["hanging up", "refusing", "limiting", "failing"])
def test_with_the_store_away_the_app_answers_as_before_and_the_drop_is_reported_later(url, stand_in, status):
    before, stand_in.status = counts(url)["dropped"], status

    answer = requests.post(f"{url}/fail", data="as before")

    assert (answer.status_code, answer.text) == (503, "as before")
    eventually(lambda: counts(url)["dropped"] == before + 1)
    stand_in.status = 201
    [report] = eventually(lambda: stand_in.reports)
    assert (report["title"], report["dropped_reports"]) == ("Capture is incomplete: failures were dropped", 1)


def test_a_stalled_store_holds_up_no_request_and_a_flood_costs_no_rare_failure(url, stand_in):
    stand_in.released.clear()
    requests.get(f"{url}/fail")
    assert stand_in.holding.wait(120)

    statuses = {requests.get(url + path).status_code for path in ["/fail"] * 9 + ["/fail/rarely"]}

    assert (statuses, stand_in.reports) == ({503}, [])
    stand_in.released.set()
    eventually(lambda: len(stand_in.reports) == 4)
    assert stand_in.reports[-1]["title"] == "GET /fail/rarely answered 503"
    assert sum(report["dropped_reports"] for report in stand_in.reports) == 7


def fail_once(store_url, token, **environ):
    def app(environ, start_response):
        start_response("500 Oops", [])
        return [b"oops"]

    captured = wsgi.Capture(app, url=store_url, token=token, source="shop", pause=0.01, timeout=120)
    setup_testing_defaults(environ)
    assert captured(environ, lambda *args: None) == [b"oops"]
    assert captured.reporter.flush(120)
    return captured.reporter


def test_a_store_that_is_not_listening_costs_only_the_report():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        reporter = fail_once(f"http://127.0.0.1:{unused.getsockname()[1]}", "t")
        assert (reporter.sent, reporter.dropped) == (0, 1)
        reporter.dropped = 0  # Or its thread would go on trying a port that is about to be free.


def test_the_store_shows_a_session_that_began_earlier_as_incomplete_capture(api, site_url):
    environ = {"HTTP_COOKIE": f"session={SESSION}", "HTTP_HOST": "[bad", "PATH_INFO": "/pay"}

    assert fail_once(f"{site_url}/api/v1/projects/shop", api("reporter").token, **environ).sent == 1

    client = api()
    [anomaly] = client.get("anomalies").json()["results"]
    assert (anomaly["title"], anomaly["source"]) == ("GET /pay answered 500", "shop")
    gaps = client.get(f"anomalies/{anomaly['id']}").json()["coverage"]["gaps"]
    assert gaps == ["Requests not captured: at least 1 of 2."]
