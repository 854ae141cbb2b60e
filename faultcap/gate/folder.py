"""Regression cases in git: a folder for each, and `cases.lock`, which lists them all with their digests."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal

from msgspec.structs import asdict, replace

from faultcap.errors import InvalidFile, Refusal
from faultcap.gate.cases import Case, Contents, Facts, LockedCase, Proof, differing
from faultcap.spec.common import Label, Spec, version_of
from faultcap.spec.dataset import Dataset
from faultcap.spec.files import documents
from faultcap.spec.fixtures import FixturesFile, check_file
from faultcap.spec.loading import load_recipe
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Gap

LOCK = "cases.lock"
SCHEMAS = "_schemas"
LOCK_HEADING = "# Written by `faultcap cases`. A gate refuses a case that no longer matches its digests.\n"


class Listing(Spec, frozen=True, kw_only=True):
    id: str | None = None
    digests: dict[str, str] = {}
    open: date | None = None
    gap: Gap | None = None
    """Why the store could not give it. It stays listed, and red, until it is retired there."""
    failure: str | None = None
    proof: Proof | None = None

    @property
    def last_proof(self) -> Proof:
        """A lock from before proofs were recorded, or a store, vouches for the case as it is listed."""
        return self.proof or Proof(digests=self.digests)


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
    own = _listings(_folder(root))
    listings = documents.load(locked, Lock).cases if locked else own
    unlisted = [name for name in _names(root) if name not in listings]
    if unlisted and not locked and not (root / LOCK).exists():
        gap = Gap(outcome="measurement_failed", reason=f"there is no {LOCK}. Run `faultcap cases lock {root}`")
        return [Case(name=name, gap=gap) for name in unlisted]
    held = _held_to_another_lock if locked else _held_to_its_lock
    names = (*listings, *unlisted)
    return [
        held(_read_case(root / name, listings.get(name), own.get(name)), listings.get(name), root) for name in names
    ]


def read_as_they_are(root: Path) -> list[Case]:
    """Whether or not they match the lock."""
    own = _listings(_folder(root))
    return [_read_case(root / name, own.get(name), own.get(name)) for name in dict.fromkeys([*own, *_names(root)])]


def chosen(cases: list[Case], names: list[str]) -> list[Case]:
    """All of them if no name is given. A case's folder counts as its name."""
    known, wanted = [case.name for case in cases], [Path(name).name for name in names]
    for name in wanted:
        if name not in known:
            raise Refusal(f"There is no case {name!r}. {documents.suggest(name, known)}", code="unknown_case")
    return [case for case in cases if case.name in (wanted or known)]


def _folder(root: Path) -> Path:
    if not root.is_dir():
        raise Refusal(f"{root} is not a folder of cases. `faultcap cases pull` or `cases add` makes one.")
    return root


def _read_case(folder: Path, listing: Listing | None, own: Listing | None) -> Case:
    case = Case(name=folder.name, id=listing.id if listing else None, proof=own.last_proof if own else None)
    if listing and listing.gap:
        return replace(case, gap=listing.gap)
    if not folder.is_dir():
        return replace(
            case, gap=Gap(outcome="capture_incomplete", reason="it is in the lock, and its folder is missing")
        )
    try:
        return replace(case, contents=read_contents(folder))
    except InvalidFile as error:
        return replace(case, gap=Gap(outcome="capture_incomplete", reason=error.detail))


def _held_to_its_lock(case: Case, listing: Listing | None, root: Path) -> Case:
    if not (case.contents and listing):
        return case
    if changed := differing(listing.digests, case.contents.digests):
        change = f"{' and '.join(f'{part}.yaml' for part in changed)} changed"
        advice = f"run `faultcap cases prove {root} --target FILE`, or `cases lock` to leave it unproved"
        return _blocked(case, f"{change} since the lock. Undo that or, if it is intended, {advice}")
    if _is_open_for_longer(case.contents, listing):
        advice = f"Undo that or, if it is intended, run `faultcap cases lock {root}`"
        return _blocked(case, f"it was marked open, or for longer, since the lock. {advice}")
    return case


def _held_to_another_lock(case: Case, listing: Listing | None, root: Path) -> Case:
    if not (case.contents and listing):
        return LockedCase(**asdict(case))
    if _is_open_for_longer(case.contents, listing):
        return _blocked(case, "it was marked open, or for longer, since the lock. A change cannot excuse itself")
    same = case.contents.facts.failure == listing.failure or case.contents.digests["case"] == listing.digests.get(
        "case"
    )
    return LockedCase(**asdict(case), trusted=listing.last_proof, same_failure=same)


def _blocked(case: Case, reason: str) -> Case:
    return replace(case, contents=None, gap=Gap(outcome="measurement_failed", reason=reason))


def _is_open_for_longer(contents: Contents, listing: Listing) -> bool:
    # Removing the mark, or bringing its date forward, only makes the gate stricter.
    return (contents.facts.open_until or date.min) > (listing.open or date.min)


