"""What `faultcap run` costs over doing the same by hand.

Kinto: a warm run of examples/kinto, against a script that starts the same installed server in a new folder, waits until
it is ready, sends the same five requests and kills it. Steps: 1,000 requests to examples/chat, against a script that
starts it and sends them in a loop. Both scripts use `http.client` alone, with a connection for each request. Each side
is timed as a whole process, and the two take turns. Memory is the peak resident size of the largest process of a run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.support import EXAMPLES, FAULTCAP, median_seconds, report
from faultcap.runner.sandbox.folders import default_cache
from faultcap.runner.state.builds import Artifact
from faultcap.spec.files import documents
from faultcap.spec.loading import load_target

PLAIN = str(Path(__file__).with_name("plain_client.py"))


def finish(command: list[str], expected: int) -> int:
    """Run it, and give its peak memory in bytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        raise SystemExit(f"{' '.join(command)} exited {process.returncode}, not {expected}.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def faultcap_run(example: str, recipe: Path, build: str) -> list[str]:
    return [FAULTCAP, "run", str(recipe), "--target", str(EXAMPLES / example), "--build", build, "--json"]


def kinto(rounds: int, scratch: Path) -> bool:
    command = faultcap_run("kinto", EXAMPLES / "kinto" / "recipe.yaml", "buggy")
    finish(command, 1)
    target = load_target(EXAMPLES / "kinto")
    template = scratch / "kinto.ini"
    template.write_text(target.target.files["kinto.ini"])
    plain = [
        sys.executable,
        PLAIN,
        "kinto",
        str(Artifact(target, "buggy", default_cache(), ()).folder / "build" / "bin" / "kinto"),
        str(template),
    ]
    ours, theirs = median_seconds(partial(finish, command, 1), partial(finish, plain, 0), rounds=rounds)
    print(f"Kinto: faultcap run {ours:.2f} s, plain script {theirs:.2f} s")
    return report("Kinto, faultcap run over the plain script", ours / theirs, at_most=1.3, unit="x")


def many_steps(count: int, rounds: int, scratch: Path) -> bool:
    user = {"method": "POST", "path": "/users", "json": {"name": "alice", "password": "${fresh.alice}"}}
    setup = [
        {"id": "register", "request": user, "capture": {"token": "$.token"}},
        {"id": "start", "as": "alice", "request": {"method": "POST", "path": "/conversations", "json": {}}},
    ]
    setup[1]["capture"] = {"conversation": "$.id"}
    send = {"method": "POST", "path": "/conversations/${conversation}/messages"}
    steps = [
        {"id": f"send_{n}", "as": "alice", "request": {**send, "json": {"body": f"message {n}"}}, "expect": 201}
        for n in range(count)
    ]
    recipe = scratch / "steps.yaml"
    principals = {"alice": {"headers": {"Authorization": "Bearer ${token}"}}}
    assertions = [{"id": "all_stored", "observe": "size(state.messages)", "equals": count}]
    recipe.write_text(
        documents.dump(
            {"format": 1, "principals": principals, "setup": setup, "steps": steps, "assertions": assertions}
        )
    )
    command = faultcap_run("chat", recipe, "fixed")
    plain = [sys.executable, PLAIN, "chat", str(EXAMPLES / "chat" / "chat.py"), str(count)]
    peak = finish(command, 0)
    ours, theirs = median_seconds(partial(finish, command, 0), partial(finish, plain, 0), rounds=rounds)
    print(f"{count:,} steps: faultcap run {ours:.2f} s, plain loop {theirs:.2f} s")
    fast = report(f"{count:,} steps, faultcap run over the plain loop", ours / theirs, at_most=1.3, unit="x")
    return report(f"{count:,} steps, peak memory", peak / 1e6, at_most=150, unit=" MB") and fast


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    rounds = 3 if parser.parse_args().quick else 9
    with tempfile.TemporaryDirectory() as scratch:
        met = [kinto(rounds, Path(scratch)), many_steps(1000, rounds, Path(scratch))]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
