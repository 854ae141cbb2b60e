"""Source and installing."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runner.rig import FROM_SOURCE, ask, play, recipe, wait_until

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def installing(rig, then=""):
    return {"install": [["sh", "-c", f"echo >> {rig.root}/installs; {then}"]]}


def installs(rig):
    return len((rig.root / "installs").read_text())


def listing(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_runners_that_start_together_install_once(rig):
    runners = [rig.runner(**installing(rig, "sleep 0.3")) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert {run.outcome for run in pool.map(lambda runner: play(runner, recipe()), runners)} == {"passed"}
    assert installs(rig) == 1


def test_a_failed_install_is_begun_again_from_nothing(rig):
    keys = installing(rig, f"test ! -e half && touch half && cat {rig.root}/network")
    failed = rig.run(recipe(), **keys)
    assert failed.outcome == "provisioning_failed"
    assert "network" in failed.reason
    (rig.root / "network").touch()
    assert rig.run(recipe(), **keys).outcome == "passed"


def test_an_interrupted_install_is_never_reused(rig):
    keys = installing(rig, f"test -e {rig.root}/quick || sleep 600")
    cancel = threading.Event()
    with rig.runner(**keys) as runner, ThreadPoolExecutor(1) as pool:
        running = pool.submit(play, runner, recipe(), cancel=cancel)
        wait_until((rig.root / "installs").exists)
        cancel.set()
        assert running.result().outcome == "measurement_failed"
    assert rig.leftovers() == []
    (rig.root / "quick").touch()
    assert rig.run(recipe(), **keys).outcome == "passed"
    assert installs(rig) == 2


def test_a_new_install_clears_out_those_long_unused(rig):
    for name in ("unused", "used"):
        rig.run(recipe(), install=[["touch", name]])
    for receipt in rig.cache.glob("builds/*/installed.json"):
        os.utime(receipt, (0, 0))
    for name in ("used", "new"):
        rig.run(recipe(), install=[["touch", name]])
    assert {path.name for path in rig.cache.glob("builds/*/build/*")} == {"used", "new"}


def test_installing_follows_a_file_that_its_command_names(rig):
    keys = {"install": [["cp", "${target_dir}/requirements.txt", "${build_dir}"]]}
    keys["prepare"] = [["cp", "${build_dir}/requirements.txt", "."]]
    for text in ("one", "two"):
        (rig.project / "requirements.txt").write_text(text)
        assert rig.run(recipe(ask("read", path="requirements.txt")), **keys).answer("read") == text


def test_editing_code_changes_the_version_and_installs_only_if_an_input_changed(rig):
    (rig.project / "lock").write_text("1")
    keys = {**FROM_SOURCE, **installing(rig, "mkdir deps; cp lock deps/lock"), "install_inputs": ["./lock"]}
    looking = recipe(ask("about"), ask("read", path="deps/lock"))
    first = rig.run(looking, **keys)
    rig.edit_puppet()
    second = rig.run(looking, **keys)
    assert (first.answer("about")["code"], second.answer("about")["code"]) == ("first", "later")
    assert first.result.versions.build != second.result.versions.build
    assert (second.answer("read"), installs(rig)) == ("1", 1)
    (rig.project / "lock").write_text("2")
    assert (rig.run(looking, **keys).answer("read"), installs(rig)) == ("2", 2)


def test_a_file_that_installing_rewrites_stays_rewritten(rig):
    (rig.project / "config").write_text("raw")
    run = rig.run(recipe(ask("read", path="config")), **FROM_SOURCE, **installing(rig, "printf built > config"))
    assert run.answer("read") == "built"


def test_without_a_source_an_input_may_be_the_whole_folder(rig):
    for text in ("1", "1", "2"):
        (rig.project / "lock").write_text(text)
        assert rig.run(recipe(), **installing(rig), install_inputs=["."]).outcome == "passed"
    assert installs(rig) == 2


def test_a_misspelt_install_input_is_refused(rig):
    run = rig.run(recipe(), **FROM_SOURCE, **installing(rig), install_inputs=["pakage.json"])
    assert run.outcome == "provisioning_failed"
    assert "pakage.json" in run.reason


@needs_git
def test_a_ref_and_the_working_tree_are_builds_and_the_checkout_is_untouched(rig):
    (rig.project / ".gitignore").write_text(".env\n")
    (rig.project / "deleted").write_text("committed")
    rig.git("init")
    rig.git("add", ".")
    rig.git("commit", "-m", "First")
    rig.edit_puppet()
    (rig.project / "deleted").unlink()
    (rig.project / ".env").write_text("ignored")
    (rig.project / "nëw file").write_text("untracked")
    builds = {"head": {"source": {"git": "HEAD"}}, "tree": {}, "typo": {"source": {"git": "mian"}}}
    keys = {**FROM_SOURCE, **installing(rig, "touch made"), "builds": builds}
    reads = [ask("read", id=f"read{index}", path=path) for index, path in enumerate(["deleted", ".env", "nëw file"])]
    looking = recipe(*reads, ask("about"), ask("note", text="a"))
    rig.write_target(**keys)
    before = listing(rig.project)

    def seen(run):
        return [run.answer("about")["code"], *(run.answer(step["id"]) for step in reads)]

    absent = "FileNotFoundError"
    assert seen(rig.run(looking, build="head", **keys)) == ["first", "committed", absent, absent]
    assert seen(rig.run(looking, build="tree", **keys)) == ["later", absent, absent, "untracked"]
    assert "'mian' cannot be read" in rig.run(looking, build="typo", **keys).reason
    assert listing(rig.project) == before


@needs_git
def test_outside_a_repository_gitignore_still_counts_and_the_store_is_never_source(rig):
    (rig.project / ".gitignore").write_text("ignored\n")
    (rig.project / "ignored").touch()
    (rig.project / "home").mkdir()
    (rig.project / "home" / "key").touch()
    steps = ask("read", path="ignored"), ask("read", id="key", path="home/key")
    run = rig.run(recipe(*steps), options={"hidden": [rig.project / "home"]}, **FROM_SOURCE)
    assert run.answer("read") == run.answer("key") == "FileNotFoundError"


def test_code_that_installing_compiled_is_never_stale_though_it_is_no_declared_input(rig):
    (rig.project / "lock").write_text("")
    (rig.project / "src").mkdir()
    keys = {**FROM_SOURCE, **installing(rig, "cat src/*.c > built"), "install_inputs": ["lock"]}
    seen = []
    for name, text in [("src/a.c", "1"), ("notes", "-"), ("src/b.c", "2"), ("src/a.c", "3")]:
        (rig.project / name).write_text(text)
        seen.append(rig.run(recipe(ask("read", path="built")), **keys).answer("read"))
    assert (seen, installs(rig)) == (["1", "1", "12", "32"], 3)


def test_a_copied_base_keeps_what_its_set_up_removed_or_replaced(rig):
    for name in ("gone", "now-a-folder", "folder/gone", "now-a-file/inner", "tree/deep/gone"):
        (rig.project / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.project / name).write_text("shipped")
    change = "rm -r gone now-a-* folder/gone tree; mkdir now-a-folder; touch now-a-file"
    look = "find gone now-a-* folder tree -printf '%y %p,' > found"
    steps = ask("run", arguments=["sh", "-c", f"{look}; true"]), ask("read", path="found")
    run = rig.run(
        recipe(*steps, setup=[ask("run", "change", arguments=["sh", "-c", change])]), **FROM_SOURCE, base="copy"
    )
    assert run.answer("read") == "f now-a-file,d now-a-folder,d folder,"


def test_a_target_that_exits_just_after_its_last_answer_does_not_pass(rig):
    soon = "sh -c 'sleep 0.02; kill -9 $0' $PPID > /dev/null 2>&1 &"
    run = rig.run(recipe(ask("run", arguments=["sh", "-c", soon])))
    assert (run.outcome, "exited by itself" in run.reason) == ("measurement_failed", True)
