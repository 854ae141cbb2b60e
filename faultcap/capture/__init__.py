"""Records traffic: a proxy, and the tape that it shares with the middleware."""
