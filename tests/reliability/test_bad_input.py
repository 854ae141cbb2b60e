"""No input gets a 500. Routes, fields and forms are found from the schema and the pages, so new ones join."""

import re
from html.parser import HTMLParser
from urllib.parse import quote, urlencode, urljoin

import hypothesis
import pytest
import schemathesis
from django.contrib import admin as django_admin
from django.db import connection
from drf_spectacular.generators import SchemaGenerator

from tests.reliability.awkward import NUMBERS, SHAPES, SURROGATE, TEXTS, Faults, spoilt
from tests.site.test_every_url import PAGES
from tests.support.routes import id_in, readable, real_ids
from tests.support.store import signed_in
from tests.support.story import File, Story, send

PROJECT = "/api/v1/projects/{project}/"
IN_A_URL = [*map(quote, TEXTS), "9" * 5000, "%ed%a0%80", "-1", ""]
ON_POSTGRESQL = connection.vendor == "postgresql"
if ON_POSTGRESQL:  # A NUL, an integer and a date that its columns refuse. The run on SQLite tries the rest.
    IN_A_URL = [quote(TEXTS[index]) for index in (0, 1, 3)]
EXAMPLES = 4
pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def schema():
    return SchemaGenerator().get_schema(public=True)


def fields_of(schema, method, route):
    """The body's fields by name, whether or not a story fills them in."""
    paths = (path for path in schema["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), f"{PROJECT}{route}"))
    content = schema["paths"][next(paths)][method.lower()].get("requestBody", {}).get("content", {})
    shapes = [media["schema"] for media in content.values()]
    named = schema["components"]["schemas"]
    shapes = [named[shape["$ref"].rpartition("/")[2]] if "$ref" in shape else shape for shape in shapes]
    return {name: field for shape in shapes for name, field in shape.get("properties", {}).items()}


def values_for(field, given):
    if isinstance(given, File):
        return [File(given.name, b""), File("a\0b", given.data[:-9]), "a\0b"]
    kind = field.get("type")
    own = NUMBERS if "integer" in str(kind) else [[text] for text in TEXTS[:2]] if "array" in str(kind) else TEXTS
    return [*own, *SHAPES, *(spoilt(given) if isinstance(given, dict | list) else ())]


def test_no_field_of_a_write_that_would_succeed_can_be_made_to_crash_it(project, tmp_path, schema):
    faults, seen = Faults(), set()

    def spoil(client, method, route, body):
        is_form = any(isinstance(value, File) for value in body.values())
        for name, field in fields_of(schema, method, route).items():
            if (key := (method, re.sub("[0-9a-f-]{36}", "", route), name, is_form)) not in seen:
                seen.add(key)
                for value in values_for(field, body.get(name)):
                    if not is_form or isinstance(value, str | int | File):
                        faults.check((route, name, value), send, client, method, route, body | {name: value})
        if body and not is_form:
            for value in (SURROGATE, float("nan"), float("inf")):
                answer = faults.check((route, value), send, client, method, route, body | {next(iter(body)): value})
                assert answer.json()["error"] == "invalid_json"

    Story(project, tmp_path, spoil).tell()

    assert faults == {}
    assert faults.tried > 500


def test_no_query_form_or_generated_request_crashes_a_full_store(story, schema):
    story.tell()
    faults, ids = Faults(), real_ids(story.client)

    for sweep in (api_queries, pages_and_forms, *([] if ON_POSTGRESQL else [generated_requests])):
        tried = faults.tried
        sweep(story, schema, ids, faults)
        assert faults.tried > tried + 20 * len(IN_A_URL), sweep

    assert faults == {}


def url_of(path, ids, other="1"):
    below = path.removeprefix(PROJECT)
    path = path.replace("{project}", "shop").replace("{id}", id_in(below, ids) or "1")
    return re.sub(r"{\w+}", other, path)


def api_queries(story, schema, ids, faults):
    shared = set()
    for path, operations in schema["paths"].items():
        for parameter in operations.get("get", {}).get("parameters", []):
            name = parameter["name"]
            if name in shared or name in ("project", "id"):
                continue
            shared |= {name} & {"cursor", "limit", "updated_since"}  # One class reads these for every list.
            for value in IN_A_URL:
                url = f"{url_of(path, ids)}?{name}={value}" if parameter["in"] == "query" else url_of(path, ids, value)
                faults.check(url, story.client.get, url)


class Inputs(HTMLParser):
    """A page's forms as (method, action, values), with one for each button and for the query of each link."""

    def __init__(self, page):
        super().__init__()
        self.forms, self._form, self._buttons, self._open = [], None, [], None
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, value = attrs.get("name"), attrs.get("value") or ""
        path, _, query = (attrs.get("href") or attrs.get("hx-get") or "").partition("#")[0].partition("?")
        if query:
            self.forms.append(("get", path, dict(pair.partition("=")[::2] for pair in query.split("&"))))
        if tag == "form":
            self._form, self._buttons = (attrs.get("method", "get").lower(), attrs.get("action") or "", {}), []
        elif self._form and tag == "option":
            self._form[2][self._open] = self._form[2][self._open] or value
        elif self._form and name and name != "csrfmiddlewaretoken" and attrs.get("type") != "file":
            if tag == "button":
                self._buttons.append({name: value})
            else:
                self._form[2][name], self._open = value or ("a" if "required" in attrs and tag == "input" else ""), name

    def handle_data(self, data):
        if self._form and self.lasttag == "textarea" and data.strip() and not self._form[2][self._open]:
            self._form[2][self._open] = data

    def handle_endtag(self, tag):
        if tag == "form":
            method, action, values = self._form
            self.forms += [(method, action, values | button) for button in self._buttons or [{}]]
            self._form = None


def pages_and_forms(story, schema, ids, faults):
    browser, seen = signed_in(story.member), set()
    lists = [f"/admin/{model._meta.app_label}/{model._meta.model_name}/" for model in django_admin.site._registry]
    for page in [*readable(PAGES, ids), *lists]:
        shown = browser.get(page)
        for method, action, values in Inputs(shown.text).forms if "html" in shown["Content-Type"] else ():
            url = urljoin(page, action)
            for name in values:
                if (key := (method, re.sub(r"[0-9a-f-]{36}|/admin/.*", "", url), name)) in seen or "/sign-" in url:
                    continue
                seen.add(key)
                for value in IN_A_URL:
                    rest = urlencode({other: given for other, given in values.items() if other != name})
                    form = f"{rest}&{name}={value}"
                    if method == "get":
                        faults.check((url, name, value), browser.get, f"{url}?{form}")
                    else:
                        faults.check((url, name, value), browser.post, url, form, "application/x-www-form-urlencoded")


def generated_requests(story, schema, ids, faults):
    """Schemathesis makes the requests, and the test client sends them."""
    for found in schemathesis.openapi.from_dict(schema).get_all_operations():
        generate(found.ok(), story.client, ids, faults)


def generate(operation, client, ids, faults):
    url, method = url_of(operation.path, ids), operation.method.upper()
    fixed = {"path_parameters": dict.fromkeys(re.findall(r"{(\w+)}", operation.path), "1"), "headers": {}}

    @hypothesis.seed(1)
    @hypothesis.settings(
        max_examples=EXAMPLES if operation.body else 2,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
    )
    @hypothesis.given(operation.as_strategy(**fixed))
    def tried(case):
        target = f"{url}?{urlencode(case.query or {}, doseq=True, errors='surrogatepass')}"
        body = case.body if isinstance(case.body, dict) else {}
        body = {name: File("a", value) if isinstance(value, bytes) else value for name, value in body.items()}
        faults.check((method, target, body), send, client, method, target, body)

    tried()
