"""A run's answers from files and approvals, where there is no store."""

import getpass
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from faultcap.errors import InvalidFile, Refusal
from faultcap.runner.gateway.answers import Answers, FixtureIndex, Taken
from faultcap.spec.files import documents
from faultcap.spec.fixtures import Fixture, FixturesFile, check_file
from faultcap.spec.journal import Journal
from faultcap.spec.rules.checks import check_known
from faultcap.spec.target import Target

HEAD_BYTES = 65536
OWN_KEY = re.compile(rb'(\A\W*|[\r\n])(fixtures|format)"?\s*:')
JOURNAL = re.compile(rb'\W*format"\s*:\s*1\s*,\s*"started_at"')


def answers_from(files: Iterable[str], approve: Sequence[str], target: Target) -> Answers:
    explicit = [name for name, dependency in target.dependencies.items() if dependency.mode == "live_explicit"]
    for name in approve:
        if name not in explicit:
            advice = documents.suggest(name, explicit)
            raise Refusal(f"--approve takes a dependency whose mode is live_explicit, not {name!r}. {advice}")
    fixtures = [fixture for given in files for fixture in read_fixtures(given, target).fixtures]
    return Answers(fixtures=FixtureIndex(fixtures, target), approvals={name: _user() for name in approve})


def read_fixtures(given: str, target: Target) -> Taken:
    """The fixtures in `FILE`, or in `DEPENDENCY=FILE` where a recording's host is not declared."""
    tool, _, name = given.partition("=")
    chosen, path = (tool, Path(name)) if name and tool in target.dependencies else (None, Path(given))
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InvalidFile(str(path), f"it cannot be read: {error.strerror}.") from None

    if not JOURNAL.match(head) and not _is_recording(head):
        return Taken(load_fixtures(path, target))

    from faultcap.importers.reading import read_file
    from faultcap.runner.gateway import recorded

    if JOURNAL.match(head):
        taken = recorded.from_journal(_read_journal(path), path.name, target)
    else:
        recording = read_file(path).recording
        taken = recorded.from_recording(recording.exchanges if recording else [], path.name, target, chosen)
    taken.fixtures = [fixture for fixture in taken.fixtures if chosen in (None, fixture.tool)]
    if not taken.fixtures:
        raise InvalidFile(str(path), taken.nothing_taken(f"write DEPENDENCY={path}"))
    return taken


def load_fixtures(path: Path, target: Target) -> list[Fixture]:
    def check(file: FixturesFile) -> Iterator[documents.Problem]:
        yield from check_file(file)
        for index, fixture in enumerate(file.fixtures):
            yield from check_known(fixture.tool, target.dependencies, "dependency", ("fixtures", index, "tool"))

    return documents.load(path, FixturesFile, check).fixtures


def _is_recording(head: bytes) -> bool:
    """Anything with neither of a fixtures file's two keys at its top level."""
    return bool(head.strip()) and not OWN_KEY.search(head)


def _read_journal(path: Path) -> Journal:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Journal)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidFile(str(path), f"it is not a whole journal: {error}.") from None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
