"""Cuts both events of examples/wagtail from a source that it fills, and gates the cases on three releases.

A cold run is `faultcap run` of the finished case with no base kept. Each cut is timed as a whole process.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.support import EXAMPLES, report
from faultcap.runner.runner import Runner
from faultcap.runner.state.bases import NoBases
from faultcap.spec.loading import load_recipe, load_target
from faultcap.spec.recipe import Recipe
from faultcap.trial import run_trial

WAGTAIL = EXAMPLES / "wagtail"
PLANTED = re.compile(r"(?i)berggren|falconer|iturbe|kowalczyk|montague|magazine-post|md5\$salt")
# The command's own peak, without that of the servers that it starts.
MEASURED = (
    "import atexit, resource, sys; from faultcap_site.entry import main;"
    "atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr));"
    "sys.exit(main())"
)
MORE_PAGES = """
insert into wagtailcore_page (path, depth, numchild, title, draft_title, slug, url_path, seo_title, search_description,
    live, has_unpublished_changes, show_in_menus, expired, locked, content_type_id, locale_id, translation_key)
select left(path, 12) || lpad(n::text, 8, '0'), 5, 0, 'Issue ' || n, 'Issue ' || n, 'issue-' || n,
    '/issue-' || n || '/', '',
    '', false, false, false, false, false, content_type_id, 1, gen_random_uuid()
from wagtailcore_page, generate_series(20001, {}) n where slug = 'old'
"""


def cut(event: str, source: str, out: Path) -> dict[str, Any]:
    shutil.rmtree(out, ignore_errors=True)
    where = ["--target", WAGTAIL, "--build", "5.2", "--from", source, "--out", out, "--json"]
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, "cut", WAGTAIL / event, *where], capture_output=True, text=True
    )
    return json.loads(done.stdout) | {
        "seconds": time.perf_counter() - began,
        "peak": int(done.stderr.split()[-1]) / 1000,
    }


def outcome(recipe: Recipe, build: str) -> tuple[str, float]:
    runner = Runner(load_target(WAGTAIL), build, bases=NoBases())
    with runner.workspace(recipe):  # Installing is not part of a run.
        pass
    began = time.perf_counter()
    return run_trial(runner, recipe).result.outcome, time.perf_counter() - began


def measure(event: str, source: str, out: Path) -> tuple[bool, float]:
    made = cut(event, source, out)
    print(f"{event}: {made['reason']}")
    recipe = load_recipe(out / made["case"] / "recipe.yaml")
    (failed, cold), *later = (outcome(recipe, build) for build in ("5.2", "5.2.2", "treebeard-5.3"))
    assert [failed, *(each for each, _ in later)] == ["assertion_failed", "passed", "passed"], (failed, later)
    assert not PLANTED.search("".join(path.read_text() for path in out.rglob("*.yaml")))
    print(f"  {made['rows']['read']} rows read, {made['runs']} runs, {made['seconds']:.0f} s; a cold run {cold:.1f} s")
    met = [
        report(
            "  To the first reproduction, over a cold run", made["seconds_to_reproduce"] / cold, at_most=4, unit="x"
        ),
        report("  The whole cut, over a cold run", made["seconds"] / cold, at_most=30, unit="x"),
        report("  Rows kept", made["rows"]["kept"], at_most=25),
    ]
    return all(met), made["seconds"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2_000_000, help="in the large source")
    pages = parser.parse_args().pages
    empty = Recipe(format=1, steps=[])
    with Runner(load_target(WAGTAIL), "5.2").workspace(empty) as (system, _), tempfile.TemporaryDirectory() as folder:
        system.services.create()
        system.services.migrate()
        system.workspace.prepare([["${build_dir}/bin/python", "people.py", "fill", "20000"]], "The source")
        server, out = system.databases.servers["main"], Path(folder, "cases")
        source = f"postgresql://faultcap@/main?host={server.socket_folder}&port=5432"
        (locked, small), (export, _) = (measure(event, source, out) for event in ("locked-pages.json", "export.json"))

        server.fetch("update wagtailcore_pagelogentry set user_id = 1 where user_id is null")
        repaired = cut("export.json", source, out)
        print(f"From a repaired source: {repaired['reason']}")
        assert not repaired["reproduced"]

        server.fetch(MORE_PAGES.format(pages))
        server.fetch("analyze")
        large = cut("locked-pages.json", source, out)
        assert large["reproduced"], large
    scales = report(f"From {pages:,} pages, over 20,000", large["seconds"] / small, at_most=1.5, unit="x")
    return 0 if all([locked, export, scales, report("Its peak memory", large["peak"], at_most=300, unit=" MB")]) else 1


if __name__ == "__main__":
    sys.exit(main())
