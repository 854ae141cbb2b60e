"""A seed's arguments come from a recipe, which is not trusted, so each stays one word of data."""

import re
from collections.abc import Mapping
from typing import Any

from faultcap.spec.placeholders import PLACEHOLDER, as_text, names_in
from faultcap.spec.problem import Location, Problem
from faultcap.spec.rules.checks import Problems, check_known
from faultcap.spec.target import Seed

_INTERPRETER = re.compile(r"\$\{python\}|(.*/)?((ba|da|z|k)?sh|python[\d.]*|node|ruby|perl|php|env)")
_ONE_WORD = re.compile(r"[\w@.:=/,+-]*")


def arguments_in(value: Any) -> set[str]:
    """The NAME of every `${args.NAME}`."""
    return {name.removeprefix("args.") for name in names_in(value) if name.startswith("args.")}


def check_seed_command(seed: Seed, at: Location) -> Problems:
    runs_the_word = True
    for index, word in enumerate(map(as_text, seed.command or [])):
        if arguments_in(word) and (runs_the_word or not _ONE_WORD.fullmatch(PLACEHOLDER.sub("", word))):
            yield Problem(
                (*at, index),
                "an argument cannot be the program, or part of a script or a shell line. "
                """Give it as a word of its own, as in [sh, -c, 'login "$1"', sh, "${args.user}"].""",
            )
        if not word.startswith("-"):
            runs_the_word = bool(_INTERPRETER.fullmatch(word))


def check_arguments(name: str, seed: Seed, given: Mapping[str, Any], at: Location) -> Problems:
    taken = arguments_in(seed)
    if missing := sorted(taken - given.keys()):
        yield Problem(at, f"the seed {name} takes {', '.join(missing)}. Add it under `with`.")
    words = [as_text(word) for word in seed.command or []]
    for argument, value in given.items():
        place, text = (*at, "with", argument), as_text(value)
        yield from check_known(argument, taken, f"argument of {name} called", place)
        starts_a_word = any(word.lstrip("-").startswith(f"${{args.{argument}}}") for word in words)
        if starts_a_word and text.startswith("-"):
            yield Problem(place, f"the argument {argument} begins with -, so the seed would take it for an option.")
        if words and "\0" in text:
            yield Problem(place, f"the argument {argument} holds a NUL character, which no command can take.")
