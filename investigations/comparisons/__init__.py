"""A baseline against a candidate: comparisons, comparator policies, and replay-and-compare."""
