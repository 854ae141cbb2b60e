"""Opens what `--from` names: a database's URL, a dump or a SQLite file."""

import gzip
import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from faultcap.compression import GZIP_MAGIC
from faultcap.cut.sources.mysql import MysqlSource
from faultcap.cut.sources.postgres import PostgresSource
from faultcap.cut.sources.source import Source, SourceFailed
from faultcap.cut.sources.sqlite import SqliteSource
from faultcap.imported_bases.contents import MAGIC
from faultcap.runner.databases.engine import Engine, Server
from faultcap.runner.databases.sqlite import Sqlite
from faultcap.runner.errors import WorkspaceError
from faultcap.runner.runner import Runner
from faultcap.spec.recipe import Recipe
from faultcap.spec.target import Build, Database, EngineName, Target, TargetFile

SCHEMES: dict[str, EngineName] = {
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
}
SERVERS: dict[EngineName, type[PostgresSource | MysqlSource]] = {"postgres": PostgresSource, "mysql": MysqlSource}
TIMEOUT_SECONDS = 30


def engine_of(address: str) -> EngineName | None:
    """None for a dump, which is taken to be of the target's own engine."""
    scheme, is_url, _ = address.partition("://")
    if is_url:
        if scheme not in SCHEMES:
            raise SourceFailed("A source is a postgresql:// or mysql:// URL, a dump, or a SQLite file.")
        return SCHEMES[scheme]
    with _opened(Path(address)) as file:
        return "sqlite" if file.read(len(MAGIC)) == MAGIC else None


@contextmanager
def open_source(
    address: str,
    engine: EngineName,
    runner: Runner,
    seconds: float = TIMEOUT_SECONDS,
    cancel: threading.Event | None = None,
) -> Iterator[Source]:
    direct = _connected(address, engine, seconds)
    with closing(direct) if direct else _restored(Path(address), engine, runner, cancel) as source:
        yield source


def check_source(address: str, engine: EngineName, seconds: float) -> None:
    """Raises SourceFailed unless it can be opened. No row is read, and a dump is not restored."""
    if source := _connected(address, engine, seconds):
        source.close()


def _connected(address: str, engine: EngineName, seconds: float) -> Source | None:
    """None for a dump."""
    found = engine_of(address)
    if found != engine and (found or engine == "sqlite"):
        raise SourceFailed(f"The target's database is {engine}, and the source is {found or 'not a SQLite file'}.")
    if found is None:
        return None
    return SqliteSource(Path(address)) if engine == "sqlite" else SERVERS[engine].at(address, seconds)


def reader_of(engine: Engine) -> Source:
    """A workspace's own database, read as a source is."""
    if isinstance(engine, Sqlite):
        return SqliteSource(engine.path)
    assert isinstance(engine, Server)
    with engine.explained():
        return SERVERS[engine.database.engine](engine.open())


@contextmanager
def _restored(dump: Path, engine: EngineName, runner: Runner, cancel: threading.Event | None) -> Iterator[Source]:
    """A dump is restored in a workspace of its own, where the target cannot find it."""
    plan = Target(
        format=1, name="dump", builds={"dump": Build()}, start=["true"], databases={"dump": Database(engine=engine)}
    )
    with runner.for_target(TargetFile(plan, dump.resolve().parent), "dump").workspace(
        Recipe(format=1, steps=[]), cancel=cancel
    ) as (system, _):
        server = system.databases.servers["dump"]
        try:
            system.services.create()
            with _opened(dump) as file, (system.workspace.path / "dump").open("wb") as copy:
                shutil.copyfileobj(file, copy)
            system.workspace.prepare([server.restore_command("dump")], "The dump", "restored")
            server.find_restored()
        except WorkspaceError as error:
            # What follows quotes the dump.
            raise SourceFailed(str(error).partition(" Its log ends:")[0]) from None
        with closing(reader_of(server)) as source:
            yield source


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file
    except (OSError, EOFError) as error:
        raise SourceFailed(
            f"The source {path.name} cannot be read: {getattr(error, 'strerror', None) or error}."
        ) from None
