from capsules import vault
from capsules.runs.models import Run
from investigations.branches import services
from investigations.branches.models import branch_holding
from projects.models import Actor
from projects.pages.slots import Fragment, fills
from projects.paging import PAGE_SIZE


@fills("run.notices", 30)
def on_a_branch(actor: Actor, run: Run) -> Fragment | None:
    branch = branch_holding(run)
    if branch is None or not branch.content.is_live:
        return None
    return Fragment("investigations/branches/notice.html", {"run": run, "branch": branch})


@fills("run.panels", 40)
def branches_of_run(actor: Actor, run: Run) -> Fragment | None:
    rows = services.BRANCHES.visible_to(actor).filter(earlier=run, content__state="live").order_by("-created_at")
    branches = services.read_names(rows[:PAGE_SIZE])
    return Fragment("investigations/branches/panel.html", {"branches": branches}) if branches else None


vault.register(vault.Kind("branch", "Branches", days=365))
