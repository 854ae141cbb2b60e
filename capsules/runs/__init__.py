"""Registered targets, and the bases, runs and capsules that come of them."""

from capsules.runs.capsules import seal_capsule, store_capsule
from capsules.runs.runs import Plan, start_run, store_run
from capsules.runs.targets import register_target, target_named, targets_of
