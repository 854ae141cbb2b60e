"""JSONPath, as in RFC 9535."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery


class BadPath(ValueError):
    pass


@lru_cache(maxsize=1024)
def compiled(path: str) -> "JSONPathQuery":
    import jsonpath_rfc9535

    try:
        return jsonpath_rfc9535.compile(path)
    except (jsonpath_rfc9535.JSONPathError, RecursionError) as error:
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


def problem_with(path: str) -> str | None:
    try:
        compiled(path)
    except BadPath as error:
        return str(error)
    return None
