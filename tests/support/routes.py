"""Every address that can be read in a project, with the ids of real rows in it. A new route joins by itself."""

from django.apps import apps

from projects.models import Actor, ProjectRow
from tests.site.test_every_url import API, calls


def real_ids(client):
    """For each collection of the API, such as `runs`, the id of its oldest row."""
    models = [model for model in apps.get_models() if issubclass(model, ProjectRow | Actor)]
    oldest = [model._default_manager.order_by("created_at").first() for model in models]
    ids = {}
    for method, route in calls(API):
        collection, _, rest = route.pattern.removeprefix(API).partition("/<uuid:id>")
        if method == "GET" and route.pattern.endswith("/<uuid:id>") and not rest:
            listed = client.get(collection)
            candidates = [row["id"] for row in listed.json()["results"][::-1]] if listed.status_code == 200 else []
            candidates += [row.id for row in oldest if row]
            found = (id for id in candidates if client.get(f"{collection}/{id}").status_code == 200)
            ids[collection] = str(next(found, ""))
    return {collection: id for collection, id in ids.items() if id}


def id_in(path, ids):
    """The id that suits a path below the project, such as `runs/{id}/journal`."""
    return next((id for collection, id in ids.items() if path.startswith(f"{collection}/")), None)


def readable(prefix, ids):
    """`prefix` is API or PAGES."""
    for method, route in calls(prefix):
        if method == "GET":
            yield route.url(id=id_in(route.pattern.removeprefix(prefix), ids))
