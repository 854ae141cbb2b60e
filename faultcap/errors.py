"""The errors that a user can act on. Anything else that is raised is a bug."""


class Refusal(Exception):
    """Faultcap will not do this. The message says what happened and what to do.

    Commands print it and exit 2; the API answers `{"error": code, "detail": message}` with `status`.
    """

    code = "refused"
    status = 400

    def __init__(self, detail: str, *, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        if code is not None:
            self.code = code


class InvalidFile(Refusal):
    """A file, or a document sent in its place, that cannot be read as what it should be."""

    code = "invalid_file"

    def __init__(self, source: str, problem: str, line: int | None = None) -> None:
        super().__init__(f"{source}, line {line}: {problem}" if line else f"{source}: {problem}")
        self.source = source
        self.problem = problem
        self.line = line


class LimitExceeded(Refusal):
    code = "limit_exceeded"
    status = 413


class Cancelled(Exception):
    """Whoever asked for the work took it back, so it has no result."""
