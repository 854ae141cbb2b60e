"""The pages of runs, capsules and targets."""
