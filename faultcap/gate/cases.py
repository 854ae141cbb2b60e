"""A regression case, as the gate takes it from a folder or from a server."""

import math
import re
from datetime import date
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from faultcap.judge.repeats import wilson
from faultcap.spec.common import Label, Name, Positive, Scalar, Spec, version_of
from faultcap.spec.fixtures import Fixture
from faultcap.spec.recipe import Recipe, interleaved
from faultcap.spec.result import Gap, Result

REPEAT = 5
TOLERATED_MISS = 0.01
EXPIRY_WARNING_DAYS = 14

Commit = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{7,64}$")]


class Reproduced(Spec, frozen=True, kw_only=True):
    """Where it failed, and how often, of the runs that measured it."""

    build: str = ""
    commit: Commit | None = None
    runs: Positive = 1
    failed: Positive = 1

    def __str__(self) -> str:
        return f"{self.build} at {self.commit[:12]}" if self.commit else self.build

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
    vars: dict[Name, Scalar] = {}
    """The variables of the build that it failed on."""
    open: date | Open | None = None

    @property
    def open_until(self) -> date | None:
        return self.open.until if isinstance(self.open, Open) else self.open

    @property
    def failure(self) -> str:
        """The digest of what a proof must show: these assertions failing on that build."""
        return version_of([self.assertions, self.reproduced, self.vars])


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


class Proof(Spec, frozen=True, kw_only=True):
    """What a case was when it was last seen to fail, or was approved without that."""

    digests: dict[str, str] = {}
    uses: dict[str, str] | None = None
    """Of its seeds, probes and the files that they name. None if it was locked without a target."""
    runs: Positive = 1
    failed: Positive = 1
    approved: str | None = None
    """Why it stands without having failed."""

    def doubt(self, digests: dict[str, str], uses: dict[str, str]) -> str | None:
        """Why this says nothing of a case that has those digests now."""
        if not self.digests:
            return "it was never seen to fail"
        changed = [f"{part}.yaml" for part in differing(self.digests, digests)]
        changed += differing(self.uses, uses) if self.uses is not None else []
        return f"{' and '.join(changed)} changed since its proof" if changed else None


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
    proof: Proof | None = None
    """From its folder's lock."""


class LockedCase(Case, frozen=True, kw_only=True):
    """A case that is held to another lock than its folder's."""

    trusted: Proof | None = None
    """From that lock, if it lists the case."""
    same_failure: bool = True


def differing(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [name for name in old | new if old.get(name) != new.get(name)]


def for_minimized(facts: Facts, minimized: Recipe) -> Facts:
    """Minimizing keeps one failure, and may drop the other assertions that failed beside it."""
    kept = {assertion.id for assertion in minimized.assertions}
    return replace(facts, assertions=[name for name in facts.assertions if name in kept] or facts.assertions)


def facts_of(recipe: Recipe, result: Result, target: str) -> Facts:
    """`result` is the recipe's reproduction."""
    return Facts(
        format=1,
        title=recipe.title,
        target=target,
        assertions=[assertion.id for assertion in result.assertions if assertion.verdict == "failed"],
        reproduced=Reproduced(build=result.build, runs=result.repeats.measured, failed=result.repeats.failed),
    )


def usual_repeat(recipe: Recipe) -> int:
    """How many runs measure its failure rate. A forced order fails every time."""
    return 1 if interleaved(recipe) else REPEAT


def name_from(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:60].rstrip("-") or "case"
