"""The replay behind `verify --deep`: every stored journal is judged again, twice."""

from capsules.replay.report import ReplayReport
from capsules.replay.verification import verify_replay

__all__ = ["ReplayReport", "verify_replay"]
