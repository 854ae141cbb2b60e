from typing import Any, get_args

from django import forms

from capsules.runs.models import RegisteredTarget
from faultcap.privacy.policy import SELECTORS, Treatment
from investigations.workflow.reproduction.reproducing import REPEAT
from projects.pages.recipes import RecipeArea


class NoteForm(forms.Form):
    text = forms.CharField(label="Note", widget=forms.Textarea(attrs={"rows": 2}))


class TitleForm(forms.Form):
    title = forms.CharField(max_length=300, help_text="Its anomaly keeps its own.")


class MemberForm(forms.Form):
    member = forms.UUIDField()


class EvidenceForm(forms.Form):
    file = forms.FileField(help_text="A recording, a trace or a test report. Only this investigation's members see it.")


class GapsForm(forms.Form):
    reason = forms.CharField(label="Why the case holds in spite of them")


class DraftForm(forms.Form):
    """Its fields are sent with the editor's form, so that an edit is saved before a draft takes its place."""

    evidence = forms.TypedChoiceField(label="Recording", coerce=int)
    target = forms.ChoiceField(required=False)
    seed = forms.SlugField(
        required=False, help_text="If it began after sign-in. A target's only seed is used by itself."
    )
    host = forms.CharField(required=False, help_text="If the target is not the recording's busiest host.")

    def __init__(
        self, data: Any, recordings: list[tuple[int, str]], targets: list[RegisteredTarget], **options: Any
    ) -> None:
        super().__init__(data, auto_id="draft_%s", use_required_attribute=False, **options)
        for field in self.fields.values():
            field.widget.attrs["form"] = "recipe"
        self.fields["evidence"].choices = recordings  # type: ignore[attr-defined]
        self.fields["target"].choices = [(target.name, target.name) for target in targets] or [("", "None registered")]  # type: ignore[attr-defined]


class RecipeForm(forms.Form):
    text = forms.CharField(label="Recipe", widget=RecipeArea(30), strip=False)
    based_on = forms.IntegerField(widget=forms.HiddenInput, required=False)


class ReproduceForm(forms.Form):
    """Its fields are sent with the editor's form, so that what runs is what the editor shows."""

    build = forms.ChoiceField(label="Build that shows the failure", widget=forms.Select({"form": "recipe"}))
    repeat = forms.IntegerField(label="Runs", initial=REPEAT, min_value=1, widget=forms.NumberInput({"form": "recipe"}))

    def __init__(self, data: Any, targets: list[RegisteredTarget], **options: Any) -> None:
        super().__init__(data, **options)
        builds = [f"{target.name} / {build}" for target in targets for build in target.builds]
        self.fields["build"].choices = [(build, build) for build in builds]  # type: ignore[attr-defined]


class RuleForm(forms.Form):
    by = forms.ChoiceField(label="Match by", choices=[(selector, selector) for selector in SELECTORS])
    match = forms.CharField(label="Name, JSONPath, pattern or media type")
    treat = forms.ChoiceField(label="Treat as", choices=[(treatment, treatment) for treatment in get_args(Treatment)])
