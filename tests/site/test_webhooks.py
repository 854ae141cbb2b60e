import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.db import transaction

from capsules import webhooks
from capsules.webhooks.models import Delivery
from capsules.webhooks.services import add_webhook
from faultcap import seam
from projects.errors import Forbidden
from tests.support.runs import stored_run
from tests.support.store import drain


@pytest.fixture
def receiver():
    """Answers with each of `statuses` in turn, then 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/moved")
            self.end_headers()

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def drain_for_days(days):
    for day in range(days):
        with seam.pinned(seam.now() + timedelta(days=day)):
            drain()


@pytest.mark.servers
def test_the_standard_library_for_webhooks_accepts_the_signature(receiver, command, analyst):
    from standardwebhooks import Webhook, WebhookVerificationError

    secret = command("webhook", "add", receiver.url, "--project", "shop", "--json").json["secret"]
    webhooks.emit("run.paused", stored_run(analyst))
    drain()

    [(_, headers, body)] = receiver.received
    assert Webhook(secret).verify(body, dict(headers))["type"] == "run.paused"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"shop", b"shoq"), dict(headers))


def test_a_delivery_is_retried_with_one_id_and_follows_no_redirect(receiver, project, analyst):
    add_webhook(receiver.url, ["run.paused"], actor=project.operator())
    receiver.statuses = [500, 302]
    run = stored_run(analyst, title="Ann's order")

    webhooks.emit("run.paused", run)
    webhooks.emit("anomaly.created", run)
    drain_for_days(4)

    paths, headers, bodies = zip(*receiver.received, strict=True)
    assert paths == ("/hook",) * 3
    assert len({each["Webhook-Id"] for each in headers}) == 1
    assert json.loads(bodies[-1])["data"]["url"].endswith(f"/p/shop/runs/{run.id}")
    assert b"Ann" not in bodies[-1]


def test_a_destination_that_never_accepts_is_given_up_on(receiver, project, analyst, api):
    add_webhook(receiver.url, ["run.paused"], actor=project.operator())
    receiver.statuses = [503] * 20

    webhooks.emit("run.paused", stored_run(analyst))
    drain_for_days(10)

    [delivery] = api("admin").get("webhook-deliveries").json()["results"]
    assert (delivery["state"], delivery["error"], len(receiver.received)) == ("failed", "webhook_undelivered", 8)


def test_nothing_is_sent_for_a_change_that_was_rolled_back_or_after_removal(receiver, project, analyst, command):
    webhook, run = add_webhook(receiver.url, ["run.paused"], actor=project.operator()), stored_run(analyst)

    with transaction.atomic():
        webhooks.emit("run.paused", run)
        transaction.set_rollback(True)
    assert not Delivery.objects.exists()
    webhooks.emit("run.paused", run)
    assert command("webhook", "remove", webhook.id, "--project", "shop").code == 0
    drain()

    assert receiver.received == []


def test_only_an_operator_chooses_a_destination(admin, receiver, command):
    with pytest.raises(Forbidden):
        add_webhook(receiver.url, ["run.paused"], actor=admin)
    assert command("webhook", "add", "hooks.example.test", "--project", "shop", "--json").json["error"] == "invalid_url"
