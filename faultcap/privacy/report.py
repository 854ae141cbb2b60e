"""What was classified as what. It names fields and shows replacements, never an original."""

import msgspec

from faultcap.privacy.policy import Treatment


class Classified(msgspec.Struct, frozen=True, omit_defaults=True):
    field: str
    """Empty for a value that was recognised by its look."""
    treatment: Treatment
    type: str
    count: int = 1
    example: str = ""
    """What one such value became."""


class Report(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    policy: str
    findings: list[Classified] = []
    unclassified: list[str] = []
    """The media types of bodies that could not be read and were kept as they are. Any of them blocks export."""
