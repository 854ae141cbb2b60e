"""Makes an example's recording.har: a scripted session on its buggy build, through `faultcap record`.

Run as `python examples/record.py kinto`. The failure is buried in ordinary traffic, as in a real report. Secrets are
kept, since the servers are thrown away and the recordings are there to be sanitized.
"""

import base64
import http.client
import json
import os
import re
import secrets
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from faultcap.runner.runner import Runner
from faultcap.spec.journal import AnyEvent, PhaseStarted, WorkspaceOpened
from faultcap.spec.loading import load_target
from faultcap.spec.recipe import Recipe


class Reply(NamedTuple):
    headers: http.client.HTTPMessage
    text: str

    def __call__(self, *keys: str) -> Any:
        value = json.loads(self.text)
        for key in keys:
            value = value[key]
        return value


class Client:
    def __init__(self, address: str, authorization: str = "") -> None:
        self.address = address
        self.authorization = authorization

    def signed_in(self, user: str, password: str) -> "Client":
        return Client(self.address, "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode())

    def send(self, line: str, body: Any = None, **headers: str) -> http.client.HTTPConnection:
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if self.authorization:
            headers["Authorization"] = self.authorization
        if body is not None:
            headers.setdefault("Content-Type", "application/xml" if isinstance(body, str) else "application/json")
        connection = http.client.HTTPConnection(self.address)
        connection.request(*line.split(), body if body is None or isinstance(body, str) else json.dumps(body), headers)
        return connection

    def __call__(self, line: str, body: Any = None, **headers: str) -> Reply:
        with closing(self.send(line, body, **headers)) as connection:
            response = connection.getresponse()
            return Reply(response.headers, response.read().decode())

    def hang_up_on(self, line: str, body: Any, **headers: str) -> None:
        self.send(line, body, **headers).close()
        time.sleep(1)


def chat(anyone: Client) -> None:
    def register(name: str) -> Client:
        fields = {"name": name, "email": f"{name}@example.test", "password": secrets.token_urlsafe(12)}
        return Client(anyone.address, "Bearer " + anyone("POST /users", fields)("token"))

    alice, bob = register("alice"), register("bob")
    alice("GET /me")
    other = "/conversations/" + bob("POST /conversations", {"topic": "Notes", "members": []})("id") + "/messages"
    bob(f"POST {other}", {"body": "Water the plants"})
    lunch = "/conversations/" + alice("POST /conversations", {"topic": "Lunch", "members": ["bob"]})("id") + "/messages"
    alice(f"POST {lunch}", {"body": "Lunch today?"}, Idempotency_Key="k-1")
    bob(f"GET {lunch}")
    bob(f"POST {lunch}", {"body": "Yes. When?"}, Idempotency_Key="k-2")
    alice.hang_up_on(f"POST {lunch}", {"body": "At noon"}, Idempotency_Key="k-3")
    alice("GET /me")
    alice(f"POST {lunch}", {"body": "At noon"}, Idempotency_Key="k-3")
    bob(f"GET {other}")
    bob(f"GET {lunch}")


def kinto(anyone: Client) -> None:
    def register(name: str) -> Client:
        password = secrets.token_urlsafe(12)
        anyone(f"PUT /v1/accounts/{name}", {"data": {"password": password}})
        return anyone.signed_in(name, password)

    anyone("GET /v1/")
    alice, bob = register("alice"), register("bob")
    bucket = "/v1/buckets/" + alice("POST /v1/buckets", {"data": {"purpose": "garden"}})("data", "id")
    alice("GET /v1/permissions")
    tasks = f"{bucket}/collections/" + alice(f"POST {bucket}/collections", {"data": {}})("data", "id") + "/records"
    made = [alice(f"POST {tasks}", {"data": {"task": task, "done": False}}) for task in ("dig", "sow", "water", "weed")]
    alice(f"GET {tasks}?_sort=task")
    first = f"{tasks}/{made[0]('data', 'id')}"
    version = alice(f"GET {first}").headers["ETag"]
    alice(f"PATCH {first}", {"data": {"done": True}}, If_Match=version)
    alice(f"PATCH {first}", {"data": {"done": False}}, If_Match=version)
    bob(f"GET {tasks}")
    group = f"{bucket}/groups/" + alice(f"POST {bucket}/groups", {"data": {"members": []}})("data", "id")
    alice(f"PATCH {group}", {"data": {"members": ["account:bob"]}})
    alice("GET /v1/permissions")
    alice(f"PATCH {group}", {"data": {"members": ["system.Authenticated"]}})
    alice(f"DELETE {tasks}/{made[3]('data', 'id')}")
    alice(f"GET {tasks}?done=false")
    alice("GET /v1/permissions")
    alice(f"GET {bucket}/collections")
    alice(f"GET {tasks}/{made[3]('data', 'id')}")


def radicale(anyone: Client) -> None:
    spaces, book = 'xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:carddav"', "/alice/contacts/"
    listing = f"<d:propfind {spaces}><d:prop><d:getetag/><d:displayname/></d:prop></d:propfind>"

    def card(given: str, family: str) -> str:
        lines = f"UID:card-{len(given)}{len(family)}", f"FN:{given} {family}", f"N:{family};{given};;;"
        return "\r\n".join(
            ["BEGIN:VCARD", "VERSION:3.0", *lines, f"EMAIL:{given.lower()}@example.test", "END:VCARD", ""]
        )

    def search(text: str, *names: str) -> None:
        match = f'<c:text-match match-type="contains">{text}</c:text-match>'
        filters = "".join(f'<c:prop-filter name="{name}">{match}</c:prop-filter>' for name in names)
        wanted = "<d:prop><d:getetag/><d:getcontenttype/><c:address-data/></d:prop>"
        query = (
            f'<c:addressbook-query {spaces}>{wanted}<c:filter test="anyof">{filters}</c:filter></c:addressbook-query>'
        )
        alice(f"REPORT {book}", query, Depth="1")

    anyone("PROPFIND /alice/", listing)
    alice = anyone.signed_in("alice", secrets.token_urlsafe(12))
    alice("PROPFIND /alice/", listing, Depth="1")
    kind = "<d:resourcetype><d:collection/><c:addressbook/></d:resourcetype><d:displayname>Contacts</d:displayname>"
    alice(f"MKCOL {book}", f"<d:mkcol {spaces}><d:set><d:prop>{kind}</d:prop></d:set></d:mkcol>")
    for number, name in enumerate([("Ada", "Sample"), ("Bruno", "Specimen"), ("Carmen", "Placeholder")]):
        alice(f"PUT {book}{number}.vcf", card(*name), Content_Type="text/vcard")
    alice(f"PROPFIND {book}", listing, Depth="1")
    version = alice(f"GET {book}2.vcf").headers["ETag"]
    search("sample", "FN")
    search("specimen", "FN", "EMAIL", "NICKNAME", "N", "TEL")
    alice(f"DELETE {book}2.vcf", If_Match=version)
    alice(f"GET {book}2.vcf")


def datasette(anyone: Client) -> None:
    pages = ["orders.json?_size=5", "customers.json", "orders.json?status=new&_size=2", "orders/1.json"]
    with ThreadPoolExecutor(len(pages)) as together:
        list(together.map(anyone, [f"GET /shop/{page}" for page in pages]))
    after = anyone("GET /shop/orders.json?_size=3")("next")
    anyone(f"GET /shop/orders.json?_size=3&_next={after}")
    anyone("GET /shop/orders.csv?_size=3")
    anyone("GET /shop/orders/999.json")


def synapse(anyone: Client) -> None:
    api = "/_matrix/client/v3"

    def register(name: str) -> tuple[Client, Reply]:
        fields = {"username": name, "password": secrets.token_urlsafe(12), "auth": {"type": "m.login.dummy"}}
        account = anyone(f"POST {api}/register", {**fields, "refresh_token": True})
        return Client(anyone.address, "Bearer " + account("access_token")), account

    def message(key: str, text: str) -> tuple[str, Any]:
        return f"PUT {room}/send/m.room.message/{key}", {"msgtype": "m.text", "body": text}

    (alice, alices), (bob, bobs) = register("alice"), register("bob")
    alice(f"GET {api}/account/whoami")
    room = f"{api}/rooms/" + quote(alice(f"POST {api}/createRoom", {"topic": "Lunch"})("room_id"), safe="")
    alice(f"POST {room}/invite", {"user_id": bobs("user_id")})
    bob(f"POST {room}/join", {})
    alice(*message("m-1", "Lunch today?"))
    bob(*message("m-2", "Yes. When?"))
    alice.hang_up_on(*message("m-3", "At noon"))
    bob(f"GET {api}/joined_rooms")
    renewed = anyone(f"POST {api}/refresh", {"refresh_token": alices("refresh_token")})
    alice.authorization = "Bearer " + renewed("access_token")
    alice(*message("m-3", "At noon"))
    bob(f"GET {room}/messages?dir=b&limit=4")


def record(name: str, url: str) -> None:
    out = Path(__file__).with_name(name) / "recording.har"
    command = [str(Path(sys.executable).with_name("faultcap")), "record", "--to", url, "--out", str(out)]
    out.unlink(missing_ok=True)
    with subprocess.Popen([*command, "--keep-secrets"], stderr=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stderr
            SESSIONS[name](Client(re.findall(r"http://([\d.:]+\d)", proxy.stderr.readline())[0]))
        finally:
            proxy.terminate()
            proxy.communicate()


def main(name: str) -> None:
    os.environ["FAULTCAP_NAMESPACES"] = "off"  # The proxy must be able to reach the workspace.
    urls = []

    def on_event(event: AnyEvent) -> None:
        if isinstance(event, WorkspaceOpened):
            urls.append(event.url)
        elif isinstance(event, PhaseStarted) and event.phase == "steps":
            record(name, urls[-1])

    target = load_target(Path(__file__).with_name(name))
    with Runner(target, next(iter(target.target.builds))) as runner:
        runner.run(Recipe(format=1, steps=[]), on_event=on_event)


SESSIONS = {session.__name__: session for session in (chat, kinto, radicale, datasette, synapse)}

if __name__ == "__main__":
    main(sys.argv[1])
