import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests

from investigations.anomalies import finding
from investigations.anomalies.models import Anomaly, Occurrence
from tests.importers.files import envelope, event
from tests.support.serving import eventually


def test_every_acknowledged_report_survives_sigkill(api, project, serve):
    token, server = api("reporter").token, serve()
    numbers, acknowledged = itertools.count(), []

    def by_rest(number):
        return server.api(token)("POST", "anomalies", json={"title": "t", "source": "s", "payload": {"n": number}})

    def by_chunked_envelope(number):
        url = f"{server.url}/api/{project.number}/envelope/?sentry_key={token}"
        return requests.post(url, data=iter([envelope(event(n=number))]), timeout=120)

    def stream(send):
        with suppress(requests.RequestException):
            while True:
                number = next(numbers)
                assert send(number).status_code in (200, 201)
                acknowledged.append(number)

    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(stream, send) for send in (by_rest, by_chunked_envelope) * 2]
        try:
            eventually(lambda: len(acknowledged) >= 40 and Anomaly.objects.count() == 2)
        finally:
            server.kill()
    for each in streams:
        each.result()

    stored = [finding.details_of(occurrence).payload["n"] for occurrence in Occurrence.objects.all()]
    assert set(acknowledged) <= set(stored)
    assert sum(anomaly.count for anomaly in Anomaly.objects.all()) == len(stored)
