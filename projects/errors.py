"""Refusals that any service may raise. Pages and the API answer each with its status."""

from faultcap.errors import Refusal


class NotFound(Refusal):
    """The same words for what is missing, another project's, or restricted, so that none can be told apart."""

    code = "not_found"
    status = 404

    def __init__(self, what: str = "page") -> None:
        super().__init__(f"There is no such {what} here. Check the address, or ask an admin for access.")


class Forbidden(Refusal):
    code = "forbidden"
    status = 403


class Conflict(Refusal):
    """Not in the state that things are in now. The message names what is missing."""

    code = "conflict"
    status = 409


class Gone(Refusal):
    code = "gone"
    status = 410
