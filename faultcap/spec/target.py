"""A target: how to install, start and observe the system under test. Trusted, and written by an operator."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from faultcap.errors import Refusal
from faultcap.spec.common import Duration, Label, Method, Name, Scalar, Spec, Status
from faultcap.spec.content import Base64, Content, Data, HeaderFields
from faultcap.spec.recipe import Step

Command = Annotated[list[Scalar], msgspec.Meta(min_length=1)]
SideEffectClass = Literal["none", "read", "write"]
EngineName = Literal["postgres", "mysql", "sqlite"]
Mode = Literal[
    "sandbox", "recorded_only", "pause_for_fixture", "simulator", "live_readonly", "live_explicit", "blocked"
]


class GitSource(Spec, frozen=True, kw_only=True):
    git: str
    path: str = "."


class Build(Spec, frozen=True, kw_only=True):
    vars: dict[Name, Scalar] = {}
    source: str | GitSource | None = None


class Ready(Spec, frozen=True, kw_only=True):
    path: str | None = None
    log: str | None = None
    within: Duration = "30s"


class Service(Spec, frozen=True, kw_only=True):
    start: Command
    prepare: list[Command] = []
    ready: Ready = Ready()
    late: bool = False


class Database(Spec, frozen=True, kw_only=True):
    engine: EngineName
    path: str | None = None
    """Of a SQLite file, in the workspace."""
    migrate: list[Command] = []

    @property
    def has_server(self) -> bool:
        return self.engine != "sqlite"

    @property
    def parts(self) -> tuple[str, ...]:
        """What `${databases.NAME.…}` offers."""
        return ("url", "host", "port", "user", "password", "name") if self.has_server else ("url", "name", "path")


class Respond(Spec, frozen=True, kw_only=True):
    status: Status = 200
    headers: HeaderFields[dict[str, Scalar]] = {}
    json: Data[Any | UnsetType] = UNSET
    body: Content[str | None] = None
    body_base64: Base64[str | None] = None


class Route(Spec, frozen=True, kw_only=True):
    path: str
    respond: Respond
    method: Method | None = None


class Simulator(Spec, frozen=True, kw_only=True):
    """A command that reads a call as JSON on standard input and prints its answer, shaped as `respond`."""

    command: Command
    name: str
    version: str
    timeout: Duration = "30s"


class Dependency(Spec, frozen=True, kw_only=True):
    effect: SideEffectClass
    mode: Mode
    respond: Respond | None = None
    routes: list[Route] = []
    hosts: list[str] = []
    idempotency_header: str | None = None
    volatile: list[str] = []
    url: str | None = None
    simulator: Simulator | None = None
    schema_version: str | None = None
    implementation_version: str | None = None
    metadata: dict[str, str] = {}


class Probe(Spec, frozen=True, kw_only=True):
    database: str | None = None
    sqlite: str | None = None
    postgres: str | None = None
    query: str | None = None
    http: str | None = None
    principal: str | None = msgspec.field(default=None, name="as")
    rows: str | None = None
    command: Command | None = None
    key: list[str] = []
    timeout: Duration = "30s"

    @property
    def is_traffic(self) -> bool:
        """Whether reading it can change the target, and so hide a bug."""
        return self.http is not None or self.command is not None


class Seed(Spec, frozen=True, kw_only=True):
    command: Command | None = None
    steps: list[Step] = []
    timeout: Duration = "1m"


class Tool(Spec, frozen=True, kw_only=True):
    command: Command
    report: str
    timeout: Duration = "10m"


class Target(Spec, frozen=True, kw_only=True):
    format: Literal[1]
    name: Label
    builds: Annotated[dict[str, Build], msgspec.Meta(min_length=1)]
    start: Command
    source: str | GitSource | None = None
    install: list[Command] = []
    install_inputs: list[str] = []
    files: dict[str, str] = {}
    prepare: list[Command] = []
    stop: Command | None = None
    env: dict[str, Scalar] = {}
    pass_env: list[str] = []
    open_vars: list[Name] = []
    """Variables that a branch may set to any text. The others take a number, a boolean or some build's value."""
    ready: Ready = Ready()
    base: Literal["copy", "rebuild"] = "rebuild"
    base_ttl: Duration = "30m"
    isolation: Literal["auto", "required"] = "auto"
    databases: dict[Name, Database] = {}
    services: dict[Name, Service] = {}
    dependencies: dict[Name, Dependency] = {}
    probes: dict[Name, Probe] = {}
    seeds: dict[Name, Seed] = {}
    tools: dict[Name, Tool] = {}
    idle: str | None = None
    idle_within: Duration = "1m"
    settle: Duration | None = None

    def build(self, name: str) -> Build:
        if name not in self.builds:
            raise Refusal(
                f"The target {self.name} has no build {name!r}. Choose one of: {', '.join(self.builds)}.",
                code="unknown_build",
            )
        return self.builds[name]


class TargetFile(msgspec.Struct, frozen=True):
    """A target with the folder that `${target_dir}` and its `source` are relative to."""

    target: Target
    directory: Path
    over_source: dict[str, Any] = {}
    """Files, by name, that replace those of a build's source: today's seed scripts in an old commit."""
