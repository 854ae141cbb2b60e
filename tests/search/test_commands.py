"""`faultcap minimize`, `explore` and `run --bisect`, as a user runs them."""

import os
import shutil
import signal
import subprocess

import msgspec
import pytest

from faultcap.spec.loading import load_recipe
from tests.search.simulated import ids
from tests.support.engine import EXAMPLES, FAULTCAP, PUSH, cli, holds, recipe, step, write, write_target

CHAT = EXAMPLES / "chat"
ON_FAULTY, ON_FIXED = (("--target", CHAT, "--build", build) for build in ("faulty", "fixed"))


@pytest.fixture
def noisy(tmp_path):
    """The chat example's retry, buried in other traffic."""
    plain = msgspec.to_builtins(load_recipe(CHAT / "one-message.yaml"))
    send, history = plain["steps"]
    reads = [{**history, "id": f"read{number}"} for number in range(8)]
    plain["steps"] = [*reads[:4], send, *reads[4:], {"id": "retry", "retry_of": "send"}]
    plain["faults"] = [{"kind": "lose_ack", "at": "send"}]
    return write(tmp_path / "noisy.yaml", plain)


def test_minimize_writes_a_small_recipe_that_fails_on_one_build_and_passes_on_the_other(noisy, tmp_path):
    out = tmp_path / "new" / "small.yaml"

    done = cli("minimize", noisy, *ON_FAULTY, "--passes-on", "fixed", "--max-runs", 6, "--out", out, "--json")

    assert done.returncode == 0, done.stderr
    assert [done.json[side]["steps"] for side in ("before", "after")] == [10, 2]
    assert done.json["after"].keys() == {"setup", "steps", "faults", "bytes"}
    assert (done.json["runs"], done.json["ending"]) == (6, "budget_spent")
    assert done.json["unneeded_faults"] == ["lose_ack at send"]
    assert [cli("run", out, *build).returncode for build in (ON_FAULTY, ON_FIXED)] == [1, 0]


def test_a_retried_write_keeps_what_may_be_its_key_under_another_name(tmp_path):
    request = {"headers": {"X-Request-Id": "r", "Accept": "*/*"}, "json": {"orderRef": "o", "key": "k", "paid": 1}}
    steps = [step("send", "/items", "POST", request), {"id": "retry", "retry_of": "send"}]
    plan, out = write(tmp_path / "recipe.yaml", recipe(steps, holds("size(state.items)", 1))), tmp_path / "small.yaml"

    cli("minimize", plan, "--target", write_target(tmp_path), "--build", "faulty", "--out", out)

    kept = load_recipe(out).steps[0].request
    assert (kept.headers, kept.json) == ({"X-Request-Id": "r"}, {"orderRef": "o", "key": "k"})


def test_ctrl_c_leaves_the_best_recipe_so_far(noisy, tmp_path):
    out = tmp_path / "small.yaml"
    command = [FAULTCAP, "minimize", noisy, *ON_FAULTY, "--out", out]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.rstrip().endswith("accepted"))
        process.send_signal(signal.SIGTERM)
        said, _ = process.communicate()

    assert process.returncode == 130
    assert "Stopped: cancelled." in said
    assert ids(load_recipe(out))[-2:] == ["send", "retry"]


def test_minimize_refuses_a_recipe_whose_target_never_gets_to_the_steps(noisy, tmp_path):
    noisy.write_text(noisy.read_text().replace("path: /users", "path: /nowhere"))

    done = cli("minimize", noisy, *ON_FAULTY, "--out", tmp_path / "small.yaml", "--json")

    assert (done.returncode, done.json["error"]) == (2, "failure_not_measured")
    assert "provisioning_failed" in done.json["detail"]
    assert not (tmp_path / "small.yaml").exists()


def test_explore_finds_the_duplicate_on_the_faulty_build_and_nothing_on_the_fixed_one(tmp_path):
    faulty, fixed = (
        cli("explore", CHAT / "one-message.yaml", *build, "--out", tmp_path, "--json")
        for build in (ON_FAULTY, ON_FIXED)
    )

    [failure] = faulty.json["failures"]
    assert (faulty.returncode, failure["reason"]) == (1, "one_durable_message: observed 2, expected 1")
    assert ids(load_recipe(failure["recipe"]))[-2:] == ["send", "send_retry"]
    assert (fixed.returncode, fixed.json["failures"]) == (0, [])
    assert fixed.json["passed"] == fixed.json["tried"] == fixed.json["possible"] == 10


@pytest.mark.parametrize(
    ("path", "field", "values"),
    [("/say", "status", ["200", "raises"]), ("/call", "to", ["NOWHERE", "PUSH_URL"])],
    ids=["no answer", "blocked call"],
)
def test_explore_is_not_green_when_a_variant_makes_the_target_misbehave(tmp_path, path, field, values):
    blocked = {"push": {"effect": "write", "mode": "blocked"}}
    target = write_target(tmp_path, dependencies=blocked, env={**PUSH["env"], "NOWHERE": "file:///nowhere"})
    request = {"query": {field: values[0]}}
    ask = step("ask", path, request=request, domains={f"$.{field}": values})
    plan = write(tmp_path / "recipe.yaml", recipe([step("first", "/health"), ask], holds("steps.ask.status", 200)))

    done = cli("explore", plan, "--target", target, "--build", "fixed", "--out", tmp_path, "--json")

    assert {(each["verdict"], each["alarming"]) for each in done.json["variants"]} == {
        ("passed", False),
        ("untested", True),
    }
    assert done.returncode == 6


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_bisect_finds_the_commit_and_skips_one_that_does_not_start(tmp_path):
    repository = shutil.copytree(CHAT, tmp_path / "chat")
    who = {f"GIT_{role}_{key}": "test@example.test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    environment = {**os.environ, **who, "GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=repository, env=environment, text=True).strip()

    server = (CHAT / "chat.py").read_text()
    target = (CHAT / "target.yaml").read_text()
    without_dedup = target.replace("flags: --dedup", "flags: --no-dedup")
    history = [
        ("Start", server, target),
        ("Tidy", server, target),
        ("Tidy again", server, target),
        ("Break the start", "raise SystemExit(3)", target),
        ("Mend the start", server, target),
        ("Lose deduplication", server, without_dedup),
        ("Carry on", server, without_dedup),
    ]
    git("init", "-q")
    for subject, code, settings in history:
        (repository / "chat.py").write_text(code)
        (repository / "target.yaml").write_text(settings)
        git("add", "-A")
        git("commit", "-q", "--allow-empty", "-m", subject)

    git("bisect", "start", "HEAD", f"HEAD~{len(history) - 1}")
    git("bisect", "run", FAULTCAP, "run", "recipe.yaml", "--target", "target.yaml", "--build", "fixed", "--bisect")

    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "Lose deduplication"
    assert [line for line in git("bisect", "log").splitlines() if "# skip" in line and "Break the start" in line]
