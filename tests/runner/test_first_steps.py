"""`faultcap doctor` and `faultcap init`."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

from faultcap.cli.main import main
from faultcap.spec.loading import load_target
from tests.runner.rig import EXAMPLES, require


@pytest.fixture
def faultcap(rig, monkeypatch, capsys):
    monkeypatch.chdir(rig.project)
    monkeypatch.setenv("FAULTCAP_CACHE", str(rig.cache))

    def call(*arguments):
        code = main([*map(str, arguments), "--json"])
        return code, json.loads(capsys.readouterr().out)

    return call


def states(report):
    return {check["name"]: check["state"] for check in report["checks"]}


def init_then_run(faultcap, *options):
    code, written = faultcap("init", *options)
    assert code == 0
    _, result = faultcap(*shlex.split(written["next"])[1:])
    return written["kind"], result["outcome"]


def test_doctor_reports_the_isolation_that_a_run_gets(faultcap, isolation):
    code, report = faultcap("doctor")
    (check,) = (check for check in report["checks"] if check["name"] == "isolation")
    assert (code, check["state"]) == (0, "ok" if isolation == "network" else "limited")
    assert check["detail"].startswith(isolation)


def test_doctor_fails_for_a_target_that_cannot_run_here(faultcap, rig, no_namespaces):
    target = rig.write_target(isolation="required", prepare=[["sh", "-c", ""], ["faultcap-has-no-such-tool"]])
    code, report = faultcap("doctor", "--target", target)
    assert code == 1
    assert states(report).items() >= {"isolation": "broken", "sh": "ok", "faultcap-has-no-such-tool": "broken"}.items()


def test_doctor_finds_a_program_or_a_ref_that_one_build_lacks(faultcap, rig):
    builds = {
        "here": {"vars": {"server": sys.executable}, "source": "."},
        "gone": {"vars": {"server": str(rig.project / "no-server")}, "source": {"git": "v9"}},
    }
    code, report = faultcap("doctor", "--target", rig.write_target(builds=builds, start=["${vars.server}", "${port}"]))
    assert (code, states(report)["build here"]) == (1, "ok")
    assert [name for name, state in states(report).items() if state == "broken"] == ["no-server", "build gone"]


def test_doctor_names_the_setting_for_an_unusable_cache(faultcap, rig, monkeypatch):
    monkeypatch.setenv("FAULTCAP_CACHE", str(rig.project / "puppet.py" / "cache"))
    code, report = faultcap("doctor")
    assert (code, states(report)["cache"]) == (1, "broken")
    assert "FAULTCAP_CACHE" in str(report)


def test_init_with_a_command_writes_files_that_run(faultcap):
    options = "--start", "python3 puppet.py $PORT", "--out", "qa/fault cap"
    assert init_then_run(faultcap, *options) == ("your command", "assertion_failed")  # The puppet answers 500 at /.


def test_init_asks_for_the_command_when_it_recognises_nothing(faultcap, rig):
    code, refusal = faultcap("init")
    assert (code, "--start" in refusal["detail"], list(rig.project.glob("*.yaml"))) == (2, True, [])


def test_init_never_overwrites(faultcap, rig):
    (rig.project / "target.yaml").write_text("mine")
    assert faultcap("init")[1]["error"] == "already_exists"
    assert (rig.project / "target.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("files", "start", "installed"),
    [
        (
            {"src/api/main.py": "api = FastAPI()", "pyproject.toml": '[project]\ndependencies = ["httpx>=1"]'},
            "uvicorn api.main:api --app-dir src",
            "install httpx>=1 fastapi uvicorn",
        ),
        ({"app.py": "app = flask.Flask(__name__)", "requirements.txt": ""}, "gunicorn app:app", "-r requirements.txt"),
        ({"package.json": '\ufeff{"scripts": {"start": "x", "build": "tsc"}}'}, "npm start", "npm run build"),
        ({"go.mod": "", "cmd/api/main.go": ""}, "${build_dir}/server", "./cmd/api"),
        ({"Procfile": "web: ./server --port=${PORT}\r\n"}, "./server --port=${port}", ""),
    ],
)
def test_init_recognises(faultcap, rig, files, start, installed):
    for name, text in files.items():
        (rig.project / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.project / name).write_text(text, encoding="utf-8")
    assert faultcap("init")[0] == 0
    target = load_target(rig.project / "target.yaml").target
    assert start in " ".join(target.start)
    assert installed in " ".join(word for command in target.install for word in command)


@pytest.mark.parametrize(("in_git", "builds"), [(True, ["working", "committed"]), (False, ["working"])])
def test_init_offers_the_last_commit_only_in_a_repository(faultcap, rig, in_git, builds):
    if in_git:
        subprocess.run(["git", "init", "--quiet"], check=True)
    faultcap("init", "--start", "./server")
    assert list(load_target(rig.project / "target.yaml").target.builds) == builds


@pytest.mark.parametrize(
    ("name", "content", "inputs"),
    [
        ("requirements.txt", "flask==3.0  # https://flask.test/\n# ./old\n", ["requirements.txt"]),
        ("requirements.txt", "flask\n.\n", []),
        ("requirements.txt", "-e .[web]", []),
        ("requirements.txt", "-r base.txt", []),
        ("requirements.txt", "libs/shared", []),
        ("package.json", {"main": "./server.js", "dependencies": {"@shop/cart": "^1.0.0"}}, ["package.json"]),
        ("package.json", {"dependencies": {"cart": "file:libs/cart"}}, []),
        ("package.json", {"workspaces": ["libs/*"]}, []),
    ],
)
def test_init_names_inputs_only_if_installing_reads_nothing_else(faultcap, rig, name, content, inputs):
    (rig.project / name).write_text(content if isinstance(content, str) else json.dumps(content))
    (rig.project / "server.js").touch()
    assert faultcap("init", "--start", "./server")[0] == 0
    assert list(load_target(rig.project / "target.yaml").target.install_inputs or []) == inputs


@pytest.mark.servers
def test_an_edit_to_code_that_an_install_script_compiles_is_run(faultcap, rig, monkeypatch):
    require("npm")
    monkeypatch.setenv("npm_config_offline", "true")
    scripts = {"prepare": "cp source.js compiled.js", "start": "node compiled.js"}
    (rig.project / "package.json").write_text(json.dumps({"scripts": scripts}))
    server = "require('http').createServer((_, out) => out.writeHead(%d).end()).listen(process.env.PORT, '127.0.0.1')"
    (rig.project / "source.js").write_text(server % 200)
    assert init_then_run(faultcap) == ("a Node project", "passed")

    (rig.project / "source.js").write_text(server % 500)
    assert faultcap("run", "recipe.yaml", "--target", ".", "--build", "working")[1]["outcome"] == "assertion_failed"


@pytest.mark.parametrize("line", ["make && ./server", "DEBUG=1 ./server", "'open", " "])
def test_init_refuses_a_shell_line(faultcap, rig, line):
    assert faultcap("init", "--start", line)[0] == 2
    assert not (rig.project / "target.yaml").exists()


@pytest.mark.thirdparty
def test_init_on_a_new_django_project(faultcap):
    subprocess.run([sys.executable, "-m", "django", "startproject", "mysite", "."], check=True, env={})
    assert init_then_run(faultcap) == ("a Django project", "passed")


@pytest.mark.servers
@pytest.mark.thirdparty
def test_init_on_a_node_project(faultcap, rig):
    require("npm")
    shutil.copytree(EXAMPLES / "node-coupons" / "app", rig.project, dirs_exist_ok=True)
    assert init_then_run(faultcap) == ("a Node project", "passed")
