"""JSONPath, as in RFC 9535."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from faultcap.errors import LimitExceeded
from faultcap.spec.cel import bounded

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathQuery


class BadPath(ValueError):
    pass


@cache
def _environment() -> "JSONPathEnvironment":
    """One whose match() and search() run under the limits of any other untrusted pattern."""
    from jsonpath_rfc9535 import JSONPathEnvironment
    from jsonpath_rfc9535.function_extensions import FilterFunction, Match

    class Bounded(FilterFunction):
        arg_types, return_type = Match.arg_types, Match.return_type

        def __init__(self, name: str) -> None:
            self.name = name

        def __call__(self, text: object, pattern: object) -> bool:
            try:
                both_are_text = isinstance(text, str) and isinstance(pattern, str)
                return both_are_text and bounded.call("path_function", self.name, text, pattern)
            except bounded.Failed as failure:
                raise LimitExceeded(f"A JSONPath's {self.name}() was stopped: {failure}. Simplify it.") from None

    environment = JSONPathEnvironment()
    environment.function_extensions |= {name: Bounded(name) for name in ("match", "search")}
    return environment


@lru_cache(maxsize=1024)
def compiled(path: str) -> "JSONPathQuery":
    import jsonpath_rfc9535

    try:
        return _environment().compile(path)
    except (jsonpath_rfc9535.JSONPathError, RecursionError, OverflowError) as error:
        raise BadPath(
            f"{path[:80]!r} is not a JSONPath ({error}). Write it as $.data.id, or $['odd-key'][0]."
        ) from None


def find(path: str, value: Any) -> list[Any]:
    """Every match, in document order. Raises BadPath."""
    from jsonpath_rfc9535 import JSONPathError

    try:
        return list(compiled(path).find(value).values())
    except (JSONPathError, RecursionError) as error:
        raise BadPath(f"{path[:80]!r} could not be applied: {error}.") from None
    except LimitExceeded as error:
        raise BadPath(error.detail) from None


def problem_with(path: str) -> str | None:
    try:
        compiled(path)
    except BadPath as error:
        return str(error)
    return None
