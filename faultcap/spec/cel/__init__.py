"""The untrusted languages: CEL, JSONPath and regular expressions, evaluated within limits."""
