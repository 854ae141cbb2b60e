"""A recipe's text on a page. Its `data` may hold a schema of thousands of lines, which folds away."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

LONG_PART = re.compile(r"^(?P<key>(?P<indent> +)(?:schema|standard):.*\n)(?P<lines>(?:(?P=indent) .*\n|\n){6,})", re.M)
DATA_AT_THE_END = re.compile(r"^data:\r?\n(?:(?: .*|\r?)\n)*\Z", re.M)


def folded(text: str) -> SafeString:
    """For a `pre`, whose text stays the whole recipe, so that it can still be copied."""
    pieces, at, text = [], 0, str(text)
    for part in LONG_PART.finditer(text):
        pieces.append((text[at : part.start()], part["lines"].count("\n"), part["key"], part["lines"]))
        at = part.end()
    folds = format_html_join("", '{}<details><summary data-lines="{}">{}</summary>{}</details>', pieces)
    return format_html("{}{}", folds, text[at:])


class RecipeArea(forms.Textarea):
    """The `data` is edited in a second area, and joined to the rest again."""

    def __init__(self, rows: int, **attrs: str) -> None:
        super().__init__({"rows": rows, "spellcheck": "false", "wrap": "off", **attrs})

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        if not (data := DATA_AT_THE_END.search(value or "")):
            return super().render(name, value, attrs, renderer)
        return format_html(
            "{}<details><summary>Schema and rows</summary>{}</details>",
            super().render(name, value[: data.start()], attrs, renderer),
            super().render(f"{name}_data", data[0], {"aria-label": "Schema and rows"}, renderer),
        )

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> str | None:
        text, rest = data.get(name), data.get(f"{name}_data")
        return text.rstrip("\r\n") + "\n" + rest if text and rest else text
