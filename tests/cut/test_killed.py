"""A cut that is killed while it holds raw rows leaves none behind."""

import json
import os
import signal
import subprocess

import msgspec
import pytest

from capsules import runs
from faultcap.spec.files import documents
from faultcap.spec.loading import load_target
from investigations.cuts.sources import add_source
from tests.cut.conftest import event_of
from tests.cut.test_in_the_store import PLANTED, admit, event
from tests.lifecycle.support import kinds_holding
from tests.support.engine import FAULTCAP
from tests.support.serving import eventually

ENGINES = ["sqlite", pytest.param("postgres", marks=pytest.mark.servers)]


def stalling_target(source, folder):
    """Its seed signs in, and never ends."""
    target = load_target(source.target).target
    sign_in = target.seeds["sign_in"].command
    text = json.loads(msgspec.json.encode(target))
    text["seeds"]["sign_in"]["command"] = ["sh", "-c", '"$@"; sleep 600', "sh", *sign_in]
    folder.mkdir()
    (folder / "target.yaml").write_text(documents.dump(text))
    return folder


def holding(*folders):
    """By grep, since files come and go meanwhile."""
    patterns = [word for planted in PLANTED for word in ("-e", planted)]
    found = subprocess.run(["grep", "-rlsF", *patterns, *folders], capture_output=True, text=True, check=False)
    return found.stdout.splitlines()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_command(production, tmp_path, engine):
    source, own = production(engine), tmp_path / "own"
    (tmp_path / "event.json").write_text(json.dumps(event_of("desks")))
    own.mkdir()
    where = ["--target", stalling_target(source, tmp_path / "target"), "--from", source.address, "--out", own / "cases"]
    env = os.environ | {"TMPDIR": str(own), "FAULTCAP_CACHE": str(own / "cache"), "FAULTCAP_HOME": str(own / "home")}
    with (own / "log").open("w") as log:
        command = [FAULTCAP, "cut", tmp_path / "event.json", "--build", "faulty", *where]
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        held = eventually(lambda: holding(own))
    finally:
        os.killpg(process.pid, signal.SIGKILL)

    assert process.wait() == -signal.SIGKILL
    assert all(path.startswith(f"{own}/faultcap-") for path in held)
    eventually(lambda: not holding(own), 30)


def test_a_worker(production, project, api, start, settings, tmp_path):
    source, client, home = production("sqlite"), api(), settings.FAULTCAP_HOME
    runs.register_target(load_target(stalling_target(source, tmp_path / "target")), actor=project.operator())
    add_source(source.address, target="library", build="faulty", actor=project.operator())
    worker = start("worker", env={"FAULTCAP_CACHE": str(tmp_path / "cache")})
    client.post(f"{admit(client, event())}/cut")
    held = eventually(lambda: holding(home, tmp_path / "cache"))

    worker.kill()

    assert all(path.startswith(str(settings.FAULTCAP_SCRATCH)) for path in held)
    eventually(lambda: not holding(home, tmp_path / "cache"), 30)
    assert (kinds_holding(*PLANTED), "anary" in worker.log) == (set(), False)
    assert "source.read" in [entry["action"] for entry in client.get("ledger").json()["results"]]
