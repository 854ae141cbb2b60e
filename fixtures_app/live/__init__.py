"""Approvals of live calls, and the record that keeps a live write from being sent twice."""
