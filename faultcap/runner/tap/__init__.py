"""The tap: a proxy between a target and its database, which journals statements and can fault or hold one."""
