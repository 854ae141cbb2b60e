from django import forms

from projects.actors.tokens import MOST_DAYS
from projects.models import Role


class ProjectForm(forms.Form):
    name = forms.CharField(help_text="Letters, digits, - and _. It becomes part of every address.")


class MemberForm(forms.Form):
    name = forms.CharField(label="Email address or user name")
    role = forms.ChoiceField(choices=Role.choices[1:], initial=Role.ANALYST)


class TokenForm(forms.Form):
    name = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "ci-gate"}))
    role = forms.ChoiceField(choices=Role.choices, initial=Role.VIEWER)
    days = forms.IntegerField(
        label="Days it lasts",
        required=False,
        initial=90,
        min_value=1,
        max_value=MOST_DAYS,
        widget=forms.NumberInput({"placeholder": "no end"}),
    )
