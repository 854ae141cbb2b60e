"""Sends a gate's results to the corpus's history, with the commit and the CI job that they are of."""

import os
from contextlib import suppress
from uuid import UUID

from faultcap.errors import Refusal
from faultcap.gate import server
from faultcap.gate.cases import Case
from faultcap.gate.rules import CaseResult
from faultcap.gate.server import Origin, Reported, Results
from faultcap.runner.state.source import commit_of
from faultcap.spec.files import documents
from faultcap.spec.target import TargetFile

COMMIT_VARIABLES = ("GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "CIRCLE_SHA1", "GIT_COMMIT")
LINK_VARIABLES = ("CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL")


def origin_of(target_file: TargetFile, build: str, commit: str | None, link: str | None) -> Origin:
    source = target_file.target.build(build).source or target_file.target.source
    commit = commit or (source and commit_of(source, target_file.directory)) or _first_set(COMMIT_VARIABLES)
    with suppress(KeyError):
        link = link or "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    found = {"build": build, "commit": commit, "link": link or _first_set(LINK_VARIABLES)}
    return documents.convert(found, Origin, "--commit and --link")


def _first_set(names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def report(
    address: str, token: str | None, origin: Origin, target: str, cases: list[Case], results: list[CaseResult]
) -> str:
    """Says what came of it. The gate's verdict stands whether or not the store takes the results."""
    reported = []
    for case, result in zip(cases, results, strict=True):
        with suppress(ValueError):  # A lock may hold any text as an id.
            if case.id and case.contents:
                reported.append(Reported(id=UUID(case.id), outcome=result.outcome, digests=case.contents.digests))
    sent = Results(build=origin.build, commit=origin.commit, link=origin.link, target=target, cases=reported)
    try:
        recorded = server.report(address, token, sent).recorded
    except Refusal as refusal:
        return f"The results did not join the corpus's history, which takes an analyst's token. {refusal.detail}"
    return f"The results of {len(recorded)} of {len(cases)} cases joined the corpus's history"
