"""Middleware for WSGI and ASGI that reports failing requests to a Faultcap store."""
