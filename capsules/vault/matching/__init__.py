"""Finding payloads by a word, and people in payloads."""
