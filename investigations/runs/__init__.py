"""The pages and API of runs, capsules and targets, which draw on every feature beneath."""
