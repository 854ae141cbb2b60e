"""Running a recipe on a worker, with the fixtures and the base that it needs."""
