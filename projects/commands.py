"""The base of every command that uses the store."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from typing import Any, NoReturn

from django.core.management.base import BaseCommand, CommandParser

from faultcap.cli.main import INTERRUPTED, report_refusal
from faultcap.errors import Refusal
from faultcap.terminal import print_json, say
from projects.errors import as_refusal
from projects.models import Actor, Project
from projects.store import open_store


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


class StoreCommand(BaseCommand):
    """Subclasses define `add_options` and `run`. The first line of their module's docstring is their help."""

    makes_store = False
    """Whether a missing store is made, rather than refused with exit 2."""
    destroys = False
    """Whether it takes --yes, to hand to `terminal.confirm`."""

    requires_system_checks = []
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color"
    }  # fmt: skip
    as_json = False

    def add_options(self, parser: ArgumentParser) -> None:
        pass

    def run(self, args: Namespace) -> int | None:
        """Do the work and give the exit code; None is 0."""
        raise NotImplementedError

    def open_store(self) -> None:
        open_store(create=self.makes_store)

    def report(self, document: Any, *lines: str) -> None:
        """Print the result: `document` under --json, and otherwise the lines."""
        if self.as_json:
            print_json(document)
        else:
            say("\n".join(lines))

    def operator(self, slug: str) -> Actor:
        """Who a command acts as, in the project that it names."""
        if project := Project.objects.filter(slug=slug).first():
            return project.operator()
        known = ", ".join(Project.objects.order_by("slug").values_list("slug", flat=True))
        remedy = f"Choose one of: {known}." if known else "Make one with `faultcap token create`."
        raise Refusal(f"There is no project {slug!r}. {remedy}", code="unknown_project")

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        self.help = sys.modules[self.__module__].__doc__ or ""
        parser = super().create_parser(prog_name, subcommand, **options)
        parser.error = partial(self.refuse_usage, parser)  # type: ignore[method-assign]
        return parser

    def add_arguments(self, parser: CommandParser) -> None:
        self.add_options(parser)
        parser.add_argument("--json", action="store_true", help="print one JSON document")
        if self.destroys:
            parser.add_argument("--yes", action="store_true", help="do not ask before destroying anything")

    def run_from_argv(self, argv: list[str]) -> None:
        self.as_json = "--json" in argv
        super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        self.as_json = options["json"]
        try:
            self.open_store()
            code = self.run(Namespace(**options))
        except KeyboardInterrupt:
            code = INTERRUPTED
        except Exception as error:
            if refusal := as_refusal(error):
                self.refuse(refusal)
            raise
        if code:
            sys.exit(code)

    def refuse_usage(self, parser: CommandParser, message: str) -> NoReturn:
        self.refuse(Refusal(f"{message[0].upper()}{message[1:]}. See `{parser.prog} --help`.", code="bad_usage"))

    def refuse(self, refusal: Refusal) -> NoReturn:
        sys.exit(report_refusal(refusal, as_json=self.as_json))
