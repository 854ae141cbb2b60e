import http.client
import json
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import closing

import pytest
import requests

from faultcap.spec.journal import CallBlocked, Effect, EffectAnswered, FixtureRequired, GapFound

SANDBOX = {"effect": "write", "mode": "sandbox", "respond": {"status": 202, "json": {"n": "${occurrence}"}}}
PAYMENTS = SANDBOX | {"hosts": ["api.payments.test", "*.files.test"]}


def through_proxy(started, url, **options):
    with requests.Session() as session:
        session.trust_env = False
        proxy = started.gateway.env["HTTPS_PROXY"]
        options.setdefault("verify", started.gateway.values["ca_file"])
        return session.post(url, proxies={"http": proxy, "https": proxy}, timeout=60, **options)


def test_a_sandbox_records_the_call_and_gives_its_answer(rig):
    started = rig(SANDBOX)
    answer = started.call("/send?to=a&to=b&empty=", {"body": "héllo"}, headers={"X-Key": "k"})
    assert (answer.status, answer.json) == (202, {"n": 1})
    [effect], [answered] = started.events(Effect), started.events(EffectAnswered)
    assert (effect.method, effect.path, effect.query) == ("POST", "/send", {"to": ["a", "b"], "empty": [""]})
    assert (effect.headers["x-key"], json.loads(effect.body.text)) == (["k"], {"body": "héllo"})
    assert (answered.cause, answered.source) == (effect.seq, "sandbox")


def test_occurrences_start_again_after_the_setup(rig):
    started = rig(SANDBOX, armed=False)
    assert [started.call().json["n"] for _ in range(2)] == [1, 2]
    started.arm()
    assert started.call().json["n"] == 1


def test_routes_choose_by_method_and_pattern_and_anything_else_is_a_missing_fixture(rig):
    routes = [
        {"method": "post", "path": "/v1/charges", "respond": {"json": {"id": "ch_${occurrence}"}}},
        {"path": "/v1/charges/{id}", "respond": {"json": {"id": "${path.id}"}}},
        {"path": "/files/**", "respond": {"body": "file"}},
    ]
    started = rig({"effect": "write", "mode": "sandbox", "routes": routes})
    assert started.call("/v1/charges", {}).json == {"id": "ch_1"}
    assert started.call("/v1/charges/a%2Fb").json == {"id": "a/b"}
    assert started.call("/files/a/b.txt").body == b"file"
    assert [started.call(path).status for path in ("/v1/charges", "/v1/charges/a/refund")] == [503, 503]
    assert len(started.events(FixtureRequired)) == 2


def test_one_connection_carries_chunked_head_and_bodiless_answers(rig):
    started = rig(SANDBOX | {"routes": [{"path": "/none", "respond": {"status": 204, "json": {}}}]})
    with closing(http.client.HTTPConnection(*started.address())) as connection:
        answers = []
        for method, path, body in [("HEAD", "/", None), ("GET", "/none", None), ("POST", "/", iter([b"a", b"b"]))]:
            connection.request(method, path, body, {"Expect": "100-continue"} if body else {})
            response = connection.getresponse()
            answers.append((response.status, response.read()))
    assert answers == [(202, b""), (204, b""), (202, b'{"n":3}')]
    assert started.events(Effect)[-1].body.text == "ab"


def test_calls_sent_without_waiting_for_an_answer_are_all_effects(rig):
    started = rig(SANDBOX)
    for _ in range(30):
        with socket.create_connection(started.address()) as connection:
            connection.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi")
    started.gateway.close()
    assert [effect.body.text for effect in started.events(Effect)] == ["hi"] * 30


def test_a_blocked_dependency_answers_403_and_has_no_effect(rig):
    started = rig({"effect": "write", "mode": "blocked", "hosts": ["mail.test"]})
    assert started.call("/send", {}).status == 403
    with pytest.raises(requests.exceptions.ProxyError, match="403"):
        through_proxy(started, "https://mail.test/send")
    assert [blocked.dependency for blocked in started.events(CallBlocked)] == ["tool", "tool"]
    assert started.events(Effect) == []


def test_an_undeclared_destination_is_blocked_and_never_reached(rig, upstream):
    started = rig()
    assert through_proxy(started, f"{upstream.url}/hook", verify=True).status_code == 403
    with pytest.raises(requests.exceptions.ProxyError, match="403"):
        through_proxy(started, upstream.url.replace("http", "https"), verify=True)
    assert [blocked.destination for blocked in started.events(CallBlocked)] == [upstream.url[7:]] * 2
    assert upstream.seen == []
    assert started.gateway.quiet_for() is None


