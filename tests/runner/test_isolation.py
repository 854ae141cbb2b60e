"""What a target can reach, and what the result says where nothing stops it."""

import json
import os
import select
import socket
import struct
import sys

import pytest

from faultcap.runner.sandbox.outside import Packet, read_packet
from faultcap.spec.journal import CallBlocked, Effect, ProcessStarted
from tests.runner.rig import ask, play, python, recipe


@pytest.fixture
def outside():
    """A second loopback server, which stands for the world."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def was_reached(server):
    return bool(select.select([server], [], [], 0)[0])


@pytest.fixture
def home(rig):
    (rig.root / "home").mkdir()
    (rig.root / "home" / "root.key").write_text("the key")
    return rig.root / "home"


def test_a_direct_connection_is_stopped_and_seen_though_the_target_swallows_the_error(rig, namespaces, outside):
    host, port = outside.getsockname()
    run = rig.run(recipe(ask("dial", host=host, port=port)))
    assert run.answer("dial") == "swallowed"
    assert run.outcome == "policy_blocked"
    assert [call.destination for call in run.journal.of(CallBlocked)] == [f"{host}:{port}"]
    assert not was_reached(outside)


def test_a_connection_over_ipv6_is_seen_too(rig, namespaces):
    try:
        outside = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no IPv6")
    with outside:
        port = outside.getsockname()[1]
        run = rig.run(recipe(ask("dial", host="::1", port=port)))
        assert not was_reached(outside)
    assert [call.destination for call in run.journal.of(CallBlocked)] == [f"[::1]:{port}"]


def test_every_address_leads_to_the_loopback_that_is_watched(rig, namespaces):
    run = rig.run(recipe(ask("read", path="/proc/net/fib_trie"), ask("read", id="devices", path="/proc/net/route")))
    assert "0.0.0.0 /0 host LOCAL" in " ".join(run.answer("read").split())
    assert run.answer("devices").splitlines()[1:] == []


def test_a_host_that_forbids_namespaces_gets_the_proxy(rig, namespaces):
    # Inside a user namespace of its own, the test can lower the limit without touching the machine's.
    forbid = [
        "unshare",
        "--user",
        "--map-root-user",
        "sh",
        "-c",
        'echo 0 > /proc/sys/user/max_user_namespaces; "$@"',
        "-",
    ]
    with rig.command([ask("about")], under=forbid) as runner:
        result = json.load(runner.stdout)
    assert (result["outcome"], result["isolation"]) == ("passed", "proxy")
    assert not list(rig.scratch.glob("*/*"))


def test_a_base_whose_prepare_reached_for_the_outside_is_not_kept(rig, namespaces, outside):
    reach = python(f"import socket; socket.socket().connect_ex({outside.getsockname()})")
    with rig.runner(prepare=[reach]) as runner:
        assert [play(runner, recipe()).outcome for _ in range(2)] == ["policy_blocked"] * 2


def test_a_target_that_talks_to_itself_raises_no_alarm(rig, namespaces):
    run = rig.run(recipe(ask("serve_itself")))
    assert run.answer("serve_itself") == ["swallowed", "connected", True]
    assert (run.outcome, run.result.not_measured) == ("passed", [])


def test_a_declared_host_leads_to_the_gateway_though_the_proxy_variables_are_ignored(rig, namespaces):
    payments = {"effect": "write", "mode": "sandbox", "hosts": ["api.payments.test"], "respond": {"status": 201}}
    calling = recipe(ask("call_securely", host="api.payments.test"))
    run = rig.run(calling, dependencies={"payments": payments}, isolation="required")
    assert (run.outcome, run.answer("call_securely")) == ("passed", 201)
    assert [effect.path for effect in run.journal.of(Effect)] == ["/charges"]


def test_without_namespaces_the_result_says_what_was_not_seen(rig, no_namespaces, outside, home):
    host, port = outside.getsockname()
    steps = ask("dial", host=host, port=port), ask("read", path=str(home / "root.key"))
    run = rig.run(recipe(*steps), options={"hidden": [home]})
    assert was_reached(outside)
    assert run.answer("read") == "the key"
    assert run.result.isolation == "proxy"
    effects, store = run.result.not_measured
    assert "Outside effects" in effects
    assert "store" in store


def test_required_isolation_that_cannot_be_met_starts_nothing(rig, no_namespaces):
    run = rig.run(recipe(), isolation="required")
    assert run.outcome == "policy_blocked"
    assert not run.journal.of(ProcessStarted)


def test_the_store_is_hidden_though_scratch_and_cache_lie_in_it(rig, namespaces, home):
    (home / "scratch").mkdir()
    (home / "scratch" / "upload").write_text("a recording")
    key = str(home / "root.key")
    steps = [
        ask("read", id="key", path=key),
        ask("read", id="upload", path=str(home / "scratch" / "upload")),
        ask("read", id="through_runner", path=f"/proc/{os.getpid()}/root{key}"),
        ask("read", id="installed", path="tool"),
    ]
    run = rig.run(
        recipe(*steps),
        options={"hidden": [home], "scratch": home / "scratch", "cache": home / "cache"},
        install=[["sh", "-c", "echo made > ${build_dir}/tool"]],
        prepare=[["ln", "-s", "${build_dir}/tool", "tool"]],
    )
    assert {run.answer(step) for step in ("key", "upload", "through_runner")} == {"FileNotFoundError"}
    assert run.answer("installed") == "made\n"


def test_a_command_without_a_store_hides_the_home_folder_too(rig, namespaces, home, monkeypatch):
    monkeypatch.setenv("FAULTCAP_HOME", str(home))
    assert rig.run(recipe(ask("read", path=str(home / "root.key")))).answer("read") == "FileNotFoundError"


def test_the_target_has_no_right_to_undo_the_mounts(rig, namespaces):
    assert "CapPrm:\t0000000000000000" in rig.run(recipe(ask("read", path="/proc/self/status"))).answer("read")


def test_a_target_gets_only_its_own_variables_and_is_never_root(rig, isolation, monkeypatch):
    monkeypatch.setenv("FAULTCAP_ROOT_KEY", "secret")
    monkeypatch.setenv("WANTED", "yes")
    about = rig.run(recipe(), env={"SIZE": 3, "ON": True}, pass_env=["WANTED", "UNSET"]).answer("about")
    own = {name: value for name, value in about["env"].items() if "PROXY" not in name.upper()}
    assert own.keys() - {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"} == {"PATH", "LANG", "HOME", "SIZE", "ON", "WANTED"}
    assert (own["HOME"], own["SIZE"], own["ON"]) == (about["cwd"], "3", "true")
    assert about["uid"] != 0 or sys.platform != "linux"


def test_a_target_in_containers_is_stopped_by_its_command_and_has_no_isolation(rig):
    run = rig.run(recipe(), stop=["touch", "${target_dir}/stopped"])
    assert (run.outcome, run.result.isolation) == ("passed", "none")
    assert "no isolation" in run.result.not_measured[0]
    assert (rig.project / "stopped").exists()


def ipv4(protocol, address, payload):
    return b"\x45" + bytes(8) + bytes([protocol]) + bytes(6) + socket.inet_aton(address) + payload


def tcp(port, flags):
    return struct.pack("!HH9xB6x", 40000, port, flags)


def dns(name, kind):
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    return struct.pack("!HH16x", 40000, 53) + labels + struct.pack("!xHH", kind, 1)


@pytest.mark.parametrize(
    ("packet", "seen"),
    [
        (ipv4(6, "203.0.113.9", tcp(443, 0x02)), Packet("outside", "203.0.113.9", 443)),
        (ipv4(17, "203.0.113.9", tcp(8125, 0)), Packet("outside", "203.0.113.9", 8125)),
        (ipv4(6, "127.0.0.1", tcp(6379, 0x02)), Packet("tried", "127.0.0.1", 6379)),
        (ipv4(6, "127.0.0.1", tcp(6379, 0x12)), Packet("accepted", "127.0.0.1", 40000)),
        (ipv4(17, "127.0.0.1", dns(b"API.example.test", 1)), Packet("lookup", "api.example.test")),
        (ipv4(17, "127.0.0.1", dns(b"1.0.0.127.in-addr.arpa", 12)), None),
        (
            b"\x60" + bytes(5) + b"\x06" + bytes(17) + socket.inet_pton(socket.AF_INET6, "2001:db8::1") + tcp(80, 2),
            Packet("outside", "[2001:db8::1]", 80),
        ),
        (ipv4(17, "127.0.0.1", dns(b"example.test", 1))[:45], None),
        (b"", None),
    ],
)
def test_what_a_packet_shows(packet, seen):
    assert read_packet(packet) == seen
