"""The regression corpus: promoted cases, their results on candidates, and what a gate fetches."""
