"""What the vault refuses, and why."""

from datetime import datetime
from uuid import UUID

from faultcap.errors import Refusal

WHAT_HAPPENED = {
    "suppressed": "was suppressed{when}. An admin can lift the suppression.",
    "revoked": "was revoked{when} and can no longer be opened.",
    "expired": "expired{when} under the project's retention policy and cannot be recovered.",
    "deleted": "was deleted{when} and cannot be recovered.",
    "erased": "was erased{when} and cannot be recovered.",
}


class Gone(Refusal):
    """The content exists no more, or may no longer be read."""

    status = 410

    def __init__(self, kind: str, state: str, at: datetime | None) -> None:
        when = f" on {at:%Y-%m-%d at %H:%M} UTC" if at else ""
        super().__init__(f"This {kind.replace('_', ' ')} {WHAT_HAPPENED[state].format(when=when)}", code=str(state))
        self.kind = kind
        self.state = state
        self.at = at


class Suppressed(Refusal):
    code = "subject_suppressed"
    status = 409

    def __init__(self) -> None:
        super().__init__(
            "This names a person who was erased from the project, so it was not stored. "
            "Remove the identifier, or ask an admin to lift that erasure's suppression."
        )


class Overtaken(Refusal):
    code = "overtaken_by_erasure"
    status = 409

    def __init__(self) -> None:
        super().__init__("An erasure ran while this work was in progress, so its result was not stored. Try again.")


class Corrupt(Refusal):
    """The store is damaged. This is never reported as an erasure."""

    code = "store_corrupt"
    status = 500


class Missing(Corrupt):
    """A key or a blob is not here, and a backup may bring it back."""


class HeldBack(Corrupt):
    code = "held_back"

    def __init__(self, kind: str, sealed_id: UUID) -> None:
        super().__init__(
            f"The {kind.replace('_', ' ')} {sealed_id} is held back until an erasure can search it. Restore the key "
            "backup or the snapshot that has its missing key or content."
        )


class Incomplete(Refusal):
    """Some of the work is done, and trying again does the rest."""

    code = "incomplete"
    status = 503
