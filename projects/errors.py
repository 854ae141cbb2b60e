"""Refusals that any service may raise. Pages and the API answer each with its status."""

import errno
import logging

from django.core.exceptions import ObjectDoesNotExist, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import Http404

from faultcap.errors import LimitExceeded, Refusal
from faultcap.limits import limit, setting

logger = logging.getLogger(__name__)
POSTGRES_DISK_FULL = "53100"
SQLITE_DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")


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


class DiskFull(Refusal):
    code = "disk_full"
    status = 507


class Unavailable(Refusal):
    code = "store_unavailable"
    status = 503


def as_refusal(error: BaseException) -> Refusal | None:
    """What to tell a user about an error that is no bug of ours."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Http404 | ObjectDoesNotExist):
        return NotFound()
    if isinstance(error, RequestDataTooBig):
        return too_large("document_bytes")
    if is_disk_full(error):
        return DiskFull("The store's disk is full, so this was not stored. Free some space, then try again.")
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database is unavailable.", exc_info=error)
        return Unavailable("The store's database is not answering. Try again shortly.")
    return None


def too_large(name: str) -> LimitExceeded:
    return LimitExceeded(f"The request is larger than {limit(name):,} bytes. Send less, or raise {setting(name)}.")


def is_disk_full(error: BaseException) -> bool:
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or getattr(error.__cause__, "sqlite_errorname", None) in SQLITE_DISK_FULL
        or getattr(error.__cause__, "sqlstate", None) == POSTGRES_DISK_FULL
    )
