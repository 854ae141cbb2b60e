"""Regression cases in git: a folder for each, and `cases.lock`, which lists them all with their digests."""

import shutil
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from faultcap.errors import InvalidFile, Refusal
from faultcap.gate.cases import Case, Contents, Facts
from faultcap.spec.common import Label, Spec
from faultcap.spec.files import documents
from faultcap.spec.fixtures import FixturesFile, check_file
from faultcap.spec.loading import load_recipe
from faultcap.spec.result import Gap

LOCK = "cases.lock"
LOCK_HEADING = "# Written by `faultcap cases`. A gate refuses a case that no longer matches its digests.\n"


class Listing(Spec, frozen=True, kw_only=True):
    id: str | None = None
    digests: dict[str, str] = {}
    open: date | None = None
    gap: Gap | None = None
    """Why the store could not give it. It stays listed, and red, until it is retired there."""


class Lock(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    cases: dict[Label, Listing]


def read_contents(folder: Path) -> Contents:
    fixtures, minimized = folder / "fixtures.yaml", folder / "minimized.yaml"
    return Contents(
        facts=documents.load(folder / "case.yaml", Facts),
        recipe=load_recipe(folder / "recipe.yaml"),
        minimized=load_recipe(minimized) if minimized.exists() else None,
        fixtures=documents.load(fixtures, FixturesFile, check_file).fixtures if fixtures.exists() else [],
    )


def read_cases(root: Path, locked: Path | None = None) -> list[Case]:
    """Every case that the lock lists, then any other in the folder: one more case cannot weaken a gate."""
    if not root.is_dir():
        raise Refusal(f"{root} is not a folder of cases. `faultcap cases pull` or `cases add` makes one.")
    listings = documents.load(locked, Lock).cases if locked else _listings(root)
    unlisted = [name for name in _names(root) if name not in listings]
    if unlisted and not locked and not (root / LOCK).exists():
        gap = Gap(outcome="measurement_failed", reason=f"there is no {LOCK}. Run `faultcap cases lock {root}`")
        return [Case(name=name, gap=gap) for name in unlisted]
    return [_read_case(root / name, listings.get(name)) for name in (*listings, *unlisted)]


def _read_case(folder: Path, listing: Listing | None) -> Case:
    case = Case(name=folder.name, id=listing.id if listing else None)
    if listing and listing.gap:
        return replace(case, gap=listing.gap)
    if not folder.is_dir():
        return replace(
            case, gap=Gap(outcome="capture_incomplete", reason="it is in the lock, and its folder is missing")
        )
    try:
        contents = read_contents(folder)
    except InvalidFile as error:
        return replace(case, gap=Gap(outcome="capture_incomplete", reason=error.detail))
    if listing and (change := _change(contents, listing)):
        reason = f"{change} since the lock. Undo that or, if it is intended, run `faultcap cases lock {folder.parent}`"
        return replace(case, gap=Gap(outcome="measurement_failed", reason=reason))
    return replace(case, contents=contents)


def _change(contents: Contents, listing: Listing) -> str | None:
    digests = contents.digests
    if changed := [part for part in digests | listing.digests if digests.get(part) != listing.digests.get(part)]:
        return f"{' and '.join(f'{part}.yaml' for part in changed)} changed"
    # Removing the mark, or bringing its date forward, only makes the gate stricter.
    if (contents.facts.open_until or date.min) > (listing.open or date.min):
        return "it was marked open, or for longer,"
    return None


def relock(root: Path) -> list[str]:
    """Accept the folder as it is now."""
    if not root.is_dir():
        raise Refusal(f"{root} is not a folder.")
    old = _listings(root)
    new = {name: listing for name, listing in old.items() if listing.gap}
    for name in _names(root):
        documents.convert(name, Label, str(root / name))
        new.setdefault(
            name, _listing(Case(name=name, id=old.get(name, Listing()).id, contents=read_contents(root / name)))
        )
    _write_lock(root, new)
    return list(new)


def require_free(root: Path, name: str) -> None:
    documents.convert(name, Label, "the case's name")
    if (root / name).exists() or name in _listings(root):
        raise Refusal(f"{root / name} exists already. Give another --name.", code="case_exists")


def add_case(root: Path, case: Case) -> None:
    listings = _listings(root)
    _write_case(root, case)
    _write_lock(root, {**listings, case.name: _listing(case)})


def mirror(root: Path, cases: Iterable[Case], retired: Iterable[str]) -> list[str]:
    """Make the folder hold a store's `cases`, and return the names of those removed as `retired`.

    The files of a case that the store can no longer give are deleted. Cases made elsewhere are left alone.
    """
    listings = _listings(root)
    names = {listing.id: name for name, listing in listings.items()}
    plan = []
    for case in cases:
        # A case keeps the name of its folder, unless it is gone: the name came from its title.
        name = names.get(case.id, case.name) if case.contents or case.pending else case.name
        if name != names.get(case.id) and (name in listings or (root / name).exists()):
            raise Refusal(f"{root / name} exists, and is not the server's case of that name. Rename it, then lock.")
        plan.append(replace(case, name=name))
    removed = [names[case_id] for case_id in retired if case_id in names]
    for name in (*removed, *(names[case.id] for case in plan if case.id in names and not case.contents)):
        shutil.rmtree(root / name, ignore_errors=True)
        del listings[name]
    for case in plan:
        _write_case(root, case)
        listings[case.name] = _listing(case)
    _write_lock(root, listings)
    return removed


def _names(root: Path) -> list[str]:
    return sorted({file.parent.name for name in ("case", "recipe") for file in root.glob(f"*/{name}.yaml")})


def _listings(root: Path) -> dict[str, Listing]:
    return dict(documents.load(root / LOCK, Lock).cases) if (root / LOCK).exists() else {}


def _listing(case: Case) -> Listing:
    if case.contents is None:
        return Listing(id=case.id, gap=case.gap)
    return Listing(id=case.id, digests=case.contents.digests, open=case.contents.facts.open_until)


def _write_case(root: Path, case: Case) -> None:
    if (contents := case.contents) is None:
        return
    folder = root / case.name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "minimized.yaml").unlink(missing_ok=True)
    fixtures = FixturesFile(format=1, fixtures=contents.fixtures)
    files = {"case": contents.facts, "recipe": contents.recipe, "minimized": contents.minimized, "fixtures": fixtures}
    for name, document in files.items():
        if document is not None:
            (folder / f"{name}.yaml").write_text(documents.dump(document), encoding="utf-8")


def _write_lock(root: Path, listings: dict[str, Listing]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    lock = Lock(format=1, cases=dict(sorted(listings.items())))
    (root / LOCK).write_text(LOCK_HEADING + documents.dump(lock), encoding="utf-8")
