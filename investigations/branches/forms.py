from typing import Any

import msgspec
from django import forms

from capsules.runs.models import Run
from faultcap.errors import Refusal
from faultcap.spec.common import Scalar
from faultcap.spec.files import documents
from faultcap.spec.loading import parse_recipe
from faultcap.spec.placeholders import as_text
from investigations.branches.changes import Change, variables_of
from investigations.branches.services import LONGEST_NAME

VARIABLE = "variable-"


class RepeatForm(forms.Form):
    repeat = forms.IntegerField(label="Runs", min_value=1, initial=3)


class BranchForm(RepeatForm):
    name = forms.CharField(max_length=LONGEST_NAME, help_text="What you are trying, such as “Drop the refund clause”.")
    build = forms.ChoiceField()
    recipe = forms.CharField(
        strip=False,
        widget=forms.Textarea({"rows": 18, "spellcheck": "false"}),
        help_text="Edit a request, a fault or an assertion. With one change, the finding can name the cause.",
    )

    def __init__(self, *args: Any, earlier: Run, **options: Any) -> None:
        super().__init__(*args, **options)
        self._target = earlier.target.spec
        self.fields["build"].choices = [(name, name) for name in self._target.builds]  # type: ignore[attr-defined]
        self.initial.update(build=earlier.build, recipe=documents.dump(earlier.recipe))
        variables = {VARIABLE + name: value for name, value in variables_of(earlier).items()}
        for field, value in variables.items():
            label = f"Variable {field.removeprefix(VARIABLE)}"
            self.fields[field] = forms.CharField(label=label, required=False, initial=as_text(value))
        self.order_fields(["name", "build", *variables, "recipe", "repeat"])

    def clean_recipe(self) -> Any:
        try:
            return msgspec.to_builtins(parse_recipe(self.cleaned_data["recipe"], "The recipe", self._target))
        except Refusal as refusal:
            raise forms.ValidationError(refusal.detail) from None

    def change(self) -> Change:
        given = self.cleaned_data
        edited = (field for field in self.changed_data if field.startswith(VARIABLE))
        return Change(
            given["build"], {one.removeprefix(VARIABLE): _scalar(given[one]) for one in edited}, given["recipe"]
        )


def _scalar(text: str) -> Scalar:
    """A number or a boolean only if it would be written back as it was typed: 1.10 is a version."""
    try:
        value: Scalar = msgspec.json.decode(text, type=int | float | bool)
    except msgspec.DecodeError:
        return text
    return value if as_text(value) == text else text
