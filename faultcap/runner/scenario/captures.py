"""Takes the values that later steps need out of an answer."""

from typing import Any
from urllib.parse import unquote

from faultcap.runner.scenario.context import Break
from faultcap.runner.scenario.cookies import Jar
from faultcap.spec.cel import bounded, paths
from faultcap.spec.escapes import Decoded
from faultcap.spec.observations import Row
from faultcap.spec.recipe import Capture, Step


def captured_by(step: Step, answer: Row, jar: Jar) -> dict[str, Any]:
    """Each of the step's captures, with None for one that found nothing."""
    found = {}
    for name, capture in step.capture.items():
        try:
            found[name] = _find(capture, answer, jar)
        except (paths.BadPath, bounded.Failed) as error:
            raise Break(f"the capture {name} failed: {error}", step.id) from None
    return found


def _find(capture: str | Capture, answer: Row, jar: Jar) -> Any:
    if isinstance(capture, str):
        return next(iter(paths.find(capture, answer.get("json"))), None)
    text: str | None = answer.get("text")
    if capture.header:
        text = next(iter(answer["headers"].get(capture.header.lower(), ())), None)
    elif capture.cookie:
        text = jar.value(capture.cookie)
    elif capture.css and text is not None:
        text = _select(text, capture.css, capture.attr)
    if text is not None and capture.regex is not None:
        text = bounded.call("search", capture.regex, text)
    for encoding in capture.decode:
        text = text and Decoded(text, encoding).text
    return unquote(text) if text and capture.unquote else text


def _select(html: str, selector: str, attribute: str | None) -> str | None:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        node = LexborHTMLParser(html).css_first(selector)
    except SelectolaxError:
        raise paths.BadPath(f"{selector[:80]!r} is not a CSS selector") from None
    if node is None:
        return None
    return node.attributes.get(attribute.lower()) if attribute else node.text().strip()
