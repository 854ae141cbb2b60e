"""Registered sources. They open real data, so only the host's command line registers one."""

from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from django.db import transaction
from django.db.models import QuerySet

from capsules import jobs, ledger, runs, vault
from capsules.runs.target_files import copy_in
from faultcap import seam
from faultcap.cut.cutting import database_for
from faultcap.cut.sources.opening import TIMEOUT_SECONDS, check_source
from faultcap.errors import Refusal
from investigations.cuts.models import Access, Source
from projects.actors.members import lock_project
from projects.models import Actor, Project, Role

MOST_DAILY_CUTS = 1000
ONLY_AN_OPERATOR = "A source opens real data, so it is added and removed only with `faultcap source`."
KEEP_IT_OUT = "Move it out of the target's folder, or have git ignore it, and run `faultcap target add` again."


def add_source(
    address: str,
    *,
    target: str,
    build: str,
    password: str = "",
    name: str = "",
    database: str | None = None,
    most_rows: int | None = None,
    query_seconds: int = TIMEOUT_SECONDS,
    actor: Actor,
) -> Source:
    """It is tried first. One with the same name is replaced, which is how a password is changed."""
    actor.require_operator(ONLY_AN_OPERATOR)
    project, registered = actor.project, runs.target_named(target, actor=actor)
    registered.spec.build(build)
    access = _access(address, password)
    database = database_for(registered.spec, access.address, database)
    check_source(with_password(access), registered.spec.databases[database].engine, query_seconds)
    with transaction.atomic():
        lock_project(project)
        _require_uncopied(access, project)
        name = name or registered.name
        earlier = sources_of(project).filter(name=name).first()
        source, old = (earlier, [earlier.content]) if earlier else (Source(project=project, name=name), [])
        source.target_name, source.build, source.database = registered.name, build, database
        source.most_rows, source.query_seconds = most_rows, query_seconds
        source.content = vault.seal(project, "source", access)
        source.save()
        ledger.record(project, actor, "source.registered", source.id, source.content)
    vault.destroy(project, old)
    return source


def _require_uncopied(access: Access, project: Project) -> None:
    for target in runs.targets_of(project):
        if access.file and (name := copy_in(vault.unseal(target.files, bytes), access.file)):
            raise Refusal(
                f"The source is among the files of the target {target.name}, as {name}, "
                f"so the store holds its raw rows in version {target.version} of that target. {KEEP_IT_OUT}",
                code="source_in_target",
            )


def refuse_source_files(project: Project, archive: bytes, **_: object) -> None:
    for source in sources_of(project):
        if source.access.file and (name := copy_in(archive, source.access.file)):
            raise Refusal(
                f"The target's file {name} holds the raw rows of the source {source}, "
                f"and the store would copy it. {KEEP_IT_OUT}",
                code="source_in_target",
            )


def remove_source(source: Source, *, actor: Actor) -> None:
    """Cuts that are under way stop. Those that have ended stay."""
    actor.require_operator(ONLY_AN_OPERATOR)
    vault.destroy(source.project, [source.content])
    ledger.record(source.project, actor, "source.removed", source.id)
    for cut in source.cuts.filter(job__ended_at=None).select_related("job"):
        jobs.cancel(cut.job, actor=actor)


@transaction.atomic
def set_budget(source: Source, daily_cuts: int, *, actor: Actor) -> Source:
    """From now on, up to this many new anomalies a day are tried on it."""
    actor.require(Role.ADMIN)
    vault.require(source.content)
    source.daily_cuts, source.automatic_since = (
        daily_cuts,
        (source.automatic_since or seam.now()) if daily_cuts else None,
    )
    source.save(update_fields=["daily_cuts", "automatic_since", "updated_at"])
    ledger.record(source.project, actor, "source.budget_set", source.id, daily_cuts=daily_cuts)
    return source


def sources_of(project: Project) -> QuerySet[Source]:
    return Source.objects.filter(project=project, content__state="live").select_related("content").order_by("name")


def source_named(name: str | None, project: Project) -> Source:
    """With no name, the only one."""
    known = list(sources_of(project))
    fitting = [source for source in known if name in (None, "", source.name)]
    if len(fitting) == 1:
        return fitting[0]
    if not known:
        raise Refusal("The project has no source. An operator adds one with `faultcap source add`.", code="no_source")
    raise Refusal(f"Choose one of these sources: {', '.join(map(str, known))}.", code="unknown_source")


def with_password(access: Access) -> str:
    """For the database client in this process, and nothing else."""
    if not access.password:
        return access.address
    scheme, _, rest = access.address.partition("://")
    user = urlsplit(access.address).netloc.rpartition("@")[0]
    return f"{scheme}://{user}:{quote(access.password, safe='')}@{rest.removeprefix(f'{user}@')}"


def _access(address: str, password: str) -> Access:
    if "://" not in address:
        return Access(str(Path(address).resolve()))
    try:
        parts = urlsplit(address)
    except ValueError:
        raise Refusal("The source's address is not a URL.", code="invalid_url") from None
    if parts.password is not None or "password" in parse_qs(parts.query):
        raise Refusal(
            "Leave the password out of the address, where other users of this machine can read it. "
            "Give it with --password-stdin.",
            code="password_in_address",
        )
    return Access(address, password)
