from typing import Any

from capsules import vault
from capsules.runs.models import Capsule
from faultcap.spec.files import documents
from investigations.bundles import services, trust
from investigations.bundles.models import ImportedBundle
from investigations.searches.services import DISGUISES
from projects.models import Actor, Role
from projects.pages.slots import Fragment, fills
from projects.pages.views import page_url

vault.on_removal(trust.REMOVAL, trust.mark_removed)


@fills("capsules.actions")
def import_link(actor: Actor, _: Any) -> Fragment | None:
    return Fragment("investigations/bundles/_import_link.html") if actor.has(Role.ANALYST) else None


@fills("capsule.actions")
def export_button(actor: Actor, capsule: Capsule) -> Fragment | None:
    button = {"url": page_url("capsule-bundle", actor.project, capsule.id), "label": "Export bundle"}
    return Fragment("components/action.html", button) if actor.has(Role.ANALYST) else None


@fills("capsule.notices")
def patterns_alone(actor: Actor, capsule: Capsule) -> Fragment | None:
    searches = DISGUISES.visible_to(actor).filter(original=capsule, content__state="live")
    search = searches.order_by("created_at").last()
    is_failed = (
        search and search.obstacle and not searches.filter(basis=search.basis).exclude(sealed_form=None).exists()
    )
    return Fragment("investigations/bundles/_patterns_alone.html", {"search": search}) if is_failed else None


@fills("capsule.notices")
def signature(actor: Actor, capsule: Capsule) -> Fragment | None:
    bundle = ImportedBundle.objects.filter(capsule=capsule).first()
    if bundle is None:
        return None
    fixtures = services.fixtures_of(capsule)
    context = {
        "key": bundle.key,
        "trusted": trust.is_trusted(bundle.key, actor.project),
        "fixtures": documents.dump(fixtures) if fixtures else "",
    }
    return Fragment("investigations/bundles/_signature.html", context)
