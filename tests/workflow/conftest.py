import io
import json

import pytest

from faultcap.importers.types import Failure
from investigations.anomalies.models import Anomaly
from investigations.intake.importing import import_file
from investigations.intake.reporting import report
from tests.support.engine import EXAMPLES


class Team:
    """An analyst's and an approver's token, both members of one investigation."""

    def __init__(self, api, anomaly):
        self.analyst, self.approver = api("analyst"), api("approver")
        admitted = self.analyst.post(f"anomalies/{anomaly}/admit", {"members": [self.approver.actor.id]})
        assert admitted.status_code == 201, admitted.json()
        self.id = admitted.json()["id"]
        self.anomaly = anomaly

    def get(self, route=""):
        answer = self.analyst.get(f"investigations/{self.id}{route}")
        assert answer.status_code == 200, answer.json()
        return answer.json()

    def post(self, route, body=None, by=None, **options):
        return (by or self.analyst).post(f"investigations/{self.id}{route}", body or {}, **options)

    def do(self, route, body=None, by=None):
        answer = self.post(route, body, by)
        assert answer.status_code < 300, answer.json()
        return answer.json()

    def refusal(self, route, body=None, by=None):
        answer = self.post(route, body, by)
        return answer.status_code, answer.json()["error"]


def upload(project, data):
    import_file(io.BytesIO(data), "session.har", actor=project.operator())
    return Anomaly.objects.latest("created_at").id


@pytest.fixture
def recorded(api, project, chat_target):
    """An investigation of the chat example's recording."""
    return Team(api, upload(project, (EXAMPLES / "chat" / "recording.har").read_bytes()))


@pytest.fixture
def reported(api, project, chat_target):
    """An investigation of a report that came with no requests."""
    failure = Failure(title="Sent twice", fingerprint=["twice"], payload={"email": "ann@corp.io"})
    return Team(api, report(failure, "support", actor=api("reporter").actor).anomaly)


@pytest.fixture
def uploaded(api, project):
    """An investigation of one failing request, which holds a field that no built-in rule knows."""
    body = {
        "mimeType": "application/json",
        "text": json.dumps({"member_no": "M-48121", "pin": "north-gate", "email": "ann@corp.io"}),
    }
    request = {"method": "POST", "url": "http://shop.test/join", "headers": [], "postData": body}
    entry = {"request": request, "response": {"status": 500, "headers": [], "content": {"text": ""}}}
    return Team(api, upload(project, json.dumps({"log": {"version": "1.2", "entries": [entry]}}).encode()))
