"""Finds the command that was asked for, runs it, and turns a refusal into exit 2."""

import argparse
import os
import pkgutil
import signal
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

import faultcap
from faultcap.cli import commands
from faultcap.errors import Refusal
from faultcap.terminal import inert, print_json, progress, say

INTERNAL_ERROR = 70
BISECT_SKIP = 125
INTERRUPTED = 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.", code="bad_usage")


def main(argv: Sequence[str], more_commands: Mapping[str, str] | None = None, **defaults: object) -> int:
    """`more_commands` are those that need a store. They are only listed here, with their help.

    `defaults` are added to the command's arguments.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _exit_code(argv, more_commands or {}, defaults)
    # Git takes any other code below 128 for a bad commit. The arguments may not parse, so they are read as typed.
    bisecting = "run" in argv[:1] and any(argument.startswith("--bi") for argument in argv)
    return BISECT_SKIP if bisecting and 1 < code < 128 else code


def _exit_code(argv: Sequence[str], more_commands: Mapping[str, str], defaults: Mapping[str, object]) -> int:
    """Never 1 for an error, which would read as a failed assertion."""
    try:
        return _dispatch(argv, more_commands, defaults)
    except Refusal as refusal:
        return report_refusal(refusal, as_json="--json" in argv)
    except KeyboardInterrupt:
        report_refusal(Refusal("Interrupted.", code="interrupted"), as_json="--json" in argv)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        detail = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        return report_refusal(Refusal(detail, code="system_error"), as_json="--json" in argv)
    except Exception:
        import traceback

        progress(traceback.format_exc())
        detail = "Nothing was measured, because of a bug in Faultcap. Please report it, with the traceback."
        report_refusal(Refusal(detail, code="internal_error"), as_json="--json" in argv)
        return INTERNAL_ERROR


def report_refusal(refusal: Refusal, *, as_json: bool) -> int:
    if as_json:
        print_json({"error": refusal.code, "detail": inert(refusal.detail)})
    else:
        progress(f"faultcap: {refusal.detail}")
    return 2


def _dispatch(argv: Sequence[str], more_commands: Mapping[str, str], defaults: Mapping[str, object]) -> int:
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    if not argv or argv[0] in ("-h", "--help", "help"):
        say(_overview(names, more_commands))
        return 0 if argv else 2
    if argv[0] == "--version":
        say(f"faultcap {faultcap.__version__}")
        return 0
    if argv[0] not in names:
        from faultcap.spec.files.shapes import suggest

        advice = suggest(argv[0], sorted([*names, *more_commands]))
        raise Refusal(f"There is no command {argv[0]!r}. {advice}", code="bad_usage")
    command = _command(argv[0])
    parser = Parser(prog=f"faultcap {argv[0]}", description=command.__doc__)
    command.add_arguments(parser)
    parser.set_defaults(**defaults)
    parser.add_argument("--json", action="store_true", help="print one JSON document on standard output")
    status: int = command.main(parser.parse_args(argv[1:]))
    return status


def _command(name: str) -> ModuleType:
    return import_module(f"{commands.__name__}.{name}")


def _overview(names: list[str], more_commands: Mapping[str, str]) -> str:
    lines = ["usage: faultcap COMMAND [--help]"]
    own = {name: _command(name).__doc__ or "" for name in names}
    for heading, helps in (("Without a store", own), ("With the store in FAULTCAP_HOME", more_commands)):
        if helps:
            lines += ["", f"{heading}:"]
            lines += [f"  {name:<11}{text.partition(chr(10))[0]}" for name, text in sorted(helps.items())]
    return "\n".join(lines)
