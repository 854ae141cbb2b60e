from typing import Any

from django import forms

from capsules import runs
from capsules.runs.models import Run
from projects.models import Project


def _choices(names: list[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in dict.fromkeys(names)]


class ComparisonForm(forms.Form):
    target = forms.ChoiceField()
    baseline = forms.ChoiceField(help_text="The base is made on this build.")
    candidate = forms.ChoiceField()
    recipe = forms.CharField(
        widget=forms.Textarea({"rows": 16, "spellcheck": "false"}), strip=False, help_text="YAML or JSON."
    )

    def __init__(self, data: Any, project: Project, run: Run | None) -> None:
        targets = [each for each in runs.targets_of(project) if run is None or each.name == run.target.name]
        builds = [build for target in targets for build in target.builds]
        baseline = run.build if run else next(iter(builds), None)
        candidate = next((build for build in builds if build != baseline), baseline)
        super().__init__(data, initial={"baseline": baseline, "candidate": candidate})
        self.has_targets = bool(targets)
        for name, names in (("target", [each.name for each in targets]), ("baseline", builds), ("candidate", builds)):
            self.fields[name].choices = _choices(names)  # type: ignore[attr-defined]
        if run:
            del self.fields["target"], self.fields["recipe"]


class PolicyForm(forms.Form):
    policy = forms.CharField(
        widget=forms.Textarea({"rows": 14, "spellcheck": "false"}),
        strip=False,
        help_text="Lists named ignore, identities and unordered, of rules such as "
        "{scope: responses, path: $.json.created_at, reason: wall clock}.",
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput)
