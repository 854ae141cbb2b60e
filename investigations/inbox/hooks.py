from investigations.anomalies.models import Anomaly, Rank, Status
from projects.models import Actor, Project
from projects.pages import navigation
from projects.pages.slots import Fragment, fills
from projects.pages.tiles import count_of, tile
from projects.pages.views import page_url


@fills("overview.tiles", order=10)
def inbox_tile(actor: Actor, project: Project) -> Fragment:
    anomalies = Anomaly.objects.visible_to(actor).filter(count__gt=0)
    waiting = anomalies.filter(rank=Rank.WAITING)
    regressed = waiting.filter(status=Status.REGRESSED)
    note, tone = f"{count_of(regressed)} regressed", "bad" if regressed.exists() else ""
    return tile("Anomalies to triage", count_of(waiting), page_url("inbox", project), note, tone, trend=anomalies)


navigation.add_link("Inbox", "inbox", "Investigate", order=10)
navigation.add_link("Imports", "imports", "Evidence", order=25)
