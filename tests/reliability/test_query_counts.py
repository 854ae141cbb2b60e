"""No list, in the API, the pages or the admin, makes a query for each of its rows. A new list joins by itself."""

import pytest
from django.contrib import admin as django_admin
from django.db import connections
from django.test.utils import CaptureQueriesContext

from tests.site.test_every_url import API, PAGES
from tests.support.routes import readable, real_ids
from tests.support.store import signed_in


def queries(client, url):
    with CaptureQueriesContext(connections["default"]) as main, CaptureQueriesContext(connections["keys"]) as keys:
        client.get(url)
    return len(main) + len(keys)


@pytest.mark.timeout(900)
def test_twice_the_rows_cost_no_more_queries(story):
    browser, tellings = signed_in(story.member), story.tellings(2)
    next(tellings)
    ids = real_ids(story.client)
    admin = [f"/admin/{model._meta.app_label}/{model._meta.model_name}/" for model in django_admin.site._registry]
    clients = dict.fromkeys(readable(API, ids), story.client) | dict.fromkeys([*readable(PAGES, ids), *admin], browser)
    lists = {url: client for url, client in clients.items() if not any(id in url for id in ids.values())}
    few = {url: queries(client, url) for url, client in lists.items()}

    next(tellings)

    many = {url: queries(client, url) for url, client in lists.items()}
    assert len(lists) > 60
    assert {url: (few[url], many[url]) for url in lists if many[url] > few[url]} == {}
    tellings.close()
