"""What a draft tells its reader."""

import msgspec


class Notes(msgspec.Struct):
    guesses: list[str] = []
    """Choices that are probably right."""
    warnings: list[str] = []
    """Reasons why it may not replay."""
    existing: dict[str, str] = {}
    """For each name that gives an id from before the recording, its first use."""

    def guess(self, text: str) -> None:
        self.guesses.append(text)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
