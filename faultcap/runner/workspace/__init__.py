"""One running copy of a target: its files, services, probes and tools."""
