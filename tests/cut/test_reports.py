"""What is read from a report, and from a stack as a server prints it."""

import pytest

from faultcap.drafting.reports import report_of_event
from faultcap.importers.telemetry.stacks import Raised, raised_in_text
from faultcap.importers.types import Failure


@pytest.mark.parametrize(
    ("frame", "function", "file"),
    [
        ("at show (/srv/app.js:3:9)", "show", "app.js"),
        ("at async Order.load [as find] (file:///srv/app.mjs:3:9)", "load", "app.mjs"),
        ("at /srv/app.js:3:9", "", "app.js"),
        ("at show (/srv/my shop/app.js:3:9)", "show", "app.js"),
        ("at JSON.parse (<anonymous>)", "parse", "<anonymous>"),
        ("at shop.Orders.show(Orders.java:12)", "show", "Orders.java"),
    ],
)
def test_the_innermost_frame_is_the_first_below(frame, function, file):
    log = f"SyntaxError: no\n    {frame}\n    at outer (/srv/outer.js:1:1)\n"

    assert list(raised_in_text(log, "SyntaxError")) == [Raised("SyntaxError", function, file)]


@pytest.mark.parametrize(
    ("method", "length", "body", "needs"), [("GET", "", "", []), ("POST", "2", "{}", []), ("POST", "57", "", ["body"])]
)
def test_an_empty_object_is_a_body_only_if_it_was_sent(method, length, body, needs):
    request = {"url": "http://shop.test/orders", "method": method, "data": {}, "headers": {"content-length": length}}

    report = report_of_event({"request": request}, Failure(title="Broke", fingerprint=["a"], payload={}))

    assert (report.recording.exchanges[0].request.body.text, [each.name for each in report.needs]) == (body, needs)
