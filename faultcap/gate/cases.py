"""A regression case, as the gate takes it from a folder or from a server."""

import math
import re
from datetime import date
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from faultcap.judge.repeats import wilson
from faultcap.spec.common import Label, Positive, Spec, version_of
from faultcap.spec.fixtures import Fixture
from faultcap.spec.recipe import Recipe
from faultcap.spec.result import Gap, Result

TOLERATED_MISS = 0.01
EXPIRY_WARNING_DAYS = 14


class Reproduced(Spec, frozen=True, kw_only=True):
    """How often it failed, of the runs that measured it."""

    build: str = ""
    runs: Positive = 1
    failed: Positive = 1

    @property
    def runs_needed(self) -> int:
        """How many passes make it less than 1% likely that the failure is there and was missed."""
        if self.failed >= self.runs:
            return 1
        # The true rate may be lower than the one seen, so take the low end of its interval.
        low, _ = wilson(self.failed, self.runs) or (0, 0)
        rate = low or self.failed / self.runs / 6
        return math.floor(math.log(TOLERATED_MISS) / math.log(1 - rate)) + 1


class Open(Spec, frozen=True, kw_only=True):
    until: date
    reason: str = ""


class Facts(Spec, frozen=True, kw_only=True):
    """case.yaml."""

    format: Literal[1]
    title: str = ""
    target: str = ""
    assertions: Annotated[list[str], msgspec.Meta(min_length=1)]
    """Those that once failed. Each must be measured and hold."""
    reproduced: Reproduced = Reproduced()
    open: date | Open | None = None

    @property
    def open_until(self) -> date | None:
        return self.open.until if isinstance(self.open, Open) else self.open


class Contents(Spec, frozen=True, kw_only=True):
    facts: Facts
    recipe: Recipe
    minimized: Recipe | None = None
    fixtures: list[Fixture] = []

    @property
    def digests(self) -> dict[str, str]:
        """Of what the files mean, so that line endings and comments do not count. The lock lists `open` itself."""
        parts = {"case": replace(self.facts, open=None), "recipe": self.recipe, "fixtures": self.fixtures}
        parts |= {"minimized": self.minimized} if self.minimized else {}
        return {name: version_of(part) for name, part in parts.items()}


class Case(Spec, frozen=True, kw_only=True):
    """It has either `contents` or a `gap` that says why it cannot be run."""

    name: Label
    id: str | None = None
    """Its id in the store that it came from."""
    contents: Contents | None = None
    gap: Gap | None = None
    pending: bool = False
    """The store is still proving it, and the gap will close by itself."""
    expires: date | None = None


def facts_of(recipe: Recipe, result: Result, target: str) -> Facts:
    """`result` is the recipe's reproduction."""
    return Facts(
        format=1,
        title=recipe.title,
        target=target,
        assertions=[assertion.id for assertion in result.assertions if assertion.verdict == "failed"],
        reproduced=Reproduced(build=result.build, runs=result.repeats.measured, failed=result.repeats.failed),
    )


def name_from(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:60].rstrip("-") or "case"
