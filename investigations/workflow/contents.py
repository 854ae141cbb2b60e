"""What is sealed for an investigation."""

from typing import Any

import msgspec

from faultcap.importers.types import Recording
from faultcap.privacy.report import Report
from faultcap.spec.recipe import Recipe


class Heading(msgspec.Struct, frozen=True):
    title: str


class Material(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One piece of evidence, sanitized."""

    recording: Recording | None = None
    payload: Any = None


class Origin(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of a piece of evidence, sealed apart so that a page need not open a whole recording."""

    source: str
    sender: str
    summary: str
    lacks: list[str] = []
    trace_ids: list[str] = []
    report: Report


class Verified(msgspec.Struct, frozen=True, kw_only=True):
    sources: list[str]
    """Who sent each piece of evidence."""
    coverage: list[str]
    gaps: list[str]


class Written(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A version of the recipe, with its comments and layout."""

    text: str
    recipe: Recipe
    guesses: list[str] = []
    warnings: list[str] = []
    privacy_policy: str | None = None