def test_a_client_that_ignores_no_proxy_still_reaches_its_dependency(rig):
    started = rig(SANDBOX)
    assert started.call(started.gateway.urls["tool"] + "/send", tool=None).status == 202


@pytest.mark.parametrize("sent", [b"\x05\x01\x00", b"EHLO app\r\n\r\n", b"GET nowhere HTTP/1.1\r\nHost: x\r\n\r\n"])
def test_another_protocol_is_blocked_and_not_ignored(rig, sent):
    started = rig()
    with socket.create_connection(started.address(None)) as connection:
        connection.sendall(sent)
    started.gateway.close()
    assert len(started.events(CallBlocked)) == 1


@pytest.mark.parametrize(
    "origin", ["https://api.payments.test", "http://API.payments.test", "https://a.files.test:8443"]
)
def test_declared_hosts_end_at_the_gateway(rig, origin):
    started = rig(PAYMENTS)
    assert through_proxy(started, f"{origin}/v1/charges", data={"amount": 5}).json() == {"n": 1}
    started.gateway.close()
    assert [(effect.path, effect.body.text) for effect in started.events(Effect)] == [("/v1/charges", "amount=5")]
    assert started.events(GapFound) == []


def test_the_certificate_passes_strict_verification_and_no_key_is_left_on_disk(rig, tmp_path):
    started = rig(PAYMENTS)
    context = ssl.create_default_context(cafile=started.gateway.values["ca_file"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with closing(http.client.HTTPSConnection(*started.address(None), context=context)) as connection:
        connection.set_tunnel("api.payments.test")
        connection.request("GET", "/")
        assert connection.getresponse().status == 202
    assert [file.name for file in tmp_path.iterdir()] == ["ca.pem"]


def test_a_client_that_knows_no_proxy_is_routed_by_its_host_header(rig):
    started = rig(PAYMENTS)
    context = ssl.create_default_context(cafile=started.gateway.values["ca_file"])
    with closing(http.client.HTTPConnection("api.payments.test")) as connection:
        connection.sock = context.wrap_socket(
            socket.create_connection(started.address(None)), server_hostname=connection.host
        )
        connection.request("GET", "/")
        assert connection.getresponse().status == 202


@pytest.mark.servers
def test_node_trusts_the_authority(rig):
    started = rig(PAYMENTS)
    script = """
        const proxy = new URL(process.env.HTTPS_PROXY), host = "api.payments.test";
        require("http").request({host: proxy.hostname, port: proxy.port, method: "CONNECT", path: host + ":443"})
          .on("connect", (_, socket) => require("https").get(
            {host, createConnection: () => require("tls").connect({socket, servername: host})},
            answer => answer.pipe(process.stdout))).end();
    """
    done = subprocess.run(
        [shutil.which("node"), "-e", script], env=started.gateway.env, capture_output=True, check=True
    )
    assert json.loads(done.stdout) == {"n": 1}


def test_a_client_that_distrusts_the_authority_leaves_a_gap(rig):
    started = rig(PAYMENTS)
    with pytest.raises(requests.exceptions.SSLError):
        through_proxy(started, "https://api.payments.test/", verify=True)
    started.gateway.close()
    [gap] = started.events(GapFound)
    assert (gap.outcome, "${ca_file}" in gap.reason) == ("measurement_failed", True)


def test_a_body_past_the_limit_makes_the_capture_incomplete(rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_BODY_BYTES", "10")
    started = rig(SANDBOX)
    assert [started.call("/", b"x" * size).status for size in (10, 11)] == [202, 503]
    assert started.events(Effect)[1].body.missing == "truncated"
    assert [gap.outcome for gap in started.events(GapFound)] == ["capture_incomplete"]


def test_endless_calls_cannot_flood_the_journal(rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_LIMIT_JOURNAL_BYTES", "10000")
    started = rig(SANDBOX)
    statuses = [started.call("/", b"x" * 1000).status for _ in range(20)]
    assert (statuses[0], statuses[-1]) == (202, 503)
    assert len(started.events(Effect)) < 10
    assert [gap.outcome for gap in started.events(GapFound)] == ["capture_incomplete"]


def test_a_gateway_with_no_hosts_loads_nothing_heavy():
    script = "import sys, faultcap.runner.gateway; print({'aiohttp', 'cryptography', 'asyncio'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("respond", "head", "get"), [({"headers": {"Content-Length": 1234}}, "1234", "0"), ({"body": "four"}, "4", "4")]
)
def test_an_answer_to_head_has_the_length_of_the_body_that_it_leaves_out(rig, respond, head, get):
    started = rig(SANDBOX | {"respond": respond})
    assert [started.call(method=method).headers["content-length"] for method in ("HEAD", "GET")] == [head, get]
