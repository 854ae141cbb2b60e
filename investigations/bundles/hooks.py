from typing import Any

from capsules import vault
from capsules.jobs.upkeep import has_workers
from capsules.runs.models import Capsule, Run
from faultcap.spec.files import documents
from fixtures_app.fixtures.models import Reach
from fixtures_app.fixtures.placing import Place
from investigations.anomalies.models import Anomaly
from investigations.bundles import services, trust
from investigations.bundles.models import ImportedBundle
from investigations.searches.services import DISGUISES
from projects.models import Actor, Role
from projects.pages.slots import Fragment, fills
from projects.paging import PAGE_SIZE

vault.on_removal(trust.REMOVAL, trust.mark_removed)


@fills("capsules.actions")
def import_link(actor: Actor, _: Any) -> Fragment | None:
    return Fragment("investigations/bundles/_import_link.html") if actor.has(Role.ANALYST) else None


@fills("capsule.notices")
def patterns_alone(actor: Actor, capsule: Capsule) -> Fragment | None:
    searches = DISGUISES.visible_to(actor).filter(original=capsule, content__state="live")
    search = searches.order_by("created_at").last()
    if search and searches.filter(basis=search.basis).exclude(sealed_form=None).exists():
        return None
    failed = search if search and search.obstacle else None
    lacks_a_worker = capsule.run_id and actor.has(Role.ANALYST) and not has_workers()
    notice = Fragment("investigations/bundles/_patterns_alone.html", {"search": failed})
    return notice if failed or lacks_a_worker else None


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
        "capsule": capsule,
        "added": services.added_fixtures(capsule, Place(Reach.PROJECT), actor),
        "paused": Run.objects.visible_to(actor).filter(job__state="paused")[:PAGE_SIZE],
    }
    return Fragment("investigations/bundles/_signature.html", context)


@fills("anomaly.notices")
def imported_capsules(actor: Actor, anomaly: Anomaly) -> Fragment | None:
    capsules = list(services.capsules_of(anomaly, actor)[:PAGE_SIZE])
    return Fragment("investigations/bundles/_capsules.html", {"capsules": capsules}) if capsules else None
