"""The gateway answers a target's outbound calls, and journals each one."""

from faultcap.runner.gateway.answers import Answers, destinations
from faultcap.runner.gateway.gateway import Gateway

__all__ = ["Answers", "Gateway", "destinations"]
