from typing import Any

from django import forms

from capsules.runs.models import Run
from investigations.searches.models import Search
from investigations.searches.services import DEFAULT_RUNS, DEFAULT_SECONDS, MOST_RUNS, MOST_SECONDS, MOST_SEED


class BudgetForm(forms.Form):
    max_runs = forms.IntegerField(label="Run limit", required=False, min_value=1, max_value=MOST_RUNS)
    max_seconds = forms.IntegerField(
        label="Time limit, in seconds",
        required=False,
        initial=DEFAULT_SECONDS,
        min_value=1,
        max_value=MOST_SECONDS,
        help_text="What was found before a limit is reached, or before you cancel, is kept.",
    )


class MinimizeForm(BudgetForm):
    verb = "Minimize"
    explanation = "Removes steps, faults, headers and parts of bodies while the same assertion fails in the same way."
    field_order = ["passes_on"]

    def __init__(self, data: Any, run: Run) -> None:
        super().__init__(data, initial={"max_runs": DEFAULT_RUNS[Search.Kind.MINIMIZATION]})
        self.fields["passes_on"] = forms.ChoiceField(
            label="Must pass on",
            required=False,
            choices=[
                ("", "No build has the fix yet"),
                *((name, name) for name in run.target.builds if name != run.build),
            ],
            help_text="A build that has the fix, if there is one. A recipe shrunk too far can fail on every build.",
        )
        self.order_fields(self.field_order)


class ExploreForm(BudgetForm):
    verb = "Explore"
    explanation = "Tries retries, duplicates, disconnects, crashes and other variants of a recipe that passes."
    field_order = ["build"]
    seed = forms.IntegerField(
        required=False, initial=0, min_value=0, max_value=MOST_SEED, help_text="Decides the order of the variants."
    )

    def __init__(self, data: Any, run: Run) -> None:
        builds = [name for name in run.target.builds if name != run.build or run.outcome == "passed"]
        super().__init__(data, initial={"max_runs": DEFAULT_RUNS[Search.Kind.EXPLORATION], "build": run.build})
        self.fields["build"] = forms.ChoiceField(
            choices=[(name, name) for name in builds], help_text="One on which the recipe passes."
        )
        self.order_fields(self.field_order)
