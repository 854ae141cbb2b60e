"""Importing a database as a base, handing it to a run, and taking it away again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args
from uuid import UUID

import msgspec
from django.db import transaction

from capsules import ledger, runs, vault
from capsules.jobs import Attempt
from capsules.sanitizing.rules import policy_for
from capsules.vault.models import DESTROYED, Sealed
from faultcap.errors import Refusal
from faultcap.imported_bases import contents
from faultcap.imported_bases.sanitizing import column_reports, sanitize
from faultcap.imported_bases.subsets import Rows, base_id_of
from faultcap.privacy.policy import Treatment
from faultcap.spec.target import Target
from investigations.bases.models import BaseDetails, ImportedBase
from projects.errors import NotFound
from projects.models import AccessScope, Actor, Role

BASES = ImportedBase.objects.select_related("content", "sealed_details", "imported_by")
WAL_WARNING = (
    "The database uses a write-ahead log. If it was copied while in use, its latest changes are missing: "
    "make the copy with VACUUM INTO."
)


def import_base(
    data: bytes, *, target: str, path: str = "", title: str = "", treat: Iterable[str] = (), actor: Actor
) -> ImportedBase:
    """`treat` holds lines such as `message.body=omit`."""
    actor.require(Role.ANALYST)
    registered = runs.target_named(target, actor=actor)
    path, policy = _database_path(registered.spec, path), policy_for(actor.project)
    database = contents.read(data, "The file")
    sanitized = sanitize(database, vault.pseudonym_key(actor.project), policy, dict(map(_treatment, treat)))
    details = BaseDetails(
        title=title or path,
        path=path,
        policy=policy.label,
        columns=column_reports(sanitized.database, sanitized.changed),
        warnings=[*sanitized.warnings, *([WAL_WARNING] if contents.uses_wal(data) else [])],
    )
    subjects = [f"{kind}:{value}" for kind, value in sanitized.subjects]
    return _store(sanitized.database, details, actor, subjects=subjects, target_name=registered.name)


def store_reduced(reference: str, *, scope: AccessScope | None, actor: Actor) -> ImportedBase:
    """The rows that a minimization kept, as a base that outlives the erasure of a person who is not in it."""
    base = base_named(reference, actor=actor)
    rows = rows_of(base)
    database = rows.only(rows.kept_by(reference))
    details = msgspec.structs.replace(
        base.details, title=f"{base.details.title}, minimized", columns=column_reports(database, {}), warnings=[]
    )
    return _store(database, details, actor, target_name=base.target_name, scope=scope, reduced_from=base)


def base_named(reference: str, *, actor: Actor) -> ImportedBase:
    try:
        return BASES.get_for(actor, UUID(base_id_of(reference)))
    except (ValueError, NotFound):
        raise Refusal(
            "The recipe's imported_base is not the id of one of this project's imported bases.", code="unknown_base"
        ) from None


def rows_of(base: ImportedBase) -> Rows:
    return Rows(contents.read(vault.unseal(base.content, bytes), str(base)))


def files_for_run(attempt: Attempt, reference: str) -> tuple[Sealed, Mapping[str, bytes]]:
    base = base_named(reference, actor=attempt.actor)
    if reference == base_id_of(reference):
        return base.content, {base.details.path: vault.unseal(base.content, bytes)}
    rows = rows_of(base)
    return base.content, {base.details.path: contents.write(rows.only(rows.kept_by(reference)))}


def details_of(bases: Sequence[ImportedBase]) -> dict[UUID, BaseDetails]:
    """By base id, leaving out those that are gone."""
    details = vault.unseal_many([base.sealed_details for base in bases], BaseDetails)
    return {base.id: details[base.sealed_details_id] for base in bases if base.sealed_details_id in details}


def revoke_base(base: ImportedBase, *, actor: Actor) -> None:
    actor.require(Role.APPROVER)
    vault.require(base.content)
    vault.revoke(base.project, [base.content])
    ledger.record(base.project, actor, "imported_base.revoked", base.id)


def delete_base(base: ImportedBase, *, actor: Actor) -> None:
    """Destroy it, revoked or not, with the frozen copies that runs start from."""
    actor.require(Role.ADMIN)
    if base.content.state in DESTROYED:
        vault.require(base.content)
    vault.revoke(base.project, [base.content])  # First, so that a run in flight can freeze no further copy.
    copies = Sealed.objects.keyed().filter(kind="base", edges__parent=base.content).distinct()
    vault.destroy(base.project, [base.content, *copies])
    ledger.record(base.project, actor, "imported_base.deleted", base.id)


def _store(
    database: contents.Database, details: BaseDetails, actor: Actor, subjects: Iterable[str] = (), **row: Any
) -> ImportedBase:
    project, data = actor.project, contents.write(database)
    with transaction.atomic():
        content = vault.seal(project, "imported_base", data, subjects=subjects)
        base = ImportedBase.objects.create(
            project=project,
            rows=database.row_count,
            content=content,
            sealed_details=vault.seal(project, "base_details", details, part_of=content),
            imported_by=actor,
            **row,
        )
        ledger.record(project, actor, "imported_base.stored", base.id, content, rows=base.rows)
    return base


def _database_path(target: Target, path: str) -> str:
    """Only the operator's target says which files are databases, so an upload cannot replace code or settings."""
    paths = [*(probe.sqlite for probe in target.probes.values()), *(each.path for each in target.databases.values())]
    known = sorted({path.removeprefix("${workspace}/") for path in paths if path})
    if path in known or (not path and len(known) == 1):
        return path or known[0]
    remedy = f"Give one of these as the path: {', '.join(known)}." if known else "It has none: an operator adds one."
    raise Refusal(
        f"An imported base takes the place of a SQLite database of {target.name}, or one that a sqlite probe reads. "
        f"{remedy}",
        code="unknown_database",
    )


def _treatment(line: str) -> tuple[str, Treatment]:
    column, _, wanted = (part.strip() for part in line.rpartition("="))
    for treatment in get_args(Treatment):
        if column and treatment == wanted.lower():
            return column, treatment
    raise Refusal(
        f"Write a treatment as TABLE.COLUMN=HOW, where HOW is one of: {', '.join(get_args(Treatment))}.",
        code="invalid_treatment",
    )
