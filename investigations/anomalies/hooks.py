from capsules import vault
from capsules.vault import replay
from investigations.anomalies import headings
from investigations.anomalies.models import Anomaly, Rank, Status
from projects.models import Actor, Project
from projects.pages import navigation
from projects.pages.slots import Fragment, fills
from projects.pages.tiles import count_of, tile
from projects.pages.views import page_url

vault.register(vault.Kind("raw_artifact", "Raw uploads", days=7))
vault.register(vault.Kind("import", "Imports", days=90))
vault.register(vault.Kind("recording", "Recordings", days=90))
vault.register(vault.Kind("trace", "Traces", days=30))
vault.register(vault.Kind("dismissal", "Reasons for dismissal", days=365))
vault.register(vault.Kind("anomaly", "Anomaly titles", on_destroy=headings.on_headings_gone))
vault.register(
    vault.Kind("occurrence", "Occurrences", days=90, keep_rows=False, on_destroy=headings.on_occurrences_destroyed)
)

replay.listeners["revoked"] = lambda entry: headings.on_headings_gone(entry.ids)
navigation.add_link("Inbox", "inbox", "Investigate", order=10)
navigation.add_link("Imports", "imports", "Evidence", order=25)


@fills("overview.tiles", order=10)
def inbox_tile(actor: Actor, project: Project) -> Fragment:
    anomalies = Anomaly.objects.visible_to(actor).filter(count__gt=0)
    waiting = anomalies.filter(rank=Rank.WAITING)
    regressed = waiting.filter(status=Status.REGRESSED)
    note, tone = f"{count_of(regressed)} regressed", "bad" if regressed.exists() else ""
    return tile("Anomalies to triage", count_of(waiting), page_url("inbox", project), note, tone, trend=anomalies)
