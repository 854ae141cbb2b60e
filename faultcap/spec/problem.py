"""What a check of a document finds. Apart from `files`, so that a check needs no YAML."""

Location = tuple[str | int, ...]


class Problem(Exception):
    """Something wrong at one place in a document."""

    def __init__(self, location: Location, message: str) -> None:
        super().__init__(message)
        self.location = location
        self.message = message

    def __str__(self) -> str:
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in self.location[:12])
        return f"{where.lstrip('.')}: {self.message}" if where else self.message
