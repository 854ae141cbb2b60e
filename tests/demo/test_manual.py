"""The README's commands do what it says, and the manual's links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.engine import FAULTCAP, ROOT

README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)


def shell(script, cwd=ROOT):
    env = {**os.environ, "PATH": f"{Path(FAULTCAP).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True, check=False)


def test_the_run_commands_exit_as_their_comments_say():
    commands = re.findall(r"^(faultcap run .*?) +# exit (\d): (\w+)$", README, re.MULTILINE)
    assert len(commands) == 2
    for command, code, outcome in commands:
        done = shell(command)
        assert done.returncode == int(code)
        assert f"{outcome} on " in done.stdout


def test_the_cut_works_when_pasted_and_says_what_the_readme_quotes(tmp_path):
    [block] = [block for block in BLOCKS if "faultcap cut" in block]
    shutil.copytree(ROOT / "examples/timesheets", tmp_path / "examples/timesheets")
    done = shell(block, tmp_path)
    assert done.returncode == 0, done.stderr
    assert f'"{done.stdout.splitlines()[0]}"' in README
    case = "".join(path.read_text() for path in tmp_path.glob("cases/*/*.yaml"))
    assert ("clocked_out: null" in case, "millbrook" in case, "Okonkwo" in case) == (True, False, False)


@pytest.mark.servers
def test_the_curl_examples_report_import_and_find(site_url):
    [block] = [block for block in BLOCKS if "curl" in block]
    done = shell(block.replace("http://127.0.0.1:8000", site_url).replace("curl ", r"curl -w '\n' "))
    assert done.returncode == 0, done.stderr
    reported, imported, found = map(json.loads, done.stdout.splitlines())
    assert imported["counts"]["entries"] == 24
    assert [anomaly["id"] for anomaly in found["results"]] == [reported["id"]]


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()] == []
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in README] == []
