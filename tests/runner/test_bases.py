"""Bases: made once, copied for each run, and never shared between runs."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from faultcap import seam
from faultcap.errors import Refusal
from faultcap.runner.runner import BaseFailed
from faultcap.runner.state.bases import Base
from faultcap.spec.journal import Effect, WorkspaceOpened
from tests.runner.rig import FROM_SOURCE, ask, play, python, recipe

SETUP = [{**ask("note", id="first", text="${fresh.word}"), "capture": {"word": "$[0]"}}]
NOTING = recipe(ask("note", text="${word}!"), setup=SETUP)


def counting(rig):
    return {"prepare": [["sh", "-c", f"echo >> {rig.root}/prepared"]]}


def times_prepared(rig):
    return len((rig.root / "prepared").read_text())


@pytest.mark.parametrize("kind", ["copy", "rebuild"])
def test_each_run_starts_from_the_same_state_and_fresh_values(rig, kind):
    with rig.runner(base=kind, **counting(rig)) as runner:
        first, second = play(runner, NOTING), play(runner, NOTING)
    word = first.workspace.fresh["word"]
    assert len(word) == 32
    assert first.answer("note") == second.answer("note") == [word, f"{word}!"]
    assert first.result.versions == second.result.versions
    assert times_prepared(rig) == 1
    assert any(getattr(event, "step", "") == "first" for event in second.journal.events) == (kind == "rebuild")


def test_a_base_is_frozen_after_a_clean_stop(rig):
    assert rig.run(recipe(ask("read", path="stopped"), setup=SETUP), base="copy").answer("read") == "cleanly"


def test_runs_side_by_side_share_one_base_and_no_row_or_port(rig, isolation):
    with rig.runner(base="copy", **counting(rig)) as runner, ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: play(runner, NOTING), range(3)))
    assert [len(run.answer("note")) for run in runs] == [2, 2, 2]
    assert len({run.workspace.path for run in runs}) == 3
    assert times_prepared(rig) == 1
    assert rig.leftovers() == []


def test_a_later_command_reuses_a_base_only_with_a_source(rig):
    keys = {"base": "copy", **counting(rig)}
    assert len({rig.run(NOTING, **keys).result.versions.base for _ in range(2)}) == 2
    assert len({rig.run(NOTING, **keys, **FROM_SOURCE).result.versions.base for _ in range(2)}) == 1
    assert times_prepared(rig) == 3


def test_an_old_base_or_another_set_up_is_built_again(rig):
    with rig.runner(base="copy", base_ttl="5m") as runner:
        base = runner.base_for(NOTING)
        assert runner.base_for(recipe(ask("about"), setup=SETUP)) is base
        assert runner.base_for(recipe(setup=[ask("note", text="other")])).key != base.key
        with seam.pinned(seam.now() + timedelta(minutes=6)):
            assert runner.base_for(NOTING).version != base.version
    assert Base.decode(base.encode()) == base


def test_files_are_rendered_again_for_each_start(rig):
    steps = ask("write", path="etc/app.ini", text="spoilt"), ask("read", path="etc/app.ini")
    run = rig.run(
        recipe(*steps, setup=SETUP, faults=[{"kind": "crash", "at": "write"}]),
        base="copy",
        files={"etc/app.ini": "${url} ${workspace} $${kept}"},
    )
    assert run.answer("read") == f"{run.workspace.url} {run.workspace.path} ${{kept}}"


def test_a_path_that_the_state_remembers_leads_to_each_copy(rig, isolation):
    remember = python("import sys; open('pointer', 'w').write(sys.argv[1])", "${workspace}/uploads")
    with rig.runner(prepare=[remember]) as runner, ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: play(runner, recipe(ask("append_at", pointer="pointer"))), range(3)))
    assert [run.answer("append_at") for run in runs] == ["x"] * 3
    assert rig.leftovers() == []


def test_a_dependency_address_that_the_state_remembers_leads_to_each_copy(rig, isolation):
    hook = {"hook": {"effect": "write", "mode": "sandbox", "respond": {"status": 202}}}
    calling = recipe(ask("call_stored", path="hook"), setup=[ask("write", path="hook", text="${dependencies.hook}")])
    with rig.runner(base="copy", dependencies=hook) as runner, ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: play(runner, calling), range(2)))
    assert [len(run.journal.of(Effect)) for run in runs] == [1, 1]


def test_a_candidate_runs_its_own_code_and_files_on_the_baseline_state(rig):
    keys = {
        **FROM_SOURCE,
        "start": ["${python}", "-Sc", "import runpy; runpy.run_module('puppet', run_name='__main__')", "${port}"],
        "base": "copy",
        "builds": {"one": {"vars": {"colour": "red"}}, "two": {"vars": {"colour": "blue"}}},
        "files": {"colour": "${vars.colour}"},
    }
    (rig.project / "dropped.py").write_text("")
    steps = ask("about"), ask("read", path="colour"), ask("read", id="old", path="dropped.py"), ask("note", text="b")
    both = recipe(*steps, setup=[ask("note", id="first", text="a")])
    with rig.runner(**keys) as baseline:
        base = baseline.base_for(both)
    rig.edit_puppet()
    (rig.project / "dropped.py").unlink()
    with rig.runner("two", **keys) as candidate:
        run = play(candidate, both, base=base)
    assert (run.answer("about")["code"], run.answer("read"), run.answer("note")) == ("later", "blue", ["a", "b"])
    assert run.answer("old") == "FileNotFoundError"
    assert run.result.versions.base == base.version
    assert run.result.versions.build != base.build


def test_a_failed_set_up_gives_no_base(rig):
    broken = recipe(setup=[ask("read", path="missing")])
    with rig.runner(base="copy") as runner:
        assert play(runner, broken).outcome == "provisioning_failed"
        with pytest.raises(BaseFailed, match="500"):
            runner.base_for(broken)


def test_a_failed_prepare_shows_its_log(rig):
    run = rig.run(recipe(), prepare=[python("raise SystemExit('bad migration')")])
    assert run.outcome == "provisioning_failed"
    assert "bad migration" in run.reason


@pytest.mark.parametrize("lack", [{"needs": ["token"]}, {"imported_base": "b1"}])
def test_an_incomplete_recipe_makes_no_workspace(rig, lack):
    run = rig.run(recipe(**lack))
    assert run.outcome == "capture_incomplete"
    assert not run.journal.of(WorkspaceOpened)


def test_an_imported_base_replaces_what_prepare_made_until_it_is_withdrawn(rig):
    kept = {"b1": {"data/seed": b"imported"}}

    def imported(name):
        if name not in kept:
            raise Refusal("That base was erased.")
        return kept[name]

    reading = recipe(ask("read", path="data/seed"), imported_base="b1")
    prepare = [["sh", "-c", "mkdir data; echo empty > data/seed"]]
    with rig.runner(options={"imported": imported}, prepare=prepare, **FROM_SOURCE) as runner:
        assert play(runner, reading).answer("read") == "imported"
        kept.clear()
        run = play(runner, reading)
    assert (run.outcome, run.reason) == ("capture_incomplete", "That base was erased.")
    assert not list(rig.cache.glob("bases/*"))
