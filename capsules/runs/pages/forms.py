from typing import Any

from django import forms

from capsules.runs.models import RegisteredTarget
from faultcap.limits import limit


class RunForm(forms.Form):
    build = forms.ChoiceField(label="Target and build")
    recipe = forms.CharField(
        required=False,
        strip=False,
        help_text="YAML or JSON.",
        widget=forms.Textarea({"rows": 22, "spellcheck": "false", "placeholder": "format: 1\nsteps:\n  - id: ..."}),
    )
    file = forms.FileField(required=False, label="Or a recipe file", help_text="It is used in place of the text.")
    repeat = forms.IntegerField(label="Times to run", min_value=1, initial=1, help_text="Each in a new workspace.")

    def __init__(self, targets: list[RegisteredTarget], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["build"].choices = [  # type: ignore[attr-defined]
            (f"{target.name}/{build}", f"{target.name} / {build}") for target in targets for build in target.builds
        ]

    def clean(self) -> None:
        if not self.errors and not self.cleaned_data["recipe"].strip() and not self.cleaned_data["file"]:
            self.add_error("recipe", "Paste a recipe, or choose its file.")

    def written_recipe(self) -> tuple[str | bytes, str]:
        """The recipe, and what to call it in a message."""
        if file := self.cleaned_data["file"]:
            return file.read(limit("document_bytes") + 1), "The file"
        return self.cleaned_data["recipe"], "The recipe"
