"""What the features above this one plug into runs and capsules, from their `hooks.py`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    from django.core.files.uploadedfile import UploadedFile
    from django.db.models import Q
    from rest_framework.response import Response
    from rest_framework.serializers import Field

    from capsules.jobs import Attempt
    from capsules.runs.models import Capsule, RegisteredTarget, Run
    from capsules.runs.runs import Plan
    from capsules.vault.models import Sealed
    from faultcap.runner.gateway import Answers
    from faultcap.trial import Trial
    from projects.models import Actor

    Option = Callable[[Any, Plan, Actor], Callable[[Run], object] | None]

answers: "Callable[[Attempt, RegisteredTarget, Run | None], Answers]"
"""The fixtures, approvals and live writes of a run. There is no `Run` yet for one within other work."""

pause: "Callable[[Run, Trial], UUID | None]"
"""Called in the transaction that ends an attempt. A requirement's id pauses the run."""

imported_base: "Callable[[Attempt, str], tuple[Sealed, Mapping[str, bytes]]]"
"""A recipe's `imported_base`: what it is sealed as, and its files."""

import_bundle: "Callable[[UploadedFile, Actor], Capsule]"

delete_capsule: "Callable[[Capsule, Actor], Response]"

not_an_attempt: "Q"
"""One search makes hundreds of runs under its recipe's title, and those that lost the bug read "passed"."""

RUN_OPTIONS: "dict[str, tuple[Field, Option]]" = {}
RUN_FIELDS: "dict[str, Field]" = {}
CAPSULE_FIELDS: "dict[str, Field]" = {}
"""Further keys of one run and of one capsule, as the API shows them."""


def run_option(name: str, field: "Field", apply: "Option") -> None:
    """Add a key to `POST /runs`. `apply(value, plan, actor)` may change the plan, and ask to be given the new run."""
    RUN_OPTIONS[name] = (field, apply)
