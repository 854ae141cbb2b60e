"""Background work. A database row is the job; Celery only wakes workers."""

from capsules.jobs.attempts import Attempt, Retry, handler
from capsules.jobs.queue import cancel, enqueue, resume
from capsules.jobs.registry import at_start, every
