"""The whole loop on PostgreSQL, Redis and S3: a web process and two workers that share no disk."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
import requests

from tests.support import services
from tests.support.runs import CHAT, chat_recipe, stored_capsule
from tests.support.serving import MANAGE, eventually

pytestmark = [pytest.mark.servers, pytest.mark.sqlite_only, pytest.mark.timeout(900)]

ANN = "ann@example.test"
HOLDERS = f"from tests.lifecycle.support import kinds_holding; print(*sorted(kinds_holding({ANN!r})))"


class Cluster:
    def __init__(self, variables, folder):
        self.variables, self.folder = variables, folder

    def machine(self, name, **more):
        own = self.folder / name
        return self.variables | {"FAULTCAP_HOME": str(own / "home"), "FAULTCAP_CACHE": str(own / "cache"), **more}

    def faultcap(self, *args, **more):
        script = "import sys; from faultcap_site.entry import main; sys.exit(main())"
        command = [sys.executable, "-c", script, *map(str, args), "--json"]
        return subprocess.run(command, env=os.environ | self.machine("laptop", **more), capture_output=True, text=True)

    def kinds_naming_ann(self, database_url):
        """What can be decrypted from a main database with today's keys, without the erasure log being applied."""
        env = os.environ | self.machine("laptop", FAULTCAP_DATABASE_URL=database_url)
        command = [sys.executable, MANAGE, "shell", "--no-imports", "-c", HOLDERS]
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def ok(answer):
    assert answer.ok, answer.text
    return answer.json()


def ended(call, route):
    found = eventually(lambda: (found := ok(call("GET", route)))["ended_at"] and found, 300)
    assert found["state"] == "finished", found
    return found


def promote_a_reported_failure(call):
    anomaly = ok(call("POST", "anomalies", json={"title": "A message arrived twice", "source": "support"}))
    admitted = ok(call("POST", f"anomalies/{anomaly['id']}/admit"))
    case = f"investigations/{admitted['id']}"
    ok(call("POST", f"{case}/recipes", json={"recipe": chat_recipe()}))
    if ok(call("POST", f"{case}/verify"))["gaps"]:
        ok(call("POST", f"{case}/accept-gaps", json={"reason": "The recipe rebuilds the state."}))
    run = ok(call("POST", f"{case}/reproduce", json={"target": "chat", "build": "faulty", "repeat": 2}))
    assert ended(call, f"runs/{run['id']}")["outcome"] == "assertion_failed"
    ok(call("POST", f"{case}/promote", json={"name": "sent-twice"}))


def test_an_embedded_store_moves_in_and_the_whole_loop_runs(store, analyst, api, command, start, postgresql, tmp_path):
    # Too random to compress, so it is kept as a blob and not in its row.
    noise = os.urandom(100_000).hex()
    embedded, token = stored_capsule(analyst, answer=noise), api("admin").token
    assert command("snapshot", "--out", tmp_path / "snapshot").code == 0
    assert command("keys", "backup", "--out", tmp_path / "keys").code == 0

    with services.s3_bucket() as s3, ExitStack() as broker:
        [broker_port] = services.free_ports(1)
        variables = {
            "FAULTCAP_DATABASE_URL": postgresql.create("main"),
            "FAULTCAP_KEYS_DATABASE_URL": postgresql.create("keys"),
            "FAULTCAP_BROKER_URL": broker.enter_context(services.redis_on(broker_port)),
            "FAULTCAP_ROOT_KEY": (store / "root.key").read_text().strip(),
        }
        cluster = Cluster(variables | s3, tmp_path)
        restored = cluster.faultcap("restore", tmp_path / "snapshot", "--keys", tmp_path / "keys", "--yes")
        assert restored.returncode == 0, restored.stdout + restored.stderr
        web = start("serve", "--port", 0, "--web-processes", 1, "--no-worker", env=cluster.machine("web"))
        workers = [start("worker", "--concurrency", 1, env=cluster.machine(name)) for name in ("one", "two")]
        call = web.api(token)
        assert (web.sign_in_url, ok(requests.get(f"{web.url}/readyz"))["status"]) == (None, "ok")
        assert noise in call("GET", f"capsules/{embedded.id}/journal").text

        # Each worker takes one run at a time, so two that are running are on two machines.
        endless = {"target": "chat", "build": "fixed", "recipe": chat_recipe(), "repeat": 1000}
        pair = [ok(call("POST", "runs", json=endless))["id"] for _ in workers]
        eventually(lambda: len(ok(call("GET", "runs?state=running"))["results"]) == 2)
        for run in pair:
            ok(call("POST", f"runs/{run}/cancel"))
        eventually(lambda: len(ok(call("GET", "runs?state=cancelled"))["results"]) == 2)

        promote_a_reported_failure(call)
        gate = ("gate", "--target", CHAT, "--server", web.url, "--build")
        assert [cluster.faultcap(*gate, build, FAULTCAP_TOKEN=token).returncode for build in ("faulty", "fixed")] == [
            1,
            0,
        ]

        broker.close()
        about_ann = json.loads(json.dumps(chat_recipe()).replace("At noon", f"Ask {ANN}"))
        run = ok(call("POST", "runs", json={"target": "chat", "build": "faulty", "recipe": about_ann}))
        assert ok(requests.get(f"{web.url}/readyz"))["status"] == "degraded"
        broker.enter_context(services.redis_on(broker_port))
        capsule = ended(call, f"runs/{run['id']}")["capsule"]

        dump, copy = postgresql.dump("main"), postgresql.create("copy")
        subprocess.run([services.program("psql"), "-q", copy], input=dump, capture_output=True, check=True)
        assert ANN.encode() not in dump
        assert {"run", "journal", "capsule"} <= set(cluster.kinds_naming_ann(copy))

        erasure = ok(call("POST", "erasures", json={"subjects": [ANN]}))
        assert ended(call, f"erasures/{erasure['id']}")["receipt"]

        assert cluster.kinds_naming_ann(copy) == []
        assert [call("GET", f"capsules/{each}").status_code for each in (capsule, embedded.id)] == [410, 200]
        assert cluster.faultcap("verify", "--deep").returncode == 0
        assert [each.stop() for each in (web, *workers)] == [0, 0, 0]
        assert not any(ANN in each.log for each in (web, *workers))
        assert [path.name for path in tmp_path.glob("*/home/**/*") if path.is_file()] == ["address"]
