"""What a target's databases, seeds and probes do, for someone who writes a recipe and cannot open its file."""

import os
from collections.abc import Iterator

import msgspec

from faultcap.judge.timeline import counted
from faultcap.privacy.sanitizer import Sanitizer
from faultcap.spec.placeholders import as_text
from faultcap.spec.recipe import flatten
from faultcap.spec.rules.seeds import arguments_in
from faultcap.spec.target import Command, Database, Probe, Seed, Target

ENGINES = {"postgres": "PostgreSQL", "mysql": "MySQL or MariaDB", "sqlite": "SQLite"}


class Part(msgspec.Struct, frozen=True):
    name: str
    does: str
    how: list[str] = []
    """Its query, requests or commands, without the secrets that the sanitizer knows."""


class Parts(msgspec.Struct, frozen=True):
    databases: list[Part]
    seeds: list[Part]
    probes: list[Part]


def parts_of(target: Target, *, with_commands: bool) -> Parts:
    describer = _Describer(with_commands)
    return Parts(
        [describer.database(*each) for each in target.databases.items()],
        [describer.seed(*each) for each in target.seeds.items()],
        [describer.probe(*each) for each in target.probes.items()],
    )


class _Describer:
    def __init__(self, with_commands: bool) -> None:
        self._with_commands = with_commands
        self._sanitizer = Sanitizer(os.urandom(32), secrets_only=True)
        self._sanitizer.keeps_placeholders = True

    def database(self, name: str, database: Database) -> Part:
        place = "on a server that each workspace starts" if database.has_server else f"in {database.path}"
        migrated = f", migrated by {counted(len(database.migrate), 'command')}" if database.migrate else ""
        return Part(name, f"{ENGINES[database.engine]}, {place}{migrated}.", [*self._commands(*database.migrate)])

    def seed(self, name: str, seed: Seed) -> Part:
        steps, taken = list(flatten(seed.steps)), sorted(arguments_in(seed))
        sentences = [
            "Runs a command, and gives the values that it prints."
            if seed.command
            else f"Plays {counted(len(steps), 'step')}."
        ]
        if taken:
            sentences.append(f"Takes {', '.join(taken)}.")
        if given := [value for step in steps for value in step.capture]:
            sentences.append(f"Gives {', '.join(given)}.")
        requests = [f"{step.request.method} {step.request.path}" for step in steps if step.request]
        return Part(name, " ".join(sentences), [*self._commands(seed.command), *map(self._sanitizer.text, requests)])

    def probe(self, name: str, probe: Probe) -> Part:
        if probe.http:
            does, how = f"Asks the target{f' as {probe.principal}' if probe.principal else ''}", f"GET {probe.http}"
        elif probe.command:
            does, how = "Reads the rows that a command prints", None
        else:
            does, how = f"Queries {probe.database or probe.sqlite or 'a PostgreSQL database'}", probe.query
        keyed = f", and tells rows apart by {', '.join(probe.key)}" if probe.key else ""
        shown = [self._sanitizer.text(how.strip())] if how else [*self._commands(probe.command)]
        return Part(name, f"{does}{keyed}. Assertions read it as state.{name}.", shown)

    def _commands(self, *commands: Command | None) -> Iterator[str]:
        for command in filter(None, commands) if self._with_commands else ():
            words = [as_text(word) for word in command]
            # An option names the word after it, as in `--password hunter2`.
            named = zip(["", *words], words, strict=False)
            yield " ".join(
                self._sanitizer.field(before.lstrip("-") if before.startswith("-") else "", word)
                for before, word in named
            )
