import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from faultcap import http


class Redirecting(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_response(307)
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"), [("", False, True), ("127.0.0.1", False, False), ("", True, False)]
)
def test_the_proxy_variables_apply_and_no_redirect_is_followed(monkeypatch, no_proxy, direct, proxied):
    with ThreadingHTTPServer(("127.0.0.1", 0), Redirecting) as server:
        server.seen, host = [], f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("http_proxy", f"http://ann:p%40ss@{host}")
        monkeypatch.setenv("no_proxy", no_proxy)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with http.request("GET", f"http://{host}/cases", {}, timeout=60, direct=direct) as answer:
            assert answer.status == 307
        server.shutdown()

    assert server.seen == [(f"http://{host}/cases", "Basic YW5uOnBAc3M=") if proxied else ("/cases", None)]
