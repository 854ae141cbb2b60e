from typing import Any
from uuid import UUID

from django import forms

from faultcap.importers.reading import KNOWN_FORMATS
from investigations.anomalies.finding import UNRESOLVED
from investigations.anomalies.headings import LONGEST_TITLE
from investigations.anomalies.models import Status
from investigations.anomalies.triage import MOST_AT_ONCE, ON_EACH

EVERY_STATUS = "all"
LISTED = [choice for choice in Status.choices if choice[0] != Status.MERGED]
SORTS = {"triage": "Waiting first", "last_seen": "Last seen", "first_seen": "Newest", "count": "Most reports"}


class InboxFilters(forms.Form):
    q = forms.CharField(
        label="Search", required=False, max_length=500, widget=forms.SearchInput({"placeholder": "Words, or an id"})
    )
    status = forms.ChoiceField(required=False, choices=[(UNRESOLVED, "Unresolved"), *LISTED, (EVERY_STATUS, "All")])
    source = forms.CharField(required=False, max_length=300, widget=forms.TextInput({"list": "sources", "size": 12}))
    release = forms.CharField(required=False, max_length=300, widget=forms.TextInput({"size": 12}))
    sort = forms.ChoiceField(required=False, choices=list(SORTS.items()))


class SelectionForm(forms.Form):
    action = forms.ChoiceField(choices=[(name, name) for name in (*ON_EACH, "merge")])
    ids = forms.Field(widget=forms.MultipleHiddenInput, error_messages={"required": "Select some anomalies first."})
    reason = forms.CharField(required=False, max_length=2000)

    def clean_ids(self) -> list[UUID]:
        if len(given := self.cleaned_data["ids"]) > MOST_AT_ONCE:
            raise forms.ValidationError(f"Select {MOST_AT_ONCE} anomalies at most.")
        return list(dict.fromkeys(forms.UUIDField().clean(each) for each in given))

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("action") == "dismiss" and self.cleaned_data.get("reason") == "":
            raise forms.ValidationError("Say why they are dismissed, so that the next person need not look again.")
        return self.cleaned_data


class UploadForm(forms.Form):
    file = forms.FileField(allow_empty_file=True, help_text=f"{KNOWN_FORMATS}. It may be gzipped.")


class DismissalForm(forms.Form):
    reason = forms.CharField(label="Why dismiss it?", max_length=2000)


class TitleForm(forms.Form):
    title = forms.CharField(required=False, max_length=LONGEST_TITLE, help_text="Empty it to use the reported one.")
