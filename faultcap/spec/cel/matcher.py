"""The process that evaluates untrusted CEL and regular expressions. Run as a script by `bounded`.

Neither engine has a cost limit or can be interrupted, so the only way to bound one is to let its process die.
"""

import base64
import gc
import json
import math
import pickle
import re
import resource
import signal
import sys
import types
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

MEMORY_BYTES = 4 * 1024**3
EMPTY = "is empty, so `all` over it shows nothing. Add `may_be_empty: true` if that is right"
WIDE = "\0wide integer "


def _exact(value: Any) -> Any:
    """The library rounds an integer past 64 bits, which would make two ids equal. Such a one crosses as text."""
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_exact(item) for item in value]
    return f"{WIDE}{value}" if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


def _plain(value: Any) -> Any:
    match value:
        case str() if value.startswith(WIDE):
            return int(value.removeprefix(WIDE))
        case float() if not math.isfinite(value):
            raise ValueError("the result is not a finite number")
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_plain(item) for item in value]
        case dict():  # The library's order of keys is random.
            return {str(key): _plain(value[key]) for key in sorted(value, key=str)}
        case bytes():
            return base64.b64encode(value).decode()
        case datetime():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
    raise ValueError(f"the result is a {type(value).__name__}, which cannot be compared")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{_text(key)}: {_text(item)}" for key, item in value.items())) + "}"
    plain = value.decode() if isinstance(value, bytes) else _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain).removesuffix(".0")


def _string(value: Any) -> str:
    """The library converts every other type that CEL does."""
    if not isinstance(value, bool):
        raise TypeError("string() takes no null, list or map")
    return _text(value)


def _format(pattern: str, values: list[Any]) -> str:
    left = list(reversed(values))

    def filled(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        value, verb = left.pop(), clause[2]
        if verb == "s":
            return _text(value)
        if verb in ("x", "X") and isinstance(value, str | bytes):
            digits = (value.encode() if isinstance(value, str) else value).hex()
            return digits.upper() if verb == "X" else digits
        if verb not in tuple("dfexXob"):
            raise ValueError(f"format has no clause {clause[0]}")
        return format(_plain(value), (clause[1] or "") + verb)

    return re.sub(r"%(\.\d+)?(.?)", filled, pattern)


def _identity(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    return tuple(map(_identity, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _distinct(items: list[Any]) -> list[Any]:
    """The library's is quadratic."""
    return list({_identity(item): item for item in items}.values())


FUNCTIONS: dict[str, Callable[..., Any]] = {"string": _string, "format": _format, "distinct": _distinct}


def _collectors() -> dict[str, Callable[..., Any]]:
    """What `macros` calls. A site is one macro's place in the expression."""
    lists: dict[int, list[Any]] = {}

    def begin(site: int) -> int:
        lists[site] = []
        return site

    def keep(site: int, item: Any) -> bool:
        lists[site].append(item)
        return True

    return {
        "_begin": begin,
        "_keep": keep,
        "_kept": lambda site, _: lists.pop(site),
        "_count": lambda site, _: len(lists.pop(site)),
        "_sorted": lambda site, _: [item for _, item in sorted(lists.pop(site), key=lambda pair: pair[0])],
    }


def serve() -> None:
    # The package imports its own command line, which takes ten times as long as the rest.
    sys.modules["cel.cli"] = types.ModuleType("cel.cli")
    import cel
    import cel.stdlib

    compile_cel = lru_cache(maxsize=256)(cel.compile)

    def evaluate(expression: str, variables: dict[str, Any]) -> Any:
        empty = []

        def filled(items: Any, name: str) -> Any:
            if not items:
                empty.append(name)
            return items

        context = cel.Context(_exact(variables), {"filled": filled})
        cel.stdlib.add_stdlib_to_context(context)
        for name, function in (_collectors() | FUNCTIONS).items():
            context.add_function(name, function)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # Reading the rows in is not the expression's doing.
        value = compile_cel(expression).execute(context)
        if empty:
            raise ValueError(f"{empty[0]} {EMPTY}")
        return _plain(value)

    def search(pattern: str, text: str) -> str | None:
        match = re.search(pattern, text)
        return match[1] if match else None

    def spans(pattern: str, texts: list[str]) -> list[list[tuple[int, int]]]:
        compiled = re.compile(pattern)
        return [[match.span(1 if compiled.groups else 0) for match in compiled.finditer(text)] for text in texts]

    def path_function(name: str, text: str, pattern: str) -> bool:
        from jsonpath_rfc9535 import DEFAULT_ENV

        return bool(DEFAULT_ENV.function_extensions[name](text, pattern))

    jobs: dict[str, Callable[..., Any]] = {
        "compile": lambda expression: bool(compile_cel(expression)),
        "evaluate": evaluate,
        "search": search,
        "spans": spans,
        "path_function": path_function,
    }
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(1_000_000)  # Rows have no cycles, and looking for some is slow.
    while True:
        try:
            seconds, job, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # Processor time, so that a busy machine does not change a verdict.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            answer = None, jobs[job](*arguments)
        except BaseException as error:  # A Rust panic is not an Exception.
            answer = type(error).__name__, str(error)  # type: ignore[assignment]
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
