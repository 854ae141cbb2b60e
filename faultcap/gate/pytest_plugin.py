"""Collects a folder of regression cases as pytest tests, under the gate's rules.

pytest loads this in every project that has Faultcap installed, so it imports the engine only for a cases.lock.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from faultcap.gate.cases import Case

OPTIONS = {
    "target": "the target file that regression cases run on",
    "build": "the candidate: one of that target's builds",
    "locked": "the lock to hold the cases to, such as the base branch's",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("faultcap")
    for name, text in OPTIONS.items():
        group.addoption(f"--faultcap-{name}", help=text)
        parser.addini(f"faultcap_{name}", text)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return CaseFolder.from_parent(parent, path=file_path) if file_path.name == "cases.lock" else None


def _path(config: pytest.Config, name: str) -> Path | None:
    if given := config.getoption(f"faultcap_{name}"):
        return config.invocation_params.dir / given
    return config.rootpath / written if (written := config.getini(f"faultcap_{name}")) else None


class CaseFolder(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from faultcap.errors import Refusal
        from faultcap.gate.folder import read_cases
        from faultcap.spec.loading import load_target

        target = _path(self.config, "target")
        self.build = self.config.getoption("faultcap_build") or self.config.getini("faultcap_build")
        if not (target and self.build):
            raise self.CollectError("Regression cases need --faultcap-target and --faultcap-build, or their ini keys.")
        try:
            self.target_file = load_target(target)
            self.target_file.target.build(self.build)
            cases = read_cases(self.path.parent, _path(self.config, "locked"))
        except Refusal as refusal:
            raise self.CollectError(refusal.detail) from None
        if not cases:
            raise self.CollectError("The lock lists no cases, so nothing would be measured.")
        for case in cases:
            yield CaseItem.from_parent(self, name=case.name, case=case, folder=self)


class CaseItem(pytest.Item):
    def __init__(self, *, case: "Case", folder: CaseFolder, **options: Any) -> None:
        super().__init__(**options)
        self.case = case
        self.folder = folder

    def runtest(self) -> None:
        from faultcap.gate.running import run_case
        from faultcap.runner.runner import Runner
        from faultcap.terminal import one_line

        with Runner(self.folder.target_file, self.folder.build) as runner:
            result = run_case(self.case, runner)
        if result.blocks:
            pytest.fail(one_line(f"{result.outcome}: {result.reason}"), pytrace=False)
        if result.proof_note:
            self.warn(pytest.PytestWarning(one_line(f"{self.name} is {result.proof}: {result.proof_note}")))
        if result.status == "open":
            pytest.xfail(one_line(result.reason))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
