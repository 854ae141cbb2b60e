"""The reference for run_overhead: start a server, send requests, kill it. It imports nothing of Faultcap's."""

import base64
import http.client
import json
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

with socket.create_server(("127.0.0.1", 0)) as probe:
    PORT = probe.getsockname()[1]


def call(method: str, path: str, body: Any = None, authorization: str = "") -> tuple[int, Any]:
    headers = {"Content-Type": "application/json"} | ({"Authorization": authorization} if authorization else {})
    with closing(http.client.HTTPConnection("127.0.0.1", PORT)) as connection:
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@contextmanager
def serving(command: list[str], config: str, ready: str) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "server.ini").write_text(config)
        with subprocess.Popen([*command, "server.ini"], cwd=folder) as server:
            try:
                while server.poll() is None:
                    try:
                        call("GET", ready)
                        break
                    except OSError:
                        time.sleep(0.01)
                yield
            finally:
                server.kill()


def kinto(program: str, template: str) -> bool:
    config = Path(template).read_text().replace("${port}", str(PORT)).replace("${fresh.hmac}", secrets.token_hex())
    password = secrets.token_hex()
    login = "Basic " + base64.b64encode(f"alice:{password}".encode()).decode()
    with serving([program, "start", "--ini"], config, "/v1/__heartbeat__"):
        call("PUT", "/v1/accounts/alice", {"data": {"password": password}})
        groups = f"/v1/buckets/{call('POST', '/v1/buckets', {'data': {}}, login)[1]['data']['id']}/groups"
        group = call("POST", groups, {"data": {"members": []}}, login)[1]["data"]["id"]
        call("PATCH", f"{groups}/{group}", {"data": {"members": ["system.Authenticated"]}}, login)
        return call("GET", "/v1/permissions", None, login)[0] == 500


def chat(script: str, count: str) -> bool:
    with serving([sys.executable, script], f"[chat]\nport = {PORT}\n", "/health"):
        bearer = "Bearer " + call("POST", "/users", {"name": "alice", "password": secrets.token_hex()})[1]["token"]
        path = f"/conversations/{call('POST', '/conversations', {}, bearer)[1]['id']}/messages"
        return all(call("POST", path, {"body": f"message {n}"}, bearer)[0] == 201 for n in range(int(count)))


if __name__ == "__main__":
    sys.exit(0 if {"kinto": kinto, "chat": chat}[sys.argv[1]](*sys.argv[2:]) else 1)
