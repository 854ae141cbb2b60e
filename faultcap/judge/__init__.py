"""Pure functions of journals: assertions, outcomes and comparisons."""
