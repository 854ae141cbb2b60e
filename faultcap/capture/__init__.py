"""Records traffic: a proxy, and middleware for WSGI and ASGI."""
