"""The Faultcap engine: plain Python that never imports Django."""

__version__ = "0.2.0"
