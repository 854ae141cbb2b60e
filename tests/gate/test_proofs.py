import shutil
import subprocess
from pathlib import Path

import pytest

from faultcap.gate.folder import read_contents
from tests.gate.test_folder_gate import edit
from tests.support.engine import cli, holds, recipe, step, write, write_target

SEED = """print('{"captures": {"key": "k"}}')\n"""
SEND = step("send", "/items", "POST", {"headers": {"Idempotency-Key": "${key}"}, "body": "b"}, expect=201)
AGAIN = step("again", "/items", "POST", {"headers": {"Idempotency-Key": "k"}, "body": "b"})
TWICE = recipe(
    [SEND, AGAIN],
    holds("size(state.items)", 1, id="once"),
    setup=[{"id": "key", "seed": "key"}],
    title="Twice",
)


def git(folder, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
    return subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A case that failed on the working tree, which has been fixed since."""
    root = tmp_path_factory.mktemp("repository")
    write_target(
        root,
        source="src",
        builds={"work": {"vars": {"flavour": "faulty"}}},
        start=["${python}", "-IS", "app.py", "${port}"],
        seeds={"key": {"command": ["sh", "-c", "${python} -IS seed.py"]}, "unused": {"command": ["true"]}},
    )
    (root / "src").mkdir()
    (root / "app.py").rename(root / "src/app.py")
    (root / "src/seed.py").write_text(SEED)
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "Faulty")
    plan = write(root / "twice.yaml", TWICE)
    done = cli("cases", "add", "cases", plan, "--target", ".", "--build", "work", "--repeat", 1, cwd=root)
    assert done.returncode == 0, done.stderr
    shutil.copy(root / "cases/cases.lock", root / "base.lock")
    edit(root / "src/app.py", "import os\n", "import os\nos.environ['FLAVOUR'] = 'fixed'\n")
    git(root, "commit", "-am", "Fixed")
    return root


@pytest.fixture(autouse=True)
def repository(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "repository"))


def gate(*more):
    done = cli("gate", "cases", "--target", ".", "--build", "work", "--json", *more)
    return done.returncode, done.json["cases"][0]["proof"], done.json["cases"][0]["proof_note"] or ""


def locked():
    return gate("--locked", "base.lock")


def cases(action, *more):
    return cli("cases", action, "cases", *more, "--target", ".", "--repeat", 1)


def test_a_case_is_proved_on_its_commit_and_other_edits_leave_it_proved():
    assert read_contents(Path("cases/twice")).facts.reproduced.commit == git(".", "rev-parse", "HEAD~").strip()
    edit(Path("target.yaml"), "true", "false")
    Path("src/seed.py").write_bytes(SEED.replace("\n", "\r\n").encode())
    assert locked() == (0, "proved", "")
    edit(Path("target.yaml"), "work:", "renamed:")
    assert cases("prove").returncode == 0


def test_a_seed_that_hides_the_bug_gets_through_in_no_way():
    edit(Path("src/seed.py"), '"k"', '"other"')
    edit(Path("cases/twice/recipe.yaml"), "equals: 1", "equals: 2")
    cli("cases", "lock", "cases")
    assert gate()[:2] == (0, "unproved")
    assert locked()[:2] == (1, "unproved")
    assert "recipe.yaml and file seed.py changed since its proof" in locked()[2]
    assert (cases("prove").returncode, cases("approve", "twice", "--reason", "Trust me").returncode) == (1, 1)
    lock = Path("cases/cases.lock")
    lock.write_text(lock.read_text().partition("    proof:")[0])
    assert "once did not fail" in locked()[2]


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [("src/seed.py", "print", "pass; print", "file seed.py"), ("target.yaml", "by id", "by id desc", "probe items")],
)
def test_an_honest_edit_gets_through_with_a_new_proof(file, old, new, named):
    edit(Path(file), old, new)
    code, _, note = locked()
    assert (code, note.startswith(f"{named} changed")) == (1, True)
    assert cases("prove").returncode == 0
    assert locked() == (0, "proved", "")


def test_an_edit_that_the_old_build_cannot_run_needs_an_approval():
    Path("src/newer.py").write_text("")
    edit(Path("src/seed.py"), "print", "open('newer.py'); print")
    refused = cases("prove")
    assert (refused.returncode, "cases approve" in refused.stdout) == (1, True)
    assert cases("approve", "twice", "--reason", "Sign-in is new").returncode == 0
    assert "approved: Sign-in is new" in Path("cases/cases.lock").read_text()
    assert locked() == (0, "approved", "Sign-in is new")
    edit(Path("src/seed.py"), "print", "pass; print")
    assert locked()[:2] == (1, "unproved")


def test_a_case_cannot_choose_another_build_to_fail_on_without_an_approval():
    edit(
        Path("target.yaml"), "builds:\n", "builds:\n  old: {vars: {flavour: other}, source: {git: HEAD~, path: src}}\n"
    )
    assert cases("prove", "--build", "old").returncode == 0
    assert "another failure or build" in locked()[2]


def test_cases_run_side_by_side_or_alone():
    for name in ("b", "a"):
        shutil.copytree("cases/twice", f"cases/{name}")
    arguments = "gate", "cases", "--target", ".", "--build", "work"
    assert [case["name"] for case in cli(*arguments, "--jobs", 2, "--json").json["cases"]] == ["twice", "a", "b"]
    one = cli(*arguments, "--case", "cases/twice/")
    assert (one.returncode, "green" in one.stdout) == (0, False)
    assert "not the whole gate, which has 2 more" in one.stdout
    assert cli(*arguments, "--case", "twise").returncode == 2
