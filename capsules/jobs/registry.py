"""What features register in their `hooks.py`: job handlers and periodic tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from projects.models import Role

if TYPE_CHECKING:
    from capsules.jobs.attempts import Attempt

Work = Callable[["Attempt"], object]
Task = Callable[[], object]


@dataclass(frozen=True)
class Handler:
    work: Work
    queue: str
    attempts: int
    cancel_role: Role | None
    yields_to_erasure: bool


HANDLERS: dict[str, Handler] = {}
PERIODIC: dict[str, tuple[int, Task]] = {}
AT_START: list[Task] = []


def handler(
    kind: str,
    *,
    queue: Literal["runs", "upkeep"] = "runs",
    attempts: int = 3,
    cancel_role: Role | None = Role.ANALYST,
    yields_to_erasure: bool = True,
) -> Callable[[Work], Work]:
    """Register `work(attempt)`, which may be started more than once and stores things only through its attempt.

    With no `cancel_role` the job cannot be cancelled. One that `yields_to_erasure` starts again when an erasure
    overtakes it.
    """

    def register(work: Work) -> Work:
        HANDLERS[kind] = Handler(work, queue, attempts, cancel_role, yields_to_erasure)
        return work

    return register


def every(seconds: int, task: Task) -> None:
    """Run `task()` about this often, on one worker at a time."""
    PERIODIC[name_of(task)] = (seconds, task)


def name_of(task: Task) -> str:
    return f"{task.__module__}.{task.__qualname__}"


def at_start(task: Task) -> None:
    """Run `task()` before a server or worker takes any work."""
    AT_START.append(task)
