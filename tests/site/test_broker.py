import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty

import pytest
import requests
from kombu import Connection
from kombu.exceptions import OperationalError

from faultcap_site import environment
from faultcap_site.broker import Transport
from tests.support import services
from tests.support.runs import chat_recipe
from tests.support.serving import eventually


def test_a_worker_never_reads_half_a_message(tmp_path):
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    sender, receiver = (Connection(transport=Transport, transport_options=folders).channel() for _ in range(2))
    messages, received = [{"number": number, "padding": "x" * 100_000} for number in range(300)], []

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(lambda: [sender._put("runs", message) for message in messages])
        while len(received) < len(messages) and not (sending.done() and sending.exception()):
            with suppress(Empty):
                received.append(receiver._get("runs"))

    assert sorted(received, key=lambda message: message["number"]) == messages


@pytest.mark.servers
def test_jobs_start_while_redis_is_down_hangs_or_has_restarted(serve, api, chat_target):
    [port], token = services.free_ports(1), api().token

    def begin(**more):
        return call("POST", "runs", json={"target": "chat", "build": "fixed", "recipe": chat_recipe(), **more}).json()

    def reaches(run, state):
        return eventually(lambda: call("GET", f"runs/{run['id']}").json()["state"] == state)

    def status():
        return requests.get(f"{server.url}/readyz").json()["status"]

    with ExitStack() as redis:
        server = serve("--concurrency", 1, env={"FAULTCAP_BROKER_URL": redis.enter_context(services.redis_on(port))})
        call = server.api(token)
        endless = begin(repeat=1000)
        assert reaches(endless, "running")
    call("POST", f"runs/{endless['id']}/cancel")
    assert reaches(begin(), "finished")

    with socket.create_server(("127.0.0.1", port)):
        assert reaches(begin(), "finished")
        assert status() == "degraded"

    with services.redis_on(port):
        assert reaches(begin(), "finished")
        assert eventually(lambda: status() == "ok")


@pytest.mark.servers
def test_rediss_checks_the_certificate_and_its_name(tmp_path, monkeypatch):
    key, certificate, (port, tls_port) = tmp_path / "key", tmp_path / "certificate", services.free_ports(2)
    request = ["-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(["openssl", "req", "-x509", *request, "-keyout", key, "-out", certificate], check=True)

    def connect(host, query=""):
        monkeypatch.setenv("FAULTCAP_BROKER_URL", f"rediss://{host}:{tls_port}/0{query}")
        with Connection(environment.broker(tmp_path)[0]) as broker:
            broker.ensure_connection(max_retries=0)

    tls = ("--tls-port", tls_port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
    with services.redis_on(port, *tls):
        connect("localhost", f"?ssl_ca_certs={certificate}")
        connect("localhost", "?ssl_cert_reqs=none")
        with pytest.raises(OperationalError, match=r"self.signed"):
            connect("localhost")
        with pytest.raises(OperationalError, match="mismatch"):
            connect("127.0.0.1", f"?ssl_ca_certs={certificate}")
