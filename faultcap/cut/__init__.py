"""Cutting: from a report and a source of real rows to a case that holds a few made-up ones."""
