"""What `verify --deep` does: every stored journal is judged again, twice. Its report holds no payload."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal
from uuid import UUID

import msgspec
from msgspec.structs import replace

from capsules import vault
from capsules.runs.contents import CapsuleContents, RunInput
from capsules.runs.models import Capsule, Run
from faultcap import __version__, seam
from faultcap.judge import repeats
from faultcap.judge.causes import first_flaw
from faultcap.judge.changes import changes
from faultcap.judge.outcome import judge
from faultcap.judge.timeline import counted
from faultcap.spec.common import version_of
from faultcap.spec.journal import Journal
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Result
from projects.models import Project

IMPORTED = "came in a bundle, sanitized after judging, and so were held against each other but not the sealed digest"
OLDER = "were judged by another release, so only the outcome and each verdict were held against the sealed result"
Verdict = Literal["deterministic", "broken", "nothing_verified"]
ALWAYS_LEFT_OUT = (
    "Direct database writes are outside the journal, so a replay cannot see them.",
    "Replays are not compared with live records, which people may rightly have edited.",
    "A comparison's two runs are replayed, but its verdict is not worked out again.",
)


class ReplayProblem(msgspec.Struct, frozen=True):
    kind: Literal["run", "capsule"]
    id: UUID
    problem: Literal["corrupt", "causality", "unjudgeable", "nondeterministic", "digest_mismatch"]
    detail: str


class ReplayReport(msgspec.Struct, frozen=True, kw_only=True):
    verdict: Verdict
    summary: str
    journals: int
    events: int
    problems: list[ReplayProblem]
    gone: dict[str, int]
    """How many runs and capsules could not be replayed, by what became of their payload."""
    bounds: list[str]


def report_of(
    journals: int, events: int, problems: list[ReplayProblem], gone: dict[str, int], partly: dict[str, int]
) -> ReplayReport:
    verdict: Verdict = "broken" if problems else "deterministic" if journals else "nothing_verified"
    summary = f"{counted(journals, 'journal')} replayed twice, with the same result as was sealed."
    if problems:
        first = problems[0]
        summary = f"{counted(len(problems), 'problem')}. The first is in {first.kind} {first.id}: {first.detail}"
    elif not journals:
        summary = "Nothing verified: there is no journal to replay."
    gone = {"expired": 0, "erased": 0, **gone}
    states = ", ".join(f"{count:,} {state}" for state, count in gone.items())
    bounds = [f"Runs and capsules whose payloads could not be replayed: {states}."]
    bounds += [f"{count:,} {how}." for how, count in partly.items()]
    return ReplayReport(
        verdict=verdict,
        summary=summary,
        journals=journals,
        events=events,
        problems=problems,
        gone=gone,
        bounds=[*bounds, *ALWAYS_LEFT_OUT],
    )


class Flaw(Exception):
    """Its arguments are a `ReplayProblem`'s problem and detail."""


class Replayed(msgspec.Struct):
    """One replay of a run or a capsule, from its ciphertext on. Two of them share nothing."""

    sealed: Result
    result: Result
    journals: list[Journal]
    sealed_changes: object = None
    changes: object = None


def verify_replay(project: Project, progress: Callable[[int, int], None] | None = None) -> ReplayReport:
    """Superseded capsules are replayed too. `progress` gets how many of how many are done."""
    runs = Run.objects.filter(project=project).exclude(outcome="").select_related("content", "sealed_result")
    capsules = Capsule.objects.filter(project=project).select_related("content", "sealed_journal")
    rows = [(rows, id) for rows in (runs, capsules) for id in rows.order_by("created_at").values_list("id", flat=True)]
    journals = events = 0
    problems, gone, partly = [], Counter[str](), Counter[str]()
    for done, (table, row_id) in enumerate(rows, 1):
        row: Run | Capsule = table.get(pk=row_id)
        try:
            replayed, how = _verify(row)
            journals += len(replayed.journals)
            events += sum(len(journal.events) for journal in replayed.journals)
            partly.update([how] if how else [])
        except vault.Gone as absence:
            gone[str(absence.state)] += 1
        except Flaw as flaw:
            problems.append(ReplayProblem("run" if isinstance(row, Run) else "capsule", row.id, *flaw.args))
        if progress:
            progress(done, len(rows))
    return report_of(journals, events, problems, dict(gone), dict(partly))


def _verify(row: Run | Capsule) -> tuple[Replayed, str | None]:
    """The replay, and in what way its check against the sealed digest fell short, if it did."""
    first, second = _replay(row), _replay(row)
    if version_of([first.result, first.changes]) != version_of([second.result, second.changes]):
        raise Flaw("nondeterministic", "two replays of one journal gave different results.")
    if isinstance(row, Capsule) and row.run_id is None:
        return first, IMPORTED
    older = first.sealed.versions.runner != __version__
    sealed, replayed = [first.sealed, first.sealed_changes], [first.result, first.changes]
    if older:
        sealed, replayed = list(_verdicts(first.sealed)), list(_verdicts(first.result))
    if version_of(sealed) != version_of(replayed):
        raise Flaw("digest_mismatch", "its journal does not give the result that was sealed.")
    return first, OLDER if older else None


def _replay(row: Run | Capsule) -> Replayed:
    try:
        with seam.pinned(row.created_at, ids_from=str(row.id)):
            return _replay_run(row) if isinstance(row, Run) else _replay_capsule(row)
    except vault.Corrupt as damage:
        raise Flaw("corrupt", damage.detail) from None
    except msgspec.DecodeError:
        raise Flaw("unjudgeable", "a payload holds an event or a field that this release does not know.") from None


def _replay_run(run: Run) -> Replayed:
    recipe, sealed, journals = vault.unseal(run.content, RunInput).recipe, run.result, run.journals()
    if sealed is None or not journals:
        raise Flaw("corrupt", "it has finished, but its result or its journal is missing.")
    return Replayed(sealed, repeats.combine([_judged(recipe, journal) for journal in journals]), journals)


def _replay_capsule(capsule: Capsule) -> Replayed:
    contents, journal = vault.unseal(capsule.content, CapsuleContents), capsule.journal()
    result, sealed = _judged(contents.recipe, journal), contents.result
    # A capsule keeps only the deciding journal, so what its result says of the other repeats is checked with its run.
    if sealed.repeats.runs > 1:
        sealed = replace(sealed, repeats=result.repeats, gaps=sealed.gaps[: len(result.gaps)])
    return Replayed(sealed, result, [journal], contents.changes, changes(journal))


def _judged(recipe: Recipe, journal: Journal) -> Result:
    if flaw := first_flaw(journal):
        raise Flaw("causality", f"in its journal, {flaw}.")
    return judge(recipe, journal)


def _verdicts(result: Result) -> Iterator[object]:
    yield result.outcome
    yield from ((assertion.id, assertion.verdict) for assertion in result.assertions)
