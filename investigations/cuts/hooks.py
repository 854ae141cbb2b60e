from capsules import jobs, runs, vault
from capsules.jobs.models import Job
from capsules.jobs.queue import cancel_waiting, in_progress
from capsules.runs.models import run_stored, target_packed
from investigations.anomalies.models import Anomaly
from investigations.cuts import automatic, presenting, services
from investigations.cuts.models import Cut
from investigations.cuts.sources import refuse_source_files, sources_of
from investigations.cuts.working import work_on_cut
from investigations.workflow.admission import admitted
from investigations.workflow.models import Investigation
from investigations.workflow.pages.presenting import NextAction, first_actions
from projects.models import Actor, ProjectQuerySet, Role
from projects.pages import navigation
from projects.pages.slots import Fragment, fills
from projects.pages.views import page_url

vault.register(vault.Kind("source", "Sources"))
vault.register(
    vault.Kind("cut", "Cuts", days=90, on_destroy=cancel_waiting("cut__content"), in_use=in_progress("cut__content"))
)
jobs.handler(services.JOB)(work_on_cut)
jobs.every(automatic.CHECK_SECONDS, automatic.try_new_anomalies)
admitted.connect(automatic.join_investigation)
run_stored.connect(services.tie_to_its_cut)
target_packed.connect(refuse_source_files)
navigation.add_link("Sources", "sources", "Evidence", order=70)


def _latest(cuts: ProjectQuerySet[Cut]) -> Cut | None:
    return cuts.filter(content__state="live").order_by("created_at").last()


def reproduce_from_data(investigation: Investigation) -> NextAction | None:
    if cut := _latest(services.CUTS.filter(investigation=investigation)):
        label = "Supply what the report lacks" if cut.is_waiting else "Watch the cut"
        return None if cut.job.has_ended else NextAction(label, cut.get_absolute_url())
    can_be_drafted = not investigation.current and investigation.evidence.filter(contextual=False).exists()
    if sources_of(investigation.project).count() == 1 and not can_be_drafted:
        url = page_url("investigation-cut", investigation.project, investigation.id)
        return NextAction("Reproduce from data", url, posts=True)
    return None


first_actions.append(reproduce_from_data)


@fills("investigation.panels", 10)
def cut_panel(actor: Actor, investigation: Investigation) -> Fragment | None:
    cut, sources = _latest(services.CUTS.filter(investigation=investigation)), list(sources_of(actor.project))
    if not cut and (investigation.current or not actor.has(Role.ANALYST)) and not sources:
        return None
    targets = runs.targets_of(actor.project).filter(name__in=[source.target_name for source in sources])
    context = {
        "investigation": investigation,
        "cut": cut,
        "standing": cut and presenting.standing(cut),
        "sources": sources,
        "builds": list(dict.fromkeys(build for target in targets for build in target.builds)),
        "is_first_action": not cut and not investigation.current and reproduce_from_data(investigation),
    }
    return Fragment("investigations/cuts/_panel.html", context)


@fills("job.progress")
def stage_strip(actor: Actor, job: Job) -> Fragment | None:
    is_shown = job.kind == services.JOB and job.in_progress
    return Fragment("investigations/cuts/_stages.html", {"stages": presenting.stages(job)}) if is_shown else None


@fills("anomaly.marks")
def reproduced_mark(actor: Actor, anomaly: Anomaly) -> Fragment | None:
    """The inbox has fetched these already. A cut in an investigation shows only there."""
    cuts = [cut for each in (anomaly, *anomaly.merged.all()) for cut in each.cuts.all()]
    found = any(cut.reproduced and cut.is_automatic and cut.content.is_live for cut in cuts)
    return Fragment("investigations/cuts/_mark.html") if found else None


@fills("anomaly.notices")
def cut_notice(actor: Actor, anomaly: Anomaly) -> Fragment | None:
    cut = _latest(services.CUTS.visible_to(actor).filter(anomaly__in=anomaly.family()))
    if cut is None or not (cut.reproduced or cut.used_source or cut.is_waiting):
        return None
    return Fragment("investigations/cuts/_notice.html", {"cut": cut, "standing": presenting.standing(cut)})
