"""The refusals of replay-and-compare. Existing clients read them, so their bodies are exact."""

from faultcap.errors import Refusal


class ExactRefusal(Refusal):
    """Its body is `error` and `facts`, and nothing else. The detail, which quotes no input, travels in a header."""

    def __init__(self, status: int, code: str, detail: str, **facts: str) -> None:
        super().__init__(detail, code=code)
        self.status = status
        self.body = {"error": code, **facts}


def run_not_found(run_id: str, scope: str) -> ExactRefusal:
    return ExactRefusal(404, "run_not_found", "There is no such run. Check its id.", runId=run_id, scope=scope)
