"""The released name of `faultcap_capture.asgi`."""

from faultcap_capture.asgi import Capture

__all__ = ["Capture"]
