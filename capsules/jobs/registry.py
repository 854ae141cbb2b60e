"""What features register in their `hooks.py`: job handlers and periodic tasks."""

from collections.abc import Callable
from dataclasses import dataclass

from projects.models import Role

Task = Callable[[], object]


@dataclass(frozen=True)
class Handler:
    """How one kind of job is queued, retried and stopped."""

    queue: str
    attempts: int
    cancel_role: Role | None
    yields_to_erasure: bool


HANDLERS: dict[str, Handler] = {}
PERIODIC: dict[str, tuple[int, Task]] = {}
AT_START: list[Task] = []


def every(seconds: int, task: Task) -> None:
    """Run `task()` about this often, on one worker at a time."""
    PERIODIC[name_of(task)] = (seconds, task)


def name_of(task: Task) -> str:
    return f"{task.__module__}.{task.__qualname__}"


def at_start(task: Task) -> None:
    """Run `task()` before a server or worker takes any work."""
    AT_START.append(task)
