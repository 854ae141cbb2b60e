"""Results as JUnit XML. Whatever was not measured is an error, never a skip, since CI shows skips as green."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from faultcap.judge.timeline import coverage_line, repeats_line
from faultcap.spec.result import Result
from faultcap.terminal import inert

NOT_IN_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def junit(results: Iterable[tuple[str, Result]]) -> bytes:
    """One suite for each named result, with a case for each assertion and one for the run as a whole."""
    root = Element("testsuites", name="faultcap")
    root.extend([_suite(name, result) for name, result in results])
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    text = inert(tostring(root, encoding="unicode")).translate(NOT_IN_XML)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _suite(name: str, result: Result) -> Element:
    suite = Element("testsuite", name=name)
    properties = SubElement(suite, "properties")
    facts = {
        "outcome": result.outcome,
        "build": result.build,
        "isolation": result.isolation,
        "coverage": coverage_line(result),
        "repeats": repeats_line(result.repeats),
    }
    for key, value in facts.items():
        SubElement(properties, "property", name=key, value=value)
    for assertion in result.assertions:
        case = SubElement(suite, "testcase", classname=name, name=assertion.id)
        if assertion.verdict == "failed":
            _mark(case, "failure", "assertion_failed", [assertion.reason])
        elif assertion.verdict == "unmeasured":
            _mark(case, "error", "unmeasured", [assertion.reason])
    whole = SubElement(suite, "testcase", classname=name, name="the run was measured in full")
    gaps = [(result.outcome, result.reason), *((gap.outcome, gap.reason) for gap in result.gaps)]
    if gaps := [gap for gap in gaps if gap[0] not in ("passed", "assertion_failed")]:
        _mark(whole, "error", gaps[0][0], [f"{outcome}: {reason}" for outcome, reason in gaps])
    return suite


def _mark(case: Element, tag: str, kind: str, reasons: list[str]) -> None:
    SubElement(case, tag, type=kind, message=reasons[0]).text = "\n".join(reasons)
