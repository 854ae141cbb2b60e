"""ZAP's traditional JSON report."""

from typing import Annotated, Any

import msgspec
from selectolax.lexbor import LexborHTMLParser

from faultcap.importers.source import Source, shaped
from faultcap.importers.types import Case, Failure, Imported

RISKS = ("informational", "low", "medium", "high")
FALSE_POSITIVE = 0


class Alert(msgspec.Struct):
    riskcode: Annotated[int, msgspec.Meta(ge=0, le=3)]
    name: str = ""
    alert: str = ""
    pluginid: str | int = ""
    confidence: int = 2
    desc: str = ""
    solution: str = ""
    instances: list[dict[str, Any]] = []


class Site(msgspec.Struct):
    name: str = msgspec.field(default="", name="@name")
    alerts: list[Any] | None = None


class Report(msgspec.Struct):
    site: Site | list[Site] | None = None


def recognises(source: Source) -> bool:
    return source.is_json and bool({"@version", "@generated", "@programName"} & source.keys) and "site" in source.keys


def read(source: Source) -> Imported:
    reports = shaped(source.documents(), list[Report])
    sites = [
        site for report in reports for site in ([report.site] if isinstance(report.site, Site) else report.site or ())
    ]
    given = [(site.name, alert) for site in sites for alert in site.alerts or ()]
    alerts = source.each("Alert", given, lambda item, _: (item[0], shaped(item[1], Alert)))
    cases = [case_of(site, alert) for site, alert in alerts]
    return Imported(
        format="zap",
        counts={
            "alerts": len(alerts),
            "sites": len(sites),
            "instances": sum(len(alert.instances) for _, alert in alerts),
        },
        cases=cases,
        failures=[
            failure_of(case, alert) for case, (_, alert) in zip(cases, alerts, strict=True) if case.result == "failed"
        ],
    )


def case_of(site: str, alert: Alert) -> Case:
    """An informational alert, or one marked as a false positive, is no failure."""
    places = len(alert.instances)
    return Case(
        name=alert.name or alert.alert,
        suite=site,
        result="failed" if alert.riskcode and alert.confidence != FALSE_POSITIVE else "skipped",
        message=f"{RISKS[alert.riskcode].capitalize()} risk in {places} {'place' if places == 1 else 'places'}",
        detail=plain_text(alert.desc),
        risk=alert.riskcode,
    )


def failure_of(case: Case, alert: Alert) -> Failure:
    return Failure(
        title=f"{case.name} ({RISKS[alert.riskcode]} risk)",
        fingerprint=[f"rule {alert.pluginid}", case.name],
        payload={
            "expected": "No alert",
            "observed": case.message,
            "site": case.suite,
            "detail": case.detail,
            "solution": plain_text(alert.solution),
            "instances": alert.instances,
        },
    )


def plain_text(html: str) -> str:
    return LexborHTMLParser(html).text(separator="\n", strip=True).strip()
