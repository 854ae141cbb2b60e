"""JUnit XML in its many dialects. Elements are counted, since the totals in attributes can be wrong."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException, ElementTree

from faultcap.compression import within_limit
from faultcap.counting import check_xml, too_many
from faultcap.importers.source import Source
from faultcap.importers.types import Case, CaseResult, Failure, Imported
from faultcap.importers.values import first_line, heading, moment, shape_of
from faultcap.limits import limit

ROOT = re.compile(r"\s*<(?:.*?<)??testsuites?[\s>/]", re.DOTALL)
ILLEGAL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#0*(?:[0-8]|1[124-9]|2[0-9]|3[01]);|&#x0*(?:[0-8bcef]|1[0-9a-f]);",
    re.IGNORECASE,
)
GROUPED = re.compile(r"[0-9]{1,3}(,[0-9]{3})+\.[0-9]+")
DECIMAL_COMMA = re.compile(r"0,[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,})")
PLAIN = re.compile(r"[0-9]{0,15}\.?[0-9]+([eE]-[0-9]+)?")
RESULTS: dict[str, CaseResult] = {"error": "error", "failure": "failed", "skipped": "skipped"}
STATUSES: dict[str, CaseResult] = {
    **dict.fromkeys(("error", "canceled", "cancelled", "stopped", "timeout", "timedout"), "error"),
    **dict.fromkeys(("fail", "failed", "failure"), "failed"),
    **dict.fromkeys(("skipped", "notrun", "disabled", "pending", "untested", "undefined"), "skipped"),
}
FLAKY = ("flakyFailure", "flakyError")
EVIDENCE = ("error", "failure", "rerunFailure", "rerunError", *FLAKY)


def recognises(source: Source) -> bool:
    return ROOT.match(source.data[:8192].decode("latin-1")) is not None


def read(source: Source) -> Imported:
    found = list(elements_in(parse(source), source))
    cases = [case_of(element, suite) for element, suite in found]
    counts = {
        "testcases": len(cases),
        "failures": sum(element.find("failure") is not None for element, _ in found),
        "errors": sum(element.find("error") is not None for element, _ in found),
        "skipped": sum(element.find("skipped") is not None for element, _ in found),
        "flaky": sum(case.flaky for case in cases),
    }
    failures = [
        failure_of(case, element, suite)
        for case, (element, suite) in zip(cases, found, strict=True)
        if case.flaky or case.result in ("failed", "error")
    ]
    return Imported(format="junit", counts=counts, cases=cases, failures=failures)


def parse(source: Source) -> Element:
    data = within_limit(source.data, "document_bytes", source.name).lstrip()
    if data.count(b"<test") > limit("entries"):
        raise too_many("entries", source.name)
    check_xml(data, source.name)
    try:
        try:
            return ElementTree.fromstring(data)
        except ParseError:
            # Test runners copy a program's output into the report byte for byte.
            text = ILLEGAL.sub("\ufffd", data.decode(errors="replace"))
            root = ElementTree.fromstring(text)
            if replaced := text.count("\ufffd") - data.count("\ufffd".encode()):
                source.warn(f"Characters that XML does not allow were replaced: {replaced}.")
            return root
    except ParseError as problem:
        raise source.invalid(
            f"This is not well-formed XML: {ErrorString(problem.code)}.", problem.position[0]
        ) from None
    except DefusedXmlException:
        raise source.invalid("It declares XML entities, which are never expanded. Remove its DOCTYPE.") from None
    except (LookupError, ValueError):
        raise source.invalid("It declares an encoding that cannot be read. Save it as UTF-8.") from None


def elements_in(suite: Element, source: Source, depth: int = 1) -> Iterator[tuple[Element, Element]]:
    """Each test case with its suite. A suite that failed outside any case, as in its set-up, stands as one."""
    if depth > limit("depth"):
        raise source.too_deep()
    if suite.find("error") is not None or suite.find("failure") is not None:
        yield suite, suite
    for child in suite:
        if child.tag == "testcase":
            yield child, suite
        elif child.tag in ("testsuite", "testsuites"):
            yield from elements_in(child, source, depth + 1)


def case_of(element: Element, suite: Element) -> Case:
    tag = next((tag for tag in RESULTS if element.find(tag) is not None), None)
    result = RESULTS[tag] if tag else STATUSES.get(element.get("status", "").lower(), "passed")
    evidence = [child for name in EVIDENCE for child in element.findall(name)]
    deciding = next(iter(evidence), element.find("skipped"))
    return Case(
        name=element.get("name", ""),
        result=result,
        suite=element.get("classname") or suite.get("name", ""),
        message="" if deciding is None else deciding.get("message") or first_line(text_of(deciding)),
        detail="\n\n".join(filter(None, (text_of(child) or child.get("message") for child in evidence))),
        seconds=seconds_of(element.get("time", "").strip()),
        flaky=result == "passed" and any(child.tag in FLAKY for child in evidence),
    )


def text_of(element: Element) -> str:
    return "".join(element.itertext()).strip()


def seconds_of(text: str) -> float | None:
    """Reports follow the machine's locale. `1,323` could be either reading, so it is unknown."""
    if GROUPED.fullmatch(text):
        text = text.replace(",", "")
    elif DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return float(text) if PLAIN.fullmatch(text) else None


def failure_of(case: Case, element: Element, suite: Element) -> Failure:
    output = {name: text for name in ("system-out", "system-err") if (text := (element.findtext(name) or "").strip())}
    return Failure(
        title=heading(f"{case.name} {'is flaky' if case.flaky else 'failed'}", case.message),
        fingerprint=[part for part in (case.suite, case.name, shape_of(case.message)) if part] or ["test"],
        payload={
            "expected": f"{case.name} passes",
            "observed": case.message or case.result,
            "suite": case.suite,
            "detail": case.detail,
            **output,
        },
        occurred_at=moment(suite.get("timestamp")),
    )
