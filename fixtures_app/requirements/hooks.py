from capsules.runs.models import Run
from fixtures_app.fixtures.services import fixtures_added
from fixtures_app.requirements import services
from fixtures_app.requirements.models import FixtureRequirement
from projects.models import Actor
from projects.pages.slots import Fragment, fills
from projects.pages.tiles import tile
from projects.pages.views import page_url


@fills("run.notices", 10)
def waiting_for_a_fixture(actor: Actor, run: Run) -> Fragment | None:
    requirement = FixtureRequirement.objects.open().filter(run=run).first()
    return Fragment("fixtures_app/requirements/notice.html", {"requirement": requirement}) if requirement else None


@fills("overview.tiles", 35)
def paused_runs(actor: Actor, _: object) -> Fragment | None:
    count = FixtureRequirement.objects.visible_to(actor).open().count()
    url = page_url("fixtures", actor.project)
    return tile("Paused runs", count, url, "waiting for a fixture", "warn") if count else None


fixtures_added.connect(services.resume_answered)
