"""Finding values in text: under its escapes, in the structures that it holds, by name and by look."""
