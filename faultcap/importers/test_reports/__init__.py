"""The reports of test tools."""