def relock(root: Path) -> list[str]:
    """Accept the folder as it is now. Each case keeps its last proof, which an edit has outdated."""
    old = _listings(_folder(root))
    new = {name: listing for name, listing in old.items() if listing.gap}
    for name in _names(root):
        documents.convert(name, Label, str(root / name))
        was = old.get(name, Listing())
        case = Case(name=name, id=was.id, contents=read_contents(root / name), proof=was.last_proof)
        new.setdefault(name, _listing(case))
    _write_lock(root, new)
    return list(new)


def list_case(root: Path, case: Case) -> None:
    """Lock one case of the folder as it is now, with its proof."""
    documents.convert(case.name, Label, str(root / case.name))
    _write_lock(root, {**_listings(root), case.name: _listing(case)})


def note_id(root: Path, name: str, case_id: str) -> None:
    listings = _listings(root)
    _write_lock(root, {**listings, name: replace(listings.get(name, Listing()), id=case_id)})


def write_facts(folder: Path, facts: Facts) -> None:
    (folder / "case.yaml").write_text(documents.dump(facts), encoding="utf-8")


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
        case = _keeping_its_commit(case, root / name)
        known = listings.get(name, Listing()).proof
        is_known = known and known.uses is not None and case.contents and known.digests == case.contents.digests
        plan.append(replace(case, name=name, proof=known if is_known else case.proof))
    removed = [names[case_id] for case_id in retired if case_id in names]
    for name in (*removed, *(names[case.id] for case in plan if case.id in names and not case.contents)):
        shutil.rmtree(root / name, ignore_errors=True)
        del listings[name]
    for case in plan:
        _write_case(root, case)
        listings[case.name] = _listing(case)
    _write_lock(root, listings)
    return removed


def _keeping_its_commit(case: Case, folder: Path) -> Case:
    """A store knows a build by its name alone."""
    with suppress(InvalidFile):
        old = documents.load(folder / "case.yaml", Facts) if (folder / "case.yaml").exists() else None
        if case.contents and old and old.reproduced.commit and old.assertions == case.contents.facts.assertions:
            reproduced = replace(
                case.contents.facts.reproduced, build=old.reproduced.build, commit=old.reproduced.commit
            )
            facts = replace(case.contents.facts, reproduced=reproduced, vars=old.vars)
            return replace(case, contents=replace(case.contents, facts=facts))
    return case


def _names(root: Path) -> list[str]:
    return sorted({file.parent.name for name in ("case", "recipe") for file in root.glob(f"*/{name}.yaml")})


def _listings(root: Path) -> dict[str, Listing]:
    return dict(documents.load(root / LOCK, Lock).cases) if (root / LOCK).exists() else {}


def _listing(case: Case) -> Listing:
    if case.contents is None:
        return Listing(id=case.id, gap=case.gap)
    facts, digests = case.contents.facts, case.contents.digests
    return Listing(id=case.id, digests=digests, open=facts.open_until, failure=facts.failure, proof=case.proof)


def _write_case(root: Path, case: Case) -> None:
    if (contents := case.contents) is None:
        return
    folder = root / case.name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "minimized.yaml").unlink(missing_ok=True)
    fixtures = FixturesFile(format=1, fixtures=contents.fixtures)
    files = {"case": contents.facts, "recipe": contents.recipe, "minimized": contents.minimized, "fixtures": fixtures}
    for old in folder.glob("*rows*.yaml"):
        old.unlink()
    for name, document in files.items():
        if isinstance(document, Recipe):
            document = _with_data_in_files(document, folder, "rows" if name == "recipe" else f"{name}-rows")
        if document is not None:
            (folder / f"{name}.yaml").write_text(documents.dump(document), encoding="utf-8")


def _with_data_in_files(recipe: Recipe, folder: Path, stem: str) -> Recipe:
    """Cases from one schema share its file. Each has its own rows beside its recipe."""
    data = {}
    for name, dataset in recipe.data.items():
        shared = Dataset(schema=dataset.schema, standard=dataset.standard)
        parts = {
            f"../{SCHEMAS}/{version_of(shared).removeprefix('sha256:')[:12]}.yaml": shared,
            f"{stem}.yaml" if len(recipe.data) == 1 else f"{stem}-{name}.yaml": replace(
                dataset, schema="", standard={}
            ),
        }
        for path, part in parts.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(documents.dump(part), encoding="utf-8")
        data[name] = Dataset(files=list(parts))
    return replace(recipe, data=data)


def _remove_unused_schemas(root: Path) -> None:
    recipes = "".join(
        path.read_text("utf-8", "replace") for path in root.glob("*/*.yaml") if path.parent.name != SCHEMAS
    )
    for schema in root.glob(f"{SCHEMAS}/*.yaml"):
        if schema.name not in recipes:
            schema.unlink()


def _write_lock(root: Path, listings: dict[str, Listing]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    _remove_unused_schemas(root)
    lock = Lock(format=1, cases=dict(sorted(listings.items())))
    (root / LOCK).write_text(LOCK_HEADING + documents.dump(lock), encoding="utf-8")
