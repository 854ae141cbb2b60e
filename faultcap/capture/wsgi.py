"""The released name of `faultcap_capture.wsgi`."""

from faultcap_capture.wsgi import Capture

__all__ = ["Capture"]
