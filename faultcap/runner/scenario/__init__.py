"""Plays a recipe's steps and faults on a running system, and journals what happens."""

from faultcap.runner.scenario.phases import Scenario

__all__ = ["Scenario"]
