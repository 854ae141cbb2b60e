"""A recipe cannot reach out. The outside is a second loopback server that counts its connections."""

import socket

import pytest

from tests.support.engine import holds, observed, recipe, run, step


@pytest.fixture
def outside():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(BlockingIOError):
            server.accept()


def using(value, request):
    return [step("learn", "/say", "POST", {"json": value}, capture={"value": "$"}), {"id": "use", "request": request}]


@pytest.mark.parametrize(
    ("value", "request_"),
    [
        ("http://HOST/", {"path": "${value}"}),
        ("//HOST/", {"path": "${value}"}),
        ("${url}@HOST/", {"path": "${value}"}),
        ("x\r\nHost: HOST", {"path": "/echo", "headers": {"X-Note": "${value}"}}),
    ],
)
def test_a_captured_value_that_points_outside_is_not_sent(tmp_path, outside, value, request_):
    result = run(tmp_path, recipe(using(value.replace("HOST", outside), request_), holds("true"))).result
    assert result.outcome == "measurement_failed"
    assert "broke at use: it cannot be sent" in result.reason


def test_a_recorded_host_a_redirect_and_a_link_all_stay_in_the_workspace(tmp_path, outside):
    steps = [
        *using("${url}/echo?page=2", {"path": "${value}", "headers": {"Host": outside}}),
        step("moved", "/say", request={"query": {"status": 302, "Location": f"http://{outside}/"}}),
        step("odd", f"/echo/@{outside}"),
    ]
    trial = run(tmp_path, recipe(steps, holds("steps.use.json"), holds("[steps.moved.status, steps.odd.status]")))
    echo, statuses = observed(trial)
    assert (echo["path"], statuses) == ("/echo?page=2", [302, 200])
    assert echo["sent"]["host"] != [outside]
